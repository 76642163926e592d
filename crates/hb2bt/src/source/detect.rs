//! Detects the kind of source at a location, and opens its providers.

use std::sync::Arc;

use hadoop_io::sequence_file::ErrorKind;
use hb2bt_core::{Error, Result, TableProvider};
use hb2bt_storage::{Entry, Location};

use super::files::completeness;
use super::files::pattern::{expand_pattern, is_pattern};
use super::files::source_file::{SourceFile, is_hidden, list_data_files};
use super::hfiles::{self, MAX_PROBE_COUNT};
use super::options::InputOptions;
use super::snapshot::{SNAPSHOT_DIRECTORY, open_snapshots};
use super::suggestion::{describe_unknown_source, is_hash_table_output};
use super::{backup, bigtable, bulk_output, export, rejects, text};
use crate::bigtable::Address;
use crate::format;
use crate::format::job_output::SUCCESS_MARKER;

type Provider = Arc<dyn TableProvider>;

/// Opens each table of `source`. An inner error concerns only one snapshot.
pub(super) fn open_source(source: &str, options: &InputOptions) -> Result<Vec<Result<Provider>>> {
    if Address::has_scheme(source) {
        options.check_no_snapshot(source)?;
        options.check_not_text(source, "a Bigtable table")?;
        options.check_no_scan_policy(source)?;
        return Ok(vec![Ok(bigtable::open_address(source, &options.bigtable)?)]);
    }
    let location = Location::parse(source)?;
    if let Some((root, name)) = split_snapshot_path(&location.canonicalize()?) {
        let Some(name) = name else {
            return open_snapshots(&root, &options.snapshots, options);
        };
        if (options.snapshots.iter()).any(|pattern| *pattern != name && pattern != "*") {
            let message = format!(
                "the directory is the snapshot {name:?}; to select other snapshots, pass {root}"
            );
            return Err(Error::from_file(location, message));
        }
        return open_snapshots(&root, &[name], options);
    }
    let entry = location.stat()?;
    let entries = match &entry {
        Some(entry) if entry.is_dir => location.list()?,
        _ => Vec::new(),
    };
    if entries.iter().any(|entry| entry.name == SNAPSHOT_DIRECTORY) {
        return open_snapshots(&location, &options.snapshots, options);
    }
    if !entries.is_empty()
        && let Some(providers) = backup::open_directory(&location, &entries, options)?
    {
        return Ok(providers);
    }
    let providers = match entry {
        Some(entry) if entry.is_dir => open_directory(&location, &entries, options)?,
        Some(entry) => {
            let files = vec![SourceFile::new(location.clone(), &entry)];
            open_files(&location, files, options, || Ok(()))?
        }
        None if is_pattern(&location) => open_pattern(&location, options)?,
        None if source.contains(['[', '{']) => {
            let message = "no such file or directory; the only wildcards are * and ?";
            return Err(Error::from_file(location, message));
        }
        None => return Err(Error::from_file(location, "no such file or directory")),
    };
    if providers.is_empty() {
        let message = describe_unknown_source(&location, &entries, options)?;
        return Err(Error::from_file(location, message));
    }
    options.check_no_snapshot(&location)?;
    Ok(providers.into_iter().map(Ok).collect())
}

fn open_directory(
    directory: &Location,
    entries: &[Entry],
    options: &InputOptions,
) -> Result<Vec<Provider>> {
    completeness::check_no_incomplete_marker(directory, entries)?;
    if is_hash_table_output(directory)? {
        return Err(Error::from_file(
            directory,
            "the directory is HashTable output, which contains hashes and no cells; only verify \
             accepts it",
        ));
    }
    if hfiles::is_hfile_tree(directory, entries, options)? {
        options.check_not_text(directory, "a directory of HFiles")?;
        completeness::check_all_parts(directory, entries)?;
        backup::check_outside_increment(directory)?;
        return Ok(vec![hfiles::open_tree(directory, entries, None, options)?]);
    }
    let tables = bulk_output::open_tables(directory, entries, options)?;
    if !tables.is_empty() {
        options.check_not_text(directory, "a directory of HFiles")?;
        return Ok(tables);
    }
    let files = list_data_files(directory, entries);
    let subdirectory = (entries.iter()).find(|entry| entry.is_dir && !is_hidden(entry));
    if files.is_empty() && subdirectory.is_none() {
        completeness::check_all_parts(directory, entries)?;
        if completeness::has_success_marker(entries) {
            let message = format!(
                "the directory has {SUCCESS_MARKER} but no part files; if it is a copy, copy it again"
            );
            return Err(Error::from_file(directory, message));
        }
    }
    let check_complete = || {
        completeness::check_all_parts(directory, entries)?;
        completeness::check_committed(directory, entries)?;
        subdirectory.map_or(Ok(()), |Entry { name, .. }| {
            let message = format!(
                "the directory contains the subdirectory {name:?} as well as files; pass a pattern \
                 for the files to read, such as '{}'",
                directory.join("part-*")
            );
            Err(Error::from_file(directory, message))
        })
    };
    open_files(directory, files, options, check_complete)
}

