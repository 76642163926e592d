//! Tests the contents of the files that `hb2bt export` writes.

mod hbase_interop;
pub mod helpers;
mod output_directory;
mod overwrite;

use std::collections::BTreeSet;
use std::fs;

use hfile_parse::Tag;
use serde_json::{Value, json};

use self::helpers::{
    assert_export_equals, for_each_cell, list_data_files, list_entry_names, load_case,
    write_synthetic_snapshot,
};
use crate::sandbox::{CommandOutput, Sandbox};
use crate::scan_cases::ScanCase;

const FORMATS: [&str; 2] = ["sequencefile", "hfile"];

/// Runs `hb2bt export` with the whitespace-separated `args`.
fn run_export(sandbox: &Sandbox, args: &str) -> CommandOutput {
    sandbox.run(["export"].into_iter().chain(args.split_whitespace()))
}

fn run_export_case(sandbox: &Sandbox, case: &ScanCase, args: &str) -> CommandOutput {
    sandbox.run(case.build_argv("export", &Vec::from_iter(args.split_whitespace())))
}

#[test]
fn export_matches_hbase_scan_for_all_cases() {
    let sandbox = Sandbox::new();
    let cases = ScanCase::load_all(&test_support::testdata(""));
    for (index, case) in cases.iter().enumerate() {
        let format = FORMATS[index % 2];
        let args = format!(
            "{index} --format {format} --json --allow-skipflush --store-files --drop-cell-ttl --drop-labels"
        );
        let report: Value =
            serde_json::from_str(&run_export_case(&sandbox, case, &args).assert_success()).unwrap();
        assert_eq!(report["written"], case.cells);
        assert_export_equals(&sandbox.path(&index.to_string()), &case.read_expected());
    }
}

#[test]
fn export_preserves_and_reports_tags_unless_dropped() {
    let sandbox = Sandbox::new();
    let run = |name, args: &str, status| {
        let args = format!("out --overwrite --json --format {args}");
        let report = run_export_case(&sandbox, &load_case(name), &args).assert_exit_code(status);
        let mut codes = BTreeSet::new();
        for file in list_data_files(&sandbox.path("out")) {
            for_each_cell(&file, |cell| {
                codes.extend(cell.iter_tags().map(|tag| tag.code))
            });
        }
        (
            serde_json::from_str::<Value>(&report).unwrap(),
            Vec::from_iter(codes),
        )
    };
    let all_tags = [Tag::ACL, Tag::VISIBILITY, Tag::VISIBILITY_FORMAT, Tag::TTL];

    let (report, codes) = run("unfit.0", "hfile", 0);
    assert_eq!(codes, all_tags);
    assert_eq!(report["counts"]["cell_ttl_kept"], 1);
    assert_eq!(report["counts"]["labels_kept"], 2);

    let (report, codes) = run("unfit.0", "sequencefile", 1);
    assert_eq!(codes, all_tags);
    let problems = report["problems"].to_string();
    assert!(problems.contains("--drop-cell-ttl") && problems.contains("--drop-labels"));

    let (report, codes) = run("unfit.0", "sequencefile --drop-labels", 1);
    assert_eq!(codes, [Tag::TTL]);
    assert_eq!(report["counts"]["labels_dropped"], 2);

    let (report, codes) = run("unfit.0", "sequencefile --drop-labels --drop-cell-ttl", 0);
    assert_eq!((codes, &report["problems"]), (vec![], &json!([])));

    for format in FORMATS {
        assert_eq!(run("mob.0", format, 0).1, [0; 0]);
    }
}

#[test]
fn export_splits_hfiles_at_split_keys() {
    let (sandbox, tools) = (Sandbox::new(), load_case("tools.0"));
    let keys = "\u{feff}Split keys\r\nrow30\r\n\r\nrow\\x31\\x30\r\nrow30\r\nzebra\r\n";
    fs::write(sandbox.path("keys.txt"), keys).unwrap();
    for (splits, first_rows) in [
        ("keys.txt", ["row00", "row10", "row30"]),
        ("regions", ["row00", "row20", "row21"]),
    ] {
        let args = format!("out --format hfile --overwrite --splits {splits}");
        run_export_case(&sandbox, &tools, &args).assert_success();
        assert_export_equals(&sandbox.path("out"), &tools.read_expected());
        for family in ["out/d", "out/e"] {
            let first_row = |file: &std::path::PathBuf| {
                let mut rows = Vec::new();
                for_each_cell(file, |cell| rows.push(String::from_utf8(cell.row.to_vec())));
                rows.remove(0).unwrap()
            };
            let files = list_data_files(&sandbox.path(family));
            assert_eq!(Vec::from_iter(files.iter().map(first_row)), first_rows);
        }
    }
}

#[test]
fn export_rolls_files_at_row_boundary_near_max_size() {
    let sandbox = Sandbox::new();
    let cells = write_synthetic_snapshot(&sandbox, 1, 100, 40);
    // The source is compressed, so its file size underestimates the output size.
    run_export(&sandbox, "source packed --format hfile --compression gz").assert_success();
    run_export(&sandbox, "packed out --format hfile --max-file-size 128KiB").assert_success();
    assert_export_equals(&sandbox.path("out"), &cells);
    for file in list_data_files(&sandbox.path("out")) {
        let mut cell_count = 0;
        for_each_cell(&file, |_| cell_count += 1);
        assert_eq!(cell_count % 40, 0);
        assert!(fs::metadata(file).unwrap().len() < 220 << 10);
    }
}

#[test]
fn export_uses_multiple_passes_when_families_exceed_memory() {
    let sandbox = Sandbox::new();
    let cells = write_synthetic_snapshot(&sandbox, 20, 30, 2);
    let output = run_export(
        &sandbox,
        "source out --format hfile --memory 16MiB --threads 64 --json",
    );
    assert!(output.stderr.contains("read 3 times"), "{output:?}");
    let report: Value = serde_json::from_str(&output.assert_success()).unwrap();
    assert_eq!(
        [&report["read"], &report["written"], &report["rows"]],
        [1200, 1200, 30]
    );
    assert_export_equals(&sandbox.path("out"), &cells);
}

#[test]
fn export_rejects_invalid_options_before_writing() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("keys"), "a\nb\\q\n").unwrap();
    for (name, args, fragments) in [
        ("skipflush.0", "hfile", ["SKIP_FLUSH", "--allow-skipflush"]),
        ("tools.0", "hfile --compression zlib", ["ZLIB", "choose"]),
        (
            "tools.0",
            "sequencefile --compression lzo",
            ["LZO", "choose"],
        ),
        ("tools.0", "hfile --splits keys", ["keys", "line 2"]),
        (
            "tools.0",
            "sequencefile --splits regions",
            ["--splits", "hfile"],
        ),
        (
            "tools.0",
            "hfile --families d:../up",
            ["../up", "--families d:"],
        ),
        ("tools.0", "hfile --families d:.d", [".d", "--families d:"]),
        (
            "tools.0",
            "hfile --report out/report.json",
            ["--report", "outside"],
        ),
    ] {
        run_export_case(&sandbox, &load_case(name), &format!("out --format {args}"))
            .assert_error_contains(&fragments);
        assert_eq!(list_entry_names(&sandbox.path("")), ["keys"]);
    }
}
