//! Tests what progress lines and metrics show: rates, retries, stalls and replication lag.

use bigtable_fake::{Fault, Faults};
use hb2bt::monitoring::{MetricsServer, format_progress};
use hb2bt::{Progress, ReplicationLag};

use super::running_job::{
    RunningJob, SLOW_RATE, create_fixture, fetch_url, wait_for_status, wait_until,
};
use crate::import::TABLE;
use crate::sandbox::{Sandbox, testdata};

fn fail_data_calls(fault: Fault) -> Faults {
    Faults {
        exclude_admin_calls: true,
        ..Faults::only(1.0, [fault])
    }
}

fn find_metric(response: &str, name: &str) -> Option<f64> {
    let prefix = format!("hb2bt_{name} ");
    (response.lines()).find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
}

#[test]
fn progress_line_and_metrics_show_rate_retries_and_write_stall() {
    let (fake, sandbox) = create_fixture();
    let argv = [
        "import",
        "hbase",
        TABLE,
        SLOW_RATE,
        "--metrics-address=127.0.0.1:0",
    ];
    let mut job = RunningJob::start(&sandbox, &argv);
    let line = job.wait_for_line("Serving metrics at http://");
    let address = line.split('/').nth(2).unwrap();
    wait_until(|| (fake.counters().entry_count > 0).then_some(()));
    fake.inject_faults([Fault::UnavailableBefore, Fault::ExhaustedBefore]);

    let line = job.wait_for_line("2 retries (1 throttled)");
    let (time, text) = line.split_once(' ').unwrap();
    time.parse::<jiff::Timestamp>().unwrap();
    assert!(text.starts_with("importing orders: "), "{line}");
    job.wait_for_line(" cells/s, writing ");
    assert!(text.contains("max rate 10 rows/s"), "{line}");
    let metrics = fetch_url(address, "/metrics");
    for (name, expected) in [
        ("retries_total", 2.0),
        ("throttled_calls_total", 1.0),
        ("max_rate_rows_per_second", 10.0),
    ] {
        assert_eq!(find_metric(&metrics, name), Some(expected), "{metrics}");
    }
    assert!(find_metric(&metrics, "written_rows_total") > Some(0.0));
    assert!(
        metrics.contains("command=\"import\",phase=\"importing\""),
        "{metrics}"
    );
    assert!(!metrics.contains("row0") && !metrics.contains("replication_lag"));
    assert!(fetch_url(address, "/").contains(" 404 "));

    fake.set_faults(fail_data_calls(Fault::Stall));
    let line = job.wait_for_line("(no response from Bigtable to MutateRows)");
    assert!(
        line.contains("STALLED for ") && !line.contains("cells/s") && !line.contains("remaining"),
        "{line}"
    );
    assert!(find_metric(&fetch_url(address, "/metrics"), "stall_seconds") >= Some(5.0));
    let status = wait_for_status(&sandbox, &[], |job| job["state"] == "stalled");
    assert_eq!(
        status["progress"]["stall"]["cause"],
        "no response from Bigtable to MutateRows"
    );
}

#[test]
fn verify_shows_cause_of_read_stall() {
    let (fake, sandbox) = create_fixture();
    sandbox.run(["import", "hbase", TABLE]).assert_success();
    fake.set_faults(fail_data_calls(Fault::Stall));
    let mut job = RunningJob::start(&sandbox, &["verify", "hbase", TABLE]);
    let line = job.wait_for_line("(no response from Bigtable to ReadRows)");
    assert!(line.contains("STALLED for "), "{line}");
    drop(job);

    fake.set_faults(fail_data_calls(Fault::UnavailableBefore));
    let mut job = RunningJob::start(&sandbox, &["verify", "hbase", TABLE]);
    let line = job.wait_for_line("(retrying Bigtable's ReadRows after an error: ");
    assert!(
        line.contains("STALLED for ") && line.contains("Unavailable"),
        "{line}"
    );
    fake.set_faults(Faults::default());
    job.assert_exit_code(0);
}

#[test]
fn progress_line_and_metrics_show_replication_lag_when_set() {
    let progress = Progress::default();
    let server = MetricsServer::start("127.0.0.1:0", &progress).unwrap();
    assert!(!format_progress(&progress.sample()).contains("lag"));
    progress.set_replication_lag(Some(ReplicationLag {
        seconds: 2.5,
        bytes: 2048,
    }));
    assert!(format_progress(&progress.sample()).contains("lag 2.5 s (2.00 KiB)"));
    let metrics = fetch_url(&server.address().to_string(), "/metrics");
    assert_eq!(find_metric(&metrics, "replication_lag_seconds"), Some(2.5));
    assert_eq!(find_metric(&metrics, "replication_lag_bytes"), Some(2048.0));
}

#[test]
fn unusable_metrics_address_fails_before_job_starts() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for address in [&listener.local_addr().unwrap().to_string(), "9090"] {
        Sandbox::new()
            .run([
                "count",
                &testdata("snapshots/demo"),
                "--metrics-address",
                address,
            ])
            .assert_error_contains(&[address, "HOST:PORT"]);
    }
}
