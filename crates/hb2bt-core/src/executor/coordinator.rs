//! Starts the workers, adds acknowledged tasks to the checkpoints, and decides the job's result.

use std::sync::mpsc::{self, Receiver, Sender};

use parking_lot::Mutex;

use super::scheduler::Scheduler;
use super::task_runner::{AcknowledgedTask, Event, TaskRunner};
use crate::dispatch::run_workers;
use crate::{
    CellCounts, CheckpointWriter, Error, Job, JobPlan, Location, MemoryPool, Result, RowRange,
    Sink, TablePlan, bail,
};

/// Streams the pending partitions of `plan` into `sink`, as the progress phase `phase`, and returns
/// the counts of each table. The counts include the tasks of the runs that this one resumed.
///
/// The checkpoints are saved periodically, and at the end even after an error or a cancellation.
pub fn execute_plan(
    plan: &JobPlan,
    phase: &'static str,
    sink: &dyn Sink,
    job: &Job,
) -> Result<Vec<CellCounts>> {
    execute_plan_with(plan, phase, sink, job, &Err)
}

/// Like [`execute_plan`], but passes the error of each failed task to `handle_error`. If that
/// returns `Ok`, the job continues without the task's rows, which stay incomplete in the checkpoint.
pub fn execute_plan_with(
    plan: &JobPlan,
    phase: &'static str,
    sink: &dyn Sink,
    job: &Job,
    handle_error: &(dyn Fn(Error) -> Result<()> + Sync),
) -> Result<Vec<CellCounts>> {
    let requirements = sink.requirements();
    if requirements.needs_sorted_input {
        plan.tables.iter().try_for_each(check_key_order)?;
    }
    let max_writers = requirements.max_writers.unwrap_or(usize::MAX).max(1);
    let [worker_count, min_concurrency] = [requirements.is_remote, false].map(|is_remote| {
        job.thread_count(is_remote || plan.is_remote())
            .min(max_writers)
    });
    let memory_pool = MemoryPool::new(job.source_memory(), worker_count);
    let scheduler = Scheduler::new(
        plan,
        &requirements,
        worker_count,
        min_concurrency,
        &memory_pool,
    );
    let (sender, events) = mpsc::channel();
    let runner = TaskRunner {
        job,
        plan,
        sink,
        scheduler: &scheduler,
        events: sender,
        handle_error,
        keeps_partitions: requirements.keeps_partitions,
        sink_memory_per_task: job.sink_memory() / worker_count,
    };

    let total_bytes = plan
        .tables
        .iter()
        .map(TablePlan::bytes)
        .fold(0, u64::saturating_add);
    let resumed_bytes = total_bytes.saturating_sub(plan.pending_bytes());
    let _phase = job.progress.begin_phase(phase, total_bytes, resumed_bytes);
    std::thread::scope(|scope| {
        let workers = scope.spawn(|| run_all_tasks(&runner, worker_count));
        let coordination = handle_events(&runner, &events, &memory_pool);
        if coordination.is_err() {
            scheduler.stop();
            sink.abort();
        }
        let work = workers
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        coordination.and(work).and(save_checkpoints(plan))
    })?;

    sink.commit_job()?;
    Ok(plan
        .tables
        .iter()
        .map(|table| table.checkpoint.lock().counts())
        .collect())
}

fn check_key_order(table: &TablePlan) -> Result<()> {
    if table
        .transforms
        .map_row_range(&RowRange::default())
        .is_none()
    {
        bail!(
            InvalidArgument,
            "this job needs sorted rows, and a transform reorders the row keys of {}; \
             run it without that transform",
            table.metadata().label
        );
    }
    Ok(())
}

