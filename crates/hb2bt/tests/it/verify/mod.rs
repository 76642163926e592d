//! Tests `verify` and `--repair` on tables that were modified after an import.

mod garbage_collection;
mod hashes;
mod load_history;
mod scale;

use bigtable_fake::{Cell, Fake, GcRule, Table};
use serde_json::{Value, json};

use crate::import::{INSTANCE, TABLE, assert_table_equals, read_hbase_scan, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox, testdata};
use crate::scan_cases::ScanCase;

/// The timestamp of most cells in `testdata/`, and a timestamp later than the creation of every
/// snapshot there.
const BASE_MICROS: i64 = 1_700_000_000_000_000;
const FUTURE_MICROS: i64 = 5_000_000_000_000_000;

/// A source that has been imported into the table `t` of a fake Bigtable.
pub struct ImportedTable {
    pub fake: Fake,
    pub sandbox: Sandbox,
    pub table: Table,
    source: String,
}

impl ImportedTable {
    fn from_snapshot(name: &str, flags: &[&str]) -> Self {
        Self::from_source(
            start_bigtable(),
            testdata(&format!("snapshots/{name}")),
            flags,
        )
    }

    fn from_source((fake, sandbox): (Fake, Sandbox), source: String, flags: &[&str]) -> Self {
        let output = sandbox.run(["import", &source, TABLE].iter().chain(flags));
        assert_ne!(output.status, Some(2), "{output:?}");
        Self {
            table: fake.table("t").unwrap(),
            fake,
            sandbox,
            source,
        }
    }

    fn verify(&self, flags: &[&str]) -> CommandOutput {
        self.sandbox
            .run(["verify", &self.source, TABLE].iter().chain(flags))
    }

    /// Runs `verify --json`, and returns the differences and the report's `counts`.
    #[track_caller]
    fn find_differences(&self, flags: &[&str], status: i32) -> (Vec<Value>, Value) {
        let (differences, report) =
            parse_diff_output(self.verify(&[flags, &["--json"]].concat()), status);
        (differences, report["counts"].clone())
    }

    fn put(&self, row: &str, family: &str, qualifier: &str, micros: i64) -> Cell {
        let cell = Cell::new(row, family, qualifier, micros, "other");
        self.table.put(cell.clone()).unwrap();
        cell
    }

    /// Runs `verify --repair`, and returns the number of mutations sent.
    #[track_caller]
    fn repair(&self, flags: &[&str], status: i32) -> u64 {
        let before = self.fake.counters().mutation_count;
        self.verify(&[flags, &["--repair"]].concat())
            .assert_exit_code(status);
        self.fake.counters().mutation_count - before
    }
}

/// Parses the output of a `--json` command into its difference lines and its final report.
#[track_caller]
pub fn parse_diff_output(output: CommandOutput, status: i32) -> (Vec<Value>, Value) {
    let text = output.assert_exit_code(status);
    let mut lines: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let report = lines.pop().unwrap();
    (lines, report)
}

#[test]
fn import_verifies_for_all_scan_cases() {
    let (_fake, sandbox) = start_bigtable();
    let mut cases = ScanCase::load_all(&test_support::testdata(""));
    cases.retain(|case| !case.source.ends_with("unfit"));
    for (number, case) in cases.iter().enumerate() {
        let table = format!("{INSTANCE}/t{number}");
        let flags = [
            &table,
            "--verify",
            "--json",
            "--drop-cell-ttl",
            "--drop-labels",
            "--allow-skipflush",
        ];
        let counts = &sandbox.run(case.build_argv("import", &flags)).parse_json(0)["counts"];
        assert_eq!(
            counts["verify_compared"].as_u64().unwrap_or(0),
            case.cells as u64,
            "{}",
            case.source
        );
    }
}

