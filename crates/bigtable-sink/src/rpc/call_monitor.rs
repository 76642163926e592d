//! Counts the retries of a client's calls, and measures how long they have made no progress.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tonic::Code;

use super::failure::RpcFailure;
use super::method::Method;

/// Observes the reads, writes and admin calls of a [`Client`](crate::Client). It is cheap to clone,
/// and does not keep the connections open.
#[derive(Clone, Default)]
pub struct CallMonitor(Arc<Mutex<MonitorState>>);

/// The cumulative counters and the current state of a client's calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallStats {
    /// Calls that failed transiently, in whole or in part.
    pub retry_count: u64,
    /// The calls in `retry_count` that failed with RESOURCE_EXHAUSTED or with a `RetryInfo` delay.
    pub throttled_call_count: u64,
    /// The time for which calls have waited for the server while none made progress, and the method
    /// that began waiting last. It is `None` if no call is waiting for a response or a retry.
    pub wait: Option<(Duration, &'static str)>,
    /// The latest transient failure, unless a call has made progress since.
    pub last_failure: Option<String>,
}

#[derive(Default)]
struct MonitorState {
    retry_count: u64,
    throttled_call_count: u64,
    waiting_call_count: usize,
    /// The start of the first wait since the last progress, and the method of the latest wait.
    wait: Option<(Instant, Method)>,
    last_failure: Option<String>,
}

/// Counts one call as waiting until it is dropped.
pub(super) struct WaitGuard(CallMonitor);

impl CallMonitor {
    /// Returns the current counters.
    pub fn stats(&self) -> CallStats {
        let state = self.0.lock();
        let wait = state.wait.filter(|_| state.waiting_call_count > 0);
        CallStats {
            retry_count: state.retry_count,
            throttled_call_count: state.throttled_call_count,
            wait: wait.map(|(start_time, method)| (start_time.elapsed(), method.name())),
            last_failure: state.last_failure.clone(),
        }
    }

    pub(super) fn begin_wait(&self, method: Method) -> WaitGuard {
        let mut state = self.0.lock();
        let start_time = match state.wait {
            // A retry continues the wait of the attempt that failed.
            Some((time, _)) if state.waiting_call_count > 0 || state.last_failure.is_some() => time,
            _ => Instant::now(),
        };
        state.waiting_call_count += 1;
        state.wait = Some((start_time, method));
        WaitGuard(self.clone())
    }

    pub(super) fn record_progress(&self) {
        let mut state = self.0.lock();
        state.last_failure = None;
        state.wait = (state.wait).map(|(_, method)| (Instant::now(), method));
    }

    pub(super) fn record_retry(&self, failure: &RpcFailure) {
        let is_throttled =
            failure.code() == Some(Code::ResourceExhausted) || failure.retry_delay.is_some();
        let mut state = self.0.lock();
        state.retry_count += 1;
        state.throttled_call_count += u64::from(is_throttled);
        state.last_failure = Some(failure.to_string());
    }

    /// Forgets the last failure if no call is waiting. An operation that ends without progress
    /// calls this, so that its wait is not added to that of a later operation.
    pub(super) fn reset_if_idle(&self) {
        let mut state = self.0.lock();
        if state.waiting_call_count == 0 {
            state.last_failure = None;
        }
    }
}

impl Drop for WaitGuard {
    fn drop(&mut self) {
        self.0.0.lock().waiting_call_count -= 1;
    }
}
