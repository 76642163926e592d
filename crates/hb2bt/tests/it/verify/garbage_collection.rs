//! Tests that Bigtable's asynchronous garbage collection neither causes nor masks a difference.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bigtable_fake::GcRule;
use serde_json::json;

use super::{BASE_MICROS, FUTURE_MICROS, ImportedTable};
use crate::import::{assert_table_equals, read_hbase_scan, start_bigtable};
use crate::snapshot_builder;

#[test]
fn verify_tolerates_excess_version_but_reports_deleted_version() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    imported.put("tea#assam", "item", "name", BASE_MICROS - 1000);
    assert_eq!(
        imported.find_differences(&[], 0).1,
        json!({"uncollected": 1})
    );
    assert_eq!(imported.repair(&[], 0), 0);
    // Under `GcRule::Never`, the excess version is never garbage-collected.
    imported.table.set_family("item", GcRule::Never).unwrap();
    assert_eq!(imported.repair(&[], 0), 1);

    // Deleting only the newer of these two versions would expose the older one.
    imported
        .table
        .set_family("item", GcRule::MaxVersions(1))
        .unwrap();
    imported.put("tea#assam", "item", "gone", BASE_MICROS);
    imported.put("tea#assam", "item", "gone", BASE_MICROS - 1000);
    assert_eq!(imported.repair(&[], 0), 2);
    assert_table_equals(&imported.fake, "t", &read_hbase_scan("demo"));
}

#[test]
fn verify_reports_cell_deleted_by_stricter_gc_rule() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    imported
        .table
        .set_family("price", GcRule::MaxVersions(1))
        .unwrap();
    assert!(imported.verify(&[]).assert_success().contains("stricter"));
    assert_eq!(imported.fake.collect_garbage(SystemTime::now()), 2);
    assert_eq!(imported.find_differences(&[], 1).1, json!({"missing": 2}));
    imported
        .verify(&["--repair"])
        .assert_error_contains(&["would discard"]);
}

#[test]
fn verify_reports_missing_cell_below_newer_version() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    imported.put("tea#assam", "item", "name", FUTURE_MICROS);
    assert_eq!(imported.fake.collect_garbage(SystemTime::now()), 1);
    assert_eq!(
        imported.find_differences(&[], 1).1,
        json!({"missing": 1, "newer": 1})
    );
    let stdout = imported
        .verify(&["--cutoff", "2030-01-01"])
        .assert_success();
    assert!(
        stdout.contains("1 cells of the source are not in the table"),
        "{stdout}"
    );
    assert_eq!(imported.repair(&["--delete-newer"], 0), 2);
    assert_table_equals(&imported.fake, "t", &read_hbase_scan("demo"));
}

#[test]
fn verify_tolerates_expired_cell_before_and_after_gc() {
    // HBase returns 28 cells at the current time, and 10 at `as_of_millis`.
    let (imported, as_of_millis) = (ImportedTable::from_snapshot("ttl", &[]), 4_102_444_815_001);
    let flags = ["--as-of", &as_of_millis.to_string()];
    assert_eq!(
        imported.find_differences(&flags, 0).1,
        json!({"uncollected": 18})
    );
    assert_eq!(
        imported
            .fake
            .collect_garbage(UNIX_EPOCH + Duration::from_millis(as_of_millis)),
        18
    );
    assert_eq!(imported.find_differences(&flags, 0).1, json!({}));
    assert_eq!(imported.find_differences(&[], 1).1, json!({"missing": 18}));

    let (fake, sandbox) = start_bigtable();
    let source = snapshot_builder::write_single_file_snapshot(
        &sandbox.path("source"),
        "t",
        &[("TTL", "60")],
        |store| store.put("r", "q", "v"),
    );
    let flags = ["--as-of", &snapshot_builder::TIMESTAMP.to_string()];
    let imported = ImportedTable::from_source((fake, sandbox), source, &flags);
    assert_eq!(imported.fake.collect_garbage(SystemTime::now()), 1);
    assert_eq!(
        imported.find_differences(&flags, 0).1,
        json!({"collected": 1})
    );
}
