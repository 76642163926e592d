//! The metadata of a file or directory.

use std::time::SystemTime;

/// The name prefix of a file until it is committed. Hadoop's tools skip names with a leading dot.
pub(crate) const TEMPORARY_PREFIX: &str = ".hb2bt-unfinished-";

/// The metadata of a file or directory, as returned by a listing or a stat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The last component of the path.
    pub name: String,
    /// Whether the entry is a directory.
    pub is_dir: bool,
    /// The file size in bytes, or 0 for a directory.
    pub size: u64,
    /// The modification time of a file. For a directory it is the Unix epoch, because object stores
    /// record no time for directories.
    pub modified: SystemTime,
    /// An object store's entity tag, without quotes. It changes whenever the content changes.
    pub etag: Option<String>,
}

impl Entry {
    /// Whether the entry is the temporary file of an [`AtomicFileWriter`](crate::AtomicFileWriter)
    /// that is still open or whose process was killed.
    pub fn is_temporary(&self) -> bool {
        self.name.starts_with(TEMPORARY_PREFIX)
    }

    pub(crate) fn new_directory(name: &str) -> Self {
        Self {
            is_dir: true,
            ..Self::new_file(name, 0, SystemTime::UNIX_EPOCH)
        }
    }

    pub(crate) fn new_file(name: &str, size: u64, modified: SystemTime) -> Self {
        Self {
            name: name.to_owned(),
            is_dir: false,
            size,
            modified,
            etag: None,
        }
    }
}
