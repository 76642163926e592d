//! Tests how the checkpoints of earlier imports affect `verify`.

use std::fs;

use super::ImportedTable;
use crate::import::{TABLE, start_bigtable};
use crate::sandbox::testdata;

fn import_text(text: &str, flags: &[&str]) -> ImportedTable {
    let (fake, sandbox) = start_bigtable();
    fs::write(sandbox.path("t.tsv"), text).unwrap();
    ImportedTable::from_source((fake, sandbox), "t.tsv".to_owned(), flags)
}

#[test]
fn verify_of_text_reuses_import_timestamp() {
    let columns = ["--columns", "HBASE_ROW_KEY,d:x"];
    let imported = import_text("a\t1\nb\t2\n", &columns);
    let verify = |flags: &[&str]| imported.verify(&[&columns, flags].concat());
    verify(&[]).assert_success();
    verify(&["--state", "other"]).assert_error_contains(&["--timestamp", "--ignore-timestamps"]);
    verify(&["--state", "other", "--ignore-timestamps"]).assert_success();
    verify(&["--repair", "--cutoff", "2020-01-01"]).assert_error_contains(&["later --cutoff"]);
    assert!(
        verify(&["--as-of", "2020-01-01"])
            .assert_exit_code(1)
            .contains("must be the import's")
    );
    assert_eq!(imported.table.cell_count(), 2);
}

#[test]
fn verify_evaluates_cell_ttl_at_import_as_of() {
    let imported =
        ImportedTable::from_snapshot("cell-ttl", &["--drop-cell-ttl", "--as-of", "4102444900000"]);
    imported.verify(&["--drop-cell-ttl"]).assert_success();
    imported
        .verify(&["--drop-cell-ttl", "--state", "other"])
        .assert_exit_code(1);
}

#[test]
fn repair_preserves_version_displaced_after_cutoff() {
    let (fake, sandbox) = start_bigtable();
    let source = crate::snapshot_builder::write_single_file_snapshot(
        &sandbox.path("source"),
        "t",
        &[],
        |store| {
            store.put_at("a", "q", 9, "new");
            store.put_at("a", "q", 5, "old");
        },
    );
    let imported = ImportedTable::from_source((fake, sandbox), source, &["--end-time", "8"]);
    assert_eq!(
        imported.find_differences(&["--cutoff", "8"], 0).1["pushed_out"],
        1
    );
    assert_eq!(imported.repair(&["--cutoff", "8"], 0), 0);
}

#[test]
fn repair_preserves_clamped_cell_imported_from_rejects() {
    let columns = ["--columns", "HBASE_ROW_KEY,HBASE_TS_KEY,d:x"];
    let imported = import_text("a\t-5\tv\n", &[columns[0], columns[1], "--rejects", "r"]);
    (imported
        .sandbox
        .run(["import", "r", TABLE, "--timestamps", "clamp"]))
    .assert_success();
    imported.repair(&[columns[0], columns[1], "--cutoff", "1000"], 0);
    assert_eq!(imported.table.cell_count(), 1);
}

#[test]
fn repair_rejects_snapshot_of_different_table() {
    let (imported, other) = (
        ImportedTable::from_snapshot("tools", &[]),
        testdata("snapshots/pair"),
    );
    let argv = ["verify", &other, TABLE, "--snapshot", "after", "--repair"];
    imported
        .sandbox
        .run(argv)
        .assert_error_contains(&["HBase's table tools", "--force"]);
    imported.verify(&[]).assert_success();
}

#[test]
fn import_invalidates_incomplete_verify_checkpoint() {
    let imported = ImportedTable::from_snapshot("tools", &[]);
    let last = imported.table.cells().pop().unwrap();
    imported.table.delete(&last);
    let mut verify =
        imported
            .sandbox
            .build_command(["verify", &imported.source, TABLE, "--threads", "1"]);
    let full_device = fs::File::create("/dev/full").unwrap();
    assert_eq!(
        verify.stdout(full_device).output().unwrap().status.code(),
        Some(2)
    );
    imported.table.put(last).unwrap();

    fs::write(imported.sandbox.path("t.tsv"), "row00\t1\n").unwrap();
    let argv = [
        "import",
        "t.tsv",
        TABLE,
        "--merge",
        "--columns",
        "HBASE_ROW_KEY,d:x",
    ];
    imported.sandbox.run(argv).assert_success();
    assert_eq!(imported.find_differences(&[], 1).0.len(), 1);
}

#[test]
fn verify_reports_retained_cell_that_expired_before_snapshot() {
    let imported = ImportedTable::from_snapshot("ttl", &["--as-of", "4102444900000"]);
    for family in imported.table.families().keys() {
        (imported
            .table
            .set_family(family, bigtable_fake::GcRule::MaxVersions(100)))
        .unwrap();
    }
    let family = imported.table.families().into_keys().next().unwrap();
    imported.put("revived", &family, "q", 1_000_000);
    assert_eq!(imported.find_differences(&[], 1).1["extra"], 1);
}
