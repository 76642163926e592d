//! The text summary of a catch-up.

use crate::import::{INSTANCE, start_bigtable};
use crate::sandbox::testdata;

#[test]
fn catch_up_summary_labels_written_deleted_and_unchanged_cells() {
    let (_fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/pair");
    let import = ["import", &source, INSTANCE];
    sandbox
        .run([&import[..], &["--snapshot=before"]].concat())
        .assert_success();
    let catch_up = [
        "--snapshot=after",
        "--since-snapshot=before",
        "--report=reports/",
    ];
    let summary = sandbox
        .run([&import[..], &catch_up].concat())
        .assert_success();
    let report = sandbox.run(["report", "reports", "--json"]).parse_json(0);
    let lines: Vec<_> = summary
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect();
    for expected in [
        format!(
            "cells written {} in {} rows",
            report["written"], report["rows"]
        ),
        format!(
            "cells deleted from Bigtable {}",
            report["counts"]["deleted"]
        ),
        format!("cells unchanged {}", report["counts"]["unchanged"]),
        "cells not selected 0".to_owned(),
    ] {
        assert!(lines.contains(&expected), "no {expected:?} in:\n{summary}");
    }
    assert_eq!(summary.matches("deleted").count(), 1, "{summary}");
    assert_eq!(sandbox.run(["report", "reports"]).assert_success(), summary);
}
