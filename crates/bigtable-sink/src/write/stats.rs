//! The statistics of a writer.

use std::time::{Duration, Instant};

use super::options::Rate;

/// The cumulative counters and the current state of a [`Writer`](crate::Writer).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriterStats {
    /// Acknowledged rows. A wide row counts once, when its last chunk is acknowledged.
    pub row_count: u64,
    /// Acknowledged mutations.
    pub mutation_count: u64,
    /// The encoded size of the acknowledged entries.
    pub byte_count: u64,
    /// Completed `MutateRows` calls, successful or not.
    pub call_count: u64,
    /// Calls in which some or all entries failed transiently and needed a retry.
    pub retry_count: u64,
    /// The calls in `retry_count` whose failure indicated server overload.
    pub throttled_call_count: u64,
    /// Rows, or chunks of wide rows, that the server rejected permanently.
    pub rejected_row_count: u64,
    /// The current flow control limit, if there is one.
    pub bytes_per_second_limit: Option<u64>,
    /// The current fixed limit, if there is one.
    pub max_rate: Option<Rate>,
    /// Calls that have been sent and have not ended.
    pub in_flight_call_count: usize,
    /// The time since the oldest of those calls was sent. It keeps growing while the server does not
    /// respond.
    pub oldest_call_age: Option<Duration>,
    /// The time at which a call last acknowledged a row.
    pub last_progress_time: Option<Instant>,
    /// The most recent transient failure. If it is later than `last_progress_time`, no call has
    /// succeeded since.
    pub last_failure: Option<TransientFailure>,
    /// Whether the server accepts the feature flags that request `RateLimitInfo`. It is `None` until
    /// a call succeeds, and without flow control.
    pub accepts_rate_limit_flags: Option<bool>,
    /// Calls whose response had a valid `RateLimitInfo`.
    pub rate_limit_info_count: u64,
}

/// A failure of a `MutateRows` call that the writer retries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransientFailure {
    /// The server's message and status code, or the connection error.
    pub message: String,
    /// The time at which the call ended.
    pub time: Instant,
}
