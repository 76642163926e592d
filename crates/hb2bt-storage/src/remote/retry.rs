//! The retry policy and timeouts of remote storage.
//!
//! The retries of `object_store` are disabled, because they do not cover HDFS, truncated listings
//! or token errors.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hb2bt_runtime::Backoff;
use tokio::time::{Instant, sleep, timeout};

use crate::Settings;
use crate::error::{BackendResult, ErrorKind, escape_control_characters};

const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(300);
/// The retry timeout for a service that has never responded: its address is probably wrong.
const FIRST_RESPONSE_RETRY_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_ATTEMPTS: u32 = 2;
const INITIAL_BACKOFF_DELAY: Duration = Duration::from_millis(20);
const MAX_BACKOFF_DELAY: Duration = Duration::from_secs(10);
const ATTEMPTS_BEFORE_WARNING: u32 = 8;
/// Uploads report no progress, so their timeout is extended by their duration at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 32 << 10;

/// The retry policy of one bucket or cluster.
pub(super) struct RetryPolicy {
    retry_timeout: Duration,
    idle_timeout: Duration,
    has_responded: AtomicBool,
}

impl RetryPolicy {
    pub fn new(settings: &Settings) -> BackendResult<Self> {
        Ok(Self {
            retry_timeout: settings
                .parse_duration("HB2BT_STORAGE_RETRY_SECONDS", DEFAULT_RETRY_TIMEOUT)?,
            idle_timeout: settings
                .parse_duration("HB2BT_STORAGE_IDLE_TIMEOUT_SECONDS", DEFAULT_IDLE_TIMEOUT)?,
            has_responded: AtomicBool::new(false),
        })
    }

    /// Runs `attempt`, and retries it after a transient error or an idle timeout.
    pub async fn call<T, F>(&self, attempt: impl FnMut() -> F) -> BackendResult<T>
    where
        F: Future<Output = BackendResult<T>>,
    {
        self.call_with_body(0, attempt).await
    }

    /// Like [`call`](Self::call), for a request with a body of `upload_bytes`.
    pub async fn call_with_body<T, F>(
        &self,
        upload_bytes: usize,
        mut attempt: impl FnMut() -> F,
    ) -> BackendResult<T>
    where
        F: Future<Output = BackendResult<T>>,
    {
        let mut retry_state = self.start_request();
        loop {
            match self.call_once(upload_bytes, attempt()).await {
                Ok(value) => return Ok(value),
                Err(error) => retry_state.sleep_before_retry(error).await?,
            }
        }
    }

    /// Runs `operation` once, with the idle timeout extended for a body of `upload_bytes`.
    pub async fn call_once<T>(
        &self,
        upload_bytes: usize,
        operation: impl Future<Output = BackendResult<T>>,
    ) -> BackendResult<T> {
        let attempt_timeout = self.idle_timeout
            + Duration::from_secs(upload_bytes as u64 / MIN_UPLOAD_BYTES_PER_SECOND);
        let result = timeout(attempt_timeout, operation)
            .await
            .unwrap_or_else(|_| {
                Err(ErrorKind::Transient(format!(
                    "no response within {attempt_timeout:?}"
                )))
            });
        if !matches!(result, Err(ErrorKind::Transient(_))) {
            self.has_responded.store(true, Ordering::Relaxed);
        }
        result
    }

    pub fn start_request(&self) -> RetryState<'_> {
        RetryState {
            policy: self,
            start_time: Instant::now(),
            backoff: Backoff::new(INITIAL_BACKOFF_DELAY, MAX_BACKOFF_DELAY),
        }
    }
}

/// The retry state of one request.
pub(super) struct RetryState<'a> {
    policy: &'a RetryPolicy,
    start_time: Instant,
    backoff: Backoff,
}

impl RetryState<'_> {
    /// Sleeps until the next attempt is due. Returns an error if `error` is permanent or the retry
    /// timeout has elapsed.
    pub async fn sleep_before_retry(&mut self, error: ErrorKind) -> BackendResult<()> {
        let ErrorKind::Transient(cause) = error else {
            return Err(error);
        };
        let delay = self.backoff.next_delay();
        let mut retry_timeout = self.policy.retry_timeout;
        if !self.policy.has_responded.load(Ordering::Relaxed) {
            retry_timeout = retry_timeout.min(FIRST_RESPONSE_RETRY_TIMEOUT);
        }
        let (attempt_count, elapsed) = (self.backoff.retry_count(), self.start_time.elapsed());
        if attempt_count >= MIN_ATTEMPTS && elapsed >= retry_timeout {
            return Err(ErrorKind::other(format!(
                "{cause} ({attempt_count} attempts in {elapsed:.0?}); \
                 check the address, the credentials and the network, then retry"
            )));
        }
        if attempt_count == ATTEMPTS_BEFORE_WARNING {
            let cause = escape_control_characters(&cause);
            tracing::warn!("storage request failed; retrying for up to {retry_timeout:?}: {cause}");
        }
        sleep(delay.min(retry_timeout.saturating_sub(elapsed))).await;
        Ok(())
    }
}
