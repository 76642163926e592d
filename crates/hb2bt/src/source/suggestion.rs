//! Searches around a path that is not a source, for the sources that the user may have meant.

use std::collections::VecDeque;

use hb2bt_core::Result;
use hb2bt_storage::{Entry, Location};
use hbase_formats::hash_table;
use snapshot_manifest::BackupImage;

use super::hfiles::is_hfile_tree;
use super::options::InputOptions;
use super::snapshot::SNAPSHOT_DIRECTORY;
use crate::format::job_output::is_part_file;

const MAX_SEARCH_DEPTH: usize = 4;
/// Each directory costs at least one request on remote storage.
const MAX_SEARCHED_DIRECTORIES: usize = 200;
const MAX_LISTED_SOURCES: usize = 20;

/// Whether `location` is the complete or partial output directory of HBase's HashTable job.
pub(crate) fn is_hash_table_output(location: &Location) -> Result<bool> {
    let has_entry = |name| location.join(name).stat().map(|entry| entry.is_some());
    Ok(has_entry(hash_table::PARTITIONS_FILE_NAME)?
        && (has_entry(hash_table::MANIFEST_FILE_NAME)?
            || has_entry(hash_table::HASHES_DIRECTORY_NAME)?))
}

/// Returns the error message for a `location` that is not a source, and whose content is `entries`.
pub(super) fn describe_unknown_source(
    location: &Location,
    entries: &[Entry],
    options: &InputOptions,
) -> Result<String> {
    let mut ancestors = std::iter::successors(location.canonicalize()?.parent(), Location::parent);
    let has_snapshots = |directory: &Location| {
        (directory.join(SNAPSHOT_DIRECTORY).stat()).is_ok_and(|entry| entry.is_some())
    };
    if let Some(root) = ancestors.clone().find(has_snapshots) {
        return Ok(format!(
            "the path is not a source, but {root} contains snapshots; pass that directory"
        ));
    }
    if is_hbase_root(entries) {
        return Ok(format!(
            "the directory has no {SNAPSHOT_DIRECTORY}. Take a snapshot; or, if this is a copy of \
             an export, copy that hidden directory too"
        ));
    }
    let has_hashes = |directory: &Location| is_hash_table_output(directory).unwrap_or(false);
    let sources = match ancestors.by_ref().take(2).find(has_hashes) {
        Some(directory) => vec![format!("{directory} contains a job's output")],
        None => list_sources_below(location, entries, options),
    };
    if sources.is_empty() {
        return Ok(format!(
            "the path is not a source, or the file is truncated. A source is a directory that \
             contains {SNAPSHOT_DIRECTORY}; a backup image; an HFile, or a directory of FAMILY/HFILE; \
             an Export file, or a directory or pattern of them; delimited text, with --columns; a \
             rejects file; or bigtable://PROJECT/INSTANCE/TABLE"
        ));
    }
    Ok(format!(
        "the path is not a source, but {}; pass such a directory",
        sources.join(", and ")
    ))
}

fn is_hbase_root(entries: &[Entry]) -> bool {
    (entries.iter()).any(|entry| ["archive", "hbase.id"].contains(&&entry.name[..]))
}

/// Describes the sources below `root`, nearest first. A directory that cannot be read is omitted.
fn list_sources_below(root: &Location, entries: &[Entry], options: &InputOptions) -> Vec<String> {
    let list_children = |directory: &Location, entries: &[Entry], depth: usize| {
        let children =
            (entries.iter()).filter(|entry| entry.is_dir && !entry.name.starts_with('.'));
        Vec::from_iter(children.map(|entry| (directory.join(&entry.name), depth + 1)))
    };
    let (mut queue, mut sources) = (VecDeque::from(list_children(root, entries, 0)), Vec::new());
    for _ in 0..MAX_SEARCHED_DIRECTORIES {
        let Some((directory, depth)) = queue
            .pop_front()
            .filter(|_| sources.len() < MAX_LISTED_SOURCES)
        else {
            break;
        };
        let entries = directory.list().unwrap_or_default();
        match describe_content(&directory, &entries, options) {
            Some(content) => sources.push(format!("{directory} contains {content}")),
            // The stores of a root directory without snapshots are not tables.
            None if depth < MAX_SEARCH_DEPTH && !is_hbase_root(&entries) => {
                queue.extend(list_children(&directory, &entries, depth));
            }
            None => {}
        }
    }
    sources
}

/// Names the kind of source that `directory` is, if it is one.
fn describe_content(
    directory: &Location,
    entries: &[Entry],
    options: &InputOptions,
) -> Option<&'static str> {
    let has_entry = |name: &str| entries.iter().any(|entry| entry.name == name);
    if has_entry(SNAPSHOT_DIRECTORY) {
        Some("snapshots")
    } else if has_entry(BackupImage::MANIFEST_FILE) {
        Some("a backup image")
    } else if has_entry(hash_table::PARTITIONS_FILE_NAME)
        || entries.iter().any(|it| is_part_file(&it.name))
    {
        Some("a job's output")
    } else {
        is_hfile_tree(directory, entries, options)
            .unwrap_or(false)
            .then_some("HFiles")
    }
}
