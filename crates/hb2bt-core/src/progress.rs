//! Progress reporting, rate control and cancellation of one job.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::progress_sampler::{JobCounters, ProgressSampler};
use crate::service_monitor::ServiceMonitors;
use crate::{Error, ProgressSample, Rate, ReplicationLag, Result, ServiceMonitor, Shard, Status};

/// A handle through which another thread watches, throttles or cancels a job. Clones share the job.
#[derive(Clone, Default)]
pub struct Progress(Arc<SharedProgress>);

#[derive(Default)]
struct SharedProgress {
    phase: Mutex<Option<Phase>>,
    bytes: AtomicU64,
    cells: AtomicU64,
    cancellation: CancellationToken,
    abort_reason: OnceLock<String>,
    job_id: OnceLock<JobId>,
    /// The number of running tasks of each table. The last table stays until the phase ends.
    tables: Mutex<BTreeMap<String, usize>>,
    replication_lag: Mutex<Option<ReplicationLag>>,
    services: Mutex<ServiceMonitors>,
    sampler: Mutex<ProgressSampler>,
}

/// The identity of a job's process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobId {
    /// The kind of job, such as `import`.
    pub command: String,
    /// The fingerprint that all shards of the job share.
    pub fingerprint: String,
    /// The shard that this process runs.
    pub shard: Option<Shard>,
}

#[derive(Clone, Copy)]
struct Phase {
    name: &'static str,
    total_bytes: u64,
    resumed_bytes: u64,
    started: Instant,
}

impl Progress {
    /// The status of the current phase, or `None` between phases.
    pub fn status(&self) -> Option<Status> {
        let phase = (*self.0.phase.lock())?;
        let (new_bytes, elapsed) = (self.0.bytes.load(Relaxed), phase.started.elapsed());
        let bytes = (phase.resumed_bytes.saturating_add(new_bytes)).min(phase.total_bytes);
        let remaining_seconds =
            elapsed.as_secs_f64() * (phase.total_bytes - bytes) as f64 / new_bytes as f64;
        Some(Status {
            phase: phase.name,
            bytes,
            total_bytes: phase.total_bytes,
            cells: self.0.cells.load(Relaxed),
            elapsed,
            remaining: Duration::try_from_secs_f64(remaining_seconds).ok(),
        })
    }

    /// Samples the job's counters, recent rates and stall. Rates and stalls are derived from
    /// successive samples, so call this about once a second.
    pub fn sample(&self) -> ProgressSample {
        let mut sampler = self.0.sampler.lock();
        let counters = JobCounters {
            phase: self.status(),
            tables: self.0.tables.lock().keys().cloned().collect(),
            services: self.0.services.lock().collect_stats(),
        };
        ProgressSample {
            replication_lag: *self.0.replication_lag.lock(),
            ..sampler.sample(counters, Instant::now())
        }
    }

    /// The job's identity, once the job has validated its arguments and its state directory.
    pub fn job_id(&self) -> Option<&JobId> {
        self.0.job_id.get()
    }

    /// Sets [`job_id`](Self::job_id). A job that runs other jobs as steps keeps its first identity.
    pub fn set_job_id(&self, job_id: JobId) {
        self.0.job_id.get_or_init(|| job_id);
    }

    /// Sets the replication lag that samples report.
    pub fn set_replication_lag(&self, lag: Option<ReplicationLag>) {
        *self.0.replication_lag.lock() = lag;
    }

    /// Replaces the maximum write rate of the job's current and later writers. `None` removes it.
    pub fn set_max_rate(&self, max_rate: Option<Rate>) {
        self.0.services.lock().set_max_rate(max_rate);
    }

    /// Includes `monitor` in samples and rate changes. Registering it again has no effect.
    pub fn register_service(&self, monitor: Arc<dyn ServiceMonitor>) {
        self.0.services.lock().register(monitor);
    }

