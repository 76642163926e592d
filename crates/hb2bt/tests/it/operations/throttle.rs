//! Tests `hb2bt throttle`.

use serde_json::json;
use test_support::{EnvVars, Hdfs, RangeServer};

use super::running_job::{RunningJob, SLOW_RATE, create_fixture, wait_for_status};
use crate::import::TABLE;
use crate::shards::AS_OF;

fn assert_throttle_changes_rate(state: &str, variables: EnvVars) {
    let (_fake, sandbox) = create_fixture();
    let (sandbox, state) = (sandbox.with_env(variables), &*format!("--state={state}"));
    let wait_for_rate = |rate| {
        wait_for_status(&sandbox, &[state], |job| {
            job["progress"]["max_rate"] == rate
        })
    };
    let mut job = RunningJob::start(&sandbox, &["import", "hbase", TABLE, state, SLOW_RATE]);
    wait_for_rate(json!({"rows_per_second": 10}));
    let text = sandbox.run(["throttle", state, "1kB/s"]).assert_success();
    assert!(text.ends_with(": requested 1000B/s\n"), "{text}");
    wait_for_rate(json!({"bytes_per_second": 1000}));
    sandbox.run(["throttle", state, "off"]).assert_success();
    job.assert_exit_code(0);
    wait_for_status(&sandbox, &[state], |job| job["state"] == "finished");
    sandbox
        .run(["throttle", state, "off"])
        .assert_error_contains(&["no running job"]);
}

#[test]
fn throttle_changes_rate_through_local_directory() {
    assert_throttle_changes_rate("state", EnvVars::default());
}

#[test]
fn throttle_changes_rate_through_bucket() {
    let bucket = tempfile::tempdir().unwrap();
    let storage = RangeServer::start(bucket.path());
    assert_throttle_changes_rate("gs://bucket/state", storage.env_vars());
}

#[test]
#[ignore = "needs Java"]
fn throttle_changes_rate_through_hdfs() {
    let hdfs = Hdfs::start();
    assert_throttle_changes_rate(&hdfs.url("state"), hdfs.env_vars());
}

#[test]
fn throttle_divides_rate_and_applies_to_later_shards() {
    let (_fake, sandbox) = create_fixture();
    let start_shard = |shard| {
        RunningJob::start(
            &sandbox,
            &["import", "hbase", TABLE, AS_OF, SLOW_RATE, shard],
        )
    };
    let _shards = ["--shard=0/3", "--shard=1/3"].map(start_shard);
    wait_for_status(&sandbox, &[], |job| job["shard_states"]["running"] == 2);
    sandbox
        .run(["throttle", "1rows/s"])
        .assert_error_contains(&["2 running shards cannot share"]);
    let text = sandbox.run(["throttle", "8rows/s"]).assert_success();
    assert!(
        text.contains("4rows/s for each of 2 running shards"),
        "{text}"
    );
    wait_for_status(&sandbox, &[], |job| {
        job["progress"]["max_rate"]["rows_per_second"] == 8
    });
    start_shard("--shard=2/3").wait_for_line("Changed the maximum rate to 4rows/s");
}

#[test]
fn later_run_of_unsharded_job_uses_its_own_rate() {
    let (_fake, sandbox) = create_fixture();
    let argv = ["import", "hbase", TABLE, AS_OF, SLOW_RATE];
    let mut job = RunningJob::start(&sandbox, &argv);
    wait_for_status(&sandbox, &[], |job| job["state"] == "running");
    sandbox
        .run(["throttle", "5"])
        .assert_error_contains(&["unit"]);
    sandbox.run(["throttle", "5rows/s"]).assert_success();
    job.wait_for_line("Changed the maximum rate to 5rows/s");
    job.send_signal("TERM");
    job.assert_exit_code(2);
    let line = RunningJob::start(&sandbox, &argv).wait_for_line("max rate ");
    assert!(line.contains("max rate 10 rows/s"), "{line}");
}
