//! Tests catch-up on synthetic snapshot pairs with specific files and family settings.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bigtable_fake::{Cell, Fake, Faults, GcRule};
use serde_json::json;
use test_support::RangeServer;
use test_support::synthetic::Snapshot;

use crate::import::{INSTANCE, TABLE, assert_table_equals, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox};
use crate::snapshot_builder::{self, StoreFileBuilder, TIMESTAMP};

/// The table `t` and its snapshots `1`, `2` and so on, created one second apart.
struct SnapshotHistory {
    fake: Fake,
    sandbox: Sandbox,
}

impl SnapshotHistory {
    fn new() -> Self {
        let (fake, sandbox) = start_bigtable();
        Self { fake, sandbox }
    }

    fn root(&self) -> PathBuf {
        self.sandbox.path("root")
    }

    fn write_snapshot(&self, number: u64, settings: &[(&str, &str)], files: &[(u8, &[u8])]) {
        snapshot_builder::write_numbered_snapshot(&self.root(), "t", number, settings, files);
    }

    fn import(&self, name: &str, flags: &[&str]) -> CommandOutput {
        self.sandbox.run(
            ["import", "root", TABLE, "--snapshot", name]
                .iter()
                .chain(flags),
        )
    }

    fn catch_up(&self, old: &str, new: &str, flags: &[&str]) -> CommandOutput {
        self.import(new, &[&["--since-snapshot", old], flags].concat())
    }

    fn table(&self) -> bigtable_fake::Table {
        self.fake.table("t").unwrap()
    }

    /// Asserts that the table contains exactly `cells`, each a row key and an offset from
    /// [`TIMESTAMP`].
    #[track_caller]
    fn assert_cells(&self, cells: &[(&str, i64)]) {
        let format_line = |(row, offset_millis): &(&str, i64)| {
            format!("{row}\tf\tq\t{}\tv\n", TIMESTAMP + offset_millis)
        };
        assert_table_equals(
            &self.fake,
            "t",
            &cells.iter().map(format_line).collect::<String>(),
        );
    }
}

fn build_hfile(cells: &[(&str, i64)]) -> Vec<u8> {
    StoreFileBuilder::build(|store| {
        cells
            .iter()
            .for_each(|(row, offset_millis)| store.put_at(row, "q", TIMESTAMP + offset_millis, "v"))
    })
}

#[test]
fn localized_change_reads_at_most_five_percent() {
    let SnapshotHistory { fake, sandbox } = SnapshotHistory::new();
    let storage = RangeServer::start(&sandbox.path(""));
    let history = SnapshotHistory {
        fake,
        sandbox: sandbox.with_env(storage.env_vars()),
    };
    // With 40,000 rows the block index has leaf blocks, which must not be refetched for each task.
    let lines = snapshot_builder::write_appended_pair(&history.root(), 40_000, |row| {
        (7000..7400).contains(&row)
    });
    let bytes = [
        &["--snapshot", "1"][..],
        &["--snapshot", "2", "--since-snapshot", "1"],
    ]
    .map(|flags| {
        history
            .sandbox
            .run(
                ["import", "gs://bucket/root", TABLE, "--threads", "2"]
                    .iter()
                    .chain(flags),
            )
            .assert_success();
        storage.take_traffic().bytes_sent
    });
    assert_table_equals(&history.fake, "t", &lines);
    assert!(bytes[1] * 20 <= bytes[0], "{bytes:?}");
}

#[test]
fn scattered_changes_send_only_changed_cells_under_faults_and_sharding() {
    let history = SnapshotHistory::new();
    let lines = snapshot_builder::write_appended_pair(&history.root(), 5000, |row| {
        row % 500 == 0 || row == 4999
    });
    history.import("1", &[]).assert_success();
    let before = history.fake.counters().mutation_count;
    let report = history.catch_up("1", "2", &["--json"]).parse_json(0);
    assert_eq!(history.fake.counters().mutation_count - before, 11);
    assert!(report["read"].as_u64().unwrap() < 100, "{report}");
    assert_table_equals(&history.fake, "t", &lines);

    history.table().clear();
    history.import("1", &[]).assert_success();
    history.fake.set_faults(Faults {
        stall_duration: Duration::from_millis(100),
        ..Faults::all(0.2)
    });
    let written = ["2/3", "0/3", "1/3"].map(|shard| {
        let report = history
            .catch_up(
                "1",
                "2",
                &["--json", "--shard", shard, "--as-of", "2030-01-01"],
            )
            .parse_json(0);
        report["written"].as_u64().unwrap()
    });
    assert_eq!(written.iter().sum::<u64>(), 11);
    assert_table_equals(&history.fake, "t", &lines);
}

