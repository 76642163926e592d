//! One worker's unit of work, as a sink sees it.

use parking_lot::Mutex;

use crate::diff::TransformedRows;
use crate::{Job, MemoryConsumer, RejectedRows, RowCursor, RowRange, TablePlan};

/// One row range of one table, which a single worker streams from the source to the sink.
pub struct Task<'a> {
    /// The job that the task belongs to.
    pub job: &'a Job,
    /// The table that the task reads.
    pub table: &'a TablePlan,
    /// The index in [`TablePlan::pending`] of the partition that the task was split from.
    pub partition_index: usize,
    /// The number of tasks that started before this one.
    pub sequence_number: usize,
    /// The row range in the source.
    pub rows: RowRange,
    /// The consumer through which the task's read buffers are reserved.
    pub memory: MemoryConsumer,
    /// The task's part of [`Job::sink_memory`].
    pub sink_memory: usize,
    /// Set if an earlier attempt delivered the task's cells, and the destination rejected some
    /// rows. The writer must count cells and store rejects as usual, and send nothing.
    pub is_recount: bool,
    /// The parts of `rows` to read: all of `rows`, or the changed rows of a table with a base.
    pub(crate) ranges: Vec<RowRange>,
    /// The rows that earlier attempts rejected.
    pub(crate) rejected_rows: RejectedRows,
    /// The rows of the base that the transforms have rejected so far.
    pub(crate) rejected_base_rows: Mutex<RejectedRows>,
}

impl Task<'_> {
    /// Opens the earlier state of the task's rows, passed through the table's transforms. Returns
    /// `None` if the table has no base.
    ///
    /// If the transforms reject a whole row of the base, the executor aborts the writer at the end
    /// of the stream and runs the task again. The writer must therefore read the cursor to its end
    /// in [`end_stream`](crate::PartitionWriter::end_stream), not in `finish`.
    pub fn open_base(&self) -> Option<impl RowCursor> {
        Some(TransformedRows::new(
            &**self.table.base.as_ref()?,
            &self.ranges,
            &self.table.transforms,
            &self.memory,
            &self.rejected_base_rows,
        ))
    }
}
