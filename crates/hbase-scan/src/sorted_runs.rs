//! The [`Source`] of cells that are stored as sorted runs and have no HBase schema.

use std::sync::Arc;

use hb2bt_core::Result;
use hb2bt_core::merge::{Merge, MergeInput};
use hfile_parse::Key;

use crate::visibility::{VisibleCellStream, VisibleCells};
use crate::{
    BlockStream, CellBatch, CellBlock, CellStream, Error, Family, MemoryConsumer, Partition,
    RowRange, ScanStats, SelectedFamily, Selection, SortedRuns, Source, VisibilityFilter,
};

/// The cells that HBase would return if [`SortedRuns`] were loaded into families with unlimited
/// versions and no TTL. Among equal keys, the cell with the higher sequence id is visible.
///
/// A stream fails with [`Error::UnsortedRun`] if a run is not sorted.
pub struct SortedRunsSource {
    runs: Arc<dyn SortedRuns>,
    families: Vec<SelectedFamily>,
    filter: VisibilityFilter,
}

impl SortedRunsSource {
    /// Creates a source of `runs`, which hold exactly `families` under their output names. The
    /// source applies the time range, the version limit and `as_of` of `selection`.
    pub fn new(
        runs: Arc<dyn SortedRuns>,
        families: Vec<SelectedFamily>,
        selection: &Selection,
    ) -> Self {
        Self {
            runs,
            families,
            filter: VisibilityFilter::new(&Family::unlimited(""), selection),
        }
    }
}

impl Source for SortedRunsSource {
    fn families(&self) -> &[SelectedFamily] {
        &self.families
    }

    fn list_partitions(&self) -> Result<Vec<Partition>> {
        Ok(self.runs.histogram().list_partitions())
    }

    fn split_partition(&self, rows: &RowRange, target_bytes: u64) -> Result<Vec<Partition>> {
        Ok(self.runs.histogram().split_range(rows, target_bytes))
    }

    fn estimate_split_overhead(&self, _rows: &RowRange) -> u64 {
        self.runs.estimate_split_overhead()
    }

    fn open_stream(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Box<dyn CellStream + '_>> {
        let runs = self.runs.open_runs(rows, memory)?.into_iter();
        let inputs = runs.map(|run| OrderCheckedRun {
            run,
            last_key: Vec::new(),
        });
        let mut visible_cells = VisibleCellStream::new(vec![self.filter.clone()]);
        visible_cells.set_merge(Merge::new(inputs.collect(), rows)?);
        Ok(Box::new(SortedRunsStream(visible_cells)))
    }
}

/// Fails if a run is not sorted, as happens when a file is modified after its order was checked.
struct OrderCheckedRun<'a> {
    run: Box<dyn BlockStream + 'a>,
    /// The serialised key of the previous block's last cell. Empty before the first block.
    last_key: Vec<u8>,
}

impl BlockStream for OrderCheckedRun<'_> {
    fn next_block(&mut self, block: &mut CellBlock) -> Result<bool> {
        if !self.run.next_block(block)? {
            return Ok(false);
        }
        let Some(last_index) = block.headers().len().checked_sub(1) else {
            return Ok(true);
        };
        let get_key = |index: usize| block.cell(&block.headers()[index]).key();
        let unsorted_index = match Key::parse(&self.last_key) {
            Some(last_key) if last_key > get_key(0) => Some(0),
            _ => block.first_unsorted_index(),
        };
        if let Some(index) = unsorted_index {
            let cell = get_key(index).to_string();
            return Err(Error::UnsortedRun { cell }.into());
        }
        self.last_key.clear();
        get_key(last_index).write_to(&mut self.last_key);
        Ok(true)
    }
}

impl MergeInput for OrderCheckedRun<'_> {}

struct SortedRunsStream<'a>(VisibleCellStream<OrderCheckedRun<'a>>);

impl CellStream for SortedRunsStream<'_> {
    fn next_batch(&mut self) -> Result<Option<CellBatch<'_>>> {
        let (Some(cells), Some(cursor)) = (self.0.next_visible()?, self.0.cursor()) else {
            return Ok(None);
        };
        let indexes = match cells {
            VisibleCells::Range(indexes) => indexes,
            // Sorted runs have no MOB files, so a reference cell is returned as it is stored.
            VisibleCells::MobReference(index) => index..index + 1,
        };
        Ok(Some(CellBatch::from_block(cursor.block()).slice(indexes)))
    }

    fn stats(&self) -> ScanStats {
        self.0.stats()
    }
}