/// Runs the workers until no task remains or one fails, and then flushes the sink.
fn run_all_tasks(runner: &TaskRunner<'_>, worker_count: usize) -> Result<()> {
    let _flushed = SendFlushedOnDrop(&runner.events);
    let errors = Mutex::new(Vec::new());
    run_workers(worker_count, |worker_index| {
        let _guard = StopOnPanic(runner);
        if let Err(error) = run_worker(runner, worker_index) {
            runner.scheduler.stop();
            errors.lock().push(error);
        }
    });
    let flush = runner.sink.flush();
    // One task's failure can cancel others, so `Cancelled` has the lowest priority.
    let first_error = (errors.into_inner().into_iter()).min_by_key(|(sequence_number, error)| {
        (matches!(error, Error::Cancelled), *sequence_number)
    });
    first_error.map_or(flush, |(_, error)| Err(error))?;
    if !runner.scheduler.wait_until_acknowledged() {
        bail!(CountMismatch, "the sink did not acknowledge every task");
    }
    Ok(())
}

/// An error comes with the sequence number of its task.
fn run_worker(runner: &TaskRunner<'_>, worker_index: usize) -> Result<(), (usize, Error)> {
    loop {
        runner.update_concurrency();
        let next = runner
            .scheduler
            .start_task(worker_index, runner.handle_error);
        let Some((spec, memory)) = next.map_err(|error| (usize::MAX, error))? else {
            return Ok(());
        };
        let sequence_number = spec.sequence_number;
        let result = runner.run_task(spec, memory, None);
        runner.scheduler.end_task();
        if let Err(error) = result {
            (runner.handle_error)(error).map_err(|error| (sequence_number, error))?;
            runner.scheduler.acknowledge_task();
        }
    }
}

/// Adds acknowledged tasks to the checkpoints until the sink is flushed.
fn handle_events(
    runner: &TaskRunner<'_>,
    events: &Receiver<Event>,
    memory_pool: &MemoryPool,
) -> Result<()> {
    let _guard = StopOnPanic(runner);
    let is_remote = |table: &TablePlan| {
        table
            .checkpoint
            .lock()
            .file()
            .is_some_and(Location::is_remote)
    };
    let mut writer = CheckpointWriter::new(runner.plan.tables.iter().any(is_remote));
    let mut is_flushed = false;
    loop {
        // After the flush, only the acknowledgements of recounts can still be queued.
        let event = match is_flushed {
            true => events.try_recv().ok(),
            false => events.recv_timeout(writer.time_until_due()).ok(),
        };
        match event {
            Some(Event::Acknowledged(task)) => add_task(runner, *task, memory_pool)?,
            Some(Event::Abandoned) => runner.scheduler.stop(),
            Some(Event::Flushed) => is_flushed = true,
            None if is_flushed => return Ok(()),
            None => {}
        }
        writer.save_if_due(|| save_checkpoints(runner.plan))?;
    }
}

fn add_task(
    runner: &TaskRunner<'_>,
    task: AcknowledgedTask,
    memory_pool: &MemoryPool,
) -> Result<()> {
    let AcknowledgedTask {
        spec,
        mut known_rejected_rows,
        mut result,
    } = task;
    if !result.rejected_rows.is_empty() {
        known_rejected_rows.append(&mut result.rejected_rows);
        return runner.run_task(
            spec,
            memory_pool.register_consumer(),
            Some(known_rejected_rows),
        );
    }
    result.counts.check_invariant()?;
    let table = &runner.plan.tables[spec.table_index];
    table
        .checkpoint
        .lock()
        .add_task(spec.partition.rows, result);
    runner.scheduler.acknowledge_task();
    Ok(())
}

fn save_checkpoints(plan: &JobPlan) -> Result<()> {
    (plan.tables.iter()).try_for_each(|table| table.checkpoint.lock().save())
}

/// Ends the event loop even if a worker panics.
struct SendFlushedOnDrop<'a>(&'a Sender<Event>);

impl Drop for SendFlushedOnDrop<'_> {
    fn drop(&mut self) {
        self.0.send(Event::Flushed).ok();
    }
}

/// Releases the other threads if this one panics, so that the panic propagates.
struct StopOnPanic<'a, 'r>(&'a TaskRunner<'r>);

impl Drop for StopOnPanic<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.scheduler.stop();
            self.0.sink.abort();
        }
    }
}
