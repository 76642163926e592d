//! One logical request across all its attempts: headers, routing cookies, timeouts and backoff.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hb2bt_runtime::Backoff;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use tokio::time::{sleep, timeout};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status, Streaming};

use super::call::start_call;
use super::call_monitor::CallMonitor;
use super::channel_pool::{ChannelPermit, ChannelPool};
use super::failure::{FailureKind, RpcFailure};
use super::method::Method;
use super::table_context::TableContext;
use crate::error::{Error, Result};

/// Base64 of the `FeatureFlags` that enable `last_scanned_row_key`, routing cookies and
/// `RetryInfo`.
const FEATURE_FLAGS: &str = "IAEwATgB";
/// `FEATURE_FLAGS` plus the two flags that enable `RateLimitInfo`.
const FEATURE_FLAGS_WITH_RATE_LIMIT: &str = "GAEgASgBMAE4AQ==";
/// The characters that are percent-encoded in the routing header.
const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

const INITIAL_BACKOFF_DELAY: Duration = Duration::from_millis(10);
const MAX_BACKOFF_DELAY: Duration = Duration::from_secs(15);
/// The initial delay after an admin quota error. Admin quotas are per minute, and faster retries
/// would only consume them.
const INITIAL_QUOTA_BACKOFF_DELAY: Duration = Duration::from_millis(500);
/// The time after which a server that has never responded is probed.
const PROBE_DELAY: Duration = Duration::from_secs(2);

/// The server starts a call's `grpc-timeout` when the call arrives, up to this much later than the
/// client.
const DEADLINE_MARGIN: Duration = Duration::from_secs(1);
/// `grpc-timeout` has at most eight digits.
const MAX_IDLE_TIMEOUT: Duration = Duration::from_millis(99_999_999);

/// The retry state of one logical request.
pub(crate) struct Operation {
    pub table: Arc<TableContext>,
    pub method: Method,
    /// The server's `x-goog-cbt-cookie*` headers, which each retry echoes.
    routing_cookies: HeaderMap,
    backoff: Backoff,
    /// The time of the first failure since the last progress.
    first_failure_time: Option<Instant>,
    /// The number of idle timeouts since the last progress.
    idle_timeout_count: u32,
    /// The time at which the `grpc-timeout` of the latest attempt expires.
    attempt_deadline: Option<Instant>,
}

/// The response of one attempt. Read it with [`Operation::receive_message`].
pub(crate) struct ResponseStream {
    messages: Streaming<Bytes>,
    channel: ChannelPermit,
}

impl Drop for Operation {
    fn drop(&mut self) {
        self.monitor().reset_if_idle();
    }
}

impl Operation {
    pub fn new(table: &Arc<TableContext>, method: Method) -> Self {
        Self {
            table: table.clone(),
            method,
            routing_cookies: HeaderMap::new(),
            backoff: Backoff::new(INITIAL_BACKOFF_DELAY, MAX_BACKOFF_DELAY),
            first_failure_time: None,
            idle_timeout_count: 0,
            attempt_deadline: None,
        }
    }

    /// Sends `request`, retrying transient failures, and returns all response messages. The inner
    /// error is a permanent failure, which the caller may inspect. The outer error ends the
    /// retries.
    pub async fn call_with_retries<R: Message + Default>(
        mut self,
        request: &impl Message,
    ) -> Result<Result<Vec<R>, RpcFailure>> {
        let request = Bytes::from(request.encode_to_vec());
        loop {
            let attempt = async {
                let mut stream = self.start_attempt(vec![request.clone()]).await?;
                let mut responses = Vec::new();
                while let Some(message) = self.receive_message(&mut stream).await? {
                    responses.push(R::decode(message).map_err(RpcFailure::from_protocol_error)?);
                }
                Ok::<_, RpcFailure>(responses)
            };
            match attempt.await {
                Err(failure) if failure.is_transient() => self.wait_before_retry(failure).await?,
                result => return Ok(result),
            }
        }
    }

    /// Starts a call whose request message is the concatenation of `segments`.
    pub async fn start_attempt(
        &mut self,
        segments: Vec<Bytes>,
    ) -> Result<ResponseStream, RpcFailure> {
        let _wait = self.monitor().begin_wait(self.method);
        let headers = self.build_headers().await?;
        self.attempt_deadline = Instant::now().checked_add(self.compute_idle_timeout());
        let channel = self
            .pool()
            .acquire_channel(segments.iter().map(Bytes::len).sum());
        let call = start_call(channel.channel(), self.method, headers, segments);
        let result = self.run_with_idle_timeout(&channel, call).await?;
        let result = result.map_err(|status| self.handle_error_status(&status));
        self.pool().record_call_result(&result);
        let (metadata, messages, _) = result?.into_parts();
        self.store_routing_cookies(&metadata);
        Ok(ResponseStream { messages, channel })
    }

