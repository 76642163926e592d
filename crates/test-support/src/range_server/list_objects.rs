//! Implements ListObjectsV2 for prefixes that are directories.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// File name prefix of the objects that are still being written. Listings exclude them.
pub(super) const TEMPORARY_FILE_PREFIX: &str = ".range-server-";
const DEFAULT_MAX_KEYS: usize = 1000;

pub(super) fn list_page(root: &Path, query: &HashMap<String, String>) -> io::Result<String> {
    let get_parameter = |name: &str| query.get(name).map_or("", String::as_str);
    let max_keys = get_parameter("max-keys")
        .parse()
        .unwrap_or(DEFAULT_MAX_KEYS);
    let start_after = get_parameter("continuation-token");
    let matches: Vec<_> = if get_parameter("delimiter").is_empty() {
        let keys = list_files_recursively(root, get_parameter("prefix"));
        keys.filter(|(key, _)| **key > *start_after)
            .take(max_keys + 1)
            .collect()
    } else {
        // Object storage has no empty directories, so skip them.
        let exists =
            |key: &str| !key.ends_with('/') || list_files_recursively(root, key).next().is_some();
        let keys = list_children(root, get_parameter("prefix")).into_iter();
        keys.filter(|(key, _)| **key > *start_after && exists(key))
            .take(max_keys + 1)
            .collect()
    };
    let escape_xml = |key: &str| key.replace('&', "&amp;").replace('<', "&lt;");
    let mut xml = String::from("<ListBucketResult>");
    let (directories, files): (Vec<_>, Vec<_>) = matches
        .iter()
        .take(max_keys)
        .partition(|(_, metadata)| metadata.is_dir());
    for (key, metadata) in files {
        xml += &format!(
            "<Contents><Key>{}</Key><Size>{}</Size><LastModified>{}</LastModified><ETag>{}</ETag></Contents>",
            escape_xml(key),
            metadata.len(),
            humantime::format_rfc3339_millis(metadata.modified()?),
            format_etag(metadata)
        );
    }
    for (key, _) in directories {
        xml += &format!(
            "<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>",
            escape_xml(key)
        );
    }
    if matches.len() > max_keys {
        let last_key = escape_xml(&matches[max_keys - 1].0);
        xml += &format!("<NextContinuationToken>{last_key}</NextContinuationToken>");
    }
    Ok(xml + "</ListBucketResult>")
}

/// Formats an entity tag that changes whenever the file is replaced or modified.
pub(super) fn format_etag(metadata: &Metadata) -> String {
    let (inode, seconds, nanos) = (metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
    format!("\"{inode}-{seconds}-{nanos}\"")
}

/// Lists the direct children of `prefix`, sorted by key. A directory's key ends with `/`.
fn list_children(root: &Path, prefix: &str) -> Vec<(String, Metadata)> {
    let entries = fs::read_dir(root.join(prefix))
        .into_iter()
        .flatten()
        .flatten();
    let mut children: Vec<_> = entries
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let metadata = fs::metadata(entry.path()).ok()?;
            let slash = if metadata.is_dir() { "/" } else { "" };
            (!name.starts_with(TEMPORARY_FILE_PREFIX))
                .then(|| (format!("{prefix}{name}{slash}"), metadata))
        })
        .collect();
    children.sort_by(|a, b| a.0.cmp(&b.0));
    children
}

fn list_files_recursively<'a>(
    root: &'a Path,
    prefix: &str,
) -> Box<dyn Iterator<Item = (String, Metadata)> + 'a> {
    Box::new(
        list_children(root, prefix)
            .into_iter()
            .flat_map(move |(key, metadata)| {
                if metadata.is_dir() {
                    list_files_recursively(root, &key)
                } else {
                    Box::new(std::iter::once((key, metadata)))
                }
            }),
    )
}