fn open_pattern(pattern: &Location, options: &InputOptions) -> Result<Vec<Provider>> {
    let (mut directories, mut files) = (expand_pattern(pattern)?, Vec::new());
    directories.retain(|matches| !matches.matched_entries.is_empty());
    for matches in &directories {
        completeness::check_no_incomplete_marker(&matches.directory, &matches.all_entries)?;
        for entry in &matches.matched_entries {
            let location = matches.directory.join(&entry.name);
            if entry.is_dir {
                let message = format!(
                    "the pattern matches the directory {location}; change it to match only files"
                );
                return Err(Error::from_file(pattern, message));
            }
            files.push(SourceFile::new(location, entry));
        }
    }
    if files.is_empty() {
        return Err(Error::from_file(pattern, "no file matches this pattern"));
    }
    let check_complete = || {
        directories.iter().try_for_each(|matches| {
            let (directory, entries) = (&matches.directory, &matches.all_entries);
            completeness::check_matching_parts(directory, entries, pattern.name())
        })
    };
    open_files(pattern, files, options, check_complete)
}

/// Opens `files`, which all have one format. Returns no provider if the format is unknown.
/// `check_complete` fails if the files are only a part of a job's output.
fn open_files(
    location: &Location,
    files: Vec<SourceFile>,
    options: &InputOptions,
    check_complete: impl Fn() -> Result<()>,
) -> Result<Vec<Provider>> {
    let non_empty_files = files.iter().filter(|file| file.size > 0);
    for file in non_empty_files.take(MAX_PROBE_COUNT) {
        let is_sequence_file = match export::read_header(file) {
            Ok(_) => true,
            Err(error) => match error.kind {
                ErrorKind::Io(cause) => return Err(file.build_error(cause)),
                ErrorKind::NotSequenceFile => false,
                // A text file can also start with the SequenceFile magic bytes.
                _ => options.text.is_none(),
            },
        };
        if is_sequence_file {
            options.check_not_text(&file.location, "a SequenceFile")?;
            options.check_no_scan_policy(location)?;
            check_complete()?;
            return Ok(vec![export::open_files(location, files, options)]);
        }
        if format::rejects::read_header(&file.location)?.is_some() {
            options.check_not_text(&file.location, "a rejects file")?;
            options.check_no_scan_policy(location)?;
            return rejects::open_files(location, files);
        }
        if hfiles::is_hfile(file, options)? {
            options.check_not_text(&file.location, "an HFile")?;
            backup::check_outside_increment(&file.location)?;
            check_complete()?;
            return Ok(vec![hfiles::open_files(location, files, options)?]);
        }
    }
    match &options.text {
        Some(text_options) if !files.is_empty() => {
            options.check_no_scan_policy(location)?;
            check_complete()?;
            Ok(vec![text::open_files(location, files, text_options)?])
        }
        _ => Ok(Vec::new()),
    }
}

/// Splits `ROOT/.hbase-snapshot[/NAME]` into the root directory and the snapshot name.
fn split_snapshot_path(location: &Location) -> Option<(Location, Option<String>)> {
    let parent = location.parent()?;
    match (parent.name(), location.name()) {
        (_, SNAPSHOT_DIRECTORY) => Some((parent, None)),
        (SNAPSHOT_DIRECTORY, name) => Some((parent.parent()?, Some(name.to_owned()))),
        _ => None,
    }
}
