//! Tests sources other than snapshots. `scan_cases` compares their scans with HBase's.

mod backup;
mod checksum_files;
mod hfiles;
mod layouts;
mod oversized_input;
mod phoenix;
mod reference_model;
mod rejects_file;
mod salvage;
mod sequence_files;
mod store_builder;
mod text;

use crate::sandbox::{Sandbox, testdata};
use crate::scan_cases::ScanCase;

/// Returns HBase's scan output for `source` in `testdata/`.
fn read_expected_scan(source: &str) -> String {
    let cases = ScanCase::load_all(&test_support::testdata(""));
    let case = cases.iter().find(|case| case.source.ends_with(source));
    case.unwrap().read_expected()
}

#[test]
fn unrecognized_source_error_lists_supported_formats() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    for source in ["empty", &testdata("tools/importtsv/input.tsv")] {
        let kinds = [".hbase-snapshot", "FAMILY/HFILE", "Export", "--columns"];
        sandbox.run(["scan", source]).assert_error_contains(&kinds);
    }
    sandbox
        .run(["scan", "empty/part-*"])
        .assert_error_contains(&["no file matches"]);
    sandbox
        .run(["count", &testdata("tools/hashtable/default")])
        .assert_error_contains(&["HashTable", "only verify"]);
}

#[test]
fn flags_of_other_source_format_are_rejected() {
    let sandbox = Sandbox::new();
    for source in [
        &testdata("tools/export/plain"),
        &testdata("tools/importtsv/hfiles"),
        &testdata("hfiles/none"),
        "bigtable://project/instance/table",
        &testdata("snapshots/demo"),
    ] {
        sandbox
            .run(["scan", source, "--columns", "HBASE_ROW_KEY,d"])
            .assert_error_contains(&["omit --columns"]);
        if !source.ends_with("demo") {
            sandbox
                .run(["scan", source, "--snapshot", "demo"])
                .assert_error_contains(&["omit --snapshot"]);
        }
    }
    sandbox
        .run(["scan", &testdata("hfiles/none"), "--separator", ","])
        .assert_error_contains(&["--columns"]);
}

#[test]
fn every_source_format_supports_inspect_and_import_from_bucket() {
    let server = test_support::RangeServer::start(&test_support::testdata(""));
    let columns = ["--columns", "HBASE_ROW_KEY,d:name,d:note,e"];
    for (source, flags, kind, cells) in [
        ("export/block", &[][..], "Export files", 149),
        ("export/raw-batched/part-*", &[], "Export files", 149),
        ("importtsv/hfiles", &[], "HFiles", 90),
        ("importtsv/input.tsv", &columns, "text", 90),
    ] {
        let (sandbox, source) = (Sandbox::new(), format!("gs://bucket/tools/{source}"));
        let run = |argv: &[&str]| {
            let mut command = sandbox.build_command([argv, flags].concat());
            let output = command.envs(server.env_vars()).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        assert!(run(&["inspect", &source]).starts_with(kind));
        let report = run(&["import", &source, "memory:t", "--json"]);
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        assert_eq!(report["written"], cells, "{source}");
    }
}