#[test]
fn verify_detects_and_repairs_each_difference_kind_at_table_boundaries() {
    let (imported, expected) = (
        ImportedTable::from_snapshot("tools", &[]),
        read_hbase_scan("tools"),
    );
    let cells = imported.table.cells();
    let (first, last) = (&cells[0], &cells[cells.len() - 1]);
    for (cell, outlier_key) in [
        (first, b"\x00"),
        (&cells[70], &[first.row[0]]),
        (last, b"\xFF"),
    ] {
        let changed = Cell {
            value: b"other".into(),
            ..cell.clone()
        };
        let in_row = Cell {
            qualifier: outlier_key.into(),
            ..changed.clone()
        };
        let in_own_row = Cell {
            row: outlier_key.into(),
            ..changed.clone()
        };
        for (kind, cell) in [
            ("different", &changed),
            ("missing", cell),
            ("extra", &in_row),
            ("extra", &in_own_row),
        ] {
            match kind {
                "missing" => assert!(imported.table.delete(cell)),
                _ => imported.table.put(cell.clone()).unwrap(),
            }
            let (differences, counts) = imported.find_differences(&[], 1);
            let [difference] = &differences[..] else {
                panic!("{differences:?}")
            };
            let value = &difference[if kind == "missing" {
                "expected"
            } else {
                "found"
            }];
            let fields = [
                &difference["row"],
                &difference["family"],
                &difference["qualifier"],
                &difference["timestamp"],
                value,
            ];
            let fields =
                fields.map(|field| field.as_str().map_or(field.to_string(), str::to_owned));
            assert_eq!(
                (fields.join("\t"), &difference["kind"], counts),
                (cell.to_string(), &json!(kind), json!({kind: 1}))
            );

            assert_eq!(imported.repair(&["--dry-run"], 1), 0);
            assert_eq!(imported.repair(&[], 0), 1);
            assert_table_equals(&imported.fake, "t", &expected);
        }
    }
    assert!(
        imported
            .verify(&[])
            .assert_success()
            .ends_with("No differences found.\n")
    );
}

#[test]
fn difference_output_escapes_binary_data() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    imported
        .table
        .put(Cell::new("\n\x1B", "item", "\"\\", BASE_MICROS, "\t\u{e9}"))
        .unwrap();
    let line = "extra\tt\t\\x0A\\x1B\titem\t\"\\x5C\t1700000000000\t\t\\x09\\xC3\\xA9\n";
    assert!(imported.verify(&[]).assert_exit_code(1).starts_with(line));
    let expected = json!({
        "format": "hb2bt-difference", "version": 1, "kind": "extra", "table": "t", "row": r"\x0A\x1B", "family": "item",
        "qualifier": r#""\x5C"#, "timestamp": 1_700_000_000_000_i64, "expected": null, "found": r"\x09\xC3\xA9",
    });
    assert_eq!(imported.find_differences(&[], 1).0, [expected]);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = imported
        .sandbox
        .build_command(["verify", &imported.source, TABLE])
        .stdout(writer)
        .output();
    assert_eq!(closed.unwrap().status.code(), Some(1));
}

#[test]
fn repair_modifies_only_selected_cells() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    imported.table.set_family("own", GcRule::Never).unwrap();
    imported.put("zebra", "item", "q", BASE_MICROS);
    imported.put("tea#assam", "stock", "q", BASE_MICROS);
    imported.put("tea#assam", "item", "early", BASE_MICROS - 1000);
    imported.put("tea#assam", "item", "late", BASE_MICROS + 200_000_000_000);
    imported.put("coffee#espresso", "price", "eur", BASE_MICROS);
    imported.put("tea#assam", "own", "q", BASE_MICROS);
    let unselected_cells = imported.table.to_tsv();
    // The source lacks this column, so `--versions 1` excludes neither of these versions.
    imported.put("tea#assam", "price", "usd", BASE_MICROS);
    imported.put("tea#assam", "price", "usd", BASE_MICROS + 1000);

    let selection = [
        "--stop-row",
        "z",
        "--families",
        "item,price",
        "--versions",
        "1",
        "--start-time",
        "1700000000000",
        "--end-time",
        "1700172800001",
    ];
    assert_eq!(imported.repair(&selection, 0), 2);
    assert_table_equals(&imported.fake, "t", &unselected_cells);
    assert!(
        imported
            .verify(&selection)
            .assert_success()
            .contains("not compared: all but the rows before \"z\"; families other")
    );

    // A family that exists only in Bigtable is reported as a difference, but `--repair` does not
    // delete its cells.
    assert_eq!(imported.repair(&[], 1), 5);
    assert_eq!(
        imported.find_differences(&[], 1).1,
        json!({"extra": 1, "in_other_families": 1})
    );
}

