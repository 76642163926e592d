//! Tests a rejects file as a source.

use hb2bt::{Input, Job, Selection, TextFormat};
use serde_json::{Value, json};
use test_support::write_file;

use super::read_expected_scan;
use crate::sandbox::{Sandbox, testdata};

/// Imports the snapshot `unfit`, and returns the contents of its rejects file.
fn generate_rejects(sandbox: &Sandbox) -> String {
    let source = testdata("snapshots/unfit");
    let import = ["import", &source, "memory:", "--rejects", "rejects.jsonl"];
    sandbox.run(import).assert_exit_code(1);
    std::fs::read_to_string(sandbox.path("rejects.jsonl")).unwrap()
}

#[test]
fn rejects_source_preserves_cells_and_tags() {
    let sandbox = Sandbox::new();
    generate_rejects(&sandbox);
    let (all, text) = (
        read_expected_scan("snapshots/unfit"),
        sandbox.run(["scan", "rejects.jsonl"]).assert_success(),
    );
    assert_eq!(text.lines().count(), 7);
    assert!(
        text.lines()
            .all(|line| all.lines().any(|source_line| source_line == line))
    );

    let reimport = |flags: &[&str]| {
        let argv = ["import", "rejects.jsonl", "memory:", "--json"];
        let report = sandbox.run([&argv, flags].concat()).assert_exit_code(1);
        serde_json::from_str::<Value>(&report).unwrap()["written"].take()
    };
    assert_eq!(reimport(&[]), 0);
    assert_eq!(reimport(&["--drop-labels", "--drop-cell-ttl"]), 3);
}

#[test]
fn rejects_source_has_one_input_per_table() {
    let sandbox = Sandbox::new();
    let reassign_table = |line: &str| match line.starts_with(r#"{"row":"timestamp""#) {
        true => line.replace(r#""table":"unfit""#, r#""table":"other""#) + "\n",
        false => format!("{line}\n"),
    };
    let text: String = generate_rejects(&sandbox)
        .lines()
        .map(reassign_table)
        .collect();
    write_file(&sandbox.path("two"), text);
    assert_eq!(
        sandbox.run(["count", "two"]).assert_success(),
        "other in two: rows=1 cells=2\nunfit in two: rows=3 cells=5\nrows=4 cells=7\n"
    );
}

#[test]
fn truncated_or_corrupt_rejects_file_fails() {
    let sandbox = Sandbox::new();
    let text = generate_rejects(&sandbox);
    let last_line = text.trim_end().rfind('\n').unwrap() + 1;
    for (text, fragment) in [
        (&text[..last_line], "has 6 cells"),
        (&text[..text.len() - 2], "line 8"),
        (&text.replacen(r#""row":""#, r#""row":"\\q"#, 1), "line 2"),
    ] {
        write_file(&sandbox.path("damaged"), text);
        sandbox
            .run(["scan", "damaged"])
            .assert_error_contains(&[fragment]);
    }
}

/// Formats a rejects file of `cells`, each of which is a table id, a row key and an escaped value.
fn format_rejects(cells: &[(String, String, String)]) -> String {
    let header = json!({"format": "hb2bt-rejects", "version": 1, "job": "j", "cells": cells.len()});
    let lines = cells.iter().map(|(table, row, value)| {
        json!({"row": row, "family": "f", "qualifier": "q", "timestamp": 1, "value": value, "table": table})
    });
    [header]
        .into_iter()
        .chain(lines)
        .map(|line| format!("{line}\n"))
        .collect()
}

#[test]
fn bytes_read_are_independent_of_table_count() {
    const TABLE_COUNT: usize = 100;
    let cells: Vec<_> = (0..100 * TABLE_COUNT)
        .map(|index| {
            (
                format!("t{}", index % TABLE_COUNT),
                format!("r{index}"),
                "v".repeat(100),
            )
        })
        .collect();
    let (sandbox, text) = (Sandbox::new(), format_rejects(&cells));
    write_file(&sandbox.path("rejects"), &text);
    // A process's I/O counters include those of the children that it has waited for.
    let script = r#""$@" && exec /bin/cat /proc/self/io"#;
    let output = sandbox
        .run_in_shell(script, &["count", "rejects"])
        .assert_success();
    assert_eq!(
        output.matches(": rows=100 cells=100\n").count(),
        TABLE_COUNT
    );
    let read_bytes = output.lines().find_map(|line| line.strip_prefix("rchar: "));
    // The bound allows for read-ahead beyond each split, and for the sort's temporary files.
    let read_count = read_bytes.unwrap().parse::<usize>().unwrap() / text.len();
    assert!((1..30).contains(&read_count), "{read_count}");
}

#[test]
fn long_values_and_later_duplicates_are_loaded() {
    let (sandbox, long_value) = (Sandbox::new(), r#"\x00"a\x5C"#.repeat(300_000));
    for other_table in ["a", "b"] {
        let cells = [
            ("a", "r2", "old"),
            (other_table, "r3", &long_value),
            ("a", "r2", "new"),
            ("a", "r1", "v"),
        ];
        let cells = cells.map(|(table, row, value)| (table.into(), row.into(), value.into()));
        write_file(&sandbox.path("rejects"), format_rejects(&cells));
        let inputs = Input::open(
            sandbox.path("rejects").to_str().unwrap(),
            &Default::default(),
        )
        .unwrap();
        let mut text = Vec::new();
        for input in &inputs {
            hb2bt::scan(
                input,
                &Selection::everything(),
                TextFormat::Tsv,
                &mut text,
                &Job::default(),
            )
            .unwrap();
        }
        assert!(
            text == format!("r1\tf\tq\t1\tv\nr2\tf\tq\t1\tnew\nr3\tf\tq\t1\t{long_value}\n")
                .as_bytes()
        );
    }
}
