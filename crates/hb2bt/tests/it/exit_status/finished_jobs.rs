//! Tests that neither a finished checkpoint nor a report stands in for work.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::migration::{Migration, build_cell, build_hfile, build_rows};
use crate::snapshot_builder::TIMESTAMP;

#[test]
fn finished_import_is_compared_and_restart_restores_lost_rows() {
    let migration = Migration::new();
    migration.write_snapshot(1, &[(1, &build_rows(300, |_| "v"))]);
    let first = migration.run("import root DEST --json").parse_json(0);
    let second = migration.run("import root DEST --json").parse_json(0);
    assert_eq!(
        [&first, &second].map(|report| &report["written_by_previous_runs"]),
        [0, 300]
    );
    assert_eq!(migration.fake.counters().mutation_count, 300);

    // The first row has the checkpoint's sentinel cell, and the other row has none.
    for row in ["r123", "r000"] {
        assert!(migration.table().delete(&build_cell(row, TIMESTAMP, "v")));
        let stdout = migration.run("import root DEST").assert_exit_code(1);
        assert!(
            stdout.contains("missing 1") && stdout.contains("--restart"),
            "{stdout}"
        );
        migration.run("import root DEST --restart").assert_success();
        assert_eq!(migration.table().cell_count(), 300);
    }

    migration
        .table()
        .put(build_cell("stray", TIMESTAMP, "v"))
        .unwrap();
    assert!(
        migration
            .run("import root DEST --restart")
            .assert_exit_code(1)
            .contains("extra 1")
    );
}

#[test]
fn repeated_merge_is_new_load() {
    let migration = Migration::new();
    for value in ["good", "bad"] {
        fs::write(migration.sandbox.path(value), format!("r\t{value}\n")).unwrap();
    }
    for value in ["good", "bad", "good"] {
        migration
            .run(&format!(
                "import {value} DEST --columns HBASE_ROW_KEY,f:q --timestamp 5 --merge"
            ))
            .assert_success();
        assert_eq!(migration.list_values(), [format!("r={value}")]);
    }
}

#[test]
fn shards_write_separate_owner_only_reports() {
    let migration = Migration::new();
    migration.write_snapshot(1, &[(1, &build_hfile([("a", TIMESTAMP, "v")]))]);
    for index in 0..2 {
        migration
            .run(&format!(
                "import root DEST --as-of 2027-01-01 --shard {index}/2 --report out.json"
            ))
            .assert_success();
        let file = migration.sandbox.path(&format!("out-{index}-of-2.json"));
        assert_eq!(
            fs::metadata(file).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    assert!(!migration.sandbox.path("out.json").exists());
}

#[test]
fn resumed_verify_states_time_span() {
    let migration = Migration::new();
    migration
        .run(&format!(
            "import {} DEST",
            crate::sandbox::testdata("snapshots/tools")
        ))
        .assert_success();
    let verify = format!(
        "verify {} DEST --threads 1",
        crate::sandbox::testdata("snapshots/tools")
    );
    // The first run fails when it prints the difference in the last row.
    let last_cell = migration.table().cells().pop().unwrap();
    migration.table().delete(&last_cell);
    let mut command =
        (migration.sandbox).build_command(verify.replace("DEST", crate::import::TABLE).split(' '));
    let output = command
        .stdout(fs::File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    migration.table().put(last_cell).unwrap();

    let stdout = migration.run(&verify).assert_success();
    assert!(
        stdout.contains("No differences found, in comparisons made between 1"),
        "{stdout}"
    );
    assert!(
        migration
            .run(&verify)
            .assert_success()
            .ends_with("No differences found.\n")
    );
}
