//! Obtains tokens from Google's client, with timeouts and retries.
//!
//! Google's client caches a token and refreshes it four minutes before it expires. Its refresh task
//! ends with the runtime of the first caller, has no timeout, and stops permanently after one
//! malformed response. The client therefore runs on the process-wide runtime, and is replaced after
//! each failure.
//!
//! The refresh task builds an HTTP client for most token requests, which loads the root
//! certificates on a worker thread. `google-cloud-auth` has no option to avoid that.

use std::error::Error as StdError;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use google_cloud_auth::credentials::AccessTokenCredentials;
use google_cloud_auth::errors::CredentialsError;
use hb2bt_runtime::Backoff;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::identity::Identity;
use crate::{Error, Result};

const MAX_RETRIES: u32 = 3;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_millis(400));
/// Longer than the 30 seconds that a credential helper program may take by default.
const TOKEN_TIMEOUT: Duration = Duration::from_secs(40);
/// Outside Google Cloud, the metadata server's address may never respond.
const METADATA_TOKEN_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct TokenRefresher {
    pub identity: Identity,
    client: Mutex<Arc<AccessTokenCredentials>>,
    has_succeeded: AtomicBool,
}

impl TokenRefresher {
    pub fn new(identity: Identity) -> Result<Self> {
        Ok(Self {
            client: Mutex::new(Arc::new(identity.build_client()?)),
            has_succeeded: AtomicBool::new(false),
            identity,
        })
    }

    pub async fn get_token(self: &Arc<Self>) -> Result<String> {
        let runtime = hb2bt_runtime::handle().map_err(|cause| self.convert_runtime_error(cause))?;
        // The task is detached, so that it replaces an unresponsive client even if the caller times
        // out first.
        let task = runtime.spawn(self.clone().get_token_with_retries());
        task.await
            .map_err(|cause| self.convert_runtime_error(cause.into()))?
    }

    async fn get_token_with_retries(self: Arc<Self>) -> Result<String> {
        let token_timeout = match self.identity {
            Identity::File { .. } => TOKEN_TIMEOUT,
            Identity::MetadataServer => METADATA_TOKEN_TIMEOUT,
        };
        let (mut backoff, start_time) = (BACKOFF, Instant::now());
        loop {
            let client = self.client.lock().await.clone();
            let result = timeout(token_timeout, client.access_token()).await;
            if let Ok(Ok(token)) = result {
                self.has_succeeded.store(true, Ordering::Relaxed);
                return Ok(token.token);
            }
            self.replace_client(&client).await?;
            // A request that times out is repeated only if there is time for another timeout.
            let elapsed =
                start_time.elapsed() + result.as_ref().map_or(token_timeout, |_| Duration::ZERO);
            let may_be_starting = !self.has_succeeded.load(Ordering::Relaxed)
                && elapsed < self.identity.startup_timeout();
            match result {
                _ if may_be_starting => sleep(backoff.next_delay()).await,
                Ok(Err(_)) if backoff.retry_count() < MAX_RETRIES => {
                    sleep(backoff.next_delay()).await
                }
                Ok(Err(cause)) => return Err(self.convert_client_error(&cause)),
                _ => return Err(self.create_unreachable_error("the token server does not respond")),
            }
        }
    }

    fn convert_runtime_error(&self, cause: hb2bt_runtime::Error) -> Error {
        Error::invalid(&self.identity, &cause.to_string())
    }

    /// Replaces `failed_client`, unless another caller has already done so. Callers that saw the
    /// same client fail thus share the new client and its token request.
    async fn replace_client(
        self: &Arc<Self>,
        failed_client: &Arc<AccessTokenCredentials>,
    ) -> Result<()> {
        let mut client = self.client.lock().await;
        if Arc::ptr_eq(&client, failed_client) {
            // Building a client may load the system's root certificates from disk.
            let this = self.clone();
            let build = async {
                hb2bt_runtime::spawn_blocking(move || this.identity.build_client())?.await
            };
            let new_client = build
                .await
                .map_err(|cause| self.convert_runtime_error(cause))??;
            *client = Arc::new(new_client);
        }
        Ok(())
    }

    fn convert_client_error(&self, error: &CredentialsError) -> Error {
        let causes = || iter::successors(Some(error as &dyn StdError), |&cause| cause.source());
        let http_error = causes().find_map(|cause| cause.downcast_ref::<reqwest::Error>());
        if http_error.is_some_and(|http_error| http_error.is_decode() || http_error.is_body()) {
            return Error::unavailable(&self.identity, "the token server's response is malformed");
        }
        // The outer errors of the chain carry no detail, so the message starts at the innermost
        // `CredentialsError`.
        let innermost = causes()
            .filter(|cause| cause.is::<CredentialsError>())
            .last();
        let mut message = String::new();
        for cause in iter::successors(innermost, |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message.extend([if message.is_empty() { "" } else { ": " }, &cause]);
            }
        }
        if http_error.is_some_and(reqwest::Error::is_connect) {
            self.create_unreachable_error(&message)
        } else if error.is_transient() {
            Error::unavailable(&self.identity, &message)
        } else {
            Error::invalid(&self.identity, &message)
        }
    }

    fn create_unreachable_error(&self, cause: &str) -> Error {
        match self.identity {
            Identity::MetadataServer if !self.has_succeeded.load(Ordering::Relaxed) => {
                Error::NotFound
            }
            _ => Error::unavailable(&self.identity, cause),
        }
    }
}
