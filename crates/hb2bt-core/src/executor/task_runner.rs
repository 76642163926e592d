//! Streams one task from its source, through the transforms, into a writer.

use std::sync::mpsc::Sender;

use parking_lot::Mutex;

use super::scheduler::{Scheduler, TaskSpec};
use crate::partitioner::{clip_partitions, split_to_size};
use crate::{
    Acknowledger, CellBatch, CellCounts, Error, Job, JobPlan, MemoryConsumer, OperatorOutput,
    Partition, PartitionWriter, RejectReason, RejectedRows, Result, RowSet, Sink, Task, TaskResult,
};

/// A task that the sink forbids to split reports its progress after about this many bytes.
const PROGRESS_STEP_BYTES: u64 = 64 << 20;

/// A message to the thread that updates the checkpoints.
pub(super) enum Event {
    Acknowledged(Box<AcknowledgedTask>),
    /// The sink dropped an [`Acknowledger`] without a result.
    Abandoned,
    /// All workers have ended and the sink is flushed.
    Flushed,
}

pub(super) struct AcknowledgedTask {
    pub spec: TaskSpec,
    /// The rows that were already rejected when the attempt began.
    pub known_rejected_rows: RejectedRows,
    /// The sink's result, including the counts of the source and the transforms.
    pub result: TaskResult,
}

/// The state that all tasks of one execution share.
pub(super) struct TaskRunner<'a> {
    pub job: &'a Job,
    pub plan: &'a JobPlan,
    pub sink: &'a dyn Sink,
    pub scheduler: &'a Scheduler<'a>,
    pub events: Sender<Event>,
    pub handle_error: &'a (dyn Fn(Error) -> Result<()> + Sync),
    pub keeps_partitions: bool,
    pub sink_memory_per_task: usize,
}

