//! Tests `hb2bt doctor` against the fake and Google's emulator.

use std::time::Duration;

use bigtable_fake::{Cell, Code, Fake, GcRule, Options};
use serde_json::Value;
use test_support::Emulator;

use crate::import::{INSTANCE, TABLE, start_bigtable};
use crate::sandbox::Sandbox;

/// Returns `NAME: DETAIL` for each check whose result is `passed`.
fn list_checks(report: &Value, passed: bool) -> Vec<String> {
    let checks = report["checks"].as_array().unwrap().iter();
    let format_check = |check: &Value| {
        ["name", "detail"]
            .map(|key| check[key].as_str().unwrap())
            .join(": ")
    };
    checks
        .filter(|check| check["passed"] == passed)
        .map(format_check)
        .collect()
}

#[test]
fn doctor_passes_and_accesses_only_its_scratch_table() {
    let (fake, sandbox) = start_bigtable();
    let table = fake
        .create_table("projects/p/instances/i/tables/t", [("a", GcRule::Never)])
        .unwrap();
    table.put(Cell::new("r", "a", "q", 0, "v")).unwrap();
    fake.set_replication_lag(Some(Duration::from_millis(100)));
    let output = sandbox.run(["doctor", INSTANCE]).assert_success();
    assert_eq!(
        output
            .lines()
            .filter(|line| line.starts_with("ok "))
            .count(),
        12,
        "{output}"
    );
    assert!(
        output.contains("clusters cluster-1, cluster-2") && output.contains("MB/s"),
        "{output}"
    );
    assert_eq!((fake.tables().len(), table.cell_count()), (1, 1));
    for call in fake
        .recorded_calls()
        .iter()
        .filter(|call| !["CreateTable", "Check"].contains(&&*call.method))
    {
        assert!(
            call.headers["x-goog-request-params"].contains("tables%2Fhb2bt-doctor-"),
            "{call:?}"
        );
    }
}

#[test]
fn doctor_reports_each_difference_and_deletes_its_table() {
    let (fake, sandbox) = start_bigtable();
    fake.set_rate_limit_flags_rejected(true);
    fake.set_rejected_rows([[b'k'; 4096]]);
    fake.fail_calls(
        "ModifyColumnFamilies",
        Code::PermissionDenied,
        "denied",
        usize::MAX,
    );
    let differences = list_checks(
        &sandbox.run(["doctor", INSTANCE, "--json"]).parse_json(1),
        false,
    );
    let expected = [
        ("schema changes", "roles/bigtable.admin"),
        ("rate limit flags", "single-cluster"),
        ("limits", "4096 bytes was rejected"),
    ];
    assert_eq!(differences.len(), expected.len(), "{differences:#?}");
    for (difference, (name, fragment)) in differences.iter().zip(expected) {
        assert!(
            difference.starts_with(name) && difference.contains(fragment),
            "{difference}"
        );
    }
    assert!(fake.tables().is_empty());
}

#[test]
fn doctor_detects_lost_writes_and_an_unknown_app_profile() {
    let fake = Fake::start(Options {
        count_only: true,
        ..Options::default()
    })
    .unwrap();
    let sandbox = Sandbox::with_bigtable(fake.address());
    let differences = list_checks(
        &sandbox.run(["doctor", INSTANCE, "--json"]).parse_json(1),
        false,
    );
    assert!(
        differences[0].starts_with("data endpoint: a read returned no cell"),
        "{differences:#?}"
    );
    let report = sandbox
        .run(["doctor", INSTANCE, "--json", "--app-profile=absent"])
        .parse_json(1);
    assert!(
        list_checks(&report, false)[0].contains("app profile \"absent\" not found"),
        "{report}"
    );
    assert!(fake.tables().is_empty());
}

#[test]
fn doctor_fails_if_it_cannot_create_or_delete_its_table() {
    let (fake, sandbox) = start_bigtable();
    sandbox
        .run(["doctor", TABLE])
        .assert_error_contains(&["names a table"]);
    assert_eq!(fake.counters().call_count, 0);
    fake.fail_calls("CreateTable", Code::PermissionDenied, "denied", 1);
    sandbox
        .run(["doctor", INSTANCE, "--json"])
        .assert_error_contains(&["roles/bigtable.admin"]);
    fake.fail_calls("DeleteTable", Code::PermissionDenied, "denied", 1);
    fake.set_entry_failure(Some(Code::FailedPrecondition));
    let output = sandbox.run(["doctor", INSTANCE, "--json"]);
    output.assert_error_contains(&[&format!("cbt deletetable {}", fake.tables()[0].id())]);
}

#[test]
#[ignore = "needs Google's emulator"]
fn doctor_passes_on_the_emulator() {
    let emulator = Emulator::start();
    let report = Sandbox::with_bigtable(emulator.address())
        .run(["doctor", INSTANCE, "--json"])
        .parse_json(0);
    assert_eq!(list_checks(&report, true).len(), 12);
}