    /// Returns the next message of `stream`, or `None` if the call has ended with status OK.
    pub async fn receive_message(
        &mut self,
        stream: &mut ResponseStream,
    ) -> Result<Option<Bytes>, RpcFailure> {
        let _wait = self.monitor().begin_wait(self.method);
        let message = stream.messages.message();
        let result = self.run_with_idle_timeout(&stream.channel, message).await?;
        let message = result.map_err(|status| self.handle_error_status(&status))?;
        // A MutateRows response can consist of failed entries, so its sender records the progress.
        if !matches!(self.method, Method::MutateRows { .. }) {
            self.monitor().record_progress();
        }
        // A MutateRows call that ends with OK carries the cookies for its failed entries.
        if message.is_none()
            && let Ok(Some(trailers)) = stream.messages.trailers().await
        {
            self.store_routing_cookies(&trailers);
        }
        Ok(message)
    }

    /// Whether an attempt has failed since the last progress.
    pub fn is_retrying(&self) -> bool {
        self.backoff.retry_count() > 0
    }

    /// Returns the time after which the server no longer executes the latest attempt.
    pub fn compute_attempt_expiry_time(&self) -> Option<Instant> {
        self.attempt_deadline?.checked_add(DEADLINE_MARGIN)
    }

    /// Starts the retry timeout no earlier than `progress_time`, at which a related operation
    /// succeeded.
    pub fn postpone_retry_timeout(&mut self, progress_time: Instant) {
        self.first_failure_time = self.first_failure_time.map(|time| time.max(progress_time));
    }

    /// Resets the backoff delay, the retry timeout and the idle timeout.
    pub fn record_progress(&mut self) {
        if matches!(self.method, Method::MutateRows { .. }) {
            self.monitor().record_progress();
        }
        self.backoff.reset();
        (self.first_failure_time, self.idle_timeout_count) = (None, 0);
    }

    /// Sleeps for the backoff delay. Fails if `failure` is permanent, the server is unreachable or
    /// the retry timeout has expired.
    pub async fn wait_before_retry(&mut self, failure: RpcFailure) -> Result<()> {
        if matches!(failure.kind, FailureKind::Unreachable) {
            return Err(self.to_unreachable_error(&failure));
        }
        if !failure.is_transient() {
            return Err(failure.into_error(&self.table.table_name));
        }
        self.monitor().record_retry(&failure);
        let _wait = self.monitor().begin_wait(self.method);
        let backoff_delay = self.next_backoff_delay(&failure);
        self.idle_timeout_count += u32::from(matches!(failure.kind, FailureKind::IdleTimeout));
        let elapsed = (self.first_failure_time.get_or_insert_with(Instant::now)).elapsed();
        let remaining = self.retry_timeout().saturating_sub(elapsed);
        if elapsed >= PROBE_DELAY.min(self.retry_timeout()) && !self.pool().has_responded() {
            if let FailureKind::Credentials(error) = failure.kind {
                return Err(Error::Credentials(*error));
            }
            let probe_result = self.pool().probe_server().await;
            probe_result.map_err(|failure| self.to_unreachable_error(&failure))?;
        }
        if remaining.is_zero() {
            return Err(Error::RetriesExhausted {
                table: self.table.table_name.clone(),
                attempt_count: self.backoff.retry_count(),
                elapsed,
                cause: failure.to_string(),
            });
        }
        let delay = failure.retry_delay.unwrap_or(backoff_delay).min(remaining);
        let table = &self.table.table_id;
        tracing::debug!(table, method = ?self.method, %failure, ?delay, "retrying");
        sleep(delay).await;
        Ok(())
    }

    fn next_backoff_delay(&mut self, failure: &RpcFailure) -> Duration {
        self.backoff.set_initial_delay(match failure.code() {
            Some(Code::ResourceExhausted) if self.method.is_admin() => INITIAL_QUOTA_BACKOFF_DELAY,
            _ => INITIAL_BACKOFF_DELAY,
        });
        self.backoff.next_delay()
    }