#[test]
fn killed_catch_up_resumes_and_out_of_order_catch_up_fails() {
    let history = SnapshotHistory::new();
    let base = StoreFileBuilder::build(|store| {
        (0..3000).for_each(|row| store.put(format!("a{row:04}"), "q", [b'v'; 200]))
    });
    let compacted = StoreFileBuilder::build(|store| {
        (0..3000).for_each(|row| store.put(format!("a{row:04}"), "r", [b'v'; 200]))
    });
    history.write_snapshot(1, &[], &[(1, &base)]);
    history.write_snapshot(2, &[], &[(2, &compacted)]);
    history.write_snapshot(3, &[], &[(3, &build_hfile(&[("b", 0)]))]);
    let kill_midway = |flags: &[&str]| {
        let argv = [
            "import",
            "root",
            TABLE,
            "--max-rate",
            "1000rows/s",
            "--threads",
            "1",
        ];
        let entries = history.fake.counters().entry_count + 2000;
        let mut child = crate::resume::spawn_command(&history.sandbox, &[&argv, flags].concat());
        crate::resume::wait_for_entries(&history.fake, entries, &mut child);
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None);
    };
    kill_midway(&["--snapshot", "1"]);
    history
        .catch_up("1", "2", &[])
        .assert_error_contains(&["has not finished"]);
    history.import("1", &[]).assert_success();

    kill_midway(&["--snapshot", "2", "--since-snapshot", "1"]);
    history
        .import("1", &[])
        .assert_error_contains(&["already has rows"]);
    history
        .catch_up("2", "3", &[])
        .assert_error_contains(&["has not finished"]);
    history
        .catch_up("1", "3", &[])
        .assert_error_contains(&["caught up to 2"]);
    let before = history.fake.counters().entry_count;
    let report = history
        .catch_up("1", "2", &["--json", "--verify"])
        .parse_json(0);
    assert_eq!(
        (&report["written"], &report["counts"]["deleted"]),
        (&json!(3000), &json!(3000))
    );
    assert!(history.fake.counters().entry_count - before < 2500);

    history.catch_up("2", "3", &[]).assert_success();
    history
        .catch_up("1", "2", &[])
        .assert_error_contains(&["caught up to 3"]);
    history.assert_cells(&[("b", 0)]);
}

/// Writes three snapshots: `1` has 100 rows, `2` changes one of them, and `3` has only the row `z`.
fn write_three_snapshots() -> SnapshotHistory {
    let history = SnapshotHistory::new();
    snapshot_builder::write_appended_pair(&history.root(), 100, |row| row == 0);
    history.write_snapshot(3, &[], &[(3, &build_hfile(&[("z", 0)]))]);
    history
}

