//! The client configuration: instance, endpoint, credentials and retry timeout.

use std::path::PathBuf;
use std::time::Duration;

/// The configuration of a [`Client`](crate::Client).
#[derive(Clone, Debug)]
pub struct Config {
    /// The Google Cloud project id.
    pub project: String,
    /// The Bigtable instance id.
    pub instance: String,
    /// The app profile id for reads and writes. `None` selects the instance's default profile.
    pub app_profile: Option<String>,
    /// The server to connect to.
    pub endpoint: Endpoint,
    /// The URL of the table admin API, if it differs from that of `endpoint`. Private Service Connect
    /// and regional endpoints have a separate host for it. An `https` URL uses the endpoint's
    /// `ca_file`.
    pub admin_url: Option<String>,
    /// A credentials file that overrides Application Default Credentials.
    pub credentials_file: Option<PathBuf>,
    /// The maximum time for which transient failures are retried without progress. A call that
    /// receives no response for a tenth of this time is abandoned and retried. A schema change
    /// gets half of this time.
    pub retry_timeout: Duration,
}

impl Config {
    /// Selects Google's service, the default app profile, Application Default Credentials and a
    /// retry timeout of ten minutes.
    pub fn new(project: impl Into<String>, instance: impl Into<String>) -> Self {
        Self {
            project: project.into(),
            instance: instance.into(),
            app_profile: None,
            endpoint: Endpoint::Google,
            admin_url: None,
            credentials_file: None,
            retry_timeout: Duration::from_secs(600),
        }
    }
}

/// A server that implements Bigtable's data and table admin APIs.
///
/// Credentials are loaded, and access tokens sent, only for an endpoint that uses TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// Google's Cloud Bigtable service.
    Google,
    /// An emulator at `host:port`, without TLS.
    Emulator(String),
    /// A URL that serves the data API, and also the table admin API unless [`Config::admin_url`] is
    /// set.
    Custom {
        /// `https://host[:port]` or `http://host:port`.
        url: String,
        /// A file of PEM certificates to trust instead of the system's root certificates.
        ca_file: Option<PathBuf>,
    },
}
