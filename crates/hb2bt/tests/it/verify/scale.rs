//! Tests `verify` with injected faults, cancellation, shards, sampling and very large rows.

use std::time::Duration;

use bigtable_fake::{Cell, Fake, Faults, Options};
use hb2bt::{
    BigtableOptions, Destination, DiffWriter, Error, Input, Job, Selection, TextFormat,
    VerifyOptions,
};
use serde_json::json;

use super::{BASE_MICROS, ImportedTable, parse_diff_output};
use crate::import::{INSTANCE, TABLE, assert_table_equals, start_bigtable};
use crate::sandbox::{Sandbox, testdata};
use crate::snapshot_builder;

const ROW_COUNT: usize = 5000;
const MIB: usize = 1 << 20;

fn import_single_cell_rows() -> (ImportedTable, String) {
    let (fake, sandbox) = start_bigtable();
    let (source, lines) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", ROW_COUNT);
    (
        ImportedTable::from_source((fake, sandbox), source, &[]),
        lines,
    )
}

#[test]
fn sharded_repair_fixes_random_corruption_under_faults() {
    let ((imported, lines), mut rng) = (import_single_cell_rows(), fastrand::Rng::with_seed(1));
    let mut expected_differences = Vec::new();
    for cell in imported.table.cells() {
        let kind = match rng.u8(..60) {
            0 => imported
                .table
                .put(Cell {
                    value: Vec::new(),
                    ..cell.clone()
                })
                .map(|()| "different"),
            1 => imported
                .table
                .put(Cell {
                    qualifier: Vec::new(),
                    ..cell.clone()
                })
                .map(|()| "extra"),
            2 if imported.table.delete(&cell) => Ok("missing"),
            _ => continue,
        };
        expected_differences
            .push(json!([String::from_utf8(cell.row).unwrap(), kind.unwrap()]).to_string());
    }
    imported.fake.set_faults(Faults {
        stall_duration: Duration::from_millis(100),
        ..Faults::all(0.15)
    });
    let (mut found, mut compared) = (Vec::new(), 0);
    for shard in ["0/3", "1/3", "2/3"] {
        let (differences, report) = parse_diff_output(
            imported.verify(&["--json", "--repair", "--shard", shard, "--as-of", "1"]),
            0,
        );
        found.extend(
            differences
                .iter()
                .map(|line| json!([line["row"], line["kind"]]).to_string()),
        );
        compared += report["written"].as_u64().unwrap();
    }
    found.sort();
    assert_eq!((found, compared), (expected_differences, ROW_COUNT as u64));
    assert_table_equals(&imported.fake, "t", &lines);
    assert!(imported.fake.counters().fault_counts.len() >= 8);
}

