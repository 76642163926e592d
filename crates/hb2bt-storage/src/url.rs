//! Parses and normalizes the URL of a remote file.

use std::fmt;

use crate::error::{BackendResult, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scheme {
    Gcs,
    S3,
    Hdfs,
}

impl Scheme {
    pub fn parse(lowercase_name: &str) -> Option<Self> {
        match lowercase_name {
            "gs" => Some(Self::Gcs),
            "s3" | "s3a" | "s3n" => Some(Self::S3),
            "hdfs" => Some(Self::Hdfs),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gcs => "gs",
            Self::S3 => "s3",
            Self::Hdfs => "hdfs",
        }
    }
}

/// A normalized URL. As in Hadoop, `gcloud` and `aws`, no part of it is percent-decoded.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Url {
    pub scheme: Scheme,
    /// The bucket name or NameNode address. It is empty for Hadoop's default file system.
    pub authority: String,
    /// Path components joined by `/`; none is empty, `.` or `..`. The key of the root is empty.
    pub key: String,
    #[cfg(feature = "_network")]
    pub settings: crate::settings::SettingsOverride,
}

impl Url {
    /// Parses `rest`, the text after `scheme://`.
    pub fn parse(scheme: Scheme, rest: &str) -> BackendResult<Self> {
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_hdfs = scheme == Scheme::Hdfs;
        if authority.is_empty() && !is_hdfs {
            let scheme = scheme.as_str();
            return Err(ErrorKind::other(format!(
                "URL has no bucket name; write {scheme}://BUCKET/PATH"
            )));
        }
        let is_allowed = |c: char| {
            c.is_ascii_alphanumeric() || "-_.".contains(c) || (is_hdfs && ":[]".contains(c))
        };
        if !authority.chars().all(is_allowed) || authority.starts_with('.') {
            return Err(ErrorKind::other(
                "a bucket or host name may contain only letters, digits, '-', '_' and '.'",
            ));
        }
        let root = Self {
            scheme,
            authority: authority.to_owned(),
            key: String::new(),
            #[cfg(feature = "_network")]
            settings: Default::default(),
        };
        Ok(root.join(key))
    }

    pub fn join(&self, relative: &str) -> Self {
        let mut joined = self.clone();
        let key = &mut joined.key;
        for name in relative.split('/') {
            match name {
                "" | "." => {}
                ".." => key.truncate(key.rfind('/').unwrap_or(0)),
                _ if key.is_empty() => key.push_str(name),
                _ => key.extend(["/", name]),
            }
        }
        joined
    }

    pub fn name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default()
    }

    pub fn contains(&self, other: &Self) -> bool {
        let suffix = other.key.strip_prefix(&self.key);
        // Hadoop's default file system may be any NameNode. Assume a match, because a false
        // negative would let a job write into its own input.
        let is_default_file_system = self.authority.is_empty() || other.authority.is_empty();
        self.scheme == other.scheme
            && (is_default_file_system || self.authority == other.authority)
            && suffix
                .is_some_and(|rest| self.key.is_empty() || rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.scheme.as_str();
        write!(f, "{scheme}://{}/{}", self.authority, self.key)
    }
}
