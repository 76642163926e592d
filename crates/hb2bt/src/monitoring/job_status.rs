//! Sums up the jobs and shards of a state directory from their status files and locks.

use std::collections::BTreeMap;
use std::fmt;

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{
    Clock, Location, LockHolder, ProcessId, ProgressSample, Result, Shard, bail, list_lock_holders,
};
use serde::Serialize;

use super::status_file::RunStatus;

const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-status-summary",
    version: 1,
};
/// A run whose status is older than this is presumed dead, unless it holds a lock.
const HEARTBEAT_TIMEOUT_MILLIS: i64 = 60_000;

/// The state of a job or of a shard. A job has the first state that one of its shards has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// The process is running, and makes no progress.
    Stalled,
    /// The process is running.
    Running,
    /// The process ended with exit status 2.
    Failed,
    /// The process was killed, or has stopped updating its status.
    Dead,
    /// The shard has no status file.
    NotStarted,
    /// The process ended with exit status 1.
    FinishedWithProblems,
    /// The process ended with exit status 0.
    Finished,
}

impl RunState {
    fn from_status(status: &RunStatus, now_millis: i64, holds_lock: bool) -> Self {
        let has_expired = now_millis.saturating_sub(status.updated_at) > HEARTBEAT_TIMEOUT_MILLIS;
        match status.exit_status {
            Some(0) => Self::Finished,
            Some(1) => Self::FinishedWithProblems,
            Some(_) => Self::Failed,
            None if !holds_lock && (has_expired || status.process.has_exited()) => Self::Dead,
            None if status.progress.stall.is_some() => Self::Stalled,
            None => Self::Running,
        }
    }

    /// Whether the process is running, with or without progress.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Stalled | Self::Running)
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stalled => "stalled",
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Dead => "dead",
            Self::NotStarted => "not started",
            Self::FinishedWithProblems => "finished with problems",
            Self::Finished => "finished",
        })
    }
}

/// The result of [`read_status`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatusSummary {
    /// The jobs, in the order of their latest start.
    pub jobs: Vec<JobStatus>,
    /// The running processes that hold a table's lock and have no current status, because they are
    /// still preparing, cannot write it, or use the library without a publisher.
    pub other_runs: Vec<LockHolder>,
    /// The errors of the status files that cannot be read.
    pub problems: Vec<String>,
}

impl StatusSummary {
    /// Encodes the summary as JSON, with its format name and version.
    pub fn to_json(&self) -> String {
        FORMAT.encode(self)
    }
}

/// One job, with all its shards.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// The kind of job, such as `import`.
    pub command: String,
    /// The job's fingerprint.
    pub job: String,
    /// The state of the whole job.
    pub state: RunState,
    /// The number of shards, which is 1 for an unsharded job.
    pub shard_count: usize,
    /// The number of shards in each state.
    pub shard_states: BTreeMap<RunState, usize>,
    /// The sum over the shards that have started. Rates, limits, the stall and the lag cover only
    /// the running shards.
    pub progress: ProgressSample,
    /// The latest run of each shard that has started, in shard order. There is at least one.
    pub runs: Vec<ShardStatus>,
}

/// The latest run of one shard, or of an unsharded job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardStatus {
    /// The state at the time of reading.
    pub state: RunState,
    /// The content of the status file.
    #[serde(flatten)]
    pub status: RunStatus,
}

/// Reads the status of all jobs that use the state directory `state`.
pub fn read_status(state: &Location, clock: &dyn Clock) -> Result<StatusSummary> {
    // The time is read first, so that slow reads do not make a status look old.
    let now_millis = clock.now_millis();
    let mut holders = read_lock_holders(state, clock)?;
    let results = RunStatus::load_all(state)?;
    if results.is_empty() && !state.stat()?.is_some_and(|entry| entry.is_dir) {
        bail!(
            InvalidArgument,
            "there is no state directory {state}; pass the job's directory with --state"
        );
    }
    let (mut runs_by_job, mut problems) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for result in results {
        match result {
            Ok(status) => {
                let key = (status.format_job_name(), status.shard.map(Shard::count));
                let holds_lock = holders.remove(&status.process).is_some();
                let state = RunState::from_status(&status, now_millis, holds_lock);
                runs_by_job
                    .entry(key)
                    .or_default()
                    .push(ShardStatus { state, status });
            }
            Err(error) => problems.push(error.to_string()),
        }
    }
    let mut jobs = Vec::from_iter(runs_by_job.into_values().map(JobStatus::from_runs));
    jobs.sort_by_key(|job| job.runs.iter().map(|run| run.status.started_at).max());
    Ok(StatusSummary {
        jobs,
        other_runs: holders.into_values().collect(),
        problems,
    })
}

/// Returns one lock holder for each process that has locked a table in `state`.
fn read_lock_holders(
    state: &Location,
    clock: &dyn Clock,
) -> Result<BTreeMap<ProcessId, LockHolder>> {
    let mut holders = BTreeMap::new();
    for entry in state.list()? {
        if entry.is_dir && entry.name.ends_with(".lock") {
            let table_holders = list_lock_holders(&state.join(&entry.name), clock)?;
            holders.extend(table_holders.into_iter().map(|it| (it.process.clone(), it)));
        }
    }
    Ok(holders)
}

impl JobStatus {
    fn from_runs(mut runs: Vec<ShardStatus>) -> Self {
        runs.sort_by_key(|run| run.status.shard);
        let first = &runs[0].status;
        let shard_count = first.shard.map_or(1, Shard::count);
        let (mut shard_states, mut progress) = (BTreeMap::new(), ProgressSample::default());
        for run in &runs {
            *shard_states.entry(run.state).or_default() += 1;
            progress.add_counters(&run.status.progress);
            if run.state.is_active() {
                progress.add_activity(&run.status.progress);
            }
        }
        if runs.len() < shard_count {
            shard_states.insert(RunState::NotStarted, shard_count - runs.len());
            // The sizes of those shards are unknown.
            progress.remaining_seconds = None;
        }
        Self {
            command: first.command.clone(),
            job: first.job.clone(),
            state: *shard_states.keys().next().expect("the job has a run"),
            shard_count,
            shard_states,
            progress,
            runs,
        }
    }
}
