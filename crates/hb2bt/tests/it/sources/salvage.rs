//! Tests `--skip-damaged`, and the row range in a damaged block's error.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use hb2bt::{Input, InputOptions, Job, Selection, TextFormat};
use hfile_write::{Codec, Options};
use test_support::synthetic::Snapshot;

use super::store_builder::{build_hfile, build_hfile_with, compact_scan, write_region};
use crate::import::{TABLE, start_bigtable};
use crate::sandbox::Sandbox;

const ROW_COUNT: usize = 400;

fn format_rows(format_row: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..ROW_COUNT).map(format_row)).join(" ")
}

/// Writes a snapshot in which a second file of `f` deletes or overwrites every cell of the first,
/// and whose family `g` has one cell in each row. Returns the path of that second file.
fn write_table(sandbox: &Sandbox, snapshot: Snapshot) -> PathBuf {
    let options = Options {
        codec: Codec::None,
        block_size: 16,
        index_block_size: 128,
        ..Options::bulk_load()
    };
    let old = build_hfile("f", &format_rows(|row| format!("r{row:03}/q/1/stale")));
    let new = build_hfile_with(
        &options,
        "f",
        &format_rows(|row| match row % 2 {
            0 => format!("r{row:03}/2"),
            _ => format!("r{row:03}/p/1/new r{row:03}/q/1/new"),
        }),
    );
    let other = build_hfile("g", &format_rows(|row| format!("r{row:03}/q/1/v")));
    let snapshot = snapshot.family("f", &[]).family("g", &[]);
    write_region(
        snapshot,
        &sandbox.path("in"),
        &[("f", &old), ("f", &new), ("g", &other)],
    )
    .remove(1)
}

fn flip_bit(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn find_offset(path: &Path, text: &str) -> usize {
    let bytes = fs::read(path).unwrap();
    bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes())
        .unwrap()
}

#[test]
fn damage_at_any_offset_skips_exactly_the_reported_rows() {
    let sandbox = Sandbox::new();
    let path = write_table(&sandbox, Snapshot::new("s", "t"));
    let scan = || {
        let options = InputOptions {
            skip_damaged: true,
            ..InputOptions::default()
        };
        let input = Input::open_one(sandbox.path("in").to_str().unwrap(), &options).unwrap();
        let mut output = Vec::new();
        let report = hb2bt::scan(
            &input,
            &Selection::everything(),
            TextFormat::Tsv,
            &mut output,
            &Job::default(),
        );
        (String::from_utf8(output).unwrap(), report.unwrap())
    };
    let (intact_output, report) = scan();
    assert!(report.is_clean() && report.total.written == 2 * ROW_COUNT as u64);
    let bytes = fs::read(&path).unwrap();
    assert!(
        hfile_parse::HFile::parse(&bytes)
            .unwrap()
            .trailer()
            .index_levels
            > 2
    );

    let (trailer_offset, mut lost_counts) = (bytes.len() - 4096, BTreeSet::new());
    for offset in (0..trailer_offset).step_by(151).chain([trailer_offset]) {
        flip_bit(&path, offset);
        let (output, report) = scan();
        flip_bit(&path, offset);
        let is_reported = |line: &&str| {
            let fields = Vec::from_iter(line.split('\t'));
            (report.total.skipped_ranges.iter())
                .any(|(_, family, rows)| family == fields[1] && rows.contains(fields[0].as_bytes()))
        };
        let (lost, kept): (Vec<_>, Vec<_>) = intact_output.lines().partition(is_reported);
        assert_eq!(Vec::from_iter(output.lines()), kept, "offset {offset}");
        assert_eq!(report.is_clean(), report.total.skipped_ranges.is_empty());
        assert!(
            lost.iter().all(|line| line.contains("\tf\t")),
            "offset {offset}"
        );
        if offset
            < bytes
                .windows(8)
                .position(|magic| magic == b"IDXINTE2")
                .unwrap()
        {
            assert!(lost.len() < ROW_COUNT / 3, "offset {offset} lost {lost:?}");
        }
        lost_counts.insert(lost.len());
    }
    assert!(
        lost_counts.len() > 3 && lost_counts.contains(&ROW_COUNT),
        "{lost_counts:?}"
    );
}

