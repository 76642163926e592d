//! Tests on the external corpus: large outputs of HBase's tools, and files from other projects.

use std::fs;

use hbase_formats::Cell;
use hbase_formats::hash_table::Hasher;
use test_support::shared_path;

use crate::export::{filter_visible_cells, read_cells, read_export_directory};
use crate::hash_table::{assert_matches_hash_table_output, read_output};
use crate::{collect_cells, read_reference_scan, text};

#[test]
#[ignore = "needs the shared data"]
fn every_export_matches_reference_scan() {
    let expected = read_reference_scan(&shared_path("data/hbase/expected/tools.0.tsv.gz"));
    let jobs: Vec<_> = shared_path("data/hbase/export")
        .read_dir()
        .unwrap()
        .collect();
    assert_eq!(jobs.len(), 9);
    for job in jobs {
        let directory = job.unwrap().path();
        assert!(
            filter_visible_cells(&read_export_directory(&directory)) == collect_cells(&expected),
            "{directory:?}"
        );
    }
}

#[test]
#[ignore = "needs the shared data"]
fn reads_hbase_0_94_export() {
    let file = fs::read(shared_path("data/public/hbase/exportedTableIn94Format")).unwrap();
    let cells = read_cells(&file).unwrap();
    let actual = cells
        .cells()
        .map(|cell| format!("{}={}", cell.key(), cell.value.escape_ascii()));
    let timestamp_suffixes = [761_171, 771_642, 777_615, 785_146, 791_506];
    let expected = (1..)
        .zip(timestamp_suffixes)
        .map(|(index, suffix)| format!("r{index}/f1:c1/1383766{suffix}/Put=val{index}"));
    assert_eq!(actual.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}

#[test]
#[ignore = "needs the shared data"]
fn batches_match_every_hash_table_run() {
    let table = read_reference_scan(&shared_path("data/hbase/expected/tools.0.tsv.gz"));
    for name in ["default", "all-versions", "selected", "ignore-timestamps"] {
        let directory = shared_path("data/hbase/hashtable").join(name);
        let regions = ["row00100", "row00200", "row09000"];
        assert_matches_hash_table_output(&directory, &table, &regions, name == "ignore-timestamps");
    }
}

#[test]
#[ignore = "needs the shared data"]
fn digests_match_google_test_data() {
    let output = read_output(&shared_path("data/public/google-e2e/hashtable"));
    assert_eq!((output.partitions.len(), output.batches.len()), (9, 100));
    let mut hasher = Hasher::new(false);
    for (index, batch) in output.batches.iter().enumerate() {
        hasher.add(&Cell {
            row: format!("{index:02}").as_bytes(),
            family: b"cf",
            qualifier: b"a",
            timestamp: 1_617_828_990,
            value: format!("value{index}").as_bytes(),
            ..Cell::default()
        });
        assert_eq!(hasher.finish_batch(), batch.digest);
    }
}

#[test]
#[ignore = "needs the shared data"]
fn text_cells_match_import_tsv() {
    let input = fs::read(shared_path("data/hbase/importtsv/input1.tsv")).unwrap();
    let expected = read_reference_scan(&shared_path(
        "data/hbase/expected/importtsv-hfiles1.0.tsv.gz",
    ));
    text::assert_parsed_cells_eq(&input, 1_700_000_000_001, &expected);
}
