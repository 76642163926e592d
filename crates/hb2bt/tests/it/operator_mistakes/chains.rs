//! Loads the snapshots that real HBase took of one table, with HBase's scan of each.

use std::sync::LazyLock;

use hb2bt::{Input, InputOptions};

use super::cells::Cells;
use crate::scan_cases::ScanCase;

pub struct Snapshot {
    pub input: Input,
    /// The result of HBase's scan.
    pub cells: Cells,
}

/// The snapshots of each table, oldest first. No two tables share a row key.
pub static CHAINS: LazyLock<Vec<Vec<Snapshot>>> = LazyLock::new(|| {
    let mut cases = ScanCase::load_all(&test_support::testdata("chains"));
    let other_cases = ScanCase::load_all(&test_support::testdata("")).into_iter();
    cases.extend(other_cases.filter(|case| case.source.ends_with("snapshots/pair")));
    let load_snapshot = |case: &ScanCase| {
        let options = InputOptions {
            snapshots: vec![case.args[1].clone()],
            ..InputOptions::default()
        };
        Snapshot {
            input: Input::open_one(&case.source, &options).unwrap(),
            cells: Cells::from_tsv(&case.read_expected()),
        }
    };
    let chains = cases.chunk_by(|a, b| a.source == b.source);
    chains
        .map(|cases| cases.iter().map(load_snapshot).collect())
        .collect()
});

/// The position of a snapshot in [`CHAINS`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SnapshotId {
    pub chain: usize,
    pub index: usize,
}

impl SnapshotId {
    pub fn get_snapshot(self) -> &'static Snapshot {
        &CHAINS[self.chain][self.index]
    }
}
