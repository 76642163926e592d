//! Tests `verify` with the output of real HashTable jobs as the source.

use bigtable_fake::Cell;
use serde_json::json;

use super::{ImportedTable, parse_diff_output};
use crate::import::{TABLE, start_bigtable};
use crate::sandbox::{CommandOutput, testdata};

impl ImportedTable {
    fn verify_hashes(&self, hashes: &str, flags: &[&str]) -> CommandOutput {
        self.sandbox
            .run(["verify", hashes, TABLE, "--json"].iter().chain(flags))
    }

    /// Asserts that `hashes` match the table, and that changing, deleting or adding a cell at
    /// either end causes one mismatch.
    fn assert_hashes_detect_changes(&self, hashes: &str, flags: &[&str]) {
        let (_, report) = parse_diff_output(self.verify_hashes(hashes, flags), 0);
        let range_count = report["counts"]["ranges_matched"].as_u64().unwrap();
        let cells = self.table.cells();
        let last_column = cells
            .chunk_by(|a, b| (&a.row, &a.family, &a.qualifier) == (&b.row, &b.family, &b.qualifier))
            .last();
        for (cell, outlier_key, unbounded_field) in [
            (&cells[0], b"\x00", "start"),
            (&last_column.unwrap()[0], b"\xFF", "stop"),
        ] {
            let extra = Cell {
                row: outlier_key.into(),
                ..cell.clone()
            };
            for modification in [
                Some(Cell {
                    value: b"other".into(),
                    ..cell.clone()
                }),
                None,
                Some(extra.clone()),
            ] {
                let is_extra = modification.as_ref() == Some(&extra);
                match modification {
                    Some(cell) => self.table.put(cell).unwrap(),
                    None => assert!(self.table.delete(cell)),
                }
                let (differences, report) = parse_diff_output(self.verify_hashes(hashes, flags), 1);
                assert_eq!(
                    (differences.len(), &report["counts"]["ranges_not_matched"]),
                    (1, &json!(1))
                );
                assert_eq!(
                    report["counts"]["ranges_matched"].as_u64().unwrap_or(0),
                    range_count - 1
                );
                assert!(!is_extra || differences[0][unbounded_field] == "");
                self.table.delete(&extra);
                self.table.put(cell.clone()).unwrap();
            }
        }
    }
}

#[test]
fn hashtable_digests_match_only_unmodified_import() {
    let imported = ImportedTable::from_snapshot("tools", &[]);
    for name in ["default", "all-versions"] {
        imported.assert_hashes_detect_changes(&testdata(&format!("tools/hashtable/{name}")), &[]);
    }
}

#[test]
fn hashes_match_with_renamed_families_and_pending_gc() {
    let hashes = testdata("tools/hashtable/all-versions");
    let families = ImportedTable::from_snapshot("tools", &[]).table.families();
    let reversed = families
        .keys()
        .rev()
        .enumerate()
        .map(|(number, name)| format!("{name}:f{number}"));
    let flags = ["--families", &reversed.collect::<Vec<_>>().join(",")];
    let imported = ImportedTable::from_snapshot("tools", &flags);
    imported.verify_hashes(&hashes, &[]).assert_exit_code(1);
    imported.verify_hashes(&hashes, &flags).assert_success();
    imported
        .verify_hashes(&hashes, &["--rename-families", flags[1]])
        .assert_success();

    let cells = imported.table.cells();
    let column = cells
        .chunk_by(|a, b| (&a.row, &a.family, &a.qualifier) == (&b.row, &b.family, &b.qualifier));
    let longest_column = column.max_by_key(|column| column.len()).unwrap();
    imported
        .table
        .put(Cell {
            timestamp_micros: 1000,
            ..longest_column[0].clone()
        })
        .unwrap();
    imported
        .table
        .set_family(
            &longest_column[0].family,
            bigtable_fake::GcRule::MaxVersions(longest_column.len() as i32),
        )
        .unwrap();
    imported.verify_hashes(&hashes, &flags).assert_success();
}

#[test]
fn shards_partition_hash_ranges() {
    let (fake, sandbox) = start_bigtable();
    let (source, _) =
        crate::snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", 3000);
    sandbox
        .run(["hash", &source, "hashes", "--batchsize", "1"])
        .assert_success();
    let imported = ImportedTable::from_source((fake, sandbox), source, &[]);
    let matched = ["0/2", "1/2"].map(|shard| {
        let report = imported
            .verify_hashes("hashes", &["--shard", shard, "--as-of", "1"])
            .parse_json(0);
        report["counts"]["ranges_matched"].as_u64().unwrap()
    });
    assert_eq!(matched[0] + matched[1], 3000);
}

#[test]
fn verify_from_hashes_rejects_unsupported_flags_and_missing_files() {
    let imported = ImportedTable::from_snapshot("tools", &[]);
    let copy = imported
        .sandbox
        .copy_directory(testdata("tools/hashtable/all-versions"), "hashes");
    imported
        .verify_hashes("hashes", &["--repair"])
        .assert_error_contains(&["holds no cells"]);
    imported
        .verify_hashes("hashes", &["--versions", "1"])
        .assert_error_contains(&["manifest says"]);
    imported
        .verify_hashes("hashes", &["--report", "hashes/r"])
        .assert_error_contains(&["never written to"]);
    std::fs::remove_file(copy.join("hashes/part-r-00001/data")).unwrap();
    imported
        .verify_hashes("hashes", &[])
        .assert_error_contains(&["part-r-00001", "missing"]);
    std::fs::remove_file(copy.join("manifest")).unwrap();
    imported
        .verify_hashes("hashes", &[])
        .assert_error_contains(&["no manifest"]);
}

mod shared {
    use super::*;
    use crate::sandbox::shared_path;

    #[test]
    #[ignore = "needs the external corpus"]
    fn all_hashtable_outputs_match_after_import() {
        let imported =
            ImportedTable::from_source(start_bigtable(), shared_path("data/hbase/tools"), &[]);
        let hashes = |name| shared_path(&format!("data/hbase/hashtable/{name}"));
        imported.assert_hashes_detect_changes(&hashes("default"), &[]);
        imported.assert_hashes_detect_changes(&hashes("all-versions"), &[]);
        imported
            .assert_hashes_detect_changes(&hashes("ignore-timestamps"), &["--ignore-timestamps"]);
        assert!(
            imported
                .verify_hashes(&hashes("ignore-timestamps"), &[])
                .assert_exit_code(1)
                .contains("pass --ignore-timestamps")
        );
        imported
            .verify_hashes(&hashes("selected"), &[])
            .assert_success();

        for name in ["google-e2e", "google-hbase1-hashtable"] {
            let path = |part| shared_path(&format!("data/public/{name}/{part}"));
            let imported = ImportedTable::from_source(
                start_bigtable(),
                path("data"),
                &["--snapshot", "test-snapshot"],
            );
            imported.assert_hashes_detect_changes(&path("hashtable"), &[]);
        }
    }
}
