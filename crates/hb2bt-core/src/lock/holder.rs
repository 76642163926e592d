//! The content of a lock file: the process that holds the lock.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::process_id::ProcessId;
use crate::stored_format::StoredFormat;
use crate::{Job, Shard};

pub(super) const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-lock",
    version: 1,
};

/// The run that holds a lock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockHolder {
    command: String,
    shard: Option<Shard>,
    /// The run's process.
    #[serde(flatten)]
    pub process: ProcessId,
    /// The time of the acquisition, in epoch milliseconds.
    started_at: i64,
    /// The number of times that the holder has renewed its lease.
    pub(super) renewal_count: u64,
}

impl LockHolder {
    pub(super) fn from_current_process(command: &str, job: &Job) -> Self {
        Self {
            command: command.to_owned(),
            shard: job.shard,
            process: ProcessId::from_current_process(),
            started_at: job.clock.now_millis(),
            renewal_count: 0,
        }
    }
}

impl fmt::Display for LockHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hb2bt {}", self.command.escape_debug())?;
        if let Some(shard) = self.shard {
            write!(f, " --shard {shard}")?;
        }
        let started_at = jiff::Timestamp::from_millisecond(self.started_at).unwrap_or_default();
        let (host, pid) = (self.process.host.escape_debug(), self.process.pid);
        write!(f, " (host {host}, pid {pid}, started at {started_at:.0})")
    }
}
