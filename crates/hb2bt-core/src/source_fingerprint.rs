//! The identity of a source's cells, which is computed on demand if that requires reading them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::{Job, Result, compute_fingerprint};

type ContentHasher = dyn Fn(&Job) -> Result<String> + Send + Sync;

/// A value that differs whenever a source's cells can differ, and is the same on every machine.
///
/// A job that stores or compares the value calls [`resolve`](Self::resolve) first. Clones share
/// the result.
#[derive(Clone, Default)]
pub struct SourceFingerprint {
    /// The value that metadata alone determines.
    initial_value: String,
    content: Option<(Arc<OnceLock<String>>, Arc<ContentHasher>)>,
}

impl SourceFingerprint {
    /// Creates the fingerprint of files whose metadata does not determine their content.
    /// `listing_fingerprint` covers their names, sizes and modification times.
    pub fn from_content(
        listing_fingerprint: String,
        hash_content: impl Fn(&Job) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            initial_value: listing_fingerprint,
            content: Some((Arc::default(), Arc::new(hash_content))),
        }
    }

    /// Returns the fingerprint of the same files when they are read with the additional `setting`.
    #[must_use]
    pub fn with_setting(&self, setting: &'static str) -> Self {
        let add_setting = move |value: &str| compute_fingerprint([value, setting]);
        let (initial_value, files) = (add_setting(&self.initial_value), self.clone());
        match self.content {
            Some(_) => Self::from_content(initial_value, move |job| {
                files.resolve(job).map(add_setting)
            }),
            None => initial_value.into(),
        }
    }

    /// Returns the final value. The first call may read all of the source's data.
    pub fn resolve(&self, job: &Job) -> Result<&str> {
        if let Some((value, hash_content)) = &self.content
            && value.get().is_none()
        {
            value.set(hash_content(job)?).ok();
        }
        Ok(self.as_str())
    }

    /// The final value or, until [`resolve`](Self::resolve) has computed it, the listing
    /// fingerprint.
    pub fn as_str(&self) -> &str {
        let resolved = self.content.as_ref().and_then(|(value, _)| value.get());
        resolved.unwrap_or(&self.initial_value)
    }

    /// The listing fingerprint of a source that has one. Release 0.1.0 stored it in checkpoints
    /// and launch files.
    pub fn legacy_value(&self) -> Option<&str> {
        self.content.as_ref().map(|_| &*self.initial_value)
    }

    /// Whether the fingerprint `stored` by any release identifies this source.
    pub fn matches_stored(&self, stored: &str) -> bool {
        stored == self.as_str() || stored == self.initial_value
    }
}

impl From<String> for SourceFingerprint {
    /// Creates a fingerprint that is known without reading any data.
    fn from(value: String) -> Self {
        Self {
            initial_value: value,
            content: None,
        }
    }
}

impl fmt::Debug for SourceFingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
