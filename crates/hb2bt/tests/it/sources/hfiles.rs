//! Tests HFiles outside a snapshot as a source.

use std::fs;

use test_support::{list_files, list_hfiles, write_file};

use super::read_expected_scan;
use crate::sandbox::{Sandbox, testdata};

const BULK_LOAD_DIRECTORY: &str = "tools/importtsv/hfiles";

#[test]
fn hfile_source_ignores_job_metadata_files() {
    let sandbox = Sandbox::new();
    let directory = sandbox.copy_directory(testdata(BULK_LOAD_DIRECTORY), "out");
    for name in [
        "_temporary/0/d/x",
        "_logs/x",
        "d/.x.crc",
        "d/_x",
        "README",
        "d_$folder$",
    ] {
        write_file(&directory.join(name), "not cells");
    }
    assert_eq!(
        sandbox.run(["scan", "out"]).assert_success(),
        read_expected_scan(BULK_LOAD_DIRECTORY)
    );
    assert_eq!(
        sandbox.run(["scan", "out/?/*"]).assert_success(),
        read_expected_scan(BULK_LOAD_DIRECTORY)
    );
    let family = sandbox
        .run(["scan", "out", "--families", "e"])
        .assert_success();
    assert_eq!(sandbox.run(["scan", "out/e"]).assert_success(), family);
    let output = sandbox.run(["import", "out", "memory:t"]);
    assert!(!output.stderr.contains("live"), "{output:?}");
    output.assert_success();
    fs::remove_file(directory.join("_SUCCESS")).unwrap();
    sandbox
        .run(["scan", "out"])
        .assert_error_contains(&["has not finished"]);
}

#[test]
fn hfile_source_fails_on_files_that_bulk_load_would_skip() {
    let first = list_files(&test_support::testdata(BULK_LOAD_DIRECTORY).join("d")).remove(0);
    let bytes = fs::read(first).unwrap();
    for (name, bytes, fragment) in [
        ("d/short", &bytes[..bytes.len() - 1], "d/short"),
        ("d/.tmp/1.top", &bytes, "bulk load that failed"),
        ("d/nested/file", &bytes, "d/nested"),
        ("e/file", &bytes, "contains the family \"d\""),
        ("_INCOMPLETE-1", &[], "unfinished export"),
    ] {
        let sandbox = Sandbox::new();
        write_file(
            &sandbox
                .copy_directory(testdata(BULK_LOAD_DIRECTORY), "out")
                .join(name),
            bytes,
        );
        sandbox
            .run(["scan", "out"])
            .assert_error_contains(&[fragment]);
    }
}

#[test]
fn import_of_live_store_files_requires_flag() {
    let sandbox = Sandbox::new();
    let file = list_hfiles(&test_support::testdata("snapshots/demo")).remove(0);
    let store = file.parent().unwrap();
    for source in [&file, store, store.parent().unwrap()].map(|path| path.to_str().unwrap()) {
        let output = sandbox.run(["scan", source]);
        assert!(
            output.stderr.contains("deleted cells could return"),
            "{output:?}"
        );
        assert!(!output.assert_success().is_empty());
        let import = ["import", source, "memory:t"];
        sandbox
            .run(import)
            .assert_error_contains(&["snapshot", "--store-files"]);
        sandbox
            .run([&import[..], &["--store-files"]].concat())
            .assert_success();
    }
}

#[test]
fn table_directory_source_uses_table_descriptor() {
    // A version 1 snapshot manifest is a copy of the table directory with empty store files.
    let (sandbox, export) = (
        Sandbox::new(),
        test_support::testdata("snapshots/manifest-v1"),
    );
    let table = sandbox.copy_directory(export.join(".hbase-snapshot/manifest-v1"), "table");
    let files = list_hfiles(&export.join("archive"));
    for file in &files {
        let relative_path = file.strip_prefix(file.ancestors().nth(3).unwrap()).unwrap();
        fs::copy(file, table.join(relative_path)).unwrap();
    }
    assert_eq!(
        sandbox.run(["scan", "table"]).assert_success(),
        read_expected_scan("snapshots/manifest-v1")
    );
    let [from_directory, from_snapshot] = ["table", export.to_str().unwrap()].map(|source| {
        let text = sandbox.run(["inspect", source, "--json"]).assert_success();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()[0].take()
    });
    assert_eq!(from_directory["table"], from_snapshot["table"]);
    assert_eq!(from_directory["families"], from_snapshot["families"]);

    let name = files[0].file_name().unwrap().to_str().unwrap();
    let family = files[0].parent().unwrap().file_name().unwrap();
    let daughter = table.join("daughter");
    write_file(&daughter.join(".regioninfo"), "");
    write_file(
        &daughter.join(family).join(format!("{name}.parent")),
        "PBUF",
    );
    assert_eq!(
        sandbox.run(["scan", "table"]).assert_success(),
        read_expected_scan("snapshots/manifest-v1")
    );
    sandbox
        .run(["scan", "table/daughter"])
        .assert_error_contains(&["outside the source"]);
}