#[test]
fn salvaged_load_is_reported_on_every_run_and_is_no_base_for_catch_up() {
    let (_fake, sandbox) = start_bigtable();
    write_table(
        &sandbox,
        Snapshot::new("later", "t").created(1_800_000_000_000),
    );
    let path = write_table(&sandbox, Snapshot::new("s", "t"));
    let offset = find_offset(&path, "new") + 1000;
    flip_bit(&path, offset);
    let run = |command: &str, flags: &[&str]| {
        sandbox.run([&[command, "in", TABLE, "--snapshot"], flags].concat())
    };

    let failure = run("import", &["s"]);
    let report = run("import", &["s", "--skip-damaged", "--json"]).parse_json(1);
    let range = &report["skipped_ranges"][0];
    assert_eq!(
        (&range["source"], &range["family"]),
        (&"s".into(), &"f".into())
    );
    let rows = format!("rows from {} before", range["start"]);
    failure.assert_error_contains(&[&rows, "--skip-damaged"]);
    assert!(
        (report["problems"].as_array().unwrap().iter())
            .any(|problem| problem.as_str().unwrap().contains(&rows)),
        "{report}"
    );
    let resumed = run("import", &["s", "--skip-damaged", "--json"]).parse_json(1);
    assert_eq!(resumed["skipped_ranges"], report["skipped_ranges"]);
    assert_eq!(resumed["written_by_previous_runs"], report["written"]);

    let loaded = sandbox.run(["scan", TABLE]).assert_success();
    assert_eq!(
        loaded,
        sandbox
            .run(["scan", "in", "--snapshot", "s", "--skip-damaged"])
            .assert_exit_code(1)
    );
    assert!(!loaded.contains("stale"));

    for (command, flags) in [
        ("verify", &["s", "--repair"][..]),
        ("import", &["s", "--verify"]),
        ("import", &["later", "--since-snapshot", "s"]),
    ] {
        run(command, &[flags, &["--skip-damaged"]].concat())
            .assert_error_contains(&["omit --skip-damaged"]);
    }
    flip_bit(&path, offset);
    let catch_up = ["later", "--since-snapshot", "s"];
    run("import", &catch_up).assert_error_contains(&["is incomplete", &rows]);
    run("import", &["s", "--restart"]).assert_success();
    run("import", &catch_up).assert_success();
}

#[test]
fn damage_skips_all_families_if_whole_rows_expire() {
    let sandbox = Sandbox::new();
    let snapshot = Snapshot::new("s", "t")
        .family("0", &[("TTL", "10")])
        .family("g", &[("TTL", "10")]);
    let (updates, values) = (
        build_hfile("0", "b/_0/1000/update"),
        build_hfile("g", "a/q/1000/v b/q/1000/v"),
    );
    let path = write_region(
        snapshot,
        &sandbox.path("in"),
        &[("0", &updates), ("g", &values)],
    )
    .remove(0);
    flip_bit(&path, find_offset(&path, "update"));
    let output = sandbox.run([
        "scan",
        "in",
        "--families",
        "g",
        "--ttl-policy",
        "phoenix-row",
        "--skip-damaged",
    ]);
    assert_eq!(compact_scan(&output.assert_exit_code(1)), "a/g/q/1000/v");
}

#[test]
fn damaged_mob_file_skips_the_rows_that_reference_it() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_directory(test_support::testdata("snapshots/mob"), "in");
    let intact_output = sandbox.run(["scan", "in"]).assert_success();
    let is_mob_file = |path: &&PathBuf| path.file_name().unwrap().len() > 70;
    let files = test_support::list_hfiles(&root);
    files
        .iter()
        .filter(is_mob_file)
        .for_each(|path| flip_bit(path, 40));
    sandbox
        .run(["scan", "in"])
        .assert_error_contains(&["--skip-damaged"]);
    let output = sandbox
        .run(["scan", "in", "--skip-damaged"])
        .assert_exit_code(1);
    assert!(output.len() < intact_output.len());
    assert!(
        output
            .lines()
            .all(|line| intact_output.lines().any(|intact| intact == line))
    );
}
