//! Connects a [`Verifier`] to the executor: one diff against the table for each task.

use std::collections::HashMap;

use bigtable_sink::Writer;
use hb2bt_core::{
    Acknowledger, CellBatch, Differ, PartitionWriter, RejectReason, Result, Sink, SinkRequirements,
    Task,
};
use parking_lot::Mutex;

use super::context::VerifyContext;
use super::counters::{count_differences, count_unrepaired};
use super::task_differences::TaskDifferences;
use super::undo_log::UndoLog;
use super::verifier::{RemovalPolicy, Verifier};
use crate::bigtable::convert_error;
use crate::sink::diff_writer::DiffWriter;
use crate::sink::mutation_writer::{MutationWriter, repeat_rejected_rows};
use crate::sink::table_cursor::TableCursor;

/// What a pass does besides comparing.
pub(crate) enum VerifyPass<'a> {
    /// Nothing: a verification or a dry run.
    Compare,
    /// The first pass of a repair, which logs the cells to remove and sends nothing.
    PlanRepair(&'a UndoLog),
    /// The second pass of a repair. Each pending partition is a task of the first pass, and only
    /// cells that the first pass logged are removed.
    ApplyRepair {
        writer: Writer,
        undo_log: &'a UndoLog,
        /// The first pass's tasks with differences, by table index and then by partition index.
        planned: &'a [Vec<TaskDifferences>],
    },
}

pub(crate) struct VerifySink<'a, 'w> {
    /// One context for each table of the plan.
    contexts: &'a [VerifyContext<'a>],
    diff_writer: &'a DiffWriter<'w>,
    pass: VerifyPass<'a>,
    state: Mutex<SinkState>,
}

#[derive(Default)]
struct SinkState {
    /// The first row that each aborted task has not listed, by sequence number.
    first_unlisted_rows: HashMap<usize, Vec<u8>>,
    differences: Vec<TaskDifferences>,
}

impl<'a, 'w> VerifySink<'a, 'w> {
    pub fn new(
        contexts: &'a [VerifyContext<'a>],
        diff_writer: &'a DiffWriter<'w>,
        pass: VerifyPass<'a>,
    ) -> Self {
        Self {
            contexts,
            diff_writer,
            pass,
            state: Mutex::default(),
        }
    }

    /// Returns each table's tasks that found differences or collected rows, in row order.
    pub fn into_differences(self) -> Vec<Vec<TaskDifferences>> {
        let mut tasks = self.state.into_inner().differences;
        tasks.sort_by(|a, b| a.rows.start.cmp(&b.rows.start));
        let mut by_table = Vec::from_iter(self.contexts.iter().map(|_| Vec::new()));
        for task in tasks {
            by_table[task.table_index].push(task);
        }
        by_table
    }

    fn writer(&self) -> Option<&Writer> {
        match &self.pass {
            VerifyPass::ApplyRepair { writer, .. } => Some(writer),
            _ => None,
        }
    }
}

impl Sink for VerifySink<'_, '_> {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            is_remote: true,
            needs_sorted_input: true,
            keeps_partitions: self.writer().is_some(),
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        let context = &self.contexts[task.table.index];
        let removals = match &self.pass {
            VerifyPass::Compare => RemovalPolicy::CountOnly,
            VerifyPass::PlanRepair(undo_log) => RemovalPolicy::Log(undo_log, Vec::new()),
            VerifyPass::ApplyRepair {
                undo_log, planned, ..
            } => {
                let planned = &planned[task.table.index][task.partition_index];
                RemovalPolicy::OnlyLogged(undo_log.load_hashes(&planned.undo_hashes)?)
            }
        };
        let mutations = MutationWriter::new(self.writer(), context.table);
        let lines = self.diff_writer.create_buffer(context.table.id());
        let mut verifier = Verifier::new(context, mutations, lines, removals);
        let first_unlisted_row = self
            .state
            .lock()
            .first_unlisted_rows
            .remove(&task.sequence_number);
        verifier.first_unlisted_row = first_unlisted_row.unwrap_or_default();
        let actual = TableCursor::new(context.table.read(context.build_query(task)));
        Ok(Box::new(VerifyWriter {
            differ: Differ::new(actual, verifier, &task.job.progress)?,
            task,
            state: &self.state,
        }))
    }

    fn flush(&self) -> Result<()> {
        self.writer()
            .map_or(Ok(()), Writer::flush)
            .map_err(convert_error)
    }

    fn abort(&self) {
        self.writer().into_iter().for_each(Writer::abort);
    }
}

struct VerifyWriter<'a, 'w> {
    differ: Differ<'a, TableCursor, Verifier<'a, 'w>>,
    task: &'a Task<'a>,
    state: &'a Mutex<SinkState>,
}

impl PartitionWriter for VerifyWriter<'_, '_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.differ.push_expected(batch, None)
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.differ.push_expected(batch, Some(reason))
    }

    fn end_stream(&mut self) -> Result<()> {
        self.differ.finish()
    }

    fn abort(self: Box<Self>) -> Result<()> {
        let verifier = self.differ.visitor;
        (self.state.lock().first_unlisted_rows)
            .insert(self.task.sequence_number, verifier.first_unlisted_row);
        verifier.mutations.abort()
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        let mut verifier = self.differ.visitor;
        verifier.lines.flush()?;
        let (mut result, mut differences) = (verifier.result, verifier.differences);
        differences.has_differences = count_differences(&result.counts.counts) > 0;
        // A resumed job repeats a task whose differences remain, so that it lists all of them.
        result.must_repeat = match verifier.mutations.is_dry_run() {
            true => differences.has_differences,
            false => count_unrepaired(&result.counts.counts) > 0,
        };
        if let RemovalPolicy::Log(undo_log, hashes) = &verifier.removals {
            differences.undo_hashes = undo_log.store_hashes(hashes)?;
        }
        if differences.has_differences || !differences.outstanding_rows.is_empty() {
            (differences.table_index, differences.rows) =
                (self.task.table.index, self.task.rows.clone());
            self.state.lock().differences.push(differences);
        }
        verifier
            .mutations
            .finish(result, acknowledger, repeat_rejected_rows)
    }
}
