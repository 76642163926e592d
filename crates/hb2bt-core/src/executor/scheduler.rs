//! Splits pending partitions into tasks, and assigns the tasks to workers.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::partitioner::split_to_size;
use crate::{
    Error, JobPlan, MemoryConsumer, MemoryPool, Partition, Result, SinkRequirements, TaskOrder,
};

/// A job has about this many tasks or more, so that workers finish together and an interrupted job
/// repeats little.
const MIN_TASK_COUNT: u64 = 64;
const DEFAULT_MAX_TASK_BYTES: u64 = 64 << 20;
/// A task is at least this many times larger than the overhead of a split, unless that would leave
/// workers idle.
const TASK_BYTES_PER_OVERHEAD_BYTE: u64 = 64;

/// The part of a plan that one task covers.
#[derive(Clone)]
pub(super) struct TaskSpec {
    pub table_index: usize,
    pub partition_index: usize,
    pub partition: Partition,
    /// Assigned when the task starts.
    pub sequence_number: usize,
    /// False for a pending partition that may still be split.
    is_final: bool,
}

/// Work-stealing queues. A worker whose queue is empty takes the second half of the longest queue,
/// so each worker reads consecutive ranges and concurrent workers read distant ones.
pub(super) struct Scheduler<'a> {
    plan: &'a JobPlan,
    task_order: TaskOrder,
    worker_count: usize,
    total_bytes: u64,
    max_task_bytes: u64,
    /// The number of tasks that may run even if the sink needs no more concurrency. Further tasks
    /// would only evict each other's buffers from the CPU cache.
    min_concurrency: usize,
    memory_pool: &'a MemoryPool,
    state: Mutex<SchedulerState>,
    state_changed: Condvar,
}

#[derive(Default)]
struct SchedulerState {
    queues: Vec<VecDeque<TaskSpec>>,
    splitting_count: usize,
    running_count: usize,
    started_count: usize,
    acknowledged_count: usize,
    needs_more_concurrency: bool,
    is_stopped: bool,
}

