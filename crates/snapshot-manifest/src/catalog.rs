//! Lists the snapshots in a root directory and reads their metadata files.

use hb2bt_storage::Location;

use crate::error::{Error, Result};
use crate::path_segment::is_path_segment;

const SNAPSHOT_DIRECTORY_NAME: &str = ".hbase-snapshot";
/// The size limit of every metadata file other than `data.manifest`.
pub(crate) const MAX_METADATA_BYTES: u64 = 4 << 20;

/// Returns the sorted names of the snapshots in the HBase root or export directory `root`.
///
/// Snapshots under `.tmp`, which are still being taken or exported, are excluded.
pub fn list_snapshots(root: &Location) -> Result<Vec<String>> {
    list_subdirectories(&root.join(SNAPSHOT_DIRECTORY_NAME))
}

/// Reads the `.snapshotinfo` of snapshot `name`. Returns the snapshot's directory, the file's
/// location and the file's contents.
pub(crate) fn read_snapshot_info(
    root: &Location,
    name: &str,
) -> Result<(Location, Location, Vec<u8>)> {
    if is_path_segment(name) {
        let directory = root.join(SNAPSHOT_DIRECTORY_NAME).join(name);
        let file = directory.join(".snapshotinfo");
        match file.read_verified(MAX_METADATA_BYTES) {
            Ok(bytes) => return Ok((directory, file, bytes)),
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(diagnose_missing_snapshot(root, name)?)
}

/// Returns the error that explains why snapshot `name` has no `.snapshotinfo` in `root`.
fn diagnose_missing_snapshot(root: &Location, name: &str) -> Result<Error> {
    let incomplete_error = |parent: Location, reason| Error::Incomplete {
        directory: parent.join(name).to_string(),
        reason,
    };
    let contains_name = |names: &[String]| names.iter().any(|other| other == name);
    let available = list_snapshots(root)?;
    if contains_name(&available) {
        return Ok(incomplete_error(
            root.join(SNAPSHOT_DIRECTORY_NAME),
            ".snapshotinfo is missing",
        ));
    }
    let temp_directory = root.join(SNAPSHOT_DIRECTORY_NAME).join(".tmp");
    if contains_name(&list_subdirectories(&temp_directory)?) {
        return Ok(incomplete_error(
            temp_directory,
            "the snapshot is still in .tmp",
        ));
    }
    if contains_name(&list_subdirectories(&root.join(".snapshot"))?) {
        return Ok(Error::LegacyLayout {
            root: root.to_string(),
        });
    }
    Ok(Error::UnknownSnapshot {
        root: root.to_string(),
        name: name.to_owned(),
        available,
    })
}

/// Reads `file`, which every complete snapshot has. If it does not exist, fails with
/// [`Error::Incomplete`] for `directory` and `reason`.
pub(crate) fn read_required_file(
    file: &Location,
    max_bytes: u64,
    directory: &Location,
    reason: &'static str,
) -> Result<Vec<u8>> {
    file.read_verified(max_bytes)
        .map_err(|error| match error.is_not_found() {
            true => Error::Incomplete {
                directory: directory.to_string(),
                reason,
            },
            false => error.into(),
        })
}

/// Returns the sorted names of the subdirectories of `directory`, excluding hidden ones.
pub(crate) fn list_subdirectories(directory: &Location) -> Result<Vec<String>> {
    let entries = directory.list()?.into_iter();
    let visible = entries.filter(|entry| entry.is_dir && !entry.name.starts_with('.'));
    let mut names: Vec<_> = visible.map(|entry| entry.name).collect();
    names.sort();
    Ok(names)
}