    /// Marks `table` as being processed until the guard is dropped.
    pub(crate) fn enter_table(&self, table: String) -> TableGuard<'_> {
        let mut tables = self.0.tables.lock();
        tables.retain(|_, task_count| *task_count > 0);
        *tables.entry(table.clone()).or_default() += 1;
        TableGuard(self, table)
    }

    /// Makes the job save its checkpoints and return [`Error::Cancelled`]. Other jobs on the same
    /// sources and destination are not affected.
    pub fn cancel(&self) {
        self.0.cancellation.cancel();
    }

    /// Cancels the job because it cannot safely continue. The job's error is `reason`, unless the
    /// cancellation interrupts a blocked call first.
    pub(crate) fn abort(&self, reason: String) {
        tracing::warn!("Stopping: {reason}.");
        self.0.abort_reason.get_or_init(|| reason);
        self.cancel();
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancellation.is_cancelled()
    }

    /// A token that [`cancel`](Self::cancel) cancels, for interrupting blocked I/O.
    pub fn cancellation_token(&self) -> CancellationToken {
        self.0.cancellation.child_token()
    }

    /// Fails with [`Error::Cancelled`] if the job was cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        match self.is_cancelled() {
            true => Err((self.0.abort_reason.get().cloned())
                .map_or(Error::Cancelled, Error::FailedPrecondition)),
            false => Ok(()),
        }
    }

    /// Begins a phase of `total_bytes`, of which previous runs completed `resumed_bytes`.
    pub fn begin_phase(
        &self,
        name: &'static str,
        total_bytes: u64,
        resumed_bytes: u64,
    ) -> PhaseGuard {
        tracing::debug!(phase = name, total_bytes, resumed_bytes, "starting a phase");
        let _sampler = self.0.sampler.lock();
        self.0.bytes.store(0, Relaxed);
        self.0.cells.store(0, Relaxed);
        *self.0.phase.lock() = Some(Phase {
            name,
            total_bytes,
            resumed_bytes,
            started: Instant::now(),
        });
        PhaseGuard(self.clone())
    }

    /// Counts `bytes` as completed, and fails if the job was cancelled.
    pub fn add_bytes(&self, bytes: u64) -> Result<()> {
        self.0.bytes.fetch_add(bytes, Relaxed);
        self.check_cancelled()
    }

    /// Creates a cell counter for one worker.
    pub fn create_counter(&self) -> ProgressCounter<'_> {
        ProgressCounter {
            progress: self,
            cell_count: 0,
            call_count: 0,
        }
    }
}

/// Ends a phase when dropped.
#[must_use]
pub struct PhaseGuard(Progress);

impl Drop for PhaseGuard {
    fn drop(&mut self) {
        let (progress, shared) = (&self.0, &self.0.0);
        let mut sampler = shared.sampler.lock();
        if let Some(status) = progress.status() {
            let Status {
                phase,
                cells,
                elapsed,
                ..
            } = status;
            tracing::debug!(phase, cells, ?elapsed, "ending a phase");
            sampler.end_phase(status);
        }
        *shared.phase.lock() = None;
        shared.tables.lock().clear();
        // This retains the final counters of a writer that is dropped before the next sample.
        shared.services.lock().collect_stats();
    }
}

/// Ends one task's use of a table when dropped.
pub(crate) struct TableGuard<'a>(&'a Progress, String);

impl Drop for TableGuard<'_> {
    fn drop(&mut self) {
        let mut tables = self.0.0.tables.lock();
        let has_other_table = tables.len() > 1;
        if let Some(task_count) = tables.get_mut(&self.1) {
            *task_count = task_count.saturating_sub(1);
            if *task_count == 0 && has_other_table {
                tables.remove(&self.1);
            }
        }
    }
}

/// Counts one worker's cells, and updates the shared counter in batches.
pub struct ProgressCounter<'a> {
    progress: &'a Progress,
    cell_count: u64,
    call_count: u32,
}

impl ProgressCounter<'_> {
    /// Counts `cell_count` cells. Every 256 calls or 4,096 cells, it updates the shared counter,
    /// fails if the job was cancelled, and returns true.
    #[inline]
    pub fn add_cells(&mut self, cell_count: usize) -> Result<bool> {
        self.cell_count += cell_count as u64;
        self.call_count += 1;
        if self.call_count < 256 && self.cell_count < 4096 {
            return Ok(false);
        }
        self.flush();
        self.progress.check_cancelled().map(|()| true)
    }

    fn flush(&mut self) {
        self.call_count = 0;
        let cell_count = std::mem::take(&mut self.cell_count);
        self.progress.0.cells.fetch_add(cell_count, Relaxed);
    }
}

impl Drop for ProgressCounter<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