impl SchedulerState {
    fn pop_task(&mut self, queue_index: usize) -> Option<TaskSpec> {
        if self.queues[queue_index].is_empty() {
            let longest = self.queues.iter_mut().max_by_key(|queue| queue.len())?;
            self.queues[queue_index] = longest.split_off(longest.len() / 2);
        }
        self.queues[queue_index].pop_front()
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(
        plan: &'a JobPlan,
        requirements: &SinkRequirements,
        worker_count: usize,
        min_concurrency: usize,
        memory_pool: &'a MemoryPool,
    ) -> Self {
        let mut queues = vec![VecDeque::new(); worker_count];
        for table in &plan.tables {
            let partitions = table.pending.iter().cloned().enumerate();
            queues[0].extend(partitions.map(|(partition_index, partition)| TaskSpec {
                table_index: table.index,
                partition_index,
                partition,
                sequence_number: 0,
                is_final: requirements.keeps_partitions,
            }));
        }
        Self {
            plan,
            task_order: requirements.task_order,
            worker_count,
            total_bytes: plan.pending_bytes(),
            max_task_bytes: requirements
                .max_task_bytes
                .unwrap_or(DEFAULT_MAX_TASK_BYTES),
            min_concurrency,
            memory_pool,
            state: Mutex::new(SchedulerState {
                queues,
                ..SchedulerState::default()
            }),
            state_changed: Condvar::new(),
        }
    }

    /// Blocks until the worker may start a task. Returns `None` if no task remains or the job has
    /// stopped. The worker must call [`end_task`](Self::end_task) afterwards.
    pub fn start_task(
        &self,
        worker_index: usize,
        handle_error: &dyn Fn(Error) -> Result<()>,
    ) -> Result<Option<(TaskSpec, MemoryConsumer)>> {
        let queue_index = match self.task_order {
            TaskOrder::Spread => worker_index,
            TaskOrder::Sequential { .. } => 0,
        };
        let mut state = self.state.lock();
        loop {
            let is_exhausted =
                state.splitting_count == 0 && state.queues.iter().all(VecDeque::is_empty);
            if state.is_stopped || is_exhausted {
                self.state_changed.notify_all();
                return Ok(None);
            }
            let next = self.can_start(&state).then(|| state.pop_task(queue_index));
            match next.flatten() {
                None => self.state_changed.wait(&mut state),
                Some(mut spec) if spec.is_final => {
                    spec.sequence_number = state.started_count;
                    state.started_count += 1;
                    state.running_count += 1;
                    // Registering under the lock makes the oldest task the oldest consumer, so the
                    // task that a sequential sink waits for never waits for memory.
                    return Ok(Some((spec, self.memory_pool.register_consumer())));
                }
                Some(spec) => {
                    state.splitting_count += 1;
                    let tasks = MutexGuard::unlocked(&mut state, || {
                        self.split_partition(&spec)
                            .or_else(|error| handle_error(error).map(|()| Vec::new()))
                    });
                    state.splitting_count -= 1;
                    state.is_stopped |= tasks.is_err();
                    self.state_changed.notify_all();
                    for task in tasks?.into_iter().rev() {
                        state.queues[queue_index].push_front(task);
                    }
                }
            }
        }
    }

    fn can_start(&self, state: &SchedulerState) -> bool {
        let is_in_order = match self.task_order {
            TaskOrder::Spread => true,
            TaskOrder::Sequential { max_unacknowledged } => {
                state.splitting_count == 0
                    && state.started_count - state.acknowledged_count < max_unacknowledged.max(1)
            }
        };
        let active_count = state.running_count + state.splitting_count;
        is_in_order && (active_count < self.min_concurrency || state.needs_more_concurrency)
    }

    fn split_partition(&self, spec: &TaskSpec) -> Result<Vec<TaskSpec>> {
        let source = &*self.plan.tables[spec.table_index].source;
        let tasks_to_occupy_workers = 4 * self.worker_count as u64;
        let preferred_bytes = self.total_bytes / MIN_TASK_COUNT.max(tasks_to_occupy_workers);
        let overhead_bytes = source.estimate_split_overhead(&spec.partition.rows);
        let min_bytes = (overhead_bytes.saturating_mul(TASK_BYTES_PER_OVERHEAD_BYTE))
            .min(self.total_bytes / tasks_to_occupy_workers);
        let task_bytes = preferred_bytes
            .min(self.max_task_bytes)
            .max(min_bytes)
            .max(1);
        let to_task = |partition| TaskSpec {
            partition,
            is_final: true,
            ..*spec
        };
        let partitions = split_to_size(source, &spec.partition, task_bytes)?;
        Ok(partitions.into_iter().map(to_task).collect())
    }

    /// Records that the calling worker has finished streaming its task. That worker takes the free
    /// slot itself, so no other is woken.
    pub fn end_task(&self) {
        self.state.lock().running_count -= 1;
    }

    /// Records that the sink has acknowledged a task.
    pub fn acknowledge_task(&self) {
        let mut state = self.state.lock();
        state.acknowledged_count += 1;
        if self.task_order != TaskOrder::Spread || state.acknowledged_count == state.started_count {
            self.state_changed.notify_all();
        }
    }

    /// Blocks until every started task is acknowledged or the job has stopped. Returns true in the
    /// first case. The workers must have ended.
    pub fn wait_until_acknowledged(&self) -> bool {
        let mut state = self.state.lock();
        (self.state_changed).wait_while(&mut state, |state| {
            !state.is_stopped && state.acknowledged_count < state.started_count
        });
        !state.is_stopped
    }

    /// Lifts or restores the limit of `min_concurrency` tasks.
    pub fn set_needs_more_concurrency(&self, is_needed: bool) {
        if !std::mem::replace(&mut self.state.lock().needs_more_concurrency, is_needed) && is_needed
        {
            self.state_changed.notify_all();
        }
    }

    /// Prevents further tasks from starting.
    pub fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.state_changed.notify_all();
    }
}
