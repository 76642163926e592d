//! `SortedRunsSource` merges runs that hold several families, and detects an unsorted run.

use std::cmp::Reverse;
use std::slice::Chunks;
use std::sync::Arc;

use hbase_scan::{
    BlockStream, Cell, CellBlock, CellKind, Error, FilterReason, KeyHistogram, MemoryConsumer,
    RowRange, Selection, SortedRuns, SortedRunsSource, Source,
};

use crate::fixtures::{format_cell, read_cells};

struct InMemoryRuns {
    runs: Vec<Vec<Cell<'static>>>,
    cells_per_block: usize,
    histogram: KeyHistogram,
}

struct InMemoryBlocks<'a>(Chunks<'a, Cell<'static>>);

impl BlockStream for InMemoryBlocks<'_> {
    fn next_block(&mut self, block: &mut CellBlock) -> hb2bt_core::Result<bool> {
        block.clear();
        let cells = self.0.next().unwrap_or_default();
        cells.iter().for_each(|cell| block.push(cell).unwrap());
        Ok(!cells.is_empty())
    }
}

impl SortedRuns for InMemoryRuns {
    fn open_runs(
        &self,
        _: &RowRange,
        _: &MemoryConsumer,
    ) -> hb2bt_core::Result<Vec<Box<dyn BlockStream + '_>>> {
        let runs = self.runs.iter();
        Ok(runs
            .map(|run| Box::new(InMemoryBlocks(run.chunks(self.cells_per_block))) as _)
            .collect())
    }

    fn histogram(&self) -> &KeyHistogram {
        &self.histogram
    }

    fn estimate_split_overhead(&self) -> u64 {
        0
    }
}

fn create_source(runs: Vec<Vec<Cell<'static>>>, cells_per_block: usize) -> SortedRunsSource {
    let runs = InMemoryRuns {
        runs,
        cells_per_block,
        histogram: KeyHistogram::default(),
    };
    SortedRunsSource::new(Arc::new(runs), Vec::new(), &Selection::everything())
}

/// Generates cells with few distinct keys, each with its own sequence id and a matching value.
fn generate_cells(random: &mut fastrand::Rng) -> Vec<Cell<'static>> {
    const VALUES: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    // The last two row keys are equal in the 16 bytes that the merge compares first.
    let rows = ["a", "a\0", "b-long-row-key-001", "b-long-row-key-002"];
    let generate_cell = |index: usize| {
        let is_marker = random.u8(..12) == 0;
        Cell {
            row: random.choice(rows).unwrap().as_bytes(),
            family: random.choice([b"f", b"g"]).unwrap(),
            qualifier: if is_marker {
                b""
            } else {
                random.choice([b"p", b"q"]).unwrap()
            },
            timestamp: random.i64(1..4),
            kind: if is_marker {
                CellKind::DeleteFamily
            } else {
                CellKind::Put
            },
            value: &VALUES[index..=index],
            sequence_id: index as i64,
            ..Cell::default()
        }
    };
    (0..VALUES.len()).map(generate_cell).collect()
}

#[test]
fn merge_returns_last_write_of_each_undeleted_key() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut cells = generate_cells(&mut random);
        cells.sort_by(|a, b| {
            (a.key(), Reverse(a.sequence_id)).cmp(&(b.key(), Reverse(b.sequence_id)))
        });
        let mut runs = vec![Vec::new(); random.usize(1..6)];
        for cell in &cells {
            random.choice(&mut runs).unwrap().push(*cell);
        }
        let source = create_source(runs, random.usize(1..20));

        let bounds = ["", "a\0", "b", "b-long-row-key-002"];
        let rows = RowRange::new(
            random.choice(bounds).unwrap(),
            random.choice(bounds).unwrap(),
        );
        cells.retain(|cell| rows.contains(cell.row));
        let (mut expected, markers): (Vec<Cell<'_>>, Vec<_>) =
            cells.iter().partition(|cell| cell.kind == CellKind::Put);
        expected.retain(|put| {
            !markers.iter().any(|marker| {
                (marker.row, marker.family) == (put.row, put.family)
                    && marker.timestamp >= put.timestamp
            })
        });
        expected.dedup_by(|a, b| a.key() == b.key());

        let (actual, stats) = read_cells(&source, &rows);
        assert_eq!(
            actual,
            Vec::from_iter(expected.into_iter().map(format_cell))
        );
        assert_eq!(stats.read, cells.len() as u64);
        assert_eq!(
            stats.filtered_count(FilterReason::DeleteMarker),
            markers.len() as u64
        );
    }
}

#[test]
fn unsorted_run_fails_within_and_between_blocks() {
    let run = [b"a", b"c", b"b"].map(|row| Cell {
        row,
        ..Cell::default()
    });
    for cells_per_block in 1..=3 {
        let source = create_source(vec![run.to_vec()], cells_per_block);
        let result = source
            .read_rows(&RowRange::default())
            .and_then(|mut stream| {
                while stream.next_batch()?.is_some() {}
                Ok(())
            });
        let Err(hb2bt_core::Error::Source(error)) = result else {
            panic!("expected a source error, got {result:?}");
        };
        assert!(
            matches!(error.downcast_ref(), Some(Error::UnsortedRun { cell }) if cell.starts_with("b/")),
            "{error}"
        );
    }
}
