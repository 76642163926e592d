//! Integration tests of `snapshot-manifest`, and their shared helper functions.

mod catalog;
mod corruption;
mod manifest_v1;
mod regions;
mod scale;
mod schema;
mod shared;
mod store_files;

use std::path::Path;

use snapshot_manifest::{Result, Snapshot};
use tempfile::TempDir;
use test_support::synthetic;

/// Returns a builder for snapshot `s` of table `t`, with family `f` and no regions.
fn create_builder() -> synthetic::Snapshot {
    synthetic::Snapshot::new("s", "t").family("f", &[])
}

fn open_snapshot(root: &Path) -> Result<Snapshot> {
    Snapshot::open(&root.into(), "s")
}

fn write_snapshot(snapshot: synthetic::Snapshot) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    snapshot.write(root.path());
    root
}

fn write_and_open(snapshot: synthetic::Snapshot) -> Result<Snapshot> {
    open_snapshot(write_snapshot(snapshot).path())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, impl std::error::Error>,
    expected_message: &str,
) {
    let message = result.expect_err(expected_message).to_string();
    assert!(
        message.contains(expected_message),
        "no {expected_message:?} in: {message}"
    );
    assert!(!message.contains(char::is_control), "{message:?}");
}

/// Opens a snapshot written by HBase and asserts that all its files can be located.
fn open_and_locate_files(root: &Path, name: &str) -> Snapshot {
    let snapshot = Snapshot::open(&root.into(), name).unwrap();
    for file in snapshot.files().chain(snapshot.mob_files()) {
        let located = snapshot.locate(file).unwrap();
        let path = located.location.local_path().unwrap();
        assert!(path.ends_with(file.target_path()));
        assert_eq!(path.metadata().unwrap().len(), located.size);
        assert_eq!(file.size.is_some(), snapshot.manifest_version == 2);
    }
    snapshot
}

/// Returns the root directory and name of every snapshot under `directory`.
fn find_snapshots(directory: &Path) -> Vec<(std::path::PathBuf, String)> {
    let files = test_support::list_files(directory).into_iter();
    let snapshots = files
        .filter(|file| file.ends_with(".snapshotinfo"))
        .filter_map(|file| {
            let [_, snapshot, parent, root] = file.ancestors().take(4).collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let name = snapshot.file_name()?.to_str()?.to_owned();
            parent
                .ends_with(".hbase-snapshot")
                .then(|| (root.to_owned(), name))
        });
    snapshots.collect()
}
