//! Expands the wildcards `*` and `?` in a source's path.

use hb2bt_core::{Result, TableMetadata};
use hb2bt_storage::{Entry, Location};
use wildmatch::WildMatch;

use super::source_file::{has_data_blocks, is_hidden};

pub(crate) fn is_pattern(location: &Location) -> bool {
    location.to_string().contains(['*', '?'])
}

/// The entries of one directory that match a pattern.
pub(crate) struct DirectoryMatches {
    pub directory: Location,
    pub all_entries: Vec<Entry>,
    pub matched_entries: Vec<Entry>,
}

/// Expands wildcards in every component of `pattern`. A wildcard matches a hidden name only if it
/// is a family directory, such as `_logs`.
pub(crate) fn expand_pattern(pattern: &Location) -> Result<Vec<DirectoryMatches>> {
    let mut directories = Vec::new();
    match pattern.parent() {
        Some(parent) if is_pattern(&parent) && !pattern.name().is_empty() => {
            for matches in expand_pattern(&parent)? {
                let entries = matches.matched_entries.iter().filter(|entry| entry.is_dir);
                directories.extend(entries.map(|entry| matches.directory.join(&entry.name)));
                let matcher = WildMatch::new(parent.name());
                for entry in matches.all_entries.iter().filter(|entry| {
                    entry.is_dir
                        && entry.name.starts_with('_')
                        && entry.name != parent.name()
                        && matcher.matches(&entry.name)
                }) {
                    let directory = matches.directory.join(&entry.name);
                    directories.extend(has_data_blocks(&directory)?.then_some(directory));
                }
            }
        }
        parent => directories.extend(parent),
    }
    let matcher = WildMatch::new(pattern.name());
    let is_match = |entry: &&Entry| {
        entry.name == pattern.name() || !is_hidden(entry) && matcher.matches(&entry.name)
    };
    let search_directory = |directory: Location| {
        let all_entries = directory.list()?;
        Ok(DirectoryMatches {
            matched_entries: all_entries.iter().filter(is_match).cloned().collect(),
            directory,
            all_entries,
        })
    };
    directories.into_iter().map(search_directory).collect()
}

/// Whether `output` is inside the location of `table`. If that location is a pattern, this includes
/// the directories that the pattern searches, and the files that it would match.
pub(crate) fn contains_output(table: &TableMetadata, output: &Location) -> Result<bool> {
    let Some(source) = &table.location else {
        return Ok(false);
    };
    if is_pattern(source) {
        let output = output.canonicalize()?;
        let is_name_match =
            !output.name().starts_with('.') && WildMatch::new(source.name()).matches(output.name());
        for DirectoryMatches { directory, .. } in expand_pattern(source)? {
            let directory = directory.canonicalize()?;
            if output == directory || is_name_match && output.parent() == Some(directory) {
                return Ok(true);
            }
        }
    }
    Ok(source.contains(output)?)
}
