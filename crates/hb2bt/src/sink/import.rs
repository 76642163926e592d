//! The sink that writes cells to Bigtable, and stages the rejected ones.

use bigtable_sink::{RejectedRow, Table, Writer};
use hb2bt_core::{
    Acknowledger, CellBatch, PartitionWriter, RejectReason, Result, SentinelCell, Sink,
    SinkRequirements, Task, TaskResult,
};

use super::mutation_writer::MutationWriter;
use super::reject_writer::{RejectLimit, RejectWriter};
use crate::bigtable::convert_error;
use crate::bigtable::reject_reason::REJECTED_BY_SERVER;

/// The plan must end with the cell converter, so that every written cell is within Bigtable's limits.
pub(crate) struct ImportSink<'a> {
    pub writer: Writer,
    /// The destination of each table of the plan.
    pub tables: Vec<&'a Table>,
    pub reject_limit: RejectLimit,
}

impl Sink for ImportSink<'_> {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            is_remote: true,
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        let table = self.tables[task.table.index];
        Ok(Box::new(ImportWriter {
            mutations: MutationWriter::new((!task.is_recount).then_some(&self.writer), table),
            rejects: RejectWriter::new(task, table.id(), Some(&self.reject_limit)),
            result: TaskResult::default(),
        }))
    }

    fn needs_more_concurrency(&self) -> bool {
        !self.writer.is_latency_low()
    }

    fn flush(&self) -> Result<()> {
        self.writer.flush().map_err(convert_error)
    }

    fn abort(&self) {
        self.writer.abort();
    }
}

struct ImportWriter<'a> {
    mutations: MutationWriter<'a>,
    rejects: RejectWriter<'a>,
    result: TaskResult,
}

impl PartitionWriter for ImportWriter<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        if self.result.sentinel.is_none()
            && let Some(cell) = batch.get(0)
        {
            self.result.sentinel = Some(SentinelCell {
                row: cell.row.to_vec(),
                family: batch.decode_family(&cell)?.to_owned(),
                qualifier: cell.qualifier.to_vec(),
                micros: cell.timestamp * 1000,
            });
        }
        self.result.counts.written += batch.len() as u64;
        self.result.counts.rows += self.mutations.put_batch(batch)?;
        Ok(())
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        let mut cells = batch.with_source_timestamps().cells();
        cells.try_for_each(|cell| {
            self.rejects
                .reject_cell(&cell, reason, &mut self.result.counts)
        })
    }

    fn abort(self: Box<Self>) -> Result<()> {
        self.mutations.abort()
    }

    fn finish(mut self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        self.result.staged_file = self.rejects.commit()?;
        self.mutations
            .finish(self.result, acknowledger, request_recount)
    }
}

/// Makes the executor recount the task, which moves the cells of `rows` to the rejects file.
fn request_recount(result: &mut TaskResult, rows: Vec<RejectedRow>) {
    result.rejected_rows = rows
        .into_iter()
        .map(|row| (row.key, REJECTED_BY_SERVER))
        .collect();
}
