//! Tests `hb2bt check`, which runs without a Bigtable connection.

use serde_json::json;
use test_support::synthetic::Snapshot;

use crate::sandbox::{Sandbox, testdata};
use crate::snapshot_builder;

#[test]
fn check_counts_same_rejects_as_import() {
    let (sandbox, source) = (Sandbox::new(), testdata("snapshots/unfit"));
    let report = sandbox.run(["check", &source, "--json"]).parse_json(1);
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
    assert_eq!(
        report["set_aside"],
        sandbox
            .run(["import", &source, "memory:", "--json"])
            .parse_json(1)["set_aside"]
    );
    sandbox
        .run([
            "check",
            &source,
            "--drop-cell-ttl",
            "--drop-labels",
            "--skip-oversized",
            "--timestamps",
            "clamp",
        ])
        .assert_success();
    assert!(
        sandbox
            .run(["check", &source, "--quick"])
            .assert_success()
            .contains("--timestamps")
    );
}

#[test]
fn check_reports_every_invalid_file() {
    let sandbox = Sandbox::new();
    let mut names = Vec::new();
    for (name, corruption) in [("demo", 0), ("demo", 1), ("deep-index", 2)] {
        if corruption != 1 {
            sandbox.copy_directory(testdata(&format!("snapshots/{name}")), "root");
        }
        let file =
            test_support::list_hfiles(&sandbox.path(&format!("root/archive/data/default/{name}")))
                .pop()
                .unwrap();
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[40] ^= 1;
        match corruption {
            2 => std::fs::write(&file, bytes).unwrap(),
            _ => std::fs::remove_file(&file).unwrap(),
        }
        names.push(file.file_name().unwrap().to_str().unwrap().to_owned());
    }
    sandbox.copy_directory(testdata("snapshots/mob"), "root");
    sandbox.copy_directory(testdata("snapshots/skipflush"), "root");
    std::fs::write(sandbox.path("root/.hbase-snapshot/mob/data.manifest"), "?").unwrap();
    names.extend(["data.manifest", "--allow-skipflush"].map(str::to_owned));

    let problems = sandbox.run(["check", "root", "--json"]).parse_json(1)["problems"].clone();
    assert!(
        names.iter().all(|name| problems.to_string().contains(name)),
        "{problems}"
    );
    assert_eq!(
        problems.as_array().unwrap().len(),
        names.len(),
        "{problems}"
    );
    // `--quick` reads only metadata, so it does not detect the corrupt block.
    assert_eq!(
        sandbox
            .run(["check", "root", "--quick", "--json"])
            .parse_json(1)["problems"]
            .as_array()
            .unwrap()
            .len(),
        names.len() - 1
    );
}

#[test]
fn check_reports_largest_rows_and_size_estimate() {
    let sandbox = Sandbox::new();
    let source =
        snapshot_builder::write_single_file_snapshot(&sandbox.path("source"), "t", &[], |store| {
            (0..1000).for_each(|row| {
                store.put(
                    format!("r{row:03}"),
                    "q",
                    vec![0; if row == 500 { 9986 } else { 986 }],
                )
            });
        });
    let report = sandbox.run(["check", &source, "--json"]).parse_json(0);
    // Each row has a 4-byte key, a 1-byte family, a 1-byte qualifier and an 8-byte timestamp.
    assert_eq!(
        report["tables"][0]["largest_rows"][0],
        json!({"row": "r500", "bytes": 10_000, "cells": 1})
    );
    assert_eq!(
        (&report["estimate"]["bytes"], &report["estimate"]["nodes"]),
        (&json!(1_009_000), &json!(1))
    );
    let quick_estimate = sandbox
        .run(["check", &source, "--quick", "--json"])
        .parse_json(0)["estimate"]["bytes"]
        .as_u64()
        .unwrap();
    assert!(
        quick_estimate.abs_diff(1_009_000) < 100_000,
        "{quick_estimate}"
    );
}

#[test]
fn check_reports_coprocessors() {
    let sandbox = Sandbox::new();
    let snapshot =
        Snapshot::new("s", "t").attributes(&[("coprocessor$1", "|org.example.Indexer|1|")]);
    snapshot
        .family("f", &[])
        .region(b"", b"", &[])
        .write(&sandbox.path("root"));
    assert!(
        sandbox
            .run(["check", "root", "--quick"])
            .assert_success()
            .contains("org.example.Indexer")
    );
}

mod shared {
    use super::*;
    use crate::sandbox::shared_path;

    #[test]
    #[ignore = "needs the external corpus"]
    fn check_reports_unreadable_snapshots() {
        for (case, fragment) in [
            ("needs-dictionary", "--zstd-dictionary"),
            ("refuse-encrypted", "encrypted"),
            ("mob-clone", "MOB file"),
        ] {
            let stdout = Sandbox::new()
                .run([
                    "check",
                    &shared_path(&format!("data/hbase/{case}")),
                    "--quick",
                ])
                .assert_exit_code(1);
            assert!(stdout.contains(fragment), "{stdout}");
        }
    }
}
