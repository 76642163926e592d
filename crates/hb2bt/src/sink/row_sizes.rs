//! The sink that measures rows as Bigtable would, and writes nothing.

use bigtable_sink::limits::compute_cell_bytes;
use hb2bt_core::{
    Acknowledger, CellBatch, CellCounts, PartitionWriter, RejectReason, Result, Sink, Task,
};
use hfile_parse::are_bytes_equal;
use hfile_parse::escape::escaped;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::bigtable::reject_reason::OVERSIZED_ROW;

const LARGEST_ROW_COUNT: usize = 5;

/// One of a table's largest rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowSize {
    /// The escaped row key.
    pub row: String,
    /// The row's size in Bigtable.
    pub bytes: u64,
    /// The number of cells.
    pub cells: u64,
}

impl RowSize {
    /// Adds `rows` to `largest`, and keeps the largest few in descending order.
    pub(crate) fn merge_largest(largest: &mut Vec<Self>, rows: impl IntoIterator<Item = Self>) {
        largest.extend(rows);
        largest.sort_by(|a, b| (b.bytes, &a.row).cmp(&(a.bytes, &b.row)));
        largest.truncate(LARGEST_ROW_COUNT);
    }
}

/// The sizes of one table's rows.
#[derive(Clone, Default)]
pub(crate) struct TableSize {
    /// The size of all rows that Bigtable can store.
    pub bytes: u64,
    /// The largest rows, including oversized ones.
    pub largest_rows: Vec<RowSize>,
}

/// Collects a [`TableSize`] for each table of the plan.
pub(crate) struct RowSizeSink(Mutex<Vec<TableSize>>);

impl RowSizeSink {
    pub fn new(table_count: usize) -> Self {
        Self(Mutex::new(vec![TableSize::default(); table_count]))
    }

    pub fn into_sizes(self) -> Vec<TableSize> {
        self.0.into_inner()
    }
}

impl Sink for RowSizeSink {
    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(RowSizeCollector {
            sink: self,
            table_index: task.table.index,
            size: TableSize::default(),
            counts: CellCounts::default(),
            row: Vec::new(),
            row_bytes: 0,
            row_cell_count: 0,
            is_row_oversized: false,
        }))
    }
}

struct RowSizeCollector<'a> {
    sink: &'a RowSizeSink,
    table_index: usize,
    size: TableSize,
    counts: CellCounts,
    row: Vec<u8>,
    row_bytes: u64,
    row_cell_count: u64,
    is_row_oversized: bool,
}

impl RowSizeCollector<'_> {
    #[inline]
    fn measure_batch(&mut self, batch: CellBatch<'_>, is_oversized: bool) {
        for (row, cells) in batch.rows() {
            if !are_bytes_equal(row, &self.row) {
                self.end_row();
                row.clone_into(&mut self.row);
                (self.row_bytes, self.is_row_oversized) = (row.len() as u64, is_oversized);
            }
            for cell in cells.cells() {
                self.row_bytes +=
                    cell.family.len() as u64 + compute_cell_bytes("", cell.qualifier, cell.value);
            }
            self.row_cell_count += cells.len() as u64;
        }
    }

    #[inline]
    fn end_row(&mut self) {
        let (bytes, cells) = (self.row_bytes, std::mem::take(&mut self.row_cell_count));
        if cells == 0 {
            return;
        }
        if !self.is_row_oversized {
            self.size.bytes += bytes;
            self.counts.rows += 1;
        }
        let largest = &mut self.size.largest_rows;
        if largest
            .get(LARGEST_ROW_COUNT - 1)
            .is_none_or(|smallest| bytes > smallest.bytes)
        {
            let row = escaped(&self.row).to_string();
            RowSize::merge_largest(largest, [RowSize { row, bytes, cells }]);
        }
    }
}

impl PartitionWriter for RowSizeCollector<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.counts.written += batch.len() as u64;
        self.measure_batch(batch, false);
        Ok(())
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.counts.add_rejected(reason, batch.len() as u64);
        if reason.name == OVERSIZED_ROW.name {
            self.measure_batch(batch, true);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        self.end_row();
        let total = &mut self.sink.0.lock()[self.table_index];
        total.bytes += self.size.bytes;
        RowSize::merge_largest(&mut total.largest_rows, self.size.largest_rows);
        acknowledger.acknowledge(self.counts);
        Ok(())
    }
}
