//! Tests that a repair refuses implausible changes, and that its undo file restores the table.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hb2bt::{BigtableOptions, Destination, ImportOptions, Input, Job, RowKeys, Selection};

use super::migration::{Migration, build_cell, build_rows};
use crate::import::TABLE;
use crate::snapshot_builder::TIMESTAMP;

fn import_rows(row_count: usize) -> Migration {
    let migration = Migration::new();
    migration.write_snapshot(1, &[(1, &build_rows(row_count, |_| "v"))]);
    migration.run("import root DEST").assert_success();
    migration
}

#[test]
fn undo_file_restores_deleted_and_overwritten_cells() {
    let migration = import_rows(3);
    for cell in [
        build_cell("r001", TIMESTAMP, "changed"),
        build_cell("stray", TIMESTAMP, "extra"),
    ] {
        migration.table().put(cell).unwrap();
    }
    let before = migration.list_values();
    let stdout = migration
        .run("verify root DEST --repair --json")
        .assert_success();
    assert_eq!(migration.list_values(), ["r000=v", "r001=v", "r002=v"]);

    let report: serde_json::Value = serde_json::from_str(stdout.lines().last().unwrap()).unwrap();
    let undo_file = report["undo"][0].as_str().unwrap();
    let mode = fs::metadata(migration.sandbox.path(undo_file))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    migration
        .run(&format!("import {undo_file} DEST"))
        .assert_success();
    assert_eq!(migration.list_values(), before);
}

#[test]
fn repair_refuses_table_with_merged_source() {
    let migration = import_rows(3);
    fs::write(migration.sandbox.path("other.tsv"), "other\tv\n").unwrap();
    migration
        .run("import other.tsv DEST --columns HBASE_ROW_KEY,f:q --timestamp 5 --merge")
        .assert_success();
    migration.assert_refused("verify root DEST --repair", &["other.tsv", "--force"]);
    migration
        .run("verify root DEST --repair --force")
        .assert_success();
    assert_eq!(migration.table().cell_count(), 3);
}

#[test]
fn repair_refuses_table_with_row_key_transform() {
    let migration = Migration::new();
    migration.write_snapshot(1, &[(1, &build_rows(3, |_| "v"))]);
    let endpoint = Some(format!("http://{}", migration.fake.address()));
    let destination = Destination::open(
        TABLE,
        &BigtableOptions {
            endpoint,
            ..Default::default()
        },
    )
    .unwrap();
    let inputs = Input::open(
        migration.sandbox.path("root").to_str().unwrap(),
        &Default::default(),
    )
    .unwrap();
    let mut options = ImportOptions {
        row_keys: Some(RowKeys::new("reversed", |old, new| {
            new.extend(old.iter().rev())
        })),
        ..ImportOptions::default()
    };
    options.checkpoint.state = migration.sandbox.path(".hb2bt").into();
    hb2bt::import(
        &inputs,
        &Selection::everything(),
        &destination,
        &options,
        &Job::default(),
    )
    .unwrap();
    migration.assert_refused("verify root DEST --repair", &["\"reversed\"", "--force"]);
}

#[test]
fn repair_refuses_empty_source_without_checkpoints() {
    let migration = import_rows(3);
    fs::write(migration.sandbox.path("empty.tsv"), "").unwrap();
    migration.assert_refused(
        "verify empty.tsv DEST --columns HBASE_ROW_KEY,f:q --timestamp 1 --repair --cutoff 2030-01-01 --state lost",
        &["empty.tsv is empty", "--force"],
    );
}

#[test]
fn repair_refuses_only_above_both_delete_limits() {
    for (row_count, extra_count, is_refused) in [
        (3, 100, false),
        (3, 101, true),
        (909, 101, false),
        (908, 101, true),
    ] {
        let migration = import_rows(row_count);
        for index in 0..extra_count {
            migration
                .table()
                .put(build_cell(&format!("stray{index}"), TIMESTAMP, "v"))
                .unwrap();
        }
        let mut repair = "verify root DEST --repair".to_owned();
        if is_refused {
            migration.assert_refused(&repair, &["delete 101 of", "--force"]);
            repair += " --force";
        }
        migration.run(&repair).assert_success();
        assert_eq!(migration.table().cell_count(), row_count);
    }
}

#[test]
fn repair_writes_no_missing_cell_beside_live_writes() {
    let migration = import_rows(3);
    migration
        .table()
        .delete(&build_cell("r000", TIMESTAMP, "v"));
    migration
        .table()
        .put(build_cell("zzz", TIMESTAMP + 60_000, "live"))
        .unwrap();
    assert!(
        migration
            .run("verify root DEST --repair")
            .assert_exit_code(1)
            .contains("live writes")
    );
    assert_eq!(migration.list_values(), ["r001=v", "r002=v", "zzz=live"]);
    migration
        .run("verify root DEST --repair --force")
        .assert_exit_code(1);
    assert_eq!(
        migration.list_values(),
        ["r000=v", "r001=v", "r002=v", "zzz=live"]
    );
}