    async fn build_headers(&self) -> Result<HeaderMap, RpcFailure> {
        let mut headers = self.routing_cookies.clone();
        let to_value =
            |text: &str| HeaderValue::from_str(text).map_err(RpcFailure::from_protocol_error);
        headers.insert(
            "x-goog-request-params",
            to_value(&self.format_routing_header())?,
        );
        if !self.method.is_admin() {
            let feature_flags = match self.method {
                Method::MutateRows {
                    requests_rate_limit_info: true,
                } => FEATURE_FLAGS_WITH_RATE_LIMIT,
                _ => FEATURE_FLAGS,
            };
            headers.insert("bigtable-features", HeaderValue::from_static(feature_flags));
        }
        if self.method.has_deadline() {
            let timeout_millis = self.compute_idle_timeout().as_millis().max(1);
            headers.insert("grpc-timeout", to_value(&format!("{timeout_millis}m"))?);
        }
        if let Some(credentials) = &self.table.connection.credentials
            && self.pool().has_tls()
        {
            let mut bearer = to_value(&format!("Bearer {}", credentials.token().await?.secret()))?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
            if let Some(project) = credentials.quota_project() {
                headers.insert("x-goog-user-project", to_value(project)?);
            }
        }
        Ok(headers)
    }

    fn format_routing_header(&self) -> String {
        let escape = |text| utf8_percent_encode(text, ESCAPED_CHARACTERS);
        let table = &self.table;
        match self.method {
            Method::CreateTable => format!("parent={}", escape(&table.instance_name)),
            method if method.is_admin() => format!("name={}", escape(&table.table_name)),
            _ => format!(
                "table_name={}&app_profile_id={}",
                escape(&table.table_name),
                escape(table.app_profile_id())
            ),
        }
    }

    /// Returns half of the retry timeout for a schema change, which can take minutes. Other calls
    /// get a tenth, which each idle timeout doubles up to three times in case the server is slow.
    fn compute_idle_timeout(&self) -> Duration {
        let tenth_count = if self.method.changes_schema() {
            5
        } else {
            1 << self.idle_timeout_count.min(3)
        };
        (self.retry_timeout() / 10 * tenth_count).min(MAX_IDLE_TIMEOUT)
    }

    /// Awaits `future` until the idle timeout expires, and then evicts `channel`, whose connection
    /// may be dead.
    async fn run_with_idle_timeout<T>(
        &self,
        channel: &ChannelPermit,
        future: impl Future<Output = Result<T, Status>>,
    ) -> Result<Result<T, Status>, RpcFailure> {
        let idle_timeout = self.compute_idle_timeout();
        // Tonic enforces `grpc-timeout` too, and its timer can expire first.
        let has_expired = || {
            self.method.has_deadline()
                && self
                    .attempt_deadline
                    .is_some_and(|deadline| deadline <= Instant::now())
        };
        let probe_failure = async {
            if !self.pool().has_responded() {
                sleep(PROBE_DELAY).await;
                if let Err(failure) = self.pool().probe_server().await {
                    return failure;
                }
            }
            pending().await
        };
        tokio::select! {
            biased;
            result = timeout(idle_timeout, future) => match result {
                Ok(result) if result.is_ok() || !has_expired() => Ok(result),
                _ => {
                    self.pool().evict_channel(channel);
                    let message = format!("no response within {idle_timeout:.0?}");
                    Err(RpcFailure::new(FailureKind::IdleTimeout, &message))
                }
            },
            failure = probe_failure => Err(failure),
        }
    }

    fn handle_error_status(&mut self, status: &Status) -> RpcFailure {
        self.store_routing_cookies(status.metadata());
        RpcFailure::from_call_status(status)
    }

    fn store_routing_cookies(&mut self, metadata: &MetadataMap) {
        for (name, value) in metadata.as_ref() {
            if name.as_str().starts_with("x-goog-cbt-cookie") {
                self.routing_cookies.insert(name, value.clone());
            }
        }
    }

    fn to_unreachable_error(&self, failure: &RpcFailure) -> Error {
        Error::Unreachable {
            url: self.pool().url.clone(),
            cause: failure.to_string(),
        }
    }

    fn monitor(&self) -> &CallMonitor {
        &self.table.connection.call_monitor
    }

    fn pool(&self) -> &ChannelPool {
        self.table.connection.select_pool(self.method)
    }

    fn retry_timeout(&self) -> Duration {
        self.table.connection.config.retry_timeout
    }
}
