//! Flags that configure the connection to Bigtable.

use std::path::PathBuf;
use std::time::Duration;

use hb2bt::BigtableOptions;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Bigtable")]
pub struct BigtableFlags {
    /// The app profile for reads and writes
    #[arg(long, value_name = "ID")]
    pub app_profile: Option<String>,
    /// A custom server address: https://HOST[:PORT], or http://HOST:PORT, which sends no
    /// credentials
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// The address of the table admin API, if it differs, as with Private Service Connect or a
    /// regional endpoint [default: that of --endpoint]
    #[arg(long, value_name = "URL")]
    pub admin_endpoint: Option<String>,
    /// A PEM file of CA certificates to trust for --endpoint and --admin-endpoint
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Fail after retrying for this long without progress [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub retry_timeout: Option<u32>,
}

impl BigtableFlags {
    pub fn options(&self) -> BigtableOptions {
        BigtableOptions {
            app_profile: self.app_profile.clone(),
            endpoint: self.endpoint.clone(),
            admin_endpoint: self.admin_endpoint.clone(),
            ca_file: self.ca_file.clone(),
            retry_timeout: self
                .retry_timeout
                .map(|seconds| Duration::from_secs(seconds.into())),
        }
    }
}