impl TaskRunner<'_> {
    /// Runs a task until an attempt finds no further rejected row. `rejected_by_sink` is set for a
    /// recount, and then holds every row that is known to be rejected.
    pub fn run_task(
        &self,
        spec: TaskSpec,
        memory: MemoryConsumer,
        rejected_by_sink: Option<RejectedRows>,
    ) -> Result<()> {
        let (table, rows) = (&self.plan.tables[spec.table_index], &spec.partition.rows);
        let metadata = table.metadata();
        let table_name =
            (metadata.table.as_ref()).map_or(metadata.label.clone(), |it| it.to_string());
        tracing::trace!(
            table = table_name,
            task = spec.sequence_number,
            bytes = spec.partition.bytes,
            "starting a task"
        );
        let _table = self.job.progress.enter_table(table_name);
        let steps = self.list_steps(&spec, &memory)?;
        let mut task = Task {
            job: self.job,
            table,
            partition_index: spec.partition_index,
            sequence_number: spec.sequence_number,
            rows: rows.clone(),
            memory,
            sink_memory: self.sink_memory_per_task,
            is_recount: rejected_by_sink.is_some(),
            ranges: steps.iter().map(|step| step.rows.clone()).collect(),
            rejected_rows: rejected_by_sink.unwrap_or_default(),
            rejected_base_rows: Mutex::default(),
        };
        let mut unreported_bytes = if task.is_recount {
            0
        } else {
            spec.partition.bytes
        };
        while let Some(mut new_rows) =
            self.run_attempt(&task, &spec, &steps, &mut unreported_bytes)?
        {
            task.rejected_rows.append(&mut new_rows);
        }
        match task.is_recount {
            // A recount must complete after a cancellation too, so that its task is checkpointed.
            true => Ok(()),
            false => self.job.progress.add_bytes(unreported_bytes),
        }
    }

    /// Lists the ranges that the task reads, with the progress to report after each.
    fn list_steps(&self, spec: &TaskSpec, memory: &MemoryConsumer) -> Result<Vec<Partition>> {
        let (table, rows) = (&self.plan.tables[spec.table_index], &spec.partition.rows);
        let to_step = |rows| Partition { rows, bytes: 0 };
        if let Some(changes) = &table.changes {
            let changed_rows = changes.find_changed_rows(rows, memory)?.into_iter();
            let ranges = RowSet::from_iter(changed_rows.chain(table.forced_rows.intersect(rows)));
            return Ok(ranges.ranges().cloned().map(to_step).collect());
        }
        if !self.keeps_partitions {
            return Ok(vec![to_step(rows.clone())]);
        }
        let mut steps = Vec::new();
        for partition in clip_partitions(&*table.source, &table.partitions, rows)? {
            steps.extend(split_to_size(
                &*table.source,
                &partition,
                PROGRESS_STEP_BYTES,
            )?);
        }
        Ok(steps)
    }

    /// Returns the newly rejected rows if the task needs another attempt.
    fn run_attempt(
        &self,
        task: &Task<'_>,
        spec: &TaskSpec,
        steps: &[Partition],
        unreported_bytes: &mut u64,
    ) -> Result<Option<RejectedRows>> {
        let known_base_row_count = task.rejected_base_rows.lock().len();
        let writer = self.sink.create_writer(task)?;
        let pass_count = writer.pass_count();
        let mut output = WriterOutput {
            writer: Some(writer),
            known_rejected_rows: &task.rejected_rows,
            new_rejected_rows: RejectedRows::new(),
            counts: CellCounts::default(),
        };
        for _ in 0..pass_count {
            output.counts = CellCounts::default();
            let mut operators = task.table.transforms.create_operators();
            let mut counter = self.job.progress.create_counter();
            for step in steps {
                let mut stream = task.table.source.open_stream(&step.rows, &task.memory)?;
                while let Some(batch) = stream.next_batch()? {
                    if !task.is_recount && counter.add_cells(batch.len())? {
                        self.update_concurrency();
                    }
                    operators.process_batch(batch, &mut output)?;
                }
                output.counts.add_scan_stats(stream.stats());
                for (family, rows) in stream.list_skipped_ranges() {
                    let label = &task.table.metadata().label;
                    output.counts.skipped_ranges.insert(label, family, rows);
                }
                let step_bytes = (step.bytes / pass_count as u64).min(*unreported_bytes);
                if step_bytes > 0 {
                    *unreported_bytes -= step_bytes;
                    self.job.progress.add_bytes(step_bytes)?;
                }
            }
            output
                .writer
                .as_mut()
                .map_or(Ok(()), |writer| writer.end_stream())?;
        }
        let Some(writer) = output.writer else {
            return Ok(Some(output.new_rejected_rows));
        };
        if task.rejected_base_rows.lock().len() > known_base_row_count {
            return writer.abort().map(|()| Some(RejectedRows::new()));
        }
        let (events, spec, counts) = (self.events.clone(), spec.clone(), output.counts);
        let known_rejected_rows = task.rejected_rows.clone();
        writer.finish(Acknowledger::new(move |result| {
            let event = result.map_or(Event::Abandoned, |mut result| {
                result.counts += &counts;
                Event::Acknowledged(Box::new(AcknowledgedTask {
                    spec,
                    known_rejected_rows,
                    result,
                }))
            });
            // The receiver is gone only if the job has already failed.
            events.send(event).ok();
        }))?;
        Ok(None)
    }

    pub fn update_concurrency(&self) {
        (self.scheduler).set_needs_more_concurrency(self.sink.needs_more_concurrency());
    }
}

/// The last stage of the operator chain. It routes the cells of rejected rows to
/// [`PartitionWriter::reject_batch`].
struct WriterOutput<'a> {
    /// `None` after a new row was rejected. The attempt then only collects further rejected rows.
    writer: Option<Box<dyn PartitionWriter + 'a>>,
    known_rejected_rows: &'a RejectedRows,
    new_rejected_rows: RejectedRows,
    /// The counts of the source and the transforms.
    counts: CellCounts,
}

impl OperatorOutput for WriterOutput<'_> {
    #[inline]
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        let Some(writer) = &mut self.writer else {
            return Ok(());
        };
        if self.known_rejected_rows.is_empty() {
            return writer.write_batch(batch);
        }
        batch
            .rows()
            .try_for_each(|(row, cells)| match self.known_rejected_rows.get(row) {
                Some(&reason) => writer.reject_batch(cells, reason),
                None => writer.write_batch(cells),
            })
    }

    fn skip_cells(&mut self, cell_count: usize) {
        self.counts.not_selected += cell_count as u64;
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        (self.writer.as_mut()).map_or(Ok(()), |writer| writer.reject_batch(batch, reason))
    }

    fn reject_row(&mut self, row: &[u8], reason: RejectReason) -> Result<()> {
        if self.is_row_rejected(row) {
            return Ok(());
        }
        self.new_rejected_rows.insert(row.to_vec(), reason);
        self.writer.take().map_or(Ok(()), PartitionWriter::abort)
    }

    fn is_row_rejected(&self, row: &[u8]) -> bool {
        self.known_rejected_rows.contains_key(row)
    }

    fn add_to_counter(&mut self, name: &str, count: u64) {
        self.counts.counts.add(name, count);
    }
}
