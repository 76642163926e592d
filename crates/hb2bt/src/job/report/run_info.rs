//! The part of a report that says where, when and by which version a job ran.

use hb2bt_core::{Clock, Location};
use serde::{Deserialize, Serialize};

use crate::bigtable::{Address, BigtableOptions};

/// The circumstances of a run. A report of release 0.1.0 has none of these values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunInfo {
    /// The version of hb2bt.
    pub tool_version: Option<String>,
    /// The source's URL or absolute path, without credentials.
    pub source_url: Option<String>,
    /// The Bigtable address or the output directory, without credentials.
    pub destination_url: Option<String>,
    /// The URL of the Bigtable server, if the job uses one.
    pub endpoint: Option<String>,
    /// Whether that server is embedded or has no TLS, so that it is not Google's service.
    pub is_emulator: bool,
    /// The start of the run, in epoch milliseconds.
    pub started_at: Option<i64>,
    /// The end of the run, in epoch milliseconds.
    pub finished_at: Option<i64>,
    /// The error that ended the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl RunInfo {
    /// Describes a run that starts now.
    pub fn start(clock: &dyn Clock) -> Self {
        Self {
            tool_version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            started_at: Some(clock.now_millis()),
            ..Self::default()
        }
    }

    /// Adds the source and the destination, as they are written on a command line.
    #[must_use]
    pub fn with_locations(
        self,
        source: &str,
        destination: Option<&str>,
        bigtable: &BigtableOptions,
    ) -> Self {
        let address =
            (destination.into_iter().chain([source])).find_map(|it| Address::parse(it).ok());
        let endpoint = address.map(|address| bigtable.format_endpoint(&address));
        Self {
            source_url: Some(normalize_url(source)),
            destination_url: destination.map(normalize_url),
            is_emulator: (endpoint.as_deref())
                .is_some_and(|url| url == "memory:" || url.starts_with("http:")),
            endpoint: endpoint.as_deref().map(redact_url),
            ..self
        }
    }

    /// Extends this run to cover another shard. The first shard's locations are kept.
    pub(super) fn add_shard(&mut self, shard: Self) {
        self.started_at = self.started_at.into_iter().chain(shard.started_at).min();
        self.finished_at = self.finished_at.max(shard.finished_at);
        self.is_emulator |= shard.is_emulator;
        self.source_url = self.source_url.take().or(shard.source_url);
        self.destination_url = self.destination_url.take().or(shard.destination_url);
        self.endpoint = self.endpoint.take().or(shard.endpoint);
        match (&mut self.tool_version, shard.tool_version) {
            (Some(versions), Some(version)) if !versions.split(", ").any(|it| it == version) => {
                *versions += &format!(", {version}");
            }
            (versions @ None, version) => *versions = version,
            _ => {}
        }
    }
}

fn normalize_url(text: &str) -> String {
    match Location::parse(text) {
        // A valid location cannot have credentials.
        Ok(location) if !Address::has_scheme(text) => {
            location.canonicalize().unwrap_or(location).to_string()
        }
        _ => redact_url(text.trim()),
    }
}

/// Removes the user information and the query from `url`.
///
/// ```
/// assert_eq!(hb2bt::redact_url("s3a://id:se/cret@bucket/key?token=1"), "s3a://bucket/key");
/// ```
pub fn redact_url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |index| index + 3));
    // The secret key in a legacy Hadoop URL can contain a slash.
    let after_user = rest.rsplit('@').next().unwrap_or_default();
    format!(
        "{scheme}{}",
        after_user.split('?').next().unwrap_or_default()
    )
}
