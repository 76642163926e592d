//! Tests `hb2bt prepare` by running the planned shards sequentially.

use crate::import::{INSTANCE, read_hbase_scan, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox, testdata};

const SHARD_COUNT: usize = 3;

#[derive(serde::Deserialize, Debug, PartialEq)]
struct LaunchPlan {
    shard: Vec<String>,
    report: Vec<String>,
    shared: Vec<std::path::PathBuf>,
}

fn run_prepare(sandbox: &Sandbox, job_args: &[&str]) -> CommandOutput {
    run_prepare_with_shards(sandbox, SHARD_COUNT, job_args)
}

fn run_prepare_with_shards(
    sandbox: &Sandbox,
    shard_count: usize,
    job_args: &[&str],
) -> CommandOutput {
    let state = format!("--state={}", sandbox.path("state").display());
    sandbox.run(
        [
            &[
                "prepare",
                &format!("--shards={shard_count}"),
                "--parallel=2",
                &state,
            ],
            job_args,
        ]
        .concat(),
    )
}

impl LaunchPlan {
    #[track_caller]
    fn prepare(sandbox: &Sandbox, job_args: &[&str]) -> Self {
        serde_json::from_str(&run_prepare(sandbox, job_args).assert_success()).unwrap()
    }

    fn get_flag_value(&self, flag: &str) -> &str {
        self.shard
            .iter()
            .find_map(|argument| argument.strip_prefix(flag))
            .unwrap()
    }

    fn run_shard(&self, sandbox: &Sandbox, index: usize) -> CommandOutput {
        let mut argv = self.shard.clone();
        argv.insert(1, format!("--shard={index}/{SHARD_COUNT}"));
        sandbox.run(argv)
    }

    /// Runs all shards, then merges their reports.
    fn run(&self, sandbox: &Sandbox) -> CommandOutput {
        for index in 0..SHARD_COUNT {
            let output = self.run_shard(sandbox, index);
            assert!(matches!(output.status, Some(0 | 1)), "{output:?}");
        }
        sandbox.run(&self.report)
    }
}

