//! Tests that truncated or corrupt metadata never drops or substitutes a file silently.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use snapshot_manifest::{Result, SplitReference};
use test_support::synthetic::File;
use test_support::{list_files, testdata, write_file};

use crate::{create_builder, open_snapshot, write_snapshot};

/// Overwrites `path` in place, because ext4 flushes to disk whenever a file is truncated to zero
/// and rewritten.
fn overwrite(path: &Path, content: &[u8]) {
    let mut file = fs::File::options().write(true).open(path).unwrap();
    file.write_all(content).unwrap();
    file.set_len(content.len() as u64).unwrap();
}

fn write_example_snapshot() -> tempfile::TempDir {
    let plain = File::new("f", "0a", 300);
    let reference = File::new("g", "ns=u=1b-0c.2c", 400).top(b"m");
    let snapshot = create_builder().family("g", &[("VERSIONS", "3")]);
    write_snapshot(
        snapshot
            .region(b"m", b"", &[reference])
            .region(b"", b"m", &[plain]),
    )
}

#[test]
fn rejects_metadata_truncated_at_any_length() {
    for name in [".snapshotinfo", "data.manifest"] {
        let root = write_example_snapshot();
        let path = root.path().join(".hbase-snapshot/s").join(name);
        let original = fs::read(&path).unwrap();
        let mut gap_error_count = 0;
        for length in 0..original.len() {
            overwrite(&path, &original[..length]);
            let message = open_snapshot(root.path()).unwrap_err().to_string();
            assert!(message.contains(".hbase-snapshot/s"), "{message}");
            gap_error_count += usize::from(message.contains("no region"));
        }
        // Only the coverage check detects truncation after the schema or after the first region.
        assert_eq!(gap_error_count, if name == "data.manifest" { 2 } else { 0 });
    }
}

/// A manifest has no checksum, so a bit flip can yield a valid manifest. That manifest must still
/// list every file.
#[test]
fn bit_flip_fails_or_preserves_file_count() {
    let root = write_example_snapshot();
    let path = root.path().join(".hbase-snapshot/s/data.manifest");
    let original = fs::read(&path).unwrap();
    for offset in 0..original.len() {
        for bit in 0..8 {
            let mut corrupted = original.clone();
            corrupted[offset] ^= 1 << bit;
            overwrite(&path, &corrupted);
            if let Ok(snapshot) = open_snapshot(root.path()) {
                assert_eq!(snapshot.files().count(), 2, "bit {bit} of byte {offset}");
            }
        }
    }
}

/// Copies the HBase-written snapshot `case` to the name `s`. Returns the root directory and the
/// metadata files.
fn copy_snapshot(case: &str) -> (tempfile::TempDir, Vec<PathBuf>) {
    let (root, original) = (
        tempfile::tempdir().unwrap(),
        testdata("snapshots").join(case),
    );
    std::os::unix::fs::symlink(original.join("archive"), root.path().join("archive")).unwrap();
    let metadata = original.join(".hbase-snapshot").join(case);
    let copy = root.path().join(".hbase-snapshot/s");
    for file in list_files(&metadata) {
        let name = file.strip_prefix(&metadata).unwrap();
        write_file(&copy.join(name), fs::read(&file).unwrap());
    }
    (root, list_files(&copy))
}

/// Lists the row range and the located files of each region. Split rows are omitted, because no
/// check can validate them.
fn describe_read_plan(root: &Path) -> Result<Vec<String>> {
    let snapshot = open_snapshot(root)?;
    let mut plan = Vec::new();
    for region in &snapshot.regions {
        plan.push(format!("{:?} to {:?}", region.start, region.end));
        for file in region.stores.iter().flat_map(|store| &store.files) {
            let is_top = file
                .reference
                .as_ref()
                .map(|reference| matches!(reference, SplitReference::Top(_)));
            plan.push(format!("{} {is_top:?}", snapshot.locate(file)?.location));
        }
    }
    Ok(plan)
}

#[test]
fn corrupt_hbase_metadata_fails_or_resolves_same_files() {
    for case in ["split", "clone", "manifest-v1"] {
        let (root, files) = copy_snapshot(case);
        let expected = describe_read_plan(root.path()).unwrap();
        for path in files {
            let original = fs::read(&path).unwrap();
            let is_rejected = |corrupted: &[u8], description: String| {
                overwrite(&path, corrupted);
                let actual = describe_read_plan(root.path());
                actual
                    .map(|actual| assert_eq!(actual, expected, "{case}, {path:?}, {description}"))
                    .is_err()
            };
            for offset in 0..original.len() {
                let rejected = is_rejected(&original[..offset], format!("truncated to {offset}"));
                // A truncated `.snapshotinfo` can be valid, because its last fields are optional.
                assert!(rejected || path.ends_with(".snapshotinfo"));
                for bit in 0..8 {
                    let mut corrupted = original.clone();
                    corrupted[offset] ^= 1 << bit;
                    is_rejected(&corrupted, format!("bit {bit} of byte {offset}"));
                }
            }
            overwrite(&path, &original);
        }
    }
}
