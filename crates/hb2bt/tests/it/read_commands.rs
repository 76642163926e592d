//! Tests `scan`, `count` and `inspect`, including their usage errors.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{Sandbox, testdata};
use crate::scan_cases::ScanCase;

#[test]
fn count_and_jsonl_output_match_hbase() {
    let sandbox = Sandbox::new();
    let cases = ScanCase::load_all(&test_support::testdata(""));
    let is_selected = |case: &&ScanCase| {
        ["demo", "split", "unfit", "empty"]
            .iter()
            .any(|name| case.source.ends_with(name))
    };
    for case in cases.iter().filter(is_selected) {
        let expected = case.read_expected();
        let rows: BTreeSet<_> = expected
            .lines()
            .map(|line| line.split('\t').next())
            .collect();
        assert_eq!(
            sandbox.run(case.build_argv("count", &[])).assert_success(),
            format!("rows={} cells={}\n", rows.len(), case.cells)
        );

        let convert_to_tsv = |line: &str| {
            let cell: Value = serde_json::from_str(line).unwrap();
            let [row, family, qualifier, value] =
                ["row", "family", "qualifier", "value"].map(|key| cell[key].as_str().unwrap());
            format!(
                "{row}\t{family}\t{qualifier}\t{}\t{value}\n",
                cell["timestamp"].as_i64().unwrap()
            )
        };
        let json = sandbox
            .run(case.build_argv("scan", &["--format", "jsonl"]))
            .assert_success();
        assert_eq!(
            json.lines().map(convert_to_tsv).collect::<String>(),
            expected
        );
    }
}

#[test]
fn scan_sorts_families_by_alias() {
    let sandbox = Sandbox::new();
    let inspected: Value = serde_json::from_str(
        &sandbox
            .run(["inspect", &testdata("snapshots/demo"), "--json"])
            .assert_success(),
    )
    .unwrap();
    let [first, second] =
        [0, 1].map(|index| inspected[0]["families"][index]["name"].as_str().unwrap());
    let text = sandbox
        .run([
            "scan",
            &testdata("snapshots/demo"),
            "--families",
            &format!("{first}:z, {second}:a"),
        ])
        .assert_success();
    let keys: Vec<Vec<_>> = text
        .lines()
        .map(|line| line.split('\t').take(2).collect())
        .collect();
    assert!(keys.is_sorted());
    assert_eq!(
        keys.iter().map(|key| key[1]).collect::<BTreeSet<_>>(),
        ["a", "z"].into()
    );
}

#[test]
fn source_path_near_snapshot_root_resolves_or_suggests_root() {
    let sandbox = Sandbox::new();
    let expected = sandbox
        .run(["scan", &testdata("snapshots/demo")])
        .assert_success();
    for suffix in ["/", "/.hbase-snapshot", "/.hbase-snapshot/demo/"] {
        assert_eq!(
            sandbox
                .run(["scan", &(testdata("snapshots/demo") + suffix)])
                .assert_success(),
            expected
        );
    }
    sandbox.copy_directory(testdata("snapshots/demo"), "backups/export");
    sandbox
        .run(["scan", "backups"])
        .assert_error_contains(&["backups/export contains snapshots"]);
    sandbox
        .run(["scan", "backups/export/archive"])
        .assert_error_contains(&["backups/export contains snapshots"]);
    sandbox
        .run(["scan", "bakcups"])
        .assert_error_contains(&["bakcups", "no such"]);
    std::fs::remove_dir_all(sandbox.path("backups/export/.hbase-snapshot")).unwrap();
    sandbox
        .run(["scan", "backups/export"])
        .assert_error_contains(&["hidden directory"]);
}

#[test]
fn invalid_option_error_lists_valid_values() {
    let (sandbox, pair) = (Sandbox::new(), testdata("snapshots/pair"));
    sandbox
        .run(["scan", &pair])
        .assert_error_contains(&["\"after\", \"before\"", "--snapshot"]);
    sandbox
        .run(["scan", &pair, "--snapshot", "Befor"])
        .assert_error_contains(&["closest match is \"before\"", "after"]);
    sandbox
        .run(["scan", &pair, "--snapshot", "*"])
        .assert_error_contains(&["one table at a time"]);
    sandbox
        .run(["scan", &pair, "--snapshot", "a*", "--families", "nope"])
        .assert_error_contains(&["no family \"nope\"", "it has"]);
    sandbox
        .run(["count", &pair, "--start-row", "b", "--stop-row", "a"])
        .assert_error_contains(&["--stop-row"]);
    sandbox
        .run(["count", &pair, "--shard", "0/2"])
        .assert_error_contains(&["--as-of"]);
    sandbox
        .run(["count", &pair, "--shard", "2/2", "--as-of", "0"])
        .assert_error_contains(&["1/2"]);
}

#[test]
fn timestamp_in_seconds_warns_and_parses_as_millis() {
    let output = Sandbox::new().run([
        "count",
        &testdata("snapshots/demo"),
        "--end-time",
        "1800000000",
    ]);
    assert!(output.stderr.contains("pass 1800000000000"), "{output:?}");
    assert_eq!(output.assert_success(), "rows=0 cells=0\n");
}

#[test]
fn count_reports_missing_truncated_or_corrupt_file() {
    for corruption in ["missing", "short", "damaged"] {
        let sandbox = Sandbox::new();
        let file =
            test_support::list_hfiles(&sandbox.copy_directory(testdata("snapshots/demo"), "demo"))
                .pop()
                .unwrap();
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[40] ^= 1;
        match corruption {
            "missing" => std::fs::remove_file(&file).unwrap(),
            "short" => std::fs::write(&file, &bytes[..bytes.len() - 1]).unwrap(),
            _ => std::fs::write(&file, bytes).unwrap(),
        }
        sandbox.run(["count", "demo"]).assert_error_contains(&[file
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()]);
    }
}

#[test]
fn scan_exits_cleanly_on_broken_pipe() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.build_command(["scan", &testdata("snapshots/formats")]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b""[..])
    );
}

#[test]
fn error_message_escapes_control_characters() {
    let output = Sandbox::new().run(["scan", "a\x1b[2Jb\nerror: forged"]);
    assert!(
        !output.stderr.contains('\x1b') && output.stderr.lines().count() == 1,
        "{output:?}"
    );
}

#[test]
fn table_name_as_snapshot_lists_snapshots_of_that_table() {
    let sandbox = Sandbox::new();
    sandbox.copy_directory(testdata("snapshots/pair"), "root");
    sandbox.copy_directory(
        testdata("snapshots/demo/.hbase-snapshot/demo"),
        "root/.hbase-snapshot/other",
    );
    for (table, expected) in [
        ("pair", r#"table pair in root are ["after", "before"];"#),
        ("default:demo", r#"table demo in root are ["other"];"#),
        ("app:users", r#"has no snapshot "app:users""#),
    ] {
        sandbox
            .run(["scan", "root", "--snapshot", table])
            .assert_error_contains(&[expected]);
    }
}
