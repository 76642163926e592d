//! The providers for a bulk-load job's output for several tables: `[NAMESPACE/]TABLE/FAMILY/HFILE`.

use std::sync::Arc;

use hb2bt_core::{Error, Result, TableName, TableProvider};
use hb2bt_storage::{Entry, Location};

use super::files::completeness::has_success_marker;
use super::hfiles::{is_hfile_tree, list_subdirectories, open_tree};
use super::options::InputOptions;

/// Opens each table in `root`. Returns no provider if `root` has another layout.
///
/// Only the job's success marker distinguishes this layout from unrelated outputs side by side.
pub(super) fn open_tables(
    root: &Location,
    entries: &[Entry],
    options: &InputOptions,
) -> Result<Vec<Arc<dyn TableProvider>>> {
    if !has_success_marker(entries) {
        return Ok(Vec::new());
    }
    let mut candidates = Vec::new();
    for name in list_subdirectories(root, entries)? {
        let directory = root.join(name);
        let (entries, mut family_entries) = (directory.list()?, Vec::new());
        // A table of the default namespace shares its directory with the namespace of the same name.
        for child_name in list_subdirectories(&directory, &entries)? {
            let child = directory.join(child_name);
            let child_entries = child.list()?;
            if list_subdirectories(&child, &child_entries)?.is_empty() {
                family_entries.extend(
                    entries
                        .iter()
                        .find(|entry| entry.name == child_name)
                        .cloned(),
                );
            } else {
                candidates.push((format!("{name}:{child_name}"), child, child_entries));
            }
        }
        if !family_entries.is_empty() || !entries.iter().any(|entry| entry.is_dir) {
            candidates.push((name.to_owned(), directory, family_entries));
        }
    }
    let (mut providers, mut unreadable_directory) = (Vec::new(), None);
    for (name, directory, entries) in candidates {
        match name.parse::<TableName>() {
            Ok(table) if is_hfile_tree(&directory, &entries, options)? => {
                providers.push(open_tree(&directory, &entries, Some(table), options)?);
            }
            _ => unreadable_directory = Some(directory),
        }
    }
    match unreadable_directory {
        Some(directory) if !providers.is_empty() => Err(Error::from_file(
            directory,
            "the directory is in the bulk output of several tables, but is not a table's directory of \
             FAMILY/HFILE; copy the output again, or pass the other tables one at a time",
        )),
        _ => Ok(providers),
    }
}