fn split_args(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn catch_up_rejects_different_or_partial_base_import() {
    for (jobs, fragment) in [
        (&["import 2"][..], "was loaded from 2"),
        (&["import 1", "import 2 --merge"], "was loaded from 2"),
        (&["import 1", "verify 2 --repair"], "was loaded from 2"),
        (&["import 1 --stop-row row00000050"], "is incomplete"),
        (&["import 1 --versions 1"], "is incomplete"),
        (
            &["import 1 --shard 1/2 --as-of 2030-01-01"],
            "is incomplete",
        ),
    ] {
        let history = write_three_snapshots();
        for job in jobs {
            let argv = job.replacen(' ', &format!(" root {TABLE} --snapshot "), 1);
            history.sandbox.run(split_args(&argv)).assert_success();
        }
        history
            .catch_up("1", "3", &[])
            .assert_error_contains(&[fragment, "--restart"]);
    }
}

#[test]
fn catch_up_rejects_shard_without_base_checkpoint() {
    let history = write_three_snapshots();
    let shard = |number| ["--as-of", "2030-01-01", "--shard", number];
    history.import("1", &shard("0/2")).assert_success();
    assert!(
        history
            .catch_up("1", "2", &shard("0/2"))
            .assert_success()
            .contains("compared with it first")
    );
    history
        .catch_up("1", "2", &shard("1/2"))
        .assert_error_contains(&["does not hold 1"]);
    history
        .catch_up("2", "3", &[])
        .assert_error_contains(&["is incomplete"]);
}

#[test]
fn catch_up_uses_repaired_snapshot_as_base() {
    let history = write_three_snapshots();
    history.import("1", &[]).assert_success();
    history.catch_up("1", "2", &[]).assert_success();
    let repair = format!("verify root {TABLE} --snapshot 1 --repair");
    history.sandbox.run(split_args(&repair)).assert_success();
    history
        .catch_up("2", "3", &[])
        .assert_error_contains(&["was loaded from 1"]);
    history.catch_up("1", "3", &[]).assert_success();
    history.assert_cells(&[("z", 0)]);
}

#[test]
fn version_delete_does_not_expose_version_pending_gc() {
    let history = SnapshotHistory::new();
    let settings = [("VERSIONS", "2")];
    history.write_snapshot(
        1,
        &settings,
        &[(
            1,
            &build_hfile(&[("a", 9), ("a", 8), ("b", 9), ("b", 8), ("c", 9), ("c", 8)]),
        )],
    );
    history.write_snapshot(
        2,
        &settings,
        &[(2, &build_hfile(&[("a", 8), ("c", 8), ("c", 1)]))],
    );
    history.import("1", &[]).assert_success();
    for row in ["a", "b", "c"] {
        history
            .table()
            .put(Cell::new(row, "f", "q", (TIMESTAMP + 5) * 1000, "v"))
            .unwrap();
    }
    history.catch_up("1", "2", &[]).assert_success();
    history.assert_cells(&[("a", 8), ("c", 8), ("c", 1)]);
}

#[test]
fn catch_up_rewrites_garbage_collected_cell() {
    let (history, cells) = (SnapshotHistory::new(), build_hfile(&[("a", 9), ("a", 8)]));
    history.write_snapshot(1, &[("VERSIONS", "2"), ("TTL", "60")], &[(1, &cells)]);
    history.write_snapshot(2, &[("VERSIONS", "1")], &[(1, &cells)]);
    history
        .import("1", &["--as-of", &TIMESTAMP.to_string()])
        .assert_success();
    assert_eq!(history.fake.collect_garbage(SystemTime::now()), 2);
    let stdout = history.catch_up("1", "2", &[]).assert_success();
    history.assert_cells(&[("a", 9)]);
    // Each snapshot's GC policy retains cells that the other's does not.
    assert!(
        stdout.contains("got the rule `(maxage=1m or maxversions=2) and maxversions=1`"),
        "{stdout}"
    );
    assert_eq!(history.table().families()["f"], GcRule::MaxVersions(1));
}

#[test]
fn catch_up_deletes_expired_cells_of_unchanged_files() {
    let (history, cells) = (
        SnapshotHistory::new(),
        build_hfile(&[("a", 0), ("b", 5000)]),
    );
    history.write_snapshot(1, &[("TTL", "60")], &[(1, &cells)]);
    history.write_snapshot(2, &[("TTL", "60")], &[(1, &cells)]);
    history
        .import("1", &["--as-of", &TIMESTAMP.to_string()])
        .assert_success();
    for (elapsed, read, remaining_cells) in [
        (60_000, 0, &[("a", 0), ("b", 5000)][..]),
        (60_001, 1, &[("b", 5000)]),
    ] {
        let report = history
            .catch_up(
                "1",
                "2",
                &["--json", "--as-of", &(TIMESTAMP + elapsed).to_string()],
            )
            .parse_json(0);
        assert_eq!(report["read"], read);
        history.assert_cells(remaining_cells);
    }
}

#[test]
fn catch_up_deletes_version_exposed_by_expired_cell() {
    let cells = StoreFileBuilder::build(|store| {
        store.put_with_ttl("a", TIMESTAMP + 1, 5000);
        store.put("a", "q", "v");
    });
    for (settings, flags) in [
        (&[("VERSIONS", "1")][..], &[][..]),
        (&[("VERSIONS", "5")], &["--versions", "1"]),
        (
            &[("VERSIONS", "5"), ("MIN_VERSIONS", "1"), ("TTL", "1")],
            &[],
        ),
    ] {
        let history = SnapshotHistory::new();
        history.write_snapshot(2, settings, &[(1, &cells)]);
        history.write_snapshot(9, settings, &[(2, &build_hfile(&[("b", 0)]))]);
        history.import("2", flags).assert_success();
        history.assert_cells(&[("a", 0)]);
        history.catch_up("2", "9", flags).assert_success();
        history.assert_cells(&[("b", 0)]);
    }
}

#[test]
fn catch_up_relaxes_a_replicated_age_rule_only_up_to_90_days() {
    let history = SnapshotHistory::new();
    history.fake.set_replication_lag(Some(Duration::ZERO));
    for (number, ttl_days) in [(1, 30), (2, 91), (3, 90)] {
        let ttl_seconds = (ttl_days * 86_400).to_string();
        let settings = [("VERSIONS", "2147483647"), ("TTL", &ttl_seconds)];
        history.write_snapshot(number, &settings, &[(1, &build_hfile(&[("a", 1)]))]);
    }
    history.import("1", &[]).assert_success();
    for flags in [&["--dry-run"][..], &[]] {
        history
            .catch_up("1", "2", flags)
            .assert_error_contains(&["maxage=91d", "at most 90 days"]);
    }
    let report = history.catch_up("1", "3", &["--json"]).parse_json(0);
    assert!(
        report["notes"]
            .to_string()
            .contains("overrides Bigtable's warning"),
        "{report}"
    );
    assert_eq!(
        history.table().families()["f"],
        GcRule::MaxAge(Duration::from_hours(90 * 24))
    );
}

#[test]
fn catch_up_preserves_custom_gc_rule_or_fails() {
    let history = SnapshotHistory::new();
    history.write_snapshot(1, &[("VERSIONS", "2")], &[(1, &build_hfile(&[("a", 1)]))]);
    history.write_snapshot(
        2,
        &[("VERSIONS", "3")],
        &[(2, &build_hfile(&[("a", 2), ("a", 1)]))],
    );
    history.import("1", &[]).assert_success();
    history
        .table()
        .set_family("f", GcRule::MaxVersions(1))
        .unwrap();
    history
        .catch_up("1", "2", &[])
        .assert_error_contains(&["maxversions=1", "would discard"]);
    history.assert_cells(&[("a", 1)]);
    history.table().set_family("f", GcRule::Never).unwrap();
    history.catch_up("1", "2", &[]).assert_success();
    history.assert_cells(&[("a", 2), ("a", 1)]);
    assert_eq!(history.table().families()["f"], GcRule::Never);
}

#[test]
fn catch_up_carries_rejects_forward_and_retries_rejected_rows() {
    const OUT_OF_RANGE_OFFSET: i64 = 1 << 60;
    let history = SnapshotHistory::new();
    let old = build_hfile(&[("a", 0), ("b", OUT_OF_RANGE_OFFSET), ("z", 0)]);
    history.write_snapshot(1, &[], &[(1, &old)]);
    history.write_snapshot(
        2,
        &[],
        &[
            (1, &old),
            (2, &build_hfile(&[("a", OUT_OF_RANGE_OFFSET), ("c", 0)])),
        ],
    );
    history
        .import("1", &["--rejects", "first.jsonl"])
        .assert_exit_code(1);
    history.fake.set_rejected_rows(["c"]);
    assert!(
        history
            .catch_up("1", "2", &[])
            .assert_exit_code(1)
            .contains("rejected the changes to 1 rows")
    );
    history.fake.set_rejected_rows([""; 0]);
    let report = history.catch_up("1", "2", &["--json"]).parse_json(1);
    history.assert_cells(&[("c", 0), ("z", 0)]);
    assert_eq!(
        (&report["problems"], &report["set_aside"]),
        (&json!([]), &json!({"timestamp_out_of_range": 2}))
    );
    for (file, rows) in [
        ("first.jsonl", &["b"][..]),
        (report["rejects"][0].as_str().unwrap(), &["a", "b"]),
    ] {
        let text = std::fs::read_to_string(history.sandbox.path(file)).unwrap();
        let has_row = |row: &&str| text.contains(&format!(r#""row":"{row}""#));
        assert!(
            text.lines().count() == 1 + rows.len() && rows.iter().all(has_row),
            "{text}"
        );
    }
}

#[test]
fn catch_up_handles_multiple_tables_and_clears_dropped_family() {
    let history = SnapshotHistory::new();
    snapshot_builder::write_numbered_snapshot(
        &history.root(),
        "t",
        11,
        &[],
        &[(1, &build_hfile(&[("a", 0)]))],
    );
    snapshot_builder::write_numbered_snapshot(
        &history.root(),
        "t",
        21,
        &[],
        &[(2, &build_hfile(&[("b", 0)]))],
    );
    snapshot_builder::write_numbered_snapshot(
        &history.root(),
        "u",
        12,
        &[],
        &[(1, &build_hfile(&[("c", 0)]))],
    );
    let altered = Snapshot::new("22", "u")
        .created(TIMESTAMP as u64 + 22_000)
        .family("g", &[]);
    altered
        .region(b"", b"", &[])
        .write(&history.sandbox.path("root"));
    for flags in [&["1?"][..], &["2?", "--since-snapshot", "1?", "--verify"]] {
        history
            .sandbox
            .run(
                ["import", "root", INSTANCE, "--snapshot"]
                    .iter()
                    .chain(flags),
            )
            .assert_success();
    }
    history.assert_cells(&[("b", 0)]);
    let emptied = history.fake.table("u").unwrap();
    assert_eq!((emptied.cell_count(), emptied.families().len()), (0, 2));
}
