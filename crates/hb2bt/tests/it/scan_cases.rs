//! Loads the scan cases recorded from real HBase, and compares `hb2bt scan` with them.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::sandbox::Sandbox;

/// A source, scan arguments and HBase's output for them: one line of `scans.jsonl`.
#[derive(serde::Deserialize)]
pub struct ScanCase {
    pub source: String,
    pub args: Vec<String>,
    expected: PathBuf,
    pub cells: usize,
}

impl ScanCase {
    /// Loads `scans.jsonl` from `directory`, and makes its paths absolute.
    pub fn load_all(directory: &Path) -> Vec<Self> {
        let parse = |line| {
            let case: Self = serde_json::from_str(line).unwrap();
            let source = directory.join(&case.source).display().to_string();
            Self {
                source,
                expected: directory.join(&case.expected),
                ..case
            }
        };
        std::fs::read_to_string(directory.join("scans.jsonl"))
            .unwrap()
            .lines()
            .map(parse)
            .collect()
    }

    /// Reads the output of HBase's scan.
    pub fn read_expected(&self) -> String {
        let mut text = String::new();
        flate2::read::GzDecoder::new(std::fs::File::open(&self.expected).unwrap())
            .read_to_string(&mut text)
            .unwrap();
        assert_eq!(text.lines().count(), self.cells);
        text
    }

    /// Returns the arguments `COMMAND SOURCE EXTRA_ARGS... ARGS...`.
    pub fn build_argv(&self, command: &str, extra_args: &[&str]) -> Vec<String> {
        let prefix = [command, &self.source]
            .into_iter()
            .chain(extra_args.iter().copied());
        prefix.map(str::to_owned).chain(self.args.clone()).collect()
    }
}

/// Describes the first line at which `actual` and `expected` differ.
pub fn find_first_difference(actual: &str, expected: &str) -> Option<String> {
    let (mut actual_lines, mut expected_lines) = (actual.split('\n'), expected.split('\n'));
    let pairs = std::iter::from_fn(|| {
        Some((actual_lines.next(), expected_lines.next())).filter(|pair| *pair != (None, None))
    });
    let (line_index, (actual_line, expected_line)) = pairs
        .enumerate()
        .find(|(_, (actual_line, expected_line))| actual_line != expected_line)?;
    Some(format!(
        "line {}: {:.300} instead of {:.300}",
        line_index + 1,
        actual_line.unwrap_or("the end"),
        expected_line.unwrap_or("the end")
    ))
}

/// Scans `cases` with varying thread counts, and panics with every case that differs from HBase.
pub fn assert_scans_match(cases: &[ScanCase]) {
    assert!(!cases.is_empty());
    let sandbox = Sandbox::new();
    let check_case = |(index, case): (usize, &ScanCase)| {
        let argv = case.build_argv("scan", &["--threads", ["1", "2", "5"][index % 3]]);
        let output = sandbox.run(&argv);
        let failure = if output.status == Some(0) {
            find_first_difference(&output.stdout, &case.read_expected())
        } else {
            Some(output.stderr)
        };
        failure.map(|failure| format!("{}\n  {failure}", argv.join(" ")))
    };
    let failures: Vec<_> = cases.iter().enumerate().filter_map(check_case).collect();
    assert!(
        failures.is_empty(),
        "{} of {} differ:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

#[test]
fn scan_matches_hbase() {
    assert_scans_match(&ScanCase::load_all(&test_support::testdata("")));
}

#[test]
fn scan_fails_if_selected_cell_is_in_missing_mob_file() {
    let source = crate::sandbox::testdata("snapshots/mob-expired");
    let before_expiry = ["scan", &source, "--as-of", "1700000000000"];
    let output = Sandbox::new().run(before_expiry);
    assert_eq!(output.stdout, "");
    output.assert_error_contains(&["MOB file", "is missing"]);
}

mod shared {
    use super::*;
    use crate::sandbox::shared_path;

    #[test]
    #[ignore = "needs the external corpus"]
    fn scan_matches_hbase() {
        let mut cases = ScanCase::load_all(&test_support::shared_path("data/hbase"));
        for case in cases
            .iter_mut()
            .filter(|case| case.source.ends_with("needs-dictionary"))
        {
            Sandbox::new()
                .run(case.build_argv("scan", &[]))
                .assert_error_contains(&["--zstd-dictionary"]);
            case.args.extend([
                "--zstd-dictionary".to_owned(),
                shared_path("data/hbase/needs-dictionary/zstd.dict"),
            ]);
        }
        assert_scans_match(&cases);
    }

    #[test]
    #[ignore = "needs the external corpus"]
    fn scan_rejects_unreadable_snapshot_before_output() {
        for (case, fragments) in [
            ("refuse-encrypted", ["encrypted", "major"]),
            ("refuse-prefix-tree", ["PREFIX_TREE", "major"]),
            ("mob-clone", ["MOB file", "is missing"]),
        ] {
            let output = Sandbox::new().run(["scan", &shared_path(&format!("data/hbase/{case}"))]);
            assert_eq!(output.stdout, "", "{case}");
            output.assert_error_contains(&fragments);
        }
    }

    #[test]
    #[ignore = "needs the external corpus"]
    fn scan_returns_known_cells_of_google_snapshots() {
        let boundary_cells = [
            "00\tcf\ta\t1617828990\tvalue0",
            "99\tcf\ta\t1617828990\tvalue99",
        ];
        for (source, snapshot, [first, last]) in [
            ("google-e2e/data", "test-snapshot", boundary_cells),
            ("google-e2e/data", "test-snappy-snapshot", boundary_cells),
            (
                "google-snappy-renamed",
                "snappy-compressed-snapshot",
                boundary_cells,
            ),
            (
                "google-hbase1-snapshot",
                "test-snapshot",
                [
                    "1\tcf\ta\t1607574567345\tvalue1",
                    "99\tcf\ta\t1607574567887\tvalue99",
                ],
            ),
            (
                "google-hbase1-hashtable/data",
                "test-snapshot",
                [
                    "1\tcf\ta\t1609291279317\tvalue1",
                    "99\tcf\ta\t1609291281209\tvalue99",
                ],
            ),
        ] {
            let text = Sandbox::new()
                .run([
                    "scan",
                    &shared_path(&format!("data/public/{source}")),
                    "--snapshot",
                    snapshot,
                ])
                .assert_success();
            let lines: Vec<_> = text.lines().collect();
            assert_eq!(
                (lines.len(), lines[0], lines[99]),
                (100, first, last),
                "{source}"
            );
        }
    }
}
