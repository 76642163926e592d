//! Tests `-v`, `RUST_LOG` and `--log-format`.

use serde_json::Value;

use super::running_job::{RunningJob, SLOW_RATE, create_fixture};
use crate::import::{TABLE, start_bigtable};
use crate::sandbox::{Sandbox, testdata};

/// Returns the standard error of a successful import.
fn capture_log(rust_log: &str, flags: &[&str]) -> String {
    let (_fake, sandbox) = start_bigtable();
    let argv = ["import", &testdata("snapshots/demo"), TABLE];
    let output = sandbox
        .with_env([("RUST_LOG", rust_log)])
        .run([flags, &argv].concat());
    assert_eq!(output.status, Some(0), "{output:?}");
    output.stderr
}

#[test]
fn verbose_flag_and_rust_log_select_levels() {
    let messages = [
        "Using the Bigtable emulator",
        "DEBUG hb2bt_core::progress: starting a phase",
        "starting a task",
    ];
    for (rust_log, flags, expected) in [
        ("", &[][..], [true, false, false]),
        ("", &["-v"], [true, true, false]),
        ("", &["-vv"], [true, true, true]),
        ("warn", &[], [false, false, false]),
        ("warn", &["--verbose"], [true, true, false]),
        ("warn,hb2bt_core=debug", &[], [false, true, false]),
        ("another_program=trace", &[], [true, false, false]),
    ] {
        let log = capture_log(rust_log, flags);
        assert_eq!(
            messages.map(|it| log.contains(it)),
            expected,
            "{rust_log} {flags:?}: {log}"
        );
    }
    assert!(capture_log("hb2bt=loud", &[]).contains("ignored RUST_LOG"));
}

#[test]
fn rust_log_cannot_enable_events_of_dependencies() {
    for line in capture_log("trace,h2=trace", &["--log-format=json"]).lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let target = record["target"].as_str().unwrap();
        assert!(
            !["h2", "hyper", "tonic", "tower"]
                .iter()
                .any(|it| target.starts_with(it)),
            "{line}"
        );
    }
}

#[test]
fn json_log_has_structured_progress_and_error() {
    let (_fake, sandbox) = create_fixture();
    let mut job = RunningJob::start(
        &sandbox,
        &["import", "hbase", TABLE, SLOW_RATE, "--log-format", "json"],
    );
    let record: Value =
        serde_json::from_str(&job.wait_for_line("\"phase\":\"importing\"")).unwrap();
    record["time"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap();
    assert_eq!(record["target"], "hb2bt::progress");
    assert_eq!(record["fields"]["tables"][0], "orders");
    assert_eq!(record["fields"]["max_rate"]["rows_per_second"], 10);
    job.send_signal("TERM");
    job.assert_exit_code(2);
    let log = job.read_log();
    let records = Vec::from_iter(
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert!(
        records.iter().any(|record| record["level"] == "ERROR"),
        "{log}"
    );
}

#[test]
fn json_error_escapes_control_characters_and_ignores_filter() {
    let sandbox = Sandbox::new().with_env([("RUST_LOG", "off")]);
    let output = sandbox.run(["count", "a\u{202e}\u{9b}b", "--log-format=json"]);
    assert!(output.stderr.is_ascii(), "{output:?}");
    let record: Value = serde_json::from_str(&output.stderr).unwrap();
    assert!(
        record["message"]
            .as_str()
            .unwrap()
            .contains("a\u{202e}\u{9b}b"),
        "{record}"
    );
}

#[test]
fn verbose_flag_as_row_key_is_not_extracted() {
    let output = Sandbox::new().run(["count", &testdata("snapshots/demo"), "--start-row", "-v"]);
    assert_eq!((output.status, output.stderr.as_str()), (Some(0), ""));
}

#[test]
fn prepare_forwards_observation_flags_to_shards() {
    let sandbox = Sandbox::new();
    let state = format!("--state={}", sandbox.path("state").display());
    let argv = [
        "prepare",
        "--shards=2",
        "--parallel=2",
        &state,
        "count",
        &testdata("snapshots/demo"),
        "-v",
        "--log-format=json",
    ];
    let plan = sandbox.run(argv).parse_json(0);
    for flag in ["--verbose", "--log-format=json"] {
        assert!(
            plan["shard"].as_array().unwrap().contains(&flag.into()),
            "{plan}"
        );
    }
}
