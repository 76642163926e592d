//! Tests that the checkpoints, rejects files, reports and launch files of format version 1 still
//! load and resume. The first release wrote the fixtures; `testdata/README.md` lists the commands.

use std::fs;
use std::path::{Path, PathBuf};

use bigtable_fake::{Fake, Options};
use hfile_parse::escape::unescape;
use serde_json::Value;
use test_support::list_files;

use crate::import::{INSTANCE, assert_table_equals};
use crate::sandbox::{CommandOutput, Sandbox, testdata};
use crate::scan_cases::ScanCase;

/// The `--as-of` with which the `unfit` import and the `count` reports were written.
const AS_OF_FLAG: &str = "--as-of=1800000000000";

/// A sandbox with a copy of the stored files in `v1`, and a fake Bigtable at their endpoint.
struct StoredFiles {
    fake: Fake,
    sandbox: Sandbox,
    cases: Vec<ScanCase>,
}

impl StoredFiles {
    /// Copies `fixture_directory`, and loads the scan cases of `corpus_directory`.
    ///
    /// The endpoint is part of a checkpoint's fingerprint, so `port` must be the port with which
    /// the fixtures were written. Only one test may use each port.
    fn new(fixture_directory: &Path, corpus_directory: &Path, port: u16) -> Self {
        let options = Options {
            port,
            ..Options::default()
        };
        let fake = Fake::start(options)
            .unwrap_or_else(|error| panic!("cannot start the fake on port {port}: {error}"));
        let sandbox = Sandbox::with_bigtable(fake.address());
        sandbox.copy_directory(fixture_directory, "v1");
        Self {
            fake,
            sandbox,
            cases: ScanCase::load_all(corpus_directory),
        }
    }

    /// Returns the scan case that selects all cells of `snapshot`.
    fn find_case(&self, snapshot: &str) -> &ScanCase {
        let mut cases = self.cases.iter();
        cases
            .find(|case| case.args == ["--snapshot", snapshot])
            .unwrap()
    }

    /// Parses the stored checkpoint of `command` for `table`.
    fn read_checkpoint(&self, table: &str, command: &str) -> Value {
        let state_directory = self.sandbox.path("v1/state");
        let is_checkpoint = |path: &PathBuf| {
            let name = path
                .strip_prefix(&state_directory)
                .unwrap()
                .to_string_lossy();
            name.starts_with(&format!("{table}-"))
                && name.contains(&format!("/{command}-"))
                && name.ends_with(".json")
        };
        let mut paths = list_files(&state_directory).into_iter();
        read_json(&paths.find(is_checkpoint).unwrap())
    }

    fn run_import(&self, case: &ScanCase, table: &str, flags: &[&str]) -> CommandOutput {
        let destination = format!("{INSTANCE}/{table}");
        let extra_args = [&[&destination, "--json"], flags].concat();
        self.sandbox.run(case.build_argv("import", &extra_args))
    }

    /// Imports `case` into `table` with a separate state directory, which leaves the stored
    /// checkpoints unmodified.
    fn populate_table(&self, case: &ScanCase, table: &str, exit_code: i32) {
        self.run_import(case, table, &["--state=setup-state"])
            .assert_exit_code(exit_code);
    }

    /// Reruns an import with the stored state directory. Returns its report and the number of
    /// mutations that it sent.
    fn resume_import(
        &self,
        case: &ScanCase,
        table: &str,
        flags: &[&str],
        exit_code: i32,
    ) -> (Value, u64) {
        let initial_count = self.fake.counters().mutation_count;
        let output = self.run_import(case, table, &[flags, &["--state=v1/state"]].concat());
        let report = output.parse_json(exit_code);
        (report, self.fake.counters().mutation_count - initial_count)
    }

    /// Asserts that the finished import of `unfit` resends nothing and keeps its rejects.
    fn assert_finished_import_resumes(&self) {
        let case = self.find_case("unfit");
        let checkpoint = self.read_checkpoint("unfit", "import");
        self.populate_table(case, "unfit", 1);

        let scan_rejects = || {
            let output = self.sandbox.run(["scan", "v1/rejects.jsonl"]);
            output.assert_success()
        };
        let rejected_cells = scan_rejects();
        assert_eq!(rejected_cells.lines().count(), 7);
        let all_cells = self.fake.table("unfit").unwrap().to_tsv() + &rejected_cells;
        assert_eq!(sort_lines(&all_cells), sort_lines(&case.read_expected()));

        let flags = [AS_OF_FLAG, "--rejects=v1/rejects.jsonl"];
        let (report, mutation_count) = self.resume_import(case, "unfit", &flags, 1);
        assert_eq!(mutation_count, 0);
        assert_report_matches_checkpoint(&report, &checkpoint);
        assert_eq!(scan_rejects(), rejected_cells);

        let report_path = self.sandbox.path("v1/import.json");
        let stored_report = hb2bt::Report::load(&report_path.into()).unwrap();
        assert_eq!(report["job"], stored_report.job);
        assert_eq!(report["written"], stored_report.total.written);
    }

