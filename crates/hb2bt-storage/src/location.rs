//! The path or URL of a file or directory, and the selection of its backend.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use crate::backend::Backend;
use crate::error::{BackendResult, ErrorKind};
use crate::url::{Scheme, Url};
use crate::write_guard::WriteGuard;
use crate::{Error, Result, local};

/// A local or remote file or directory, which need not exist. It is cheap to clone.
///
/// Locations are compared lexically. To test whether two refer to the same file, compare the
/// results of [`canonicalize`](Self::canonicalize).
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location(Address, WriteGuard);

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Address {
    Local(Arc<Path>),
    Remote(Arc<Url>),
}

impl Location {
    /// Parses a path, or a `file://`, `gs://`, `s3://`, `s3a://` or `hdfs://` URL.
    ///
    /// A URL is not percent-decoded: `%20` is three characters of a name.
    pub fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(
                ErrorKind::other("path is empty; write . for the current directory")
                    .with_location(&"\"\""),
            );
        }
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        match text.split_once(":/").filter(|(name, _)| is_scheme(name)) {
            None => Ok(Path::new(text).into()),
            Some((scheme, rest)) => {
                Self::parse_url(&scheme.to_ascii_lowercase(), rest).map_err(|error| {
                    // Legacy Hadoop URLs contain a secret key before the bucket name.
                    match rest.rsplit_once('@') {
                        Some((_, after_secret)) => {
                            error.with_location(&format!("{scheme}://...@{after_secret}"))
                        }
                        None => error.with_location(&text),
                    }
                })
            }
        }
    }

    /// Parses `rest`, the text after `scheme:/`. Without a second slash the URL has no host, which
    /// is how Hadoop prints such URLs.
    fn parse_url(scheme: &str, rest: &str) -> BackendResult<Self> {
        let rest = match rest.strip_prefix('/') {
            Some(with_host) => with_host.to_owned(),
            None => format!("/{rest}"),
        };
        if scheme == "file" {
            let path = Path::new(rest.strip_prefix("localhost").unwrap_or(&rest));
            if !path.has_root() {
                return Err(ErrorKind::other(
                    "a file URL cannot have a host; write file:///PATH",
                ));
            }
            return Ok(path.into());
        }
        let scheme = Scheme::parse(scheme).ok_or_else(|| {
            ErrorKind::other(
                "unsupported URL scheme; specify a path, or a gs://, s3:// or hdfs:// URL",
            )
        })?;
        Url::parse(scheme, &rest).map(Self::from_url)
    }

    fn from_url(url: Url) -> Self {
        Self(Address::Remote(Arc::new(url)), WriteGuard::default())
    }

    /// Returns this location with `settings` in place of the process environment. Locations derived
    /// from the result inherit `settings`.
    #[cfg(feature = "_network")]
    #[must_use]
    pub fn with_settings(&self, settings: &crate::Settings) -> Self {
        match &self.0 {
            Address::Local(_) => self.clone(),
            Address::Remote(url) => Self::from_url(Url {
                settings: settings.clone().into(),
                ..Url::clone(url)
            }),
        }
    }

    /// Returns this location with a `condition` that is checked before each creation, commit, rename
    /// and removal. Its error message fails the call. [`join`](Self::join) preserves the condition.
    #[must_use]
    pub fn with_write_guard(
        &self,
        condition: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0.clone(), WriteGuard(Some(Arc::new(condition))))
    }

    pub(crate) fn check_write_guard(&self) -> Result<()> {
        self.1.check().map_err(|error| error.with_location(self))
    }

    /// Appends `relative` to the path. `relative` may contain `/`; a leading `/` is ignored.
    #[must_use]
    pub fn join(&self, relative: &str) -> Self {
        let joined = match &self.0 {
            Address::Local(path) => match relative.trim_matches('/') {
                "" => self.clone(),
                relative => path.join(relative).into(),
            },
            Address::Remote(url) => Self::from_url(url.join(relative)),
        };
        Self(joined.0, self.1.clone())
    }

    /// The parent directory, or `None` for the root of a file system or bucket.
    pub fn parent(&self) -> Option<Self> {
        match &self.0 {
            Address::Local(path) => match path.components().next_back()? {
                Component::Normal(_) => path.parent().map(Self::from),
                Component::CurDir | Component::ParentDir => Some(self.join("..")),
                Component::RootDir | Component::Prefix(_) => None,
            },
            Address::Remote(url) => (!url.key.is_empty()).then(|| self.join("..")),
        }
    }

    /// The last path component. It is empty for a root, `.`, `..` and a name that is not UTF-8.
    pub fn name(&self) -> &str {
        match &self.0 {
            Address::Local(path) => path.file_name().and_then(OsStr::to_str).unwrap_or_default(),
            Address::Remote(url) => url.name(),
        }
    }

    /// Whether each I/O call requires a network round trip.
    pub fn is_remote(&self) -> bool {
        matches!(self.0, Address::Remote(_))
    }

    /// The path, if this location is in the local file system.
    pub fn local_path(&self) -> Option<&Path> {
        match &self.0 {
            Address::Local(path) => Some(path),
            Address::Remote(_) => None,
        }
    }

    /// Returns the absolute form of this location, with `.`, `..` and symbolic links resolved. The
    /// location need not exist.
    pub fn canonicalize(&self) -> Result<Self> {
        match &self.0 {
            Address::Local(path) => local::canonicalize_path(path)
                .map(Self::from)
                .map_err(|cause| ErrorKind::from(cause).with_location(self)),
            Address::Remote(_) => Ok(self.clone()),
        }
    }

    /// Whether `other` is this location or a descendant of it, after both are canonicalized.
    pub fn contains(&self, other: &Self) -> Result<bool> {
        Ok(match (self.canonicalize()?.0, other.canonicalize()?.0) {
            (Address::Local(outer), Address::Local(inner)) => inner.starts_with(outer),
            (Address::Remote(outer), Address::Remote(inner)) => outer.contains(&inner),
            _ => false,
        })
    }

    pub(crate) fn open_backend(&self) -> BackendResult<Box<dyn Backend>> {
        match &self.0 {
            Address::Local(path) => Ok(Box::new(local::LocalBackend(path.clone()))),
            Address::Remote(url) => open_remote_backend(url),
        }
    }
}

fn open_remote_backend(url: &Url) -> BackendResult<Box<dyn Backend>> {
    match url.scheme {
        #[cfg(feature = "gcs")]
        Scheme::Gcs => crate::remote::open_gcs_backend(url),
        #[cfg(feature = "s3")]
        Scheme::S3 => crate::remote::open_s3_backend(url),
        #[cfg(feature = "hdfs")]
        Scheme::Hdfs => crate::remote::open_hdfs_backend(url),
        #[allow(unreachable_patterns, reason = "reachable only if a feature is off")]
        _ => Err(ErrorKind::other(
            "this build does not support the URL scheme; build with the feature `remote`",
        )),
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        let is_empty = path.as_os_str().is_empty();
        let path = if is_empty { Path::new(".") } else { path };
        Self(Address::Local(path.into()), WriteGuard::default())
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        path.as_path().into()
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Address::Local(path) => path.display().fmt(f),
            Address::Remote(url) => url.fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}
