//! Selects the source of the credentials, and builds Google's client for it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account, user_account,
};
use serde_json::Value;

use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) enum Identity {
    File { path: PathBuf, json: Value },
    MetadataServer,
}

impl Identity {
    pub fn from_environment() -> Result<Self> {
        if let Some(path) = get_env_var("GOOGLE_APPLICATION_CREDENTIALS") {
            return Self::from_file(path.as_ref());
        }
        let directory = get_env_var("CLOUDSDK_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".config/gcloud")));
        match directory.map(|path| path.join("application_default_credentials.json")) {
            Some(path) if !is_missing(&path) => Self::from_file(&path),
            _ => Ok(Self::MetadataServer),
        }
    }

    pub fn from_file(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| {
            let path_text = path.to_string_lossy();
            if path_text.contains('{') || path_text.len() > 255 {
                let cause = "the value appears to be the contents of a file, not its path";
                return Error::invalid("the specified path", cause);
            }
            Error::invalid(path_text.escape_debug(), &cause.to_string())
        })?;
        let json = serde_json::from_reader(BufReader::new(file.take(MAX_FILE_BYTES)))
            .map_err(|cause| Error::invalid(path.display(), &format!("invalid JSON: {cause}")))?;
        let path = path.to_owned();
        Ok(Self::File { path, json })
    }

    pub fn quota_project(&self) -> Option<String> {
        let file_project = match self {
            Self::File { json, .. } => json["quota_project_id"].as_str(),
            Self::MetadataServer => None,
        };
        get_env_var("GOOGLE_CLOUD_QUOTA_PROJECT")
            .map(|project| project.to_string_lossy().into_owned())
            .or(file_project.map(str::to_owned))
            .filter(|project| !project.is_empty())
    }

    /// The time for which failed requests for the first token are retried. GKE's metadata server
    /// needs some seconds on a new pod. It is zero if nothing indicates that a metadata server exists.
    pub fn startup_timeout(&self) -> Duration {
        let is_set = |name| matches!(self, Self::MetadataServer) && get_env_var(name).is_some();
        if is_set("KUBERNETES_SERVICE_HOST") {
            Duration::from_secs(30)
        } else if is_set("GCE_METADATA_HOST") {
            Duration::from_secs(10)
        } else {
            Duration::ZERO
        }
    }

    /// Builds a client with an empty token cache.
    pub fn build_client(&self) -> Result<AccessTokenCredentials> {
        let result = match self {
            Self::MetadataServer => mds::Builder::default().build_access_token_credentials(),
            Self::File { json, .. } => {
                macro_rules! build {
                    ($kind:ident) => {
                        $kind::Builder::new(json.clone()).build_access_token_credentials()
                    };
                }
                match json["type"].as_str() {
                    Some("service_account") => build!(service_account),
                    Some("authorized_user") => build!(user_account),
                    Some("impersonated_service_account") => build!(impersonated),
                    Some("external_account") => build!(external_account),
                    Some("external_account_authorized_user") => {
                        build!(external_account_authorized_user)
                    }
                    Some(other) => {
                        return Err(Error::invalid(
                            self,
                            &format!("unsupported credentials type {other:?}"),
                        ));
                    }
                    None => return Err(Error::invalid(self, "field \"type\" is missing")),
                }
            }
        };
        result.map_err(|cause| Error::invalid(self, &cause.to_string()))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, .. } => path.display().fmt(f),
            Self::MetadataServer => f.write_str("the metadata server"),
        }
    }
}

/// Reads an environment variable. As in Google's other clients, an empty value is treated as unset.
fn get_env_var(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Whether `path` does not exist. A dangling symbolic link or a path in an inaccessible directory
/// counts as present, so that reading it reports an error.
fn is_missing(path: &Path) -> bool {
    fs::symlink_metadata(path)
        .is_err_and(|cause| matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}