    /// Asserts that the killed import of `snapshot` sends only the rows that its checkpoint lacks.
    fn assert_partial_import_resumes(&self, snapshot: &str) {
        let case = self.find_case(snapshot);
        let checkpoint = self.read_checkpoint("partial", "import");
        let completed_ranges: Vec<[String; 2]> =
            serde_json::from_value(checkpoint["done"].clone()).unwrap();
        let completed_ranges: Vec<_> = completed_ranges
            .iter()
            .map(|[start, stop]| unescape(start).unwrap()..unescape(stop).unwrap())
            .collect();
        self.populate_table(case, "partial", 0);
        let table = self.fake.table("partial").unwrap();
        for cell in table.cells() {
            if !completed_ranges.iter().any(|rows| rows.contains(&cell.row)) {
                assert!(table.delete(&cell));
            }
        }
        let written_count = table.cell_count();
        assert_eq!(checkpoint["account"]["written"], written_count);
        assert!((1..case.cells).contains(&written_count));

        let (report, mutation_count) = self.resume_import(case, "partial", &[], 0);
        assert_eq!(mutation_count, (case.cells - written_count) as u64);
        assert_eq!(report["as_of"], checkpoint["as_of"]);
        assert_eq!(report["written"], case.cells);
        assert_table_equals(&self.fake, "partial", &case.read_expected());
    }

    /// Asserts that the finished catch-up from `base_snapshot` to `snapshot` resends nothing.
    fn assert_catch_up_resumes(&self, base_snapshot: &str, snapshot: &str) {
        let case = self.find_case(snapshot);
        let checkpoint = self.read_checkpoint("pair", "catch-up");
        self.populate_table(case, "pair", 0);

        let flags = ["--since-snapshot", base_snapshot];
        let (report, mutation_count) = self.resume_import(case, "pair", &flags, 0);
        assert_eq!(mutation_count, 0);
        assert_report_matches_checkpoint(&report, &checkpoint);
        assert_table_equals(&self.fake, "pair", &case.read_expected());
    }

    /// Asserts that the two stored `count` reports of `snapshot` merge with each other, and that
    /// the first merges with a new report of the second shard.
    fn assert_shard_reports_merge(&self, snapshot: &str) {
        let case = self.find_case(snapshot);
        let assert_merged_report = || {
            let output = self.sandbox.run(["report", "v1/reports", "--json"]);
            let report = output.parse_json(0);
            assert_eq!(report["written"], case.cells);
            assert_eq!(report["as_of"], 1_800_000_000_000_i64);
        };
        assert_merged_report();

        fs::remove_file(&list_files(&self.sandbox.path("v1/reports"))[1]).unwrap();
        let flags = [AS_OF_FLAG, "--shard=1/2", "--report=v1/reports/"];
        let output = self.sandbox.run(case.build_argv("count", &flags));
        output.assert_success();
        assert_merged_report();
    }

    /// Asserts that `prepare` reuses the `as_of` and the shard count of the stored launch file.
    fn assert_launch_resumes(&self) {
        let state_directory = self.sandbox.path("v1/state");
        let launch = read_json(&state_directory.join("launch-import-1de254ad4828.json"));
        let (source, destination) = (testdata("snapshots/demo"), format!("{INSTANCE}/launch"));
        let output = self.sandbox.run(["schema", &source, &destination]);
        output.assert_success();

        let state_flag = format!("--state={}", state_directory.display());
        let run_prepare = |shards_flag| {
            let prepare_args = ["prepare", shards_flag, "--parallel=2", &state_flag];
            let job_args = ["import", &source, &destination];
            self.sandbox.run(prepare_args.iter().chain(&job_args))
        };
        run_prepare("--shards=3").assert_error_contains(&["--shards 2"]);
        let plan = run_prepare("--shards=2").parse_json(0);
        let expected_flag = format!("--as-of={}", launch["as_of"]).into();
        let shard_args = plan["shard"].as_array().unwrap();
        assert!(shard_args.contains(&expected_flag), "{plan}");
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn sort_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Asserts that `report` has the `as_of` and all cell counts of `checkpoint`.
#[track_caller]
fn assert_report_matches_checkpoint(report: &Value, checkpoint: &Value) {
    assert_eq!(report["as_of"], checkpoint["as_of"]);
    for (key, expected) in checkpoint["account"].as_object().unwrap() {
        assert_eq!(&report[key], expected, "{key}");
    }
}

#[test]
fn format_v1_files_load_and_resume() {
    let corpus_directory = test_support::testdata("");
    let files = StoredFiles::new(
        &corpus_directory.join("format-v1"),
        &corpus_directory,
        18087,
    );
    files.assert_finished_import_resumes();
    files.assert_partial_import_resumes("deep-index");
    files.assert_catch_up_resumes("before", "after");
    files.assert_shard_reports_merge("before");
    files.assert_launch_resumes();
}

mod shared {
    use test_support::shared_path;

    use super::StoredFiles;

    #[test]
    #[ignore = "needs the external corpus"]
    fn format_v1_files_load_and_resume() {
        let files = StoredFiles::new(
            &shared_path("data/format-v1"),
            &shared_path("data/hbase"),
            18086,
        );
        files.assert_finished_import_resumes();
        files.assert_partial_import_resumes("basic");
        files.assert_catch_up_resumes("pair-appended-before", "pair-appended-after");
        files.assert_shard_reports_merge("pair-appended-before");
    }
}
