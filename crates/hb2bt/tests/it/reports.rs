//! Tests that `hb2bt report` merges shard reports into the unsharded result, or identifies the
//! invalid report.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use test_support::list_files;

use crate::sandbox::{Sandbox, testdata};
use crate::shards::AS_OF;

/// Runs `shard_count` shards with `--report reports/`. Returns the report paths in shard order.
fn run_shards(sandbox: &Sandbox, argv: &[&str], shard_count: usize) -> Vec<PathBuf> {
    for index in 0..shard_count {
        let shard = format!("--shard={index}/{shard_count}");
        let output = sandbox.run([argv, &[&shard, "--report=reports/"]].concat());
        assert!(matches!(output.status, Some(0 | 1)), "{output:?}");
    }
    list_files(&sandbox.path("reports"))
}

fn edit_report(file: &PathBuf, modify: impl FnOnce(&mut Value)) {
    let mut report = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    modify(&mut report);
    fs::write(file, report.to_string()).unwrap();
}

#[test]
fn merged_report_equals_unsharded_report() {
    for (command, status) in [
        (&["check"][..], 1),
        (&["count"], 0),
        (&["import", "memory:", "--dry-run"], 1),
    ] {
        let sandbox = Sandbox::new();
        for name in ["cell-ttl", "deletes", "empty", "formats", "unfit"] {
            sandbox.copy_directory(testdata(&format!("snapshots/{name}")), "hbase");
        }
        let argv = [&[command[0], "hbase", "--snapshot=*", AS_OF], &command[1..]].concat();
        run_shards(&sandbox, &argv, 9);
        let get_normalized_report = |argv: &[&str]| {
            let mut report = sandbox.run([argv, &["--json"]].concat()).parse_json(status);
            for key in ["job", "started_at", "finished_at"] {
                report[key].take();
            }
            report["notes"]
                .as_array_mut()
                .unwrap()
                .sort_by_key(Value::to_string);
            report
        };
        assert_eq!(
            get_normalized_report(&["report", "reports"]),
            get_normalized_report(&argv)
        );
        let get_output_lines = |argv: &[&str]| {
            let stdout = sandbox.run(argv).assert_exit_code(status);
            stdout
                .lines()
                .map(str::to_owned)
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(
            get_output_lines(&["report", "reports"]),
            get_output_lines(&argv)
        );
    }
}

#[test]
fn report_deduplicates_messages_and_sums_counts() {
    let sandbox = Sandbox::new();
    let files = run_shards(&sandbox, &["count", &testdata("snapshots/demo"), AS_OF], 2);
    for (index, file) in files.iter().enumerate() {
        let shard_problems = (0..600).map(|number| format!("damage {index}.{number}"));
        let problems = ["seen by all".to_owned()]
            .into_iter()
            .chain(shard_problems)
            .chain(["and 5 more".to_owned()]);
        edit_report(file, |report| {
            report["problems"] = problems.collect();
            report["notes"] = json!(["2024 is old", "3 cells are odd"]);
        });
    }
    let merged = sandbox.run(["report", "reports", "--json"]).parse_json(1);
    assert_eq!(merged["notes"], json!(["2024 is old", "6 cells are odd"]));
    let problems = merged["problems"].as_array().unwrap();
    assert_eq!(
        (problems.len(), &problems[1000]),
        (1001, &json!("and 211 more"))
    );
}

#[test]
fn report_identifies_missing_duplicate_or_corrupt_shard() {
    let sandbox = Sandbox::new();
    let report = || sandbox.run(["report", "reports"]);
    report().assert_error_contains(&["holds no report"]);
    let files = run_shards(&sandbox, &["count", &testdata("snapshots/demo"), AS_OF], 3);
    sandbox
        .run(["report", files[0].to_str().unwrap()])
        .assert_error_contains(&["pass the directory"]);

    // Unrelated files and the merged report itself are ignored.
    fs::write(sandbox.path("reports/notes.txt"), "ran on Monday").unwrap();
    fs::copy(&files[0], sandbox.path("reports/.hb2bt-unfinished-1")).unwrap();
    let merged = sandbox
        .run(["report", "reports", "--report=reports/"])
        .assert_success();
    assert!(merged.ends_with(" cells=14\n"), "{merged}");
    assert_eq!(report().assert_success(), merged);

    let (copy, original) = (sandbox.path("reports/copy"), fs::read(&files[1]).unwrap());
    fs::copy(&files[1], &copy).unwrap();
    report().assert_error_contains(&["copy", "both reports of shard 1/3"]);
    fs::remove_file(copy).unwrap();
    edit_report(&files[1], |report| report["written"] = json!(99));
    report().assert_error_contains(&["1-of-3.json", "damaged"]);
    fs::write(&files[1], &original[..60]).unwrap();
    report().assert_error_contains(&["1-of-3.json", "damaged"]);
    fs::remove_file(&files[1]).unwrap();
    report().assert_error_contains(&["not complete", "1 of its 3 shards: 1/3."]);
}

#[test]
fn report_rejects_shard_of_different_job() {
    let (demo, split) = (testdata("snapshots/demo"), testdata("snapshots/split"));
    for (other_argv, difference) in [
        (
            &["check", &demo, AS_OF, "--shard=1/2"][..],
            "count and check",
        ),
        (
            &["count", &demo, AS_OF, "--shard=1/3"],
            "shards are 2 and 3",
        ),
        (&["count", &demo, AS_OF], "shards are 2 and 1"),
        (
            &["count", &demo, "--as-of=5", "--shard=1/2"],
            "1700000000000 and 5",
        ),
        (&["count", &split, AS_OF, "--shard=1/2"], "the source"),
        (
            &["count", &demo, AS_OF, "--shard=1/2", "--versions=1"],
            "a flag",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .run(["count", &demo, AS_OF, "--shard=0/2", "--report=reports/"])
            .assert_success();
        sandbox
            .run([other_argv, &["--report=reports/"]].concat())
            .assert_success();
        sandbox
            .run(["report", "reports"])
            .assert_error_contains(&["different jobs", difference]);
    }
}
