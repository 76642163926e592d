//! Tests that files without checksums of their own are verified against Hadoop's `.crc` files.

use std::fs;
use std::path::Path;

use test_support::hfile_builder::{HFileBuilder, Put};
use test_support::write_file;

use crate::sandbox::{Sandbox, testdata};

const COLUMNS: [&str; 2] = ["--columns", "HBASE_ROW_KEY,d:v"];

/// Writes the checksum file of `file`, as Hadoop's `ChecksumFileSystem` does.
fn write_checksum_file(file: &Path) {
    let mut checksums = b"crc\0\0\0\x02\0".to_vec();
    for chunk in fs::read(file).unwrap().chunks(512) {
        checksums.extend(crc32fast::hash(chunk).to_be_bytes());
    }
    let name = format!(".{}.crc", file.file_name().unwrap().display());
    write_file(&file.with_file_name(name), checksums);
}

/// Asserts that the command `argv` succeeds with the checksum file of `name`, and fails once one bit
/// changes in the last byte of the last occurrence of `needle`.
fn assert_change_detected(sandbox: &Sandbox, name: &str, needle: &[u8], argv: &[&str]) {
    let (file, expected) = (sandbox.path(name), sandbox.run(argv).assert_success());
    write_checksum_file(&file);
    assert_eq!(
        sandbox.run(argv).assert_success().lines().count(),
        expected.lines().count()
    );
    let original = fs::read(&file).unwrap();
    let mut changed = original.clone();
    changed[memchr::memmem::rfind(&original, needle).unwrap() + needle.len() - 1] ^= 1;
    write_file(&file, changed);
    sandbox
        .run(argv)
        .assert_error_contains(&[name, "does not match", ".crc"]);
    write_file(&file, original);
}

/// Writes a text file that has several splits.
fn write_text(sandbox: &Sandbox) {
    let text: String = (0..10_000)
        .map(|row| format!("r{row:05}\tbalance={row}\n"))
        .collect();
    write_file(&sandbox.path("in.tsv"), text);
}

#[test]
fn changed_text_fails() {
    let sandbox = Sandbox::new();
    write_text(&sandbox);
    for needle in ["balance=0", "balance=5000", "balance=9999"] {
        assert_change_detected(
            &sandbox,
            "in.tsv",
            needle.as_bytes(),
            &[&["scan", "in.tsv"], &COLUMNS[..]].concat(),
        );
    }
}

#[test]
fn truncated_text_and_invalid_checksum_file_fail() {
    let sandbox = Sandbox::new();
    write_text(&sandbox);
    write_checksum_file(&sandbox.path("in.tsv"));
    let scan = || sandbox.run([&["scan", "in.tsv"], &COLUMNS[..]].concat());
    write_file(&sandbox.path("in.tsv"), "r00000\tbalance=0\n");
    scan().assert_error_contains(&["has 17 bytes", "delete .in.tsv.crc"]);
    for header in [&b"crc"[..], b"crc\0\0\0\0\0", b"crc\0\xFF\xFF\xFF\xFF"] {
        write_file(&sandbox.path(".in.tsv.crc"), header);
        scan().assert_error_contains(&["invalid header"]);
    }
    write_file(&sandbox.path(".in.tsv.crc"), "");
    scan().assert_success();
}

#[test]
fn changed_export_file_fails() {
    let sandbox = Sandbox::new();
    write_text(&sandbox);
    sandbox
        .run(
            [
                &["export", "in.tsv", "out", "--format", "sequencefile"],
                &COLUMNS[..],
            ]
            .concat(),
        )
        .assert_success();
    for argv in [
        &["scan", "out"][..],
        &["import", "out", "memory:t", "--verify"],
    ] {
        assert_change_detected(&sandbox, "out/part-m-00000", b"balance=0", argv);
    }
}

#[test]
fn changed_hfile_without_checksums_fails() {
    let sandbox = Sandbox::new();
    let put = |row| Put {
        value: format!("{row:-<700}balance={row}").into(),
        ..Put::new(row)
    };
    let builder = HFileBuilder {
        blocks: ['a', 'b', 'c'].map(|row| vec![put(row)]).into(),
        has_checksums: false,
        extra_file_info: vec![("note", b"unparsed".to_vec())],
        ..HFileBuilder::from_rows("a")
    };
    write_file(&sandbox.path("hfile"), builder.build().bytes);
    for needle in ["balance=a", "balance=b", "unparsed"] {
        assert_change_detected(&sandbox, "hfile", needle.as_bytes(), &["scan", "hfile"]);
    }
}

#[test]
fn changed_snapshot_metadata_fails() {
    let sandbox = Sandbox::new();
    sandbox.copy_directory(testdata("snapshots/demo"), "root");
    let name = &fs::read_dir(sandbox.path("root/.hbase-snapshot"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .file_name();
    let name = name.to_str().unwrap();
    for (file, needle) in [("data.manifest", "VERSIONS"), (".snapshotinfo", name)] {
        let path = format!("root/.hbase-snapshot/{name}/{file}");
        assert_change_detected(
            &sandbox,
            &path,
            needle.as_bytes(),
            &["scan", "root", "--snapshot", name],
        );
    }
}

#[test]
fn changed_rejects_and_split_key_files_fail() {
    let sandbox = Sandbox::new();
    let source = testdata("snapshots/unfit");
    sandbox
        .run(["import", &source, "memory:", "--rejects", "rejects"])
        .assert_exit_code(1);
    assert_change_detected(&sandbox, "rejects", b"reason", &["scan", "rejects"]);
    write_file(&sandbox.path("keys"), "key1\nkey2\n");
    let source = testdata("hfiles/none");
    let argv = [
        "export",
        &source,
        "out",
        "--format",
        "hfile",
        "--splits",
        "keys",
        "--overwrite",
    ];
    assert_change_detected(&sandbox, "keys", b"key2", &argv);
}

#[test]
fn changed_hash_table_output_fails() {
    let sandbox = Sandbox::new();
    sandbox.copy_directory(testdata("tools/hashtable/default"), "hashes");
    let (manifest, location) = (
        sandbox.path("hashes/manifest"),
        sandbox.path("hashes").as_path().into(),
    );
    write_checksum_file(&manifest);
    assert!(hb2bt::HashTableOutput::open(&location).is_ok());
    write_file(
        &manifest,
        fs::read_to_string(&manifest)
            .unwrap()
            .replace("table=", "table:"),
    );
    let error = hb2bt::HashTableOutput::open(&location).err().unwrap();
    assert!(error.to_string().contains(".manifest.crc"), "{error}");
}
