//! The channel pools and credentials for one Bigtable instance.

use hb2bt_credentials::Credentials;

use super::call_monitor::CallMonitor;
use super::channel_pool::ChannelPool;
use super::method::Method;
use crate::config::{Config, Endpoint};
use crate::error::{Error, Result};

/// The state that a client shares with its clones and tables.
pub(crate) struct Connection {
    pub config: Config,
    pub call_monitor: CallMonitor,
    /// `None` if neither endpoint uses TLS.
    pub(super) credentials: Option<Credentials>,
    data_pool: ChannelPool,
    admin_pool: ChannelPool,
}

impl Connection {
    /// Validates `config` and loads the credentials. No channel is opened yet.
    pub fn new(config: Config) -> Result<Self> {
        check_resource_id("project", &config.project)?;
        check_resource_id("instance", &config.instance)?;
        if let Some(app_profile) = &config.app_profile {
            check_resource_id("app profile", app_profile)?;
        }
        let data_pool = match &config.endpoint {
            Endpoint::Google => ChannelPool::new("https://bigtable.googleapis.com", None)?,
            Endpoint::Emulator(host) => ChannelPool::new(&format!("http://{host}"), None)?,
            Endpoint::Custom { url, ca_file } => ChannelPool::new(url, ca_file.as_deref())?,
        };
        let admin_pool = match (&config.admin_url, &config.endpoint) {
            (Some(url), Endpoint::Custom { ca_file, .. }) => {
                ChannelPool::new(url, ca_file.as_deref())?
            }
            (Some(url), _) => ChannelPool::new(url, None)?,
            (None, Endpoint::Google) => {
                ChannelPool::new("https://bigtableadmin.googleapis.com", None)?
            }
            _ => data_pool.clone_without_channels(),
        };
        let credentials = match &config.credentials_file {
            _ if !data_pool.has_tls() && !admin_pool.has_tls() => None,
            Some(path) => Some(Credentials::from_file(path)?),
            None => Some(Credentials::from_application_default()?),
        };
        Ok(Self {
            config,
            call_monitor: CallMonitor::default(),
            credentials,
            data_pool,
            admin_pool,
        })
    }

    pub(super) fn select_pool(&self, method: Method) -> &ChannelPool {
        if method.is_admin() {
            &self.admin_pool
        } else {
            &self.data_pool
        }
    }
}

/// Checks that `id` can be one segment of a resource name. A project id may have a `domain:`
/// prefix.
fn check_resource_id(resource_type: &str, id: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    if id.is_empty() || !id.bytes().all(is_allowed) {
        return Err(Error::InvalidArgument(format!(
            "{id:?} is not a valid {resource_type} id: expected only letters, digits and hyphens, \
             without a resource path"
        )));
    }
    Ok(())
}
