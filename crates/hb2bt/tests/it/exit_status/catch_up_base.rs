//! Tests that a catch-up checks its base against the table.

use super::migration::{Migration, build_cell, build_rows};
use crate::snapshot_builder::{StoreFileBuilder, TIMESTAMP, write_numbered_snapshot};

/// Writes three snapshots of 300 rows. Each later one changes another third of the rows.
fn write_three_snapshots() -> Migration {
    let migration = Migration::new();
    for number in 1..=3 {
        let file = build_rows(
            300,
            |index| if index % 3 + 1 < number { "new" } else { "old" },
        );
        migration.write_snapshot(number as u64, &[(number as u8, &file)]);
    }
    migration
}

#[test]
fn catch_up_without_checkpoints_compares_whole_table() {
    let migration = write_three_snapshots();
    migration
        .run("import root DEST --snapshot 1 --state lost")
        .assert_success();
    migration.assert_refused(
        "import root DEST --snapshot 3 --since-snapshot 2",
        &["--state", "does not hold 2", "r000"],
    );

    // A row that already equals the new snapshot is accepted.
    migration
        .table()
        .put(build_cell("r000", TIMESTAMP, "new"))
        .unwrap();
    let stdout = migration
        .run("import root DEST --snapshot 2 --since-snapshot 1")
        .assert_success();
    assert!(stdout.contains("--state"), "{stdout}");
    let expected =
        (0..300).map(|index| format!("r{index:03}={}", if index % 3 == 0 { "new" } else { "old" }));
    assert_eq!(migration.list_values(), Vec::from_iter(expected));
}

#[test]
fn catch_up_refuses_half_loaded_table_from_other_state_directory() {
    let migration = write_three_snapshots();
    migration
        .run("import root DEST --snapshot 1 --stop-row r150 --state lost")
        .assert_success();
    migration.assert_refused(
        "import root DEST --snapshot 2 --since-snapshot 1",
        &["does not hold 1", "r150"],
    );
}

#[test]
fn catch_up_with_checkpoints_samples_table() {
    let migration = write_three_snapshots();
    migration
        .run("import root DEST --snapshot 1")
        .assert_success();
    assert!(
        migration
            .table()
            .delete(&build_cell("r200", TIMESTAMP, "old"))
    );
    migration.assert_refused(
        "import root DEST --snapshot 2 --since-snapshot 1",
        &["does not hold 1", "r200"],
    );
}

#[test]
fn catch_up_refuses_base_without_later_snapshot() {
    let migration = write_three_snapshots();
    write_numbered_snapshot(&migration.sandbox.path("root"), "users", 10, &[], &[]);
    migration
        .run("import root bigtable://p/i --snapshot 1*")
        .assert_success();
    migration.assert_refused(
        "import root bigtable://p/i --snapshot 2 --since-snapshot 1*",
        &["10", "users", "no later snapshot"],
    );
}

#[test]
fn catch_up_refuses_end_time_with_new_version_behavior_and_cell_ttl() {
    let (migration, settings) = (Migration::new(), [("NEW_VERSION_BEHAVIOR", "true")]);
    let file = StoreFileBuilder::build(|store| store.put_with_ttl("a", TIMESTAMP, i64::MAX / 2));
    for number in [1, 2] {
        write_numbered_snapshot(
            &migration.sandbox.path("root"),
            "t",
            number,
            &settings,
            &[(1, &file)],
        );
    }
    let flags = "--drop-cell-ttl --end-time 2030-01-01";
    migration
        .run(&format!("import root DEST --snapshot 1 {flags}"))
        .assert_success();
    migration.assert_refused(
        &format!("import root DEST --snapshot 2 --since-snapshot 1 {flags}"),
        &["NEW_VERSION_BEHAVIOR", "--end-time", "--repair"],
    );
}
