//! The state of a running job at one time, as progress lines, metrics and status files show it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Rate;

/// A sample of a job's current phase. Bytes are the source's stored bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The name of the phase, such as `importing`.
    pub phase: &'static str,
    /// The completed bytes, including those of previous runs.
    pub bytes: u64,
    /// The total bytes of the phase.
    pub total_bytes: u64,
    /// The cells processed since the phase began.
    pub cells: u64,
    /// The time since the phase began.
    pub elapsed: Duration,
    /// The remaining time at the average rate so far.
    pub remaining: Option<Duration>,
}

/// The result of [`Progress::sample`](crate::Progress::sample). Counters cover this run only, and
/// rates cover the last ten seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProgressSample {
    /// The current phase, such as `importing`, or `None` between phases.
    pub phase: Option<String>,
    /// The source tables that are being processed.
    pub tables: Vec<String>,
    /// The source's stored bytes that the current or last phase has completed, including those of
    /// previous runs.
    pub bytes: u64,
    /// The total bytes of that phase.
    pub total_bytes: u64,
    /// The estimated time until the phase ends. It is `None` during a stall.
    pub remaining_seconds: Option<u64>,
    /// The cells read in all phases.
    pub cells: u64,
    /// The recent rate of `cells`.
    pub cells_per_second: u64,
    /// The rows that the destination service has acknowledged.
    pub written_rows: u64,
    /// The recent rate of `written_rows`.
    pub written_rows_per_second: u64,
    /// The request bytes that the destination service has acknowledged.
    pub written_bytes: u64,
    /// The recent rate of `written_bytes`.
    pub written_bytes_per_second: u64,
    /// The service calls that failed transiently.
    pub retries: u64,
    /// The retried calls that the service throttled.
    pub throttled_calls: u64,
    /// The configured limit on writes.
    pub max_rate: Option<Rate>,
    /// The limit on writes that flow control has set, in bytes per second.
    pub flow_control_limit: Option<u64>,
    /// The stall, if the job has made no progress for five seconds.
    pub stall: Option<Stall>,
    /// The replication lag, if the job replicates.
    pub replication_lag: Option<ReplicationLag>,
}

impl ProgressSample {
    /// Adds the cumulative counters of another shard.
    pub fn add_counters(&mut self, shard: &Self) {
        self.bytes = self.bytes.saturating_add(shard.bytes);
        self.total_bytes = self.total_bytes.saturating_add(shard.total_bytes);
        self.cells = self.cells.saturating_add(shard.cells);
        self.written_rows = self.written_rows.saturating_add(shard.written_rows);
        self.written_bytes = self.written_bytes.saturating_add(shard.written_bytes);
        self.retries = self.retries.saturating_add(shard.retries);
        self.throttled_calls = self.throttled_calls.saturating_add(shard.throttled_calls);
    }

    /// Adds the rates, limits and lag bytes of another running shard, and keeps the longest stall,
    /// lag and remaining time.
    pub fn add_activity(&mut self, shard: &Self) {
        self.phase = self.phase.take().or(shard.phase.clone());
        self.tables.extend_from_slice(&shard.tables);
        self.tables.sort();
        self.tables.dedup();
        self.remaining_seconds = self.remaining_seconds.max(shard.remaining_seconds);
        for (sum, rate) in [
            (&mut self.cells_per_second, shard.cells_per_second),
            (
                &mut self.written_rows_per_second,
                shard.written_rows_per_second,
            ),
            (
                &mut self.written_bytes_per_second,
                shard.written_bytes_per_second,
            ),
        ] {
            *sum = sum.saturating_add(rate);
        }
        self.max_rate = self
            .max_rate
            .into_iter()
            .chain(shard.max_rate)
            .reduce(Rate::add);
        self.flow_control_limit = (self.flow_control_limit.into_iter())
            .chain(shard.flow_control_limit)
            .reduce(u64::saturating_add);
        self.stall = (self.stall.take().into_iter())
            .chain(shard.stall.clone())
            .max_by_key(|stall| stall.seconds);
        self.replication_lag = (self.replication_lag.into_iter())
            .chain(shard.replication_lag)
            .reduce(|sum, lag| ReplicationLag {
                seconds: sum.seconds.max(lag.seconds),
                bytes: sum.bytes.saturating_add(lag.bytes),
            });
    }
}

/// A period in which a job makes no progress.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    /// The time since the last progress.
    pub seconds: u64,
    /// What the job waits for. It can quote a server's error message.
    pub cause: String,
}

/// The amount by which a destination is behind a source that changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplicationLag {
    /// The age of the oldest change that has not been applied.
    pub seconds: f64,
    /// The size of the changes that have not been applied.
    pub bytes: u64,
}
