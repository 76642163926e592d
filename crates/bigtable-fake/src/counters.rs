//! Counters of the connections, calls, writes and faults of a fake server.

use std::collections::BTreeMap;

use crate::Fault;

/// Cumulative counters since the fake started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Number of accepted connections.
    pub connection_count: u64,
    /// Number of calls of all methods, including failed calls.
    pub call_count: u64,
    /// Number of `MutateRows` and `MutateRow` calls.
    pub write_call_count: u64,
    /// Number of `ReadRows` calls.
    pub read_call_count: u64,
    /// Number of write calls that were rejected because they exceeded the
    /// [`Capacity`](crate::Capacity).
    pub throttled_call_count: u64,
    /// Number of mutations in the write calls that have not received a response yet. This is a
    /// gauge, not a cumulative count.
    pub outstanding_mutation_count: u64,
    /// Number of calls that failed with INVALID_ARGUMENT.
    pub invalid_call_count: u64,
    /// Number of applied entries. An entry that is applied twice is counted twice.
    pub entry_count: u64,
    /// Number of mutations in the applied entries.
    pub mutation_count: u64,
    /// Total size of the row keys, qualifiers and values in the applied entries.
    pub bytes_written: u64,
    /// Number of complete rows sent by `ReadRows`.
    pub rows_read: u64,
    /// Number of calls into which each kind of fault was injected.
    pub fault_counts: BTreeMap<Fault, u64>,
    /// Number of byte-identical retries of requests that failed with a routing cookie or a
    /// `RetryInfo` delay.
    pub hinted_retry_count: u64,
    /// Number of those retries that did not send the routing cookie back.
    pub missing_cookie_retry_count: u64,
    /// Number of those retries that arrived before the `RetryInfo` delay had elapsed.
    pub early_retry_count: u64,
}
