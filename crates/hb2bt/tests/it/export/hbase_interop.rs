//! Tests that real HBase loads the output of `export` and reads the output of `hash`. All jobs
//! share one cluster.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use test_support::{Emulator, build_hbase_command, capture_stdout, testdata};

use super::helpers::{load_case, write_synthetic_snapshot};
use super::{run_export, run_export_case};
use crate::sandbox::Sandbox;
use crate::scan_cases::find_first_difference;

struct HBaseJobPlan<'a> {
    sandbox: &'a Sandbox,
    jobs: Vec<Value>,
    /// The name and expected contents of each file that HBase writes.
    expected: Vec<(String, String)>,
}

impl HBaseJobPlan<'_> {
    fn add_job(&mut self, job: &str, input_name: &str, output_name: &str, mut fields: Value) {
        fields["job"] = job.into();
        fields["from"] = json!(self.sandbox.path(input_name));
        fields["out"] = json!(self.sandbox.path(output_name));
        self.jobs.push(fields);
    }

    /// Adds a job that loads the directory `input_name` into a table of the same name. The table's
    /// scan and Gets must return `cells`.
    fn add_load_job(&mut self, job: &str, input_name: &str, cells: String, splits: &[&str]) {
        let families: BTreeSet<_> = cells.lines().map(|line| line.split('\t').nth(1)).collect();
        let [scan, gets] = ["scan", "gets"].map(|kind| format!("{input_name}.{kind}"));
        let fields = json!({
            "table": input_name, "families": families, "splits": splits, "gets": self.sandbox.path(&gets),
            "absent": ["\\x00", "row", "row000001+", "row05\\x00", "row20+", "\\xFF\\xFF\\xFF"],
        });
        self.add_job(job, input_name, &scan, fields);
        self.expected.extend([(scan, cells.clone()), (gets, cells)]);
    }

    fn run(self) -> impl Fn(&str) -> String {
        let plan = self.sandbox.path("plan.jsonl");
        let lines = self.jobs.iter().map(|job| format!("{job}\n"));
        fs::write(&plan, String::from_iter(lines)).unwrap();
        capture_stdout(build_hbase_command("run-tools").arg(plan));
        let read = |name: &str| fs::read_to_string(self.sandbox.path(name)).unwrap();
        for (name, cells) in &self.expected {
            assert_eq!(find_first_difference(&read(name), cells), None, "{name}");
        }
        read
    }
}

#[test]
#[ignore = "needs Java and the emulator"]
fn hbase_loads_exported_files_and_reads_hashes() {
    let sandbox = Sandbox::new();
    let mut plan = HBaseJobPlan {
        sandbox: &sandbox,
        jobs: Vec::new(),
        expected: Vec::new(),
    };
    for (name, source, args) in [
        ("tools", "tools.0", "hfile --splits regions"),
        ("mob", "mob.0", "hfile --compression snappy"),
        (
            "formats",
            "formats.0",
            "hfile --compression zstd --zstd-blocks",
        ),
        (
            "ttl",
            "cell-ttl.0",
            "hfile --compression lz4 --encoding none",
        ),
        (
            "deletes",
            "deletes.0",
            "sequencefile --compression zlib --compress-records",
        ),
    ] {
        let source = load_case(source);
        run_export_case(&sandbox, &source, &format!("{name} --format {args}")).assert_success();
        let job = if args.starts_with("hfile") {
            "bulk-load"
        } else {
            "import"
        };
        plan.add_load_job(job, name, source.read_expected(), &[]);
    }

    run_export_case(&sandbox, &load_case("empty.0"), "empty --format hfile").assert_success();
    assert_eq!(
        sandbox.run(["count", "empty"]).assert_success(),
        "rows=0 cells=0\n"
    );
    // An empty shard may write such an empty HFile next to the files of other shards.
    sandbox.copy_directory(sandbox.path("empty/f"), "tools/d");

    // Rows larger than 1 MB span several records. Two of the shards have no rows.
    let cells = write_synthetic_snapshot(&sandbox, 2, 2, 2500);
    for shard in 0..4 {
        for (name, format) in [("wide", "sequencefile"), ("wide-hfiles", "hfile")] {
            let args = format!("--compression gz --as-of 2020-01-01 --shard {shard}/4");
            run_export(&sandbox, &format!("source {name} --format {format} {args}"))
                .assert_success();
        }
    }
    plan.add_load_job("import", "wide", cells.clone(), &[]);
    plan.add_load_job("bulk-load", "wide-hfiles", cells, &["row000001"]);

    let emulator = Emulator::start();
    let run_with_emulator = |args: Vec<&str>| {
        let host = emulator.address().to_string();
        capture_stdout(
            sandbox
                .build_command(args)
                .env("BIGTABLE_EMULATOR_HOST", host),
        )
    };
    let (tools, table) = (load_case("tools.0"), "bigtable://project/instance/tools");
    run_with_emulator(vec!["import", &tools.source, table]);
    run_with_emulator(vec!["export", table, "way-back", "--format", "hfile"]);
    run_with_emulator(vec![
        "hash",
        table,
        "from-bigtable",
        "--batchsize",
        "200",
        "--versions",
        "9",
    ]);
    plan.add_load_job("bulk-load", "way-back", tools.read_expected(), &["row15"]);

    let hash = |args: &str| {
        let argv = load_case("tools.0").build_argv("hash", &Vec::from_iter(args.split(' ')));
        sandbox.run(argv).assert_success()
    };
    hash("hashes --batchsize 300 --versions 99 --numhashfiles 2");
    hash(
        "selected --batchsize 100 --start-row row05 --stop-row row33 --families d --start-time 1700000000001",
    );
    let exported = testdata("tools/export/plain").display().to_string();
    sandbox
        .run([
            "hash",
            &exported,
            "from-files",
            "--batchsize",
            "200",
            "--numhashfiles",
            "3",
        ])
        .assert_success();
    hash("other --families d:e");
    let hbase_hashes = testdata("tools/hashtable/all-versions")
        .display()
        .to_string();
    plan.add_job("read-hashes", &hbase_hashes, "theirs.batches", json!({}));
    plan.add_job("read-hashes", "hashes", "ours.batches", json!({}));
    let sync_cases = [
        ("hashes", true),
        ("selected", true),
        ("from-files", true),
        ("from-bigtable", true),
        ("other", false),
    ];
    for (input_name, _) in sync_cases {
        plan.add_job(
            "sync-table",
            input_name,
            &format!("{input_name}.sync"),
            json!({ "table": "tools" }),
        );
    }

    let read = plan.run();
    assert!(read("theirs.batches").lines().count() > 10);
    assert_eq!(read("ours.batches"), read("theirs.batches"));
    for (input_name, should_match) in sync_cases {
        let counters = read(&format!("{input_name}.sync"));
        assert!(
            !counters.contains("\nHASHES_MATCHED\t0\n"),
            "{input_name}: {counters}"
        );
        assert_eq!(
            counters.contains("\nHASHES_NOT_MATCHED\t0\n"),
            should_match,
            "{input_name}: {counters}"
        );
    }
}
