//! A connection to a Bigtable instance: Google's service, an emulator or the embedded server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bigtable_fake::Fake;
use bigtable_sink::{Client, Config, Endpoint};
use hb2bt_core::{Error, Job, Result, bail};

use super::address::Address;
use super::monitor::ClientMonitor;

const EMULATOR_VARIABLE: &str = "BIGTABLE_EMULATOR_HOST";

/// How to connect to Bigtable. The default is Google's service with Application Default
/// Credentials, or the emulator that `BIGTABLE_EMULATOR_HOST` names.
#[derive(Clone, Debug, Default)]
pub struct BigtableOptions {
    /// The app profile for reads and writes.
    pub app_profile: Option<String>,
    /// Another server, as `https://HOST[:PORT]` or `http://HOST:PORT`.
    pub endpoint: Option<String>,
    /// The server of the table admin API, if it differs from that of the data API.
    pub admin_endpoint: Option<String>,
    /// A file of PEM certificates to trust for `endpoint` and `admin_endpoint`.
    pub ca_file: Option<PathBuf>,
    /// How long failed calls are retried without any progress. The default is ten minutes.
    pub retry_timeout: Option<Duration>,
}

impl BigtableOptions {
    /// Returns the URL of the server for `address`, or `memory:` for the embedded one.
    pub(crate) fn format_endpoint(&self, address: &Address) -> String {
        match (&address.instance, &self.endpoint, read_emulator_host()) {
            (None, ..) => "memory:".to_owned(),
            (_, Some(url), _) => url.clone(),
            (_, None, Some(host)) => format!("http://{host}"),
            (_, None, None) => "https://bigtable.googleapis.com".to_owned(),
        }
    }
}

/// A connection to an instance. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Instance {
    client: Client,
    /// `SERVER/PROJECT/INSTANCE`, where the server is empty for Google's service.
    name: String,
    embedded_server: Option<Arc<Fake>>,
    monitor: Arc<ClientMonitor>,
}

impl Instance {
    pub fn connect(address: &Address, options: &BigtableOptions) -> Result<Self> {
        let (mut config, embedded_server) = match &address.instance {
            Some((project, instance)) => {
                let mut config = Config::new(project, instance);
                config.endpoint = resolve_endpoint(options)?;
                config.admin_url.clone_from(&options.admin_endpoint);
                config.app_profile.clone_from(&options.app_profile);
                (config, None)
            }
            None => {
                let server = Fake::start(Default::default()).or_else(|error| {
                    bail!(
                        FailedPrecondition,
                        "cannot start the embedded Bigtable: {error}"
                    )
                })?;
                let mut config = Config::new("memory", "memory");
                config.endpoint = Endpoint::Emulator(server.address().to_string());
                (config, Some(Arc::new(server)))
            }
        };
        config.retry_timeout = options.retry_timeout.unwrap_or(config.retry_timeout);
        let server_url = match &config.endpoint {
            Endpoint::Google => String::new(),
            Endpoint::Emulator(host) => format!("http://{host}"),
            Endpoint::Custom { url, .. } => url.trim_end_matches('/').to_owned(),
        };
        let name = format!("{server_url}/{}/{}", config.project, config.instance);
        let client = Client::connect(config).map_err(convert_error)?;
        Ok(Self {
            name,
            monitor: Arc::new(ClientMonitor::new(&client)),
            client,
            embedded_server,
        })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn is_embedded(&self) -> bool {
        self.embedded_server.is_some()
    }

    /// Returns a name that differs from that of any other table on any server.
    pub fn qualify_table_id(&self, table_id: &str) -> String {
        format!("{}/{table_id}", self.name)
    }

    /// Returns a handle on the same connections whose calls fail once `job` is cancelled. The
    /// job's progress reports the retries and stalls of those connections.
    pub fn with_cancellation(&self, job: &Job) -> Self {
        job.progress.register_service(self.monitor.clone());
        Self {
            client: (self.client).with_cancellation(job.progress.cancellation_token()),
            ..self.clone()
        }
    }
}

fn read_emulator_host() -> Option<String> {
    (std::env::var(EMULATOR_VARIABLE).ok()).filter(|host| !host.is_empty())
}

fn resolve_endpoint(options: &BigtableOptions) -> Result<Endpoint> {
    match (
        options.endpoint.clone(),
        options.ca_file.clone(),
        read_emulator_host(),
    ) {
        (Some(url), ca_file, _) => Ok(Endpoint::Custom { url, ca_file }),
        (None, Some(_), _) => {
            bail!(
                InvalidArgument,
                "--ca-file requires --endpoint; pass both or neither"
            )
        }
        (None, None, Some(host)) if host.contains('/') => {
            bail!(
                InvalidArgument,
                "{EMULATOR_VARIABLE} is {host:?}; write it as HOST:PORT"
            )
        }
        (None, None, Some(host)) => {
            tracing::info!(
                "Using the Bigtable emulator at {host}, because {EMULATOR_VARIABLE} is set."
            );
            Ok(Endpoint::Emulator(host))
        }
        (None, None, None) => Ok(Endpoint::Google),
    }
}

/// Converts an error of the Bigtable client to a job's error.
pub(crate) fn convert_error(error: bigtable_sink::Error) -> Error {
    match error {
        bigtable_sink::Error::Cancelled => Error::Cancelled,
        error => Error::Service(error.into()),
    }
}
