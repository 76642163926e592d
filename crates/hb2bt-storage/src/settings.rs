//! The configuration of remote storage, and the cache of clients built from it.

use std::any::Any;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fmt};

use crate::error::{BackendResult, ErrorKind};

/// Maps a URL scheme and authority to the client of that bucket or cluster.
type ClientCache = HashMap<(&'static str, String), Arc<dyn Any + Send + Sync>>;

static PROCESS_SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| {
        Settings::new(env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    });

/// Replaces the process environment as the configuration of remote storage. See
/// [`Location::with_settings`](crate::Location::with_settings).
///
/// Clones share one client for each bucket or cluster.
///
/// ```
/// use hb2bt_storage::{Location, Settings};
///
/// let settings = Settings::new([("AWS_ENDPOINT_URL", "http://127.0.0.1:9000")]);
/// let root = Location::parse("s3://backups/hbase")?.with_settings(&settings);
/// assert_eq!(root.join("archive").to_string(), "s3://backups/hbase/archive");
/// # Ok::<(), hb2bt_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Settings {
    pub(crate) variables: Arc<HashMap<String, String>>,
    #[cfg(feature = "gcs")]
    pub(crate) google_credentials: Option<hb2bt_credentials::Credentials>,
    clients: Arc<Mutex<ClientCache>>,
}

impl Settings {
    /// Creates settings from environment variable names and values, such as
    /// `STORAGE_EMULATOR_HOST`, `AWS_REGION` and `HADOOP_CONF_DIR`. The last value of a name
    /// applies, and an empty value is treated as unset.
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let mut variables: HashMap<String, String> = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        variables.retain(|_, value| !value.is_empty());
        Self {
            variables: Arc::new(variables),
            #[cfg(feature = "gcs")]
            google_credentials: None,
            clients: Arc::default(),
        }
    }

    /// Uses `credentials` for `gs://` URLs in place of Application Default Credentials, even with
    /// an emulator.
    #[cfg(feature = "gcs")]
    #[must_use]
    pub fn with_google_credentials(self, credentials: hb2bt_credentials::Credentials) -> Self {
        Self {
            google_credentials: Some(credentials),
            clients: Arc::default(),
            ..self
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn parse_duration(&self, name: &str, default: Duration) -> BackendResult<Duration> {
        const MAX_SECONDS: f64 = 1e6;
        match self.get(name).map(|text| text.trim().parse::<f64>()) {
            None => Ok(default),
            Some(Ok(seconds)) if (0.0..=MAX_SECONDS).contains(&seconds) => {
                Ok(Duration::from_secs_f64(seconds))
            }
            Some(_) => Err(ErrorKind::other(format!(
                "{name} must be a number of seconds from 0 to {MAX_SECONDS}"
            ))),
        }
    }

    /// Returns the cached client for `scheme://authority`, or caches the result of `create_client`.
    /// `create_client` runs under a lock, so it must not use the network.
    pub(crate) fn get_or_create_client<T: Any + Send + Sync>(
        &self,
        scheme: &'static str,
        authority: &str,
        create_client: impl FnOnce() -> BackendResult<T>,
    ) -> BackendResult<Arc<T>> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (scheme, authority.to_owned());
        if let Some(client) = clients
            .get(&key)
            .and_then(|any| any.clone().downcast().ok())
        {
            return Ok(client);
        }
        let client = Arc::new(create_client()?);
        clients.insert(key, client.clone());
        Ok(client)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The values are omitted because they include secret keys.
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}

/// The optional settings of a URL. They are ignored when URLs are compared or hashed.
#[derive(Clone, Default)]
pub(crate) struct SettingsOverride(Option<Settings>);

impl SettingsOverride {
    /// Returns these settings, or by default those of the process environment.
    pub fn resolve(&self) -> &Settings {
        self.0.as_ref().unwrap_or_else(|| &PROCESS_SETTINGS)
    }
}

impl From<Settings> for SettingsOverride {
    fn from(settings: Settings) -> Self {
        Self(Some(settings))
    }
}

impl Ord for SettingsOverride {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for SettingsOverride {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Eq for SettingsOverride {}

impl PartialEq for SettingsOverride {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for SettingsOverride {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
