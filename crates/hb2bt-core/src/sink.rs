//! The interfaces through which jobs write, compare or count cells.

use crate::{CellBatch, RejectReason, Result, Task, TaskResult, bail};

/// The consumer of a plan's cells. It creates one [`PartitionWriter`] for each task.
pub trait Sink: Sync {
    /// How the executor must schedule tasks for this sink.
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements::default()
    }

    /// Creates the writer of one attempt of `task`.
    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>>;

    /// Whether more concurrent tasks than the sources need would raise throughput. Workers call
    /// this regularly if the sink [is remote](SinkRequirements::is_remote).
    fn needs_more_concurrency(&self) -> bool {
        true
    }

    /// Waits for the output that is in flight, and returns its error, if any. The executor calls this
    /// after the last task, even after a failure, so that completed work is checkpointed.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Interrupts blocked writers, because the checkpoints cannot be saved.
    fn abort(&self) {}

    /// Publishes the output, after every task was acknowledged.
    fn commit_job(&self) -> Result<()> {
        Ok(())
    }
}

/// Consumes the cells of one task, on one thread.
pub trait PartitionWriter {
    /// Consumes a non-empty batch.
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()>;

    /// Consumes a non-empty batch that a transform rejected. Written and rejected batches arrive
    /// in the order of the source.
    fn reject_batch(&mut self, _batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        let name = reason.name;
        bail!(
            FailedPrecondition,
            "a transform rejected cells (reason: {name}), and the sink cannot store rejects"
        )
    }

    /// Called after the last batch, while the attempt can still be aborted.
    fn end_stream(&mut self) -> Result<()> {
        Ok(())
    }

    /// The number of times that the executor streams the task's cells to this writer, as when the
    /// writer cannot keep all of its files open at once. The writer counts the cells only once.
    fn pass_count(&self) -> usize {
        1
    }

    /// Discards the current row, because a transform rejected it. The task will run again, so the
    /// writer must not publish output that a second attempt would duplicate.
    fn abort(self: Box<Self>) -> Result<()> {
        Ok(())
    }

    /// Ends the task. The writer passes its result to `acknowledger`, on any thread, once the
    /// output is durable.
    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()>;
}

/// The scheduling constraints of a [`Sink`]. The default has none.
#[derive(Clone, Debug, Default)]
pub struct SinkRequirements {
    /// Writers wait on a network, so the executor may run more tasks than there are cores.
    pub is_remote: bool,
    /// Each writer needs its cells in HBase's sort order, which excludes transforms that reorder
    /// row keys.
    pub needs_sorted_input: bool,
    /// The order in which tasks start.
    pub task_order: TaskOrder,
    /// The preferred maximum size of a task. The default is 64 MiB of stored bytes.
    pub max_task_bytes: Option<u64>,
    /// Each pending partition is exactly one task, as when a task is an output file. Such a
    /// partition may span several natural partitions.
    pub keeps_partitions: bool,
    /// The maximum number of concurrent writers.
    pub max_writers: Option<usize>,
}

/// The order in which the executor starts tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TaskOrder {
    /// Concurrent tasks have distant row keys, which spreads a load over the destination's servers.
    #[default]
    Spread,
    /// Tasks start in key order.
    Sequential {
        /// The maximum number of tasks that are started and not acknowledged. It bounds the output
        /// that a sink buffers in order to publish it in key order.
        max_unacknowledged: usize,
    },
}

/// Reports the result of one task to the executor. Dropping it without a result stops the job.
pub struct Acknowledger(Option<Box<dyn FnOnce(Option<TaskResult>) + Send>>);

impl Acknowledger {
    pub(crate) fn new(callback: impl FnOnce(Option<TaskResult>) + Send + 'static) -> Self {
        Self(Some(Box::new(callback)))
    }

    /// Reports that the task's output is durable.
    pub fn acknowledge(mut self, result: impl Into<TaskResult>) {
        if let Some(callback) = self.0.take() {
            callback(Some(result.into()));
        }
    }
}

impl Drop for Acknowledger {
    fn drop(&mut self) {
        if let Some(callback) = self.0.take() {
            callback(None);
        }
    }
}
