//! Tests that rejected cells stay outstanding until they are loaded, and then follow HBase.

use std::fs;

use super::migration::{Migration, build_hfile};
use crate::snapshot_builder::{StoreFileBuilder, TIMESTAMP};

const NANOS: i64 = 1_700_000_000_000_000_001;

#[test]
fn rejects_in_unchanged_rows_stay_outstanding_until_loaded() {
    let migration = Migration::new();
    let old = build_hfile([("a", TIMESTAMP, "old")]);
    let with_ttl =
        StoreFileBuilder::build(|store| store.put_with_ttl("a", TIMESTAMP + 1, i64::MAX / 2));
    let added = build_hfile([("b", TIMESTAMP, "v")]);
    migration.write_snapshot(1, &[(1, &old), (2, &with_ttl)]);
    for number in 2..=4 {
        migration.write_snapshot(number, &[(1, &old), (2, &with_ttl), (3, &added)]);
    }
    migration
        .run("import root DEST --snapshot 1")
        .assert_exit_code(1);
    migration
        .run("import root DEST --snapshot 2 --since-snapshot 1 --verify")
        .assert_exit_code(1);
    let catch_up = "import root DEST --snapshot 3 --since-snapshot 2 --rejects 3.jsonl";
    migration.run(catch_up).assert_exit_code(1);
    migration
        .run("verify root DEST --snapshot 3")
        .assert_exit_code(1);

    migration
        .run("import 3.jsonl DEST --drop-cell-ttl")
        .assert_success();
    migration.run(catch_up).assert_success();
    migration
        .run("import root DEST --snapshot 4 --since-snapshot 3 --verify")
        .assert_success();
    assert_eq!(migration.list_values(), ["a=", "a=old", "b=v"]);
}

#[test]
fn catch_up_with_added_flag_loads_outstanding_rejects() {
    let migration = Migration::new();
    let file = build_hfile([("a", NANOS, "v"), ("b", TIMESTAMP, "v")]);
    migration.write_snapshot(1, &[(1, &file)]);
    migration.write_snapshot(2, &[(1, &file)]);
    migration
        .run("import root DEST --snapshot 1")
        .assert_exit_code(1);
    migration
        .run("import root DEST --snapshot 2 --since-snapshot 1 --timestamps nanos")
        .assert_success();
    assert_eq!(migration.list_values(), ["a=v", "b=v"]);
}

#[test]
fn loaded_reject_follows_delete_and_its_old_file_is_refused() {
    for mapping in ["nanos", "clamp", "keep-order"] {
        let migration = Migration::new();
        migration.write_snapshot(
            1,
            &[(
                1,
                &build_hfile([("a", TIMESTAMP, "v"), ("gone", NANOS, "secret")]),
            )],
        );
        migration.write_snapshot(2, &[(2, &build_hfile([("a", TIMESTAMP, "v")]))]);
        migration
            .run("import root DEST --snapshot 1 --rejects 1.jsonl")
            .assert_exit_code(1);
        let load = format!("import 1.jsonl DEST --timestamps {mapping}");
        migration.run(&load).assert_success();
        migration
            .run("import root DEST --snapshot 2 --since-snapshot 1")
            .assert_success();
        migration.assert_refused(&load, &["older rejects file", "--merge"]);
        assert_eq!(migration.list_values(), ["a=v"]);
    }
}

#[test]
fn keep_order_keeps_versions_across_rejects_files() {
    let migration = Migration::new();
    let [v1, v2] = [(NANOS, "v1"), (NANOS + 1, "v2")]
        .map(|(timestamp, value)| build_hfile([("a", timestamp, value), ("k", TIMESTAMP, "v")]));
    migration.write_snapshot(1, &[(1, &v1)]);
    migration.write_snapshot(2, &[(1, &v1), (2, &v2)]);
    migration.write_snapshot(3, &[(1, &v1)]);
    migration
        .run("import root DEST --snapshot 1 --rejects 1.jsonl")
        .assert_exit_code(1);
    migration
        .run("import 1.jsonl DEST --timestamps keep-order")
        .assert_success();
    migration
        .run("import root DEST --snapshot 2 --since-snapshot 1 --rejects 2.jsonl")
        .assert_exit_code(1);
    migration.assert_refused(
        "import 2.jsonl DEST --timestamps nanos",
        &["--timestamps keep-order"],
    );
    migration
        .run("import 2.jsonl DEST --timestamps keep-order --verify")
        .assert_success();
    assert_eq!(migration.list_values(), ["a=v2", "a=v1", "k=v"]);

    migration
        .run("import root DEST --snapshot 3 --since-snapshot 2")
        .assert_success();
    assert_eq!(migration.list_values(), ["a=v1", "k=v"]);
    migration
        .run("verify root DEST --snapshot 3 --timestamps keep-order")
        .assert_success();
}

#[test]
fn merge_refuses_colliding_mapped_timestamp() {
    let migration = Migration::new();
    for (name, timestamp) in [("v1", NANOS), ("v2", NANOS + 1)] {
        fs::write(
            migration.sandbox.path(name),
            format!("a\t{timestamp}\t{name}\n"),
        )
        .unwrap();
    }
    let flags = "--columns HBASE_ROW_KEY,HBASE_TS_KEY,f:q --timestamps keep-order --merge";
    migration
        .run(&format!("import v1 DEST {flags}"))
        .assert_success();
    migration.assert_refused(
        &format!("import v2 DEST {flags}"),
        &["would overwrite", "row \"a\""],
    );
}
