//! Connects a [`MutationGenerator`] to the executor: one diff against the base for each task.

use bigtable_sink::Writer;
use hb2bt_core::{
    Acknowledger, CellBatch, Differ, PartitionWriter, RejectReason, Result, RowCursor, Sink,
    SinkRequirements, Task,
};

use super::mutation_generator::{CatchUpContext, MutationGenerator};
use crate::bigtable::convert_error;
use crate::sink::diff_writer::DiffWriter;
use crate::sink::mutation_writer::{MutationWriter, repeat_rejected_rows};
use crate::sink::reject_writer::{RejectLimit, RejectWriter};

/// Every table of the plan must have a base.
pub(crate) struct CatchUpSink<'a, 'w> {
    /// One context for each table of the plan.
    pub contexts: Vec<&'a CatchUpContext<'a>>,
    pub diff_writer: &'a DiffWriter<'w>,
    /// `None` in a dry run.
    pub writer: Option<Writer>,
    pub reject_limit: RejectLimit,
}

impl Sink for CatchUpSink<'_, '_> {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            is_remote: true,
            needs_sorted_input: true,
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        let context = self.contexts[task.table.index];
        let reject_limit = self.writer.as_ref().map(|_| &self.reject_limit);
        let generator = MutationGenerator::new(
            context,
            MutationWriter::new(self.writer.as_ref(), context.table),
            self.diff_writer.create_buffer(context.table.id()),
            RejectWriter::new(task, context.table.id(), reject_limit),
            task.job.clock.now_millis(),
        );
        let base = task
            .open_base()
            .expect("every table of a catch-up has a base");
        Ok(Box::new(CatchUpWriter(Differ::new(
            base,
            generator,
            &task.job.progress,
        )?)))
    }

    fn flush(&self) -> Result<()> {
        self.writer
            .as_ref()
            .map_or(Ok(()), Writer::flush)
            .map_err(convert_error)
    }

    fn abort(&self) {
        self.writer.iter().for_each(Writer::abort);
    }
}

struct CatchUpWriter<'a, 'w, C>(Differ<'a, C, MutationGenerator<'a, 'w>>);

impl<C: RowCursor> PartitionWriter for CatchUpWriter<'_, '_, C> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.0.push_expected(batch, None)
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.0.push_expected(batch, Some(reason))
    }

    fn end_stream(&mut self) -> Result<()> {
        self.0.finish()
    }

    fn abort(self: Box<Self>) -> Result<()> {
        self.0.visitor.mutations.abort()
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        let mut generator = self.0.visitor;
        generator.lines.flush()?;
        let mut result = generator.result;
        result.counts.not_selected += generator.unchanged_count;
        result
            .counts
            .counts
            .add("unchanged", generator.unchanged_count);
        result.staged_file = generator.rejects.commit()?;
        generator
            .mutations
            .finish(result, acknowledger, repeat_rejected_rows)
    }
}
