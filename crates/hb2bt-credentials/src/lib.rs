//! Access tokens from Google's Application Default Credentials, for long-running jobs.
//!
//! [`Credentials`] selects one identity and returns unexpired [`Token`]s for it. Google's
//! `google-cloud-auth` implements the protocols. This crate adds a search that never skips an
//! invalid file, timeouts, recovery after any failure, and errors that contain no secret.
//!
//! ```
//! use hb2bt_credentials::Credentials;
//!
//! # let server = test_support::TokenServer::start();
//! # let path = server.write_credentials_file();
//! # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
//! let credentials = Credentials::from_file(path)?;
//! let token = credentials.token().await?;
//! let authorization = format!("Bearer {}", token.secret());
//! # assert_eq!(authorization, "Bearer token-1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod identity;
mod refresher;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use error::{Error, Result};
use identity::Identity;
use refresher::TokenRefresher;

/// The credentials of one Google identity. Clones share the cached token.
///
/// Tokens are refreshed on the runtime of `hb2bt-runtime`, so callers may use any async runtime, or
/// several.
#[derive(Clone)]
pub struct Credentials {
    refresher: Arc<TokenRefresher>,
    quota_project: Option<String>,
}

impl Credentials {
    /// Selects the first of these sources that exists, without using the network:
    ///
    /// 1. the file that `GOOGLE_APPLICATION_CREDENTIALS` names;
    /// 2. `application_default_credentials.json` in `CLOUDSDK_CONFIG`, or in `~/.config/gcloud`;
    /// 3. the metadata server. Without one, [`token`](Self::token) returns [`Error::NotFound`].
    ///
    /// An invalid or unreadable file is an error. The search never falls back to another identity.
    pub fn from_application_default() -> Result<Self> {
        Self::new(Identity::from_environment()?)
    }

    /// Reads a credentials file of any supported `type`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Identity::from_file(path.as_ref())?)
    }

    fn new(identity: Identity) -> Result<Self> {
        Ok(Self {
            quota_project: identity.quota_project(),
            refresher: Arc::new(TokenRefresher::new(identity)?),
        })
    }

    /// Returns a token for the `cloud-platform` scope. The token is cached, so call this for each
    /// request.
    ///
    /// A failed token request is retried up to three times, or for 30 seconds if it is the first request
    /// to the metadata server of a Kubernetes pod. No error is cached: the next call sends
    /// a new request.
    pub async fn token(&self) -> Result<Token> {
        self.refresher.get_token().await.map(Token)
    }

    /// The project for the `x-goog-user-project` header: `GOOGLE_CLOUD_QUOTA_PROJECT`, or else the
    /// file's `quota_project_id`.
    pub fn quota_project(&self) -> Option<&str> {
        self.quota_project.as_deref()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credentials({})", self.refresher.identity)
    }
}

/// An OAuth access token. Its `Debug` output omits the secret.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The value that follows `Bearer ` in the `authorization` header.
    pub fn secret(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(hidden)")
    }
}