#[test]
fn repair_preserves_rejected_cells() {
    let imported = ImportedTable::from_snapshot(
        "unfit",
        &["--drop-labels", "--drop-cell-ttl", "--timestamps", "nanos"],
    );
    let before = imported.table.to_tsv();
    assert_eq!(before.lines().count(), 9);
    assert_eq!(imported.repair(&["--delete-newer"], 1), 0);
    let (differences, report) = parse_diff_output(imported.verify(&["--json"]), 1);
    assert_eq!(
        (differences, &report["problems"], &report["written"]),
        (vec![], &json!([]), &json!(9))
    );
    assert_eq!(report["counts"], json!({"loaded_rejects": 5}));
    imported
        .verify(&[
            "--drop-labels",
            "--drop-cell-ttl",
            "--timestamps",
            "nanos",
            "--skip-oversized",
        ])
        .assert_success();
}

#[test]
fn repair_deletes_newer_cells_only_with_flag() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    imported.put("new", "item", "q", FUTURE_MICROS);
    assert_eq!(imported.find_differences(&[], 1).1, json!({"newer": 1}));
    assert_eq!(imported.repair(&[], 1), 0);
    let cutoff = ["--cutoff", "1700172800000"];
    assert_eq!(
        imported.find_differences(&cutoff, 0).1,
        json!({"after_cutoff": 2})
    );
    assert_eq!(imported.repair(&cutoff, 1), 0);
    assert_eq!(
        imported.repair(&["--delete-newer", cutoff[0], cutoff[1]], 0),
        1
    );
    assert_table_equals(&imported.fake, "t", &read_hbase_scan("demo"));

    let hfile_import =
        ImportedTable::from_source(start_bigtable(), testdata("tools/importtsv/hfiles"), &[]);
    hfile_import.put("new", "d", "q", BASE_MICROS);
    hfile_import
        .verify(&["--repair"])
        .assert_error_contains(&["--cutoff"]);
    assert_eq!(hfile_import.repair(&["--cutoff", "1700000000001"], 0), 1);
}

#[test]
fn ignore_timestamps_compares_versions_in_order() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    let cells = imported.table.cells();
    imported.table.clear();
    for cell in &cells {
        imported
            .table
            .put(Cell {
                timestamp_micros: cell.timestamp_micros + 7000,
                ..cell.clone()
            })
            .unwrap();
    }
    imported.verify(&[]).assert_exit_code(1);
    assert!(
        imported
            .verify(&["--ignore-timestamps"])
            .assert_success()
            .contains("not compared: timestamps")
    );
    imported.put("coffee#espresso", "price", "eur", BASE_MICROS + 7000);
    assert_eq!(
        imported.find_differences(&["--ignore-timestamps"], 1).1,
        json!({"different": 1})
    );
    imported
        .verify(&["--ignore-timestamps", "--repair"])
        .assert_error_contains(&["--ignore-timestamps"]);
}

#[test]
fn verify_reports_invalid_arguments_and_rejected_repairs() {
    let imported = ImportedTable::from_snapshot("demo", &[]);
    let run = |source: &str, table| imported.sandbox.run(["verify", &testdata(source), table]);
    run("snapshots/demo", INSTANCE).assert_error_contains(&["no Bigtable table \"demo\""]);
    run("snapshots/skipflush", TABLE).assert_error_contains(&["--allow-skipflush"]);
    for fraction in ["0", "1.5", "nan"] {
        imported
            .verify(&["--sample", fraction])
            .assert_error_contains(&["fraction"]);
    }
    imported.table.clear();
    imported.fake.set_rejected_rows(["tea#assam"]);
    assert!(
        imported
            .verify(&["--repair"])
            .assert_exit_code(1)
            .contains("rejected the repairs of 1 rows")
    );
}

#[test]
fn repair_to_different_snapshot_invalidates_import_checkpoint() {
    let imported = ImportedTable::from_snapshot("pair", &["--snapshot", "before"]);
    let import = || {
        imported
            .sandbox
            .run(["import", &imported.source, TABLE, "--snapshot", "before"])
    };
    assert_eq!(imported.repair(&["--snapshot", "before"], 0), 0);
    import().assert_success();
    assert!(imported.repair(&["--snapshot", "after"], 0) > 0);
    import().assert_error_contains(&["already has rows"]);
}