#[test]
fn relaunched_import_resumes() {
    let (fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/formats");
    let import = ["import", &source, INSTANCE];
    let first = LaunchPlan::prepare(&sandbox, &import);
    let table = fake.table("formats").unwrap();
    assert_eq!(table.cell_count(), 0);
    first.run_shard(&sandbox, 1).assert_success();
    assert!(table.cell_count() > 0);

    run_prepare_with_shards(&sandbox, 4, &import)
        .assert_error_contains(&["launched with 3 shards", "--shards 3"]);
    for other_job in ["--versions=1", "--drop-labels", "--as-of=2024-01-01"] {
        run_prepare(&sandbox, &[&import[..], &[other_job]].concat())
            .assert_error_contains(&["already has rows"]);
    }
    let tuning_flags = ["--max-rate=1GB/s", "--threads=2", "--report=sum.json"];
    let second = LaunchPlan::prepare(&sandbox, &[&import[..], &tuning_flags].concat());
    assert_eq!(
        second.get_flag_value("--as-of="),
        first.get_flag_value("--as-of=")
    );
    // The second launch ignores the shard report of the first.
    sandbox
        .run(&second.report)
        .assert_error_contains(&["no report"]);
    second.run(&sandbox).assert_success();
    let expected = read_hbase_scan("formats");
    assert_eq!(table.to_tsv(), expected);
    let merged = hb2bt::Report::load(&sandbox.path("sum.json").into()).unwrap();
    let cells = expected.lines().count() as u64;
    assert_eq!(
        (merged.total.written, fake.counters().mutation_count),
        (cells, cells)
    );

    // Deleting the table resets the launch state.
    assert!(fake.delete_table("formats"));
    let third = LaunchPlan::prepare(&sandbox, &import);
    assert_ne!(
        third.get_flag_value("--as-of="),
        first.get_flag_value("--as-of=")
    );
    third.run(&sandbox).assert_success();
    assert_eq!(fake.table("formats").unwrap().to_tsv(), expected);
}

#[test]
fn prepare_requires_complete_source_and_empty_table() {
    let (fake, sandbox) = start_bigtable();
    let import = ["import", "hbase", INSTANCE];
    let import_with_flag = |flag| [&import[..], &[flag]].concat();
    let copy = sandbox.copy_directory(testdata("snapshots/demo"), "hbase");
    LaunchPlan::prepare(&sandbox, &import_with_flag("--dry-run"))
        .run(&sandbox)
        .assert_success();
    let removed_file = test_support::list_hfiles(&copy).remove(0);
    std::fs::remove_file(&removed_file).unwrap();
    run_prepare(&sandbox, &import).assert_error_contains(&[removed_file
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()]);
    assert!(fake.tables().is_empty());
    LaunchPlan::prepare(&sandbox, &["check", "hbase"])
        .run(&sandbox)
        .assert_exit_code(1);

    sandbox.copy_directory(testdata("snapshots/demo"), "hbase");
    sandbox
        .run(import_with_flag("--start-row=tea"))
        .assert_success();
    // A failed `prepare` stores no launch state.
    run_prepare(&sandbox, &import).assert_error_contains(&["already has rows"]);
    run_prepare(&sandbox, &import).assert_error_contains(&["already has rows"]);
    LaunchPlan::prepare(&sandbox, &import_with_flag("--merge"))
        .run(&sandbox)
        .assert_success();
    assert_eq!(fake.tables()[0].to_tsv(), read_hbase_scan("demo"));
}

#[test]
fn prepare_preserves_arguments_and_divides_rate_limit() {
    let (sandbox, source) = (Sandbox::new(), testdata("snapshots/demo"));
    let special_argument = r#"--json $(a) 'b' "c" \x00"#;
    let count = [
        "count",
        "--start-row",
        special_argument,
        &source,
        "--families",
        "price,stock:s",
        "--json",
    ];
    let plan = LaunchPlan::prepare(&sandbox, &count);
    assert_eq!(
        (plan.get_flag_value("--start-row="), &plan.shared[..]),
        (special_argument, &[sandbox.path("state")][..])
    );
    let parse_total = |stdout: String| {
        serde_json::from_str::<hb2bt::Report>(&stdout)
            .unwrap()
            .total
    };
    assert_eq!(
        parse_total(plan.run(&sandbox).assert_success()),
        parse_total(sandbox.run(count).assert_success())
    );

    let import = |rate| ["import", &source, "memory:", "--max-rate", rate];
    for (total_rate, shard_rate) in [("1GB/s", "500000000B/s"), ("1001 rows/s", "500rows/s")] {
        assert_eq!(
            LaunchPlan::prepare(&sandbox, &import(total_rate)).get_flag_value("--max-rate="),
            shard_rate
        );
    }
    run_prepare(&sandbox, &import("1rows/s"))
        .assert_error_contains(&["cannot share", "--parallel"]);
}

#[test]
fn export_can_be_relaunched() {
    let sandbox = Sandbox::new();
    let (source, output_directory) = (testdata("snapshots/formats"), sandbox.path("mount/out"));
    let export = [
        "export",
        &source,
        output_directory.to_str().unwrap(),
        "--format=sequencefile",
    ];
    for _ in 0..2 {
        let plan = LaunchPlan::prepare(&sandbox, &export);
        assert_eq!(plan.shared, [sandbox.path("state"), sandbox.path("mount")]);
        plan.run(&sandbox).assert_success();
        assert_eq!(
            sandbox.run(["scan", "mount/out"]).assert_success(),
            read_hbase_scan("formats")
        );
    }
    run_prepare(&sandbox, &["export", &source, "out", "--format=hfile"])
        .assert_error_contains(&["each machine"]);
}

#[test]
fn prepare_rejects_unsupported_jobs() {
    let sandbox = Sandbox::new();
    let source = sandbox.copy_directory(testdata("snapshots/demo"), "hbase");
    let rejects_in_source = format!("--rejects={}/archive/rejects/", source.display());
    for (job_args, fragment) in [
        (&["scan", "hbase"][..], "cannot be divided"),
        (&["count", "hbase", "--fast"], "--fast"),
        (
            &["count", "hbase", "--shard=0/2", "--as-of=1"],
            "remove --shard",
        ),
        (&["count", "bigtable://p/i/t"], "can change"),
        (
            &["import", "hbase", "memory:", "--state=s"],
            "before import",
        ),
        (
            &["import", "hbase", "memory:", "--rejects=r.jsonl"],
            "each machine",
        ),
        (
            &["import", "hbase", "memory:", &rejects_in_source],
            "is inside the source",
        ),
    ] {
        run_prepare(&sandbox, job_args).assert_error_contains(&[fragment]);
    }
    let local_state = [
        "prepare",
        "--shards=2",
        "--parallel=2",
        "--state=state",
        "count",
        "hbase",
    ];
    sandbox
        .run(local_state)
        .assert_error_contains(&["each machine", "shared mount"]);
    assert!(!sandbox.path("state").exists());
}
