//! The client of one HDFS cluster, which connects on first use.

use hdfs_native::{Client, ClientBuilder};
use tokio::sync::OnceCell;

use crate::Settings;
use crate::error::{BackendResult, ErrorKind};
use crate::remote::retry::RetryPolicy;

const DEFAULT_PORT: u16 = 8020;

pub(super) struct ClusterClient {
    authority: String,
    config_directory: Option<String>,
    client: OnceCell<Client>,
    pub retry_policy: RetryPolicy,
}

impl ClusterClient {
    pub fn new(authority: &str, settings: &Settings) -> BackendResult<Self> {
        Ok(Self {
            authority: authority.to_owned(),
            config_directory: settings.get("HADOOP_CONF_DIR").map(str::to_owned),
            client: OnceCell::new(),
            retry_policy: RetryPolicy::new(settings)?,
        })
    }

    pub async fn get_client(&self) -> BackendResult<&Client> {
        self.client.get_or_try_init(|| self.connect()).await
    }

    async fn connect(&self) -> BackendResult<Client> {
        // The default client retries through a failover, so it would take minutes to report a wrong
        // address. Probe the address with few retries first.
        let fail_fast_config = [
            ("dfs.client.failover.max.attempts", "5"),
            ("dfs.client.failover.sleep.max.millis", "10"),
        ];
        self.build_client(&fail_fast_config)
            .await?
            .get_file_info("/")
            .await?;
        self.build_client(&[]).await
    }

    async fn build_client(&self, overrides: &[(&str, &str)]) -> BackendResult<Client> {
        let spawn_build = |authority: &str| {
            let mut builder = ClientBuilder::new()
                .with_url(format!("hdfs://{authority}/"))
                .with_config(overrides.iter().copied());
            if let Some(directory) = &self.config_directory {
                builder = builder.with_config_dir(directory);
            }
            // Building a client reads configuration files and may resolve host names.
            hb2bt_runtime::spawn_blocking(|| builder.build())
        };
        let mut result = spawn_build(&self.authority)?.await?;
        // As in Hadoop, an authority that is not a configured nameservice is a host name.
        if result.is_err() && !self.authority.is_empty() && !self.authority.contains(':') {
            result = spawn_build(&format!("{}:{DEFAULT_PORT}", self.authority))?.await?;
        }
        result.map_err(|cause| {
            ErrorKind::other(format!(
                "{cause}; write hdfs://HOST:PORT/PATH, or check HADOOP_CONF_DIR"
            ))
        })
    }
}
