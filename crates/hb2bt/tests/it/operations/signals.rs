//! Tests a job's response to SIGHUP.

use std::process::Command;

use super::running_job::{ROW_COUNT, RunningJob, SLOW_RATE, create_fixture, wait_for_status};
use crate::import::TABLE;

#[test]
fn job_under_nohup_survives_hangup() {
    let (fake, sandbox) = create_fixture();
    let mut command = Command::new("nohup");
    command
        .args([
            env!("CARGO_BIN_EXE_hb2bt"),
            "import",
            "hbase",
            TABLE,
            SLOW_RATE,
        ])
        .current_dir(sandbox.path(""))
        .env("BIGTABLE_EMULATOR_HOST", fake.address().to_string());
    let mut job = RunningJob::from_command(command);
    wait_for_status(&sandbox, &[], |job| job["state"] == "running");
    job.send_signal("HUP");
    sandbox.run(["throttle", "off"]).assert_success();
    job.assert_exit_code(0);
    assert_eq!(fake.table("t").unwrap().to_tsv().lines().count(), ROW_COUNT);
}

#[test]
fn hangup_stops_job_gracefully_by_default() {
    let (fake, sandbox) = create_fixture();
    // The test runner itself may run under nohup.
    let mut command = Command::new("env");
    command
        .args([
            "--default-signal=HUP",
            env!("CARGO_BIN_EXE_hb2bt"),
            "import",
            "hbase",
            TABLE,
            SLOW_RATE,
        ])
        .current_dir(sandbox.path(""))
        .env("BIGTABLE_EMULATOR_HOST", fake.address().to_string());
    let mut job = RunningJob::from_command(command);
    wait_for_status(&sandbox, &[], |job| job["state"] == "running");
    job.send_signal("HUP");
    job.assert_exit_code(2);
    job.wait_for_line("stopped on request");
}
