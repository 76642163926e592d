//! Integration tests of `hbase-formats`, and their shared helper functions. The tests of
//! `hfile-write` verify that HBase reads this crate's output.

mod export;
mod hash_table;
mod shared;
mod text;

use std::path::Path;

use hadoop_io::{Codec, Decompressor};
use hbase_formats::Cell;
use hfile_parse::CellBlock;
use hfile_parse::escape::unescape;

fn create_proptest_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Reads the cells of a reference scan by HBase from the gzipped TSV file at `path`.
fn read_reference_scan(path: &Path) -> CellBlock {
    let (compressed, mut text) = (std::fs::read(path).unwrap(), Vec::new());
    let mut decompressor = Decompressor::new(Codec::Gzip, None).unwrap();
    decompressor
        .decompress_to_vec(&compressed, &mut text, 1 << 30)
        .unwrap();
    let mut cells = CellBlock::default();
    for line in str::from_utf8(&text).unwrap().lines() {
        let fields: Vec<_> = line.split('\t').collect();
        let [row, family, qualifier, value] =
            &[0, 1, 2, 4].map(|index| unescape(fields[index]).unwrap());
        let timestamp = fields[3].parse().unwrap();
        cells
            .push(&Cell {
                row,
                family,
                qualifier,
                timestamp,
                value,
                ..Cell::default()
            })
            .unwrap();
    }
    assert_ne!(cells.cells().len(), 0);
    cells
}

fn collect_cells(cells: &CellBlock) -> Vec<Cell<'_>> {
    cells.cells().collect()
}

#[track_caller]
fn assert_fails<T>(result: Result<T, impl ToString>, expected_message: &str) {
    let message = result.err().expect(expected_message).to_string();
    assert!(
        message.contains(expected_message),
        "no {expected_message:?} in: {message}"
    );
}
