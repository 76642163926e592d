//! Tests of manifest version 1.

use std::fs;
use std::path::PathBuf;

use snapshot_manifest::SplitReference;
use tempfile::TempDir;
use test_support::synthetic::{Message, encode_split_key};
use test_support::write_file;

use crate::{assert_fails, open_snapshot};

const REGION: &str = "1fbddd7d5db627713df9c912955fc697";

/// Writes a version 1 snapshot. Returns the root directory and the snapshot's directory.
fn write_v1_snapshot() -> (TempDir, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join(".hbase-snapshot/s");
    let write = |path: &str, parts: &[&[u8]]| write_file(&directory.join(path), parts.concat());
    let new_message = Message::default;
    let table = new_message().bytes(1, "default").bytes(2, "test-table");
    let schema = |family| {
        new_message()
            .bytes(1, &table)
            .bytes(3, new_message().bytes(1, family))
            .0
    };
    let info = new_message()
        .number(1, 1_652_120_363_846)
        .bytes(2, &table)
        .into_delimited();
    let bottom = new_message()
        .bytes(1, encode_split_key(b"m"))
        .number(2, 1)
        .0;
    write(
        ".snapshotinfo",
        &[new_message().bytes(2, "test-table").as_ref()],
    );
    write(
        ".tabledesc/.tableinfo.0000000009",
        &[b"PBUF", &schema("old")],
    );
    write(".tabledesc/.tableinfo.0000000010", &[b"PBUF", &schema("f")]);
    write(".tabledesc/..tableinfo.0000000011.crc", &[b"crc"]);
    write(&format!("{REGION}/.regioninfo"), &[b"PBUF", &info]);
    write(&format!("{REGION}/recovered.edits/0001"), &[b"edits"]);
    write(&format!("{REGION}/f/0a"), &[]);
    write(&format!("{REGION}/f/.0a.crc"), &[b"crc"]);
    write(&format!("{REGION}/f/0b.1b"), &[b"PBUF", &bottom]);
    write(&format!("{REGION}/f/u=1b-0c"), &[]);
    (root, directory)
}

#[test]
fn parses_plain_files_links_and_references() {
    let snapshot = open_snapshot(write_v1_snapshot().0.path()).unwrap();
    assert_eq!(snapshot.manifest_version, 1);
    let files: Vec<_> = snapshot
        .files()
        .map(|file| (file.target_path(), file.size, file.reference.clone()))
        .collect();
    assert_eq!(
        files,
        [
            (format!("data/default/test-table/{REGION}/f/0a"), None, None),
            (
                "data/default/test-table/1b/f/0b".into(),
                None,
                Some(SplitReference::Bottom(b"m".into()))
            ),
            ("data/default/u/1b/f/0c".into(), None, None),
        ]
    );
}

#[test]
fn rejects_missing_or_misnamed_metadata() {
    for (from, to, expected_message) in [
        (".tabledesc", ".gone", ".tabledesc/.tableinfo is missing"),
        (
            ".tabledesc/.tableinfo.0000000010",
            ".tabledesc/.tableinfo.0000000010.99",
            "does not match the length in the file name",
        ),
        (REGION, ".gone", "no region to read"),
        (REGION, "2c", "does not match the directory name"),
        (
            &format!("{REGION}/.regioninfo"),
            ".gone",
            ".regioninfo is missing",
        ),
    ] {
        let (root, directory) = write_v1_snapshot();
        fs::rename(directory.join(from), directory.join(to)).unwrap();
        assert_fails(open_snapshot(root.path()), expected_message);
    }
}
