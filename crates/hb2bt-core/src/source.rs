//! The interfaces through which jobs read cells and changes.

use std::sync::Arc;

use crate::{CellBatch, MemoryConsumer, MemoryPool, Result, RowRange, ScanStats, SelectedFamily};

/// A row range and its estimated stored size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The row range.
    pub rows: RowRange,
    /// The estimated number of stored bytes that reading `rows` takes.
    pub bytes: u64,
}

/// The selected cells of one table, readable in row ranges by many threads at once.
///
/// A source reads any range that it is given. The planner limits a job to the selected rows.
pub trait Source: Send + Sync {
    /// The selected families, sorted by their output names.
    fn families(&self) -> &[SelectedFamily];

    /// Lists the natural partitions, such as regions. They are sorted, and cover every possible
    /// row key exactly once.
    fn list_partitions(&self) -> Result<Vec<Partition>>;

    /// Splits `rows`, which lie within one natural partition, into consecutive partitions of about
    /// `target_bytes` each. The result must be the same on every machine.
    ///
    /// The default does not split, and estimates the size as 0.
    fn split_partition(&self, rows: &RowRange, _target_bytes: u64) -> Result<Vec<Partition>> {
        Ok(vec![Partition {
            rows: rows.clone(),
            bytes: 0,
        }])
    }

    /// Estimates the extra bytes read for each split in `rows`, such as one block of every file
    /// that is decoded on both sides of the split.
    fn estimate_split_overhead(&self, _rows: &RowRange) -> u64 {
        0
    }

    /// Fails if metadata shows that a file needed for `rows` is missing or unreadable. `rows` lie
    /// within one natural partition. Cells are read only to decide whether a missing file matters.
    fn check_files(&self, _rows: &RowRange) -> Result<()> {
        Ok(())
    }

    /// Opens a stream of the cells in `rows`, whose buffers are reserved through `memory`.
    fn open_stream(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Box<dyn CellStream + '_>>;

    /// Opens a stream with a memory pool of its own, for a single-threaded caller.
    fn read_rows(&self, rows: &RowRange) -> Result<Box<dyn CellStream + '_>> {
        self.open_stream(rows, &MemoryPool::default().register_consumer())
    }
}

/// Cells in HBase's sort order, borrowed one [`CellBatch`] at a time.
pub trait CellStream: Send {
    /// Returns the next batch, which is never empty, or `None` at the end of the stream.
    fn next_batch(&mut self) -> Result<Option<CellBatch<'_>>>;

    /// The cells read and filtered so far. The counts are exact once the stream has ended.
    fn stats(&self) -> ScanStats;

    /// Lists the output family name and the rows of each range that the stream leaves out. Only a
    /// table with [`skips_damaged`](crate::Capabilities::skips_damaged) has any.
    fn list_skipped_ranges(&self) -> Vec<(&str, RowRange)> {
        Vec::new()
    }
}

/// Two states of one table, and the rows that can differ between them.
///
/// A change is described by row images, not by mutations, because transforms such as timestamp
/// mapping and row size limits depend on whole columns and rows. The executor passes both images
/// through the same transforms, and a sink derives exact puts and deletes with a
/// [`Differ`](crate::Differ). The completed rows of the checkpoint are the resumable offset.
pub trait ChangeSource: Send + Sync {
    /// The earlier state, which the destination holds.
    fn base(&self) -> Arc<dyn Source>;

    /// The later state, which the destination should hold.
    fn current(&self) -> Arc<dyn Source>;

    /// Lists sorted ranges that include every changed row of `rows`, from metadata alone.
    fn list_changed_spans(&self, rows: &RowRange) -> Result<Vec<RowRange>>;

    /// Narrows the changed spans of `rows`, reading data where that saves work. The executor calls
    /// this for one task at a time.
    fn find_changed_rows(
        &self,
        rows: &RowRange,
        _memory: &MemoryConsumer,
    ) -> Result<Vec<RowRange>> {
        self.list_changed_spans(rows)
    }
}