#[test]
fn verify_resumes_only_incomplete_checkpoint() {
    struct CancellingWriter(hb2bt::Progress);
    impl std::io::Write for CancellingWriter {
        fn write(&mut self, lines: &[u8]) -> std::io::Result<usize> {
            self.0.cancel();
            Ok(lines.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let (imported, _) = import_single_cell_rows();
    imported.put("row00004000", "f", "extra", BASE_MICROS);
    let interrupt = || {
        let endpoint = Some(format!("http://{}", imported.fake.address()));
        let destination = Destination::open(
            TABLE,
            &BigtableOptions {
                endpoint,
                ..Default::default()
            },
        )
        .unwrap();
        let (job, mut options) = (
            Job {
                threads: Some(1),
                ..Job::default()
            },
            VerifyOptions::default(),
        );
        options.checkpoint.state = imported.sandbox.path(".hb2bt").into();
        let inputs = Input::open(&imported.source, &Default::default()).unwrap();
        let diff_writer = DiffWriter::new(TextFormat::Tsv, CancellingWriter(job.progress.clone()));
        let result = hb2bt::verify(
            &inputs,
            &Selection::everything(),
            &destination,
            &options,
            &diff_writer,
            &job,
        );
        assert!(matches!(result, Err(Error::Cancelled)));
    };
    let count_rows_read = |differences: usize| {
        let before = imported.fake.counters().rows_read;
        let (found, report) = parse_diff_output(imported.verify(&["--json"]), 1);
        assert_eq!(
            (found.len(), &report["written"]),
            (differences, &json!(ROW_COUNT))
        );
        (imported.fake.counters().rows_read - before) as usize
    };
    interrupt();
    assert!(count_rows_read(1) < ROW_COUNT / 2);
    assert_eq!(count_rows_read(1), ROW_COUNT);

    interrupt();
    imported.table.clear();
    count_rows_read(ROW_COUNT);
}

#[test]
fn sampled_verify_reads_requested_fraction_and_reports_sampling() {
    let (imported, _) = import_single_cell_rows();
    for cell in imported.table.cells() {
        imported
            .table
            .put(Cell {
                value: Vec::new(),
                ..cell
            })
            .unwrap();
    }
    let mut first_rows = Vec::new();
    for as_of in ["1", "2", "3"] {
        let before = imported.fake.counters().rows_read;
        let (found, report) = parse_diff_output(
            imported.verify(&["--sample", "10%", "--json", "--as-of", as_of]),
            1,
        );
        assert_eq!(
            found.len() as u64,
            imported.fake.counters().rows_read - before
        );
        assert!(
            (400..650).contains(&found.len())
                && report["notes"].to_string().contains("random sample")
        );
        first_rows.push(found.iter().map(|line| line["row"].to_string()).min());
    }
    first_rows.dedup();
    assert!(first_rows.len() > 1);
}

#[test]
fn verify_compares_multiple_tables() {
    let (fake, sandbox) = start_bigtable();
    for name in ["demo", "mob"] {
        sandbox.copy_directory(testdata(&format!("snapshots/{name}")), "root");
    }
    let run = |command| {
        sandbox.run([
            command,
            "root",
            INSTANCE,
            "--snapshot",
            "*",
            "--json",
            "--report",
            "report.json",
        ])
    };
    run("import").assert_success();
    let table = fake.table("mob").unwrap();
    table.delete(&table.cells()[0]);
    let (found, report) = parse_diff_output(run("verify"), 1);
    assert_eq!(
        (&found[0]["table"], &report["tables"][0]["counts"]),
        (&json!("mob"), &json!({}))
    );
    let stored = hb2bt::Report::load(&sandbox.path("report.json").into()).unwrap();
    assert_eq!(stored.tables[1].cells.counts.get("missing"), 1);
}

#[test]
fn verify_compares_oversized_rows_in_chunks() {
    // At 1 MiB the server's row limit forces chunked reads. At 256 MiB the `--memory` limit does.
    for max_row_bytes in [MIB, 256 * MIB] {
        let fake = Fake::start(Options {
            max_row_bytes,
            ..Options::default()
        })
        .unwrap();
        let sandbox = Sandbox::with_bigtable(fake.address());
        let source = snapshot_builder::write_single_file_snapshot(
            &sandbox.path("source"),
            "t",
            &[],
            |store| {
                (0..600).for_each(|column| store.put("b", format!("{column:04}"), [7; 10_000]));
                store.put("c", "q", "v");
            },
        );
        let imported = ImportedTable::from_source((fake, sandbox), source, &[]);
        imported.put("b", "f", "0599", BASE_MICROS);
        imported.put("c", "f", "q", BASE_MICROS);
        assert_eq!(
            imported.find_differences(&["--memory", "16MiB"], 1).1,
            json!({"different": 2})
        );
        assert!(imported.fake.counters().read_call_count > 10);
        if max_row_bytes == MIB {
            imported
                .table
                .put(Cell::new("b", "f", "0000", BASE_MICROS, vec![0; 2 * MIB]))
                .unwrap();
            assert_eq!(
                imported.find_differences(&["--repair"], 1).1,
                json!({"unreadable_row": 1, "different": 1, "repaired": 1})
            );
        }
    }
}

#[test]
fn verify_does_not_report_skipped_oversized_row_as_missing() {
    let (fake, sandbox) = start_bigtable();
    let source =
        snapshot_builder::write_single_file_snapshot(&sandbox.path("source"), "t", &[], |store| {
            (0..256).for_each(|column| store.put("b", format!("{column:04}"), vec![b'v'; MIB]));
            store.put("c", "q", "v");
        });
    let imported = ImportedTable::from_source(
        (fake, sandbox),
        source,
        &["--skip-oversized", "--start-row", "c"],
    );
    assert_eq!(
        imported
            .find_differences(&["--repair", "--skip-oversized"], 0)
            .1,
        json!({"oversized_skipped": 256})
    );
}
