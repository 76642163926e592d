//! Tests `hb2bt status` and the status files.

use std::fs;

use hb2bt::monitoring::{PublisherOptions, RunState, StatusPublisher, read_status};
use hb2bt::{Clock, JobId, Location, Progress, ReplicationLag, RunInfo, Shard, SystemClock};
use serde_json::json;

use super::running_job::{
    ROW_COUNT, RunningJob, SLOW_RATE, create_fixture, wait_for_status, wait_until,
};
use crate::import::TABLE;
use crate::sandbox::Sandbox;
use crate::shards::AS_OF;

/// A clock that is ahead by more than the heartbeat timeout.
struct FutureClock;

impl Clock for FutureClock {
    fn now_millis(&self) -> i64 {
        SystemClock.now_millis() + 61_000
    }
}

/// Publishes shard `index` of a replication job with two shards.
fn publish_lag(state: &Location, index: usize, lag: ReplicationLag) -> StatusPublisher {
    let progress = Progress::default();
    progress.set_replication_lag(Some(lag));
    progress.set_job_id(JobId {
        command: "replicate".to_owned(),
        fingerprint: "0123456789abcdef".to_owned(),
        shard: Some(Shard::new(index, 2).unwrap()),
    });
    let options = PublisherOptions {
        state: state.clone(),
        run: RunInfo::start(&SystemClock),
        is_throttleable: true,
        max_rate: None,
    };
    StatusPublisher::start(&progress, options)
}

#[test]
fn status_sums_up_shards_in_each_state() {
    let (_fake, sandbox) = create_fixture();
    let build_argv = |shard| ["import", "hbase", TABLE, AS_OF, shard];
    let written_count = sandbox
        .run([&build_argv("--shard=0/4")[..], &["--json"]].concat())
        .parse_json(0)["written"]
        .take();
    let [_running, mut stopped] = ["--shard=1/4", "--shard=2/4"]
        .map(|shard| RunningJob::start(&sandbox, &[&build_argv(shard)[..], &[SLOW_RATE]].concat()));
    wait_for_status(&sandbox, &[], |job| job["shard_states"]["running"] == 2);
    stopped.send_signal("TERM");
    stopped.assert_exit_code(2);

    let job = wait_for_status(&sandbox, &[], |job| {
        job["state"] == "running" && job["progress"]["phase"] == "importing"
    });
    assert_eq!(
        job["shard_states"],
        json!({"finished": 1, "running": 1, "failed": 1, "not_started": 1})
    );
    let runs = job["runs"].as_array().unwrap();
    assert_eq!(runs[0]["progress"]["written_rows"], written_count);
    let row_counts = runs
        .iter()
        .map(|run| run["progress"]["written_rows"].as_u64().unwrap());
    assert_eq!(job["progress"]["written_rows"], row_counts.sum::<u64>());
    let text = sandbox.run(["status"]).assert_success();
    for fragment in [
        "4 shards: ",
        "1 failed, 1 not started, 1 finished",
        "shard 2/4: failed",
        "error: stopped on request",
        TABLE,
    ] {
        assert!(text.contains(fragment), "{text}");
    }
}

#[test]
fn status_lists_finished_jobs_and_damaged_files() {
    let (_fake, sandbox) = create_fixture();
    sandbox
        .run(["status"])
        .assert_error_contains(&[".hb2bt", "--state"]);
    let report = sandbox
        .run(["import", "hbase", TABLE, "--json"])
        .parse_json(0);
    sandbox.run(["verify", "hbase", TABLE]).assert_success();
    let jobs = sandbox.run(["status", "--json"]).parse_json(0)["jobs"].take();
    assert_eq!(
        (&jobs[0]["job"], &jobs[1]["command"]),
        (&report["job"], &json!("verify"))
    );
    for job in jobs.as_array().unwrap() {
        assert_eq!(
            (&job["state"], &job["progress"]["cells"]),
            (&json!("finished"), &json!(ROW_COUNT))
        );
        assert_eq!(job["progress"]["bytes"], job["progress"]["total_bytes"]);
    }
    fs::write(sandbox.path(".hb2bt/status/truncated.json"), "{").unwrap();
    let text = sandbox.run(["status"]).assert_exit_code(1);
    assert!(
        text.contains(": finished") && text.contains("truncated.json: the file is damaged"),
        "{text}"
    );
}

#[test]
fn status_shows_replication_lag_and_expired_heartbeat() {
    let sandbox = Sandbox::new();
    let state = Location::from(sandbox.path(".hb2bt"));
    let _publishers = [(0, 1.5), (1, 4.0)].map(|(index, seconds)| {
        publish_lag(
            &state,
            index,
            ReplicationLag {
                seconds,
                bytes: 512,
            },
        )
    });
    let job = wait_for_status(&sandbox, &[], |job| job["shard_states"]["running"] == 2);
    assert_eq!(
        job["progress"]["replication_lag"],
        json!({"seconds": 4.0, "bytes": 1024})
    );
    let text = sandbox.run(["status"]).assert_success();
    assert!(text.contains("lag 4.0 s (1.00 KiB)"), "{text}");
    let job = wait_until(|| {
        read_status(&state, &FutureClock)
            .unwrap()
            .jobs
            .pop()
            .filter(|job| job.state == RunState::Dead)
    });
    assert_eq!(job.progress.replication_lag, None);
}

#[test]
fn unwritable_status_file_does_not_fail_job() {
    let (_fake, sandbox) = create_fixture();
    test_support::write_file(
        &sandbox.path(".hb2bt/status"),
        "a file in place of the directory",
    );
    let output = sandbox.run(["import", "hbase", TABLE]);
    assert_eq!(
        output
            .stderr
            .matches("cannot write the status file")
            .count(),
        1,
        "{output:?}"
    );
    output.assert_success();
}

#[test]
fn status_shows_killed_job_as_dead_and_locked_job_as_running() {
    let (_fake, sandbox) = create_fixture();
    let argv = ["import", "hbase", TABLE, AS_OF, SLOW_RATE];
    let job = RunningJob::start(&sandbox, &argv);
    wait_for_status(&sandbox, &[], |job| job["state"] == "running");
    // A second run fails on the lock, and leaves the status of the first.
    sandbox.run(argv).assert_error_contains(&["locked"]);
    let summary = read_status(&sandbox.path(".hb2bt").into(), &FutureClock).unwrap();
    assert!(
        summary.jobs[0].state.is_active() && summary.other_runs.is_empty(),
        "{summary:?}"
    );
    assert_eq!(summary.jobs[0].runs[0].status.process.pid, job.child.id());
    drop(job);
    let summary = sandbox.run(["status", "--json"]).parse_json(0);
    assert_eq!(
        (&summary["jobs"][0]["state"], &summary["other_runs"]),
        (&json!("dead"), &json!([]))
    );
    sandbox
        .run(["throttle", "off"])
        .assert_error_contains(&["no running job"]);
}

#[test]
fn status_lists_lock_holder_that_has_no_status_file() {
    let (_fake, sandbox) = create_fixture();
    let job = RunningJob::start(&sandbox, &["import", "hbase", TABLE, SLOW_RATE]);
    wait_for_status(&sandbox, &[], |job| job["state"] == "running");
    job.send_signal("STOP");
    let expected = format!("pid {}, started", job.child.id());
    wait_until(|| {
        fs::remove_dir_all(sandbox.path(".hb2bt/status")).ok();
        let text = sandbox.run(["status"]).assert_success();
        (text.starts_with("running without a status: hb2bt import") && text.contains(&expected))
            .then_some(())
    });
}
