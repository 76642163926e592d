//! Tests the report's record of a run, and the report of a run that fails.

use std::fs;

use hb2bt::{BigtableOptions, Clock, RunInfo, SystemClock};
use serde_json::{Value, json};
use test_support::list_files;

use super::running_job::create_fixture;
use crate::import::{TABLE, start_bigtable};
use crate::sandbox::{Sandbox, testdata};
use crate::shards::AS_OF;

fn read_json(path: &std::path::Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn report_records_locations_times_version_and_verdict() {
    let (fake, sandbox) = create_fixture();
    sandbox
        .run(["import", "hbase", TABLE, "--stop-row=row00019999"])
        .assert_success();
    let start_time = SystemClock.now_millis();
    let report = sandbox
        .run([
            "verify",
            "hbase",
            TABLE,
            "--json",
            "--stop-row=row00019999",
            "--sample=50%",
        ])
        .parse_json(0);
    let expected = json!({
        "tool_version": env!("CARGO_PKG_VERSION"),
        "source_url": sandbox.path("hbase").canonicalize().unwrap(),
        "destination_url": TABLE,
        "endpoint": format!("http://{}", fake.address()),
        "is_emulator": true,
        "is_sample": true,
        "sample_fraction": 0.5,
        "verdict": "clean",
        "exit_status": 0,
        "error": null,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&report[key], value, "{key}");
    }
    let [started_at, finished_at] =
        ["started_at", "finished_at"].map(|key| report[key].as_i64().unwrap());
    assert!(
        [
            start_time,
            started_at,
            finished_at,
            SystemClock.now_millis()
        ]
        .is_sorted()
    );

    sandbox
        .run(["verify", "hbase", TABLE, "--report=full.json"])
        .assert_exit_code(1);
    let report = read_json(&sandbox.path("full.json"));
    assert_eq!(
        json!([
            report["verdict"],
            report["exit_status"],
            report["is_sample"]
        ]),
        json!(["problems_found", 1, false])
    );
}

#[test]
fn tls_endpoint_is_not_an_emulator() {
    let options = BigtableOptions {
        endpoint: Some("https://user:secret@localhost:1?key=secret".to_owned()),
        ..BigtableOptions::default()
    };
    let run = RunInfo::default().with_locations("gs://bucket/hbase", Some(TABLE), &options);
    assert_eq!(
        (run.endpoint.as_deref(), run.is_emulator),
        (Some("https://localhost:1"), false)
    );
}

#[test]
fn failed_job_saves_and_prints_report() {
    let (fake, sandbox) = start_bigtable();
    let argv = [
        "import",
        &testdata("snapshots/demo"),
        TABLE,
        "--json",
        "--report=report.json",
    ];
    sandbox.run(argv).assert_success();
    fake.set_permission_denied(true);
    let output = sandbox.run(argv);
    let (log, report) = (output.stderr.clone(), output.parse_json(2));
    assert_eq!(report, read_json(&sandbox.path("report.json")));
    assert_eq!(
        json!([
            report["command"],
            report["verdict"],
            report["exit_status"],
            report["destination_url"]
        ]),
        json!(["import", "failed", 2, TABLE])
    );
    assert!(
        log.ends_with(&format!("error: {}\n", report["error"].as_str().unwrap())),
        "{log}"
    );
    assert!(report["finished_at"].is_i64() && report["problems"][0].is_string());
}

#[test]
fn failure_report_has_no_credentials() {
    let sandbox = Sandbox::new();
    for argv in [
        &["count", "s3a://id:secret/secret@bucket/hbase"][..],
        &[
            "import",
            &testdata("snapshots/demo"),
            TABLE,
            "--endpoint=ftp://id:secret@127.0.0.1:1",
        ],
    ] {
        let report = sandbox.run([argv, &["--json"]].concat()).parse_json(2);
        assert!(!report.to_string().contains("secret"), "{report}");
    }
}

#[test]
fn failure_report_never_replaces_other_file_or_enters_source() {
    let sandbox = Sandbox::new();
    let source = sandbox.copy_directory(testdata("snapshots/demo"), "hbase");
    let source_files = list_files(&source);
    fs::write(sandbox.path("notes.txt"), "text").unwrap();
    for snapshot in ["--snapshot=missing", "--snapshot=*"] {
        for report in [
            "--report=hbase/.hbase-snapshot/report.json",
            "--report=notes.txt",
        ] {
            sandbox
                .run(["count", "hbase", snapshot, report])
                .assert_exit_code(2);
        }
    }
    assert_eq!(list_files(&source), source_files);
    assert_eq!(
        fs::read_to_string(sandbox.path("notes.txt")).unwrap(),
        "text"
    );
}

#[test]
fn report_command_never_counts_failed_shard_as_finished() {
    let (fake, sandbox) = start_bigtable();
    let run_shard = |shard| {
        sandbox.run([
            "import",
            &testdata("snapshots/demo"),
            TABLE,
            AS_OF,
            "--report=reports/",
            shard,
        ])
    };
    let merge_reports = || sandbox.run(["report", "reports", "--json"]);
    fake.set_permission_denied(true);
    run_shard("--shard=1/2").assert_exit_code(2);
    merge_reports().assert_error_contains(&["not complete", "1-of-2-failed.json"]);
    fake.set_permission_denied(false);
    run_shard("--shard=0/2").assert_success();
    merge_reports().assert_error_contains(&["1 of its 2 shards: 1/2", "1-of-2-failed.json"]);
    assert_eq!(merge_reports().parse_json(2)["verdict"], "failed");

    run_shard("--shard=1/2").assert_success();
    let merged = merge_reports().parse_json(0);
    let mut reports = Vec::from_iter(
        list_files(&sandbox.path("reports"))
            .iter()
            .map(|file| read_json(file)),
    );
    reports.retain(|report| report["exit_status"] == 0);
    reports.sort_by_key(|report| report["shard"].to_string());
    assert_eq!(
        json!([
            merged["written"],
            merged["started_at"],
            merged["finished_at"],
            merged["destination_url"]
        ]),
        json!([
            14,
            reports[0]["started_at"],
            reports[1]["finished_at"],
            TABLE
        ])
    );
}
