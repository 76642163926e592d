//! Tests that rerunning a command resumes it, and that a checkpoint never skips rows that are
//! missing from the table.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bigtable_fake::{Fake, Faults, Options};
use test_support::RangeServer;

use crate::import::{TABLE, assert_table_equals, read_hbase_scan, start_bigtable};
use crate::sandbox::{Sandbox, testdata};
use crate::snapshot_builder;

pub fn spawn_command(sandbox: &Sandbox, argv: &[&str]) -> Child {
    sandbox
        .build_command(argv)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// Waits until the server has received `entry_count` entries in total, or `child` has exited.
pub fn wait_for_entries(fake: &Fake, entry_count: u64, child: &mut Child) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while fake.counters().entry_count < entry_count && child.try_wait().unwrap().is_none() {
        assert!(Instant::now() < deadline, "the load has stopped");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn import_survives_faults_and_kills() {
    const ROW_COUNT: usize = 20_000;
    let faults = Faults {
        stall_duration: Duration::from_millis(300),
        ..Faults::all(0.2)
    };
    let fake = Fake::start(Options {
        faults,
        seed: 5,
        ..Options::default()
    })
    .unwrap();
    let bucket = tempfile::tempdir().unwrap();
    let storage = RangeServer::start(bucket.path());
    storage.set_fault_probability(0.05, 5);
    let sandbox = Sandbox::with_bigtable(fake.address()).with_env(storage.env_vars());
    let (_, lines) =
        snapshot_builder::write_single_cell_rows(&bucket.path().join("export"), "t", ROW_COUNT);

    let argv = ["import", "gs://bucket/export", TABLE, "--json"];
    let mut rng = fastrand::Rng::with_seed(5);
    for attempt in 0..20 {
        let mut child = spawn_command(
            &sandbox,
            &[&argv[..], &["--max-rate", "4000rows/s"]].concat(),
        );
        // Kill every fourth attempt during preparation, and the others while they write.
        if attempt % 4 != 0 {
            wait_for_entries(
                &fake,
                fake.counters().entry_count + rng.u64(1..600),
                &mut child,
            );
        }
        std::thread::sleep(Duration::from_millis(rng.u64(0..100)));
        child.kill().unwrap();
        assert_eq!(
            child.wait().unwrap().code(),
            None,
            "run {attempt} ended by itself"
        );
    }
    let report = sandbox.run(argv).parse_json(0);
    assert_table_equals(&fake, "t", &lines);
    assert!(
        ["read", "written", "rows"]
            .iter()
            .all(|key| report[key] == ROW_COUNT),
        "{report}"
    );
    assert!(
        fake.counters().fault_counts.len() >= 10 && storage.take_traffic().fault_count > 0,
        "{:?}",
        fake.counters()
    );
}

#[test]
fn interrupted_import_resends_few_rows_and_reuses_as_of() {
    const ROW_COUNT: u64 = 20_000;
    for signal in ["-INT", "-KILL"] {
        let (fake, sandbox) = start_bigtable();
        let (source, lines) = snapshot_builder::write_single_cell_rows(
            &sandbox.path("source"),
            "t",
            ROW_COUNT as usize,
        );
        let argv = ["import", &source, TABLE, "--json"];
        let mut child = spawn_command(
            &sandbox,
            &[&argv[..], &["--max-rate", "5000rows/s", "--threads", "2"]].concat(),
        );
        wait_for_entries(&fake, ROW_COUNT * 6 / 10, &mut child);
        let interrupted_at = hb2bt::Selection::everything().as_of;
        Command::new("kill")
            .args([signal, &child.id().to_string()])
            .status()
            .unwrap();
        assert_eq!(
            child.wait().unwrap().code(),
            (signal == "-INT").then_some(2)
        );

        let report = sandbox.run(argv).parse_json(0);
        assert_table_equals(&fake, "t", &lines);
        assert!(
            report["written"] == ROW_COUNT && report["as_of"].as_i64().unwrap() < interrupted_at,
            "{report}"
        );
        let sent_count = fake.counters().entry_count;
        assert!(
            sent_count < ROW_COUNT * 14 / 10,
            "{signal}: {sent_count} rows were sent"
        );
        let rerun = sandbox.run(argv).parse_json(0);
        assert_eq!(rerun["written_by_previous_runs"], ROW_COUNT);
        assert_eq!(
            (
                crate::sandbox::strip_run_details(rerun),
                fake.counters().entry_count
            ),
            (crate::sandbox::strip_run_details(report), sent_count)
        );
    }
}

#[test]
fn import_resumes_after_outage() {
    let (fake, sandbox) = start_bigtable();
    let (source, lines) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", 5000);
    let argv = ["import", &source, TABLE];
    let mut child = spawn_command(
        &sandbox,
        &[
            &argv[..],
            &["--max-rate", "2000rows/s", "--retry-timeout", "3"],
        ]
        .concat(),
    );
    wait_for_entries(&fake, 500, &mut child);
    fake.set_outage(true);
    assert_eq!(child.wait().unwrap().code(), Some(2));
    fake.set_outage(false);
    sandbox.run(argv).assert_success();
    assert_table_equals(&fake, "t", &lines);
}

#[test]
fn import_restarts_after_table_is_deleted_or_cleared() {
    let (fake, sandbox) = start_bigtable();
    let argv = ["import", &testdata("snapshots/demo"), TABLE];
    sandbox.run(argv).assert_success();
    let delete = || assert!(fake.delete_table("t"));
    let recreate = || {
        delete();
        sandbox.run(["schema", argv[1], TABLE]).assert_success();
    };
    for reset_table in [
        &delete as &dyn Fn(),
        &|| fake.table("t").unwrap().clear(),
        &recreate,
    ] {
        reset_table();
        sandbox.run(argv).assert_success();
        assert_table_equals(&fake, "t", &read_hbase_scan("demo"));
    }
}

#[test]
fn checkpoint_is_not_reused_by_different_job() {
    let (fake, sandbox) = start_bigtable();
    let (source, lines) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", 100);
    let argv = ["import", &source, TABLE];
    sandbox.run(argv).assert_success();
    for other in [
        ["--stop-row", "row1"],
        ["--versions", "1"],
        ["--as-of", "2024-03-01"],
    ] {
        sandbox
            .run(argv.iter().chain(&other))
            .assert_error_contains(&["already has rows"]);
    }
    let (same_name, _) = snapshot_builder::write_single_cell_rows(&sandbox.path("newer"), "t", 101);
    sandbox
        .run(["import", &same_name, TABLE])
        .assert_error_contains(&["already has rows"]);

    let other_server = Fake::start(Options::default()).unwrap();
    sandbox
        .run(
            argv.iter()
                .chain(&["--endpoint", &format!("http://{}", other_server.address())]),
        )
        .assert_success();
    assert_table_equals(&other_server, "t", &lines);

    // The newer snapshot contains the sentinel cells of the first checkpoint.
    for reset_table in [&(|| assert!(fake.delete_table("t"))) as &dyn Fn(), &|| {
        fake.table("t").unwrap().clear()
    }] {
        reset_table();
        sandbox.run(["import", &same_name, TABLE]).assert_success();
        sandbox
            .run(argv)
            .assert_error_contains(&["already has rows"]);
        reset_table();
        sandbox.run(argv).assert_success();
    }
}

#[test]
fn import_rejects_corrupt_or_newer_version_checkpoint() {
    let (fake, sandbox) = start_bigtable();
    let argv = ["import", &testdata("snapshots/demo"), TABLE];
    sandbox.run(argv).assert_success();
    let file = test_support::list_files(&sandbox.path(".hb2bt"))
        .pop()
        .unwrap();
    let text = std::fs::read_to_string(&file).unwrap();
    for (contents, fragment) in [
        (text[..text.len() / 2].to_owned(), "damaged"),
        (
            text.replace(r#""written":14"#, r#""written":15"#),
            "damaged",
        ),
        (
            text.replace(r#""version":1"#, r#""version":2"#),
            "newer hb2bt",
        ),
    ] {
        std::fs::write(&file, contents).unwrap();
        sandbox.run(argv).assert_error_contains(&[
            file.file_name().unwrap().to_str().unwrap(),
            fragment,
            "--restart",
        ]);
    }
    sandbox
        .run(argv.iter().chain(&["--restart", "--merge"]))
        .assert_success();
    assert_table_equals(&fake, "t", &read_hbase_scan("demo"));
}
