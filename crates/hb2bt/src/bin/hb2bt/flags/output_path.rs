//! The value of a flag that accepts either a file or a directory.

use anyhow::Result;
use hb2bt::Location;

pub struct OutputPath {
    pub location: Location,
    /// Whether the path ends in `/` or names an existing directory.
    pub is_directory: bool,
}

impl OutputPath {
    /// Parses `text` and queries the storage backend for the type of the path.
    pub fn resolve(text: &str) -> Result<Self> {
        let location = Location::parse(text)?;
        let is_directory =
            text.ends_with('/') || location.stat()?.is_some_and(|entry| entry.is_dir);
        Ok(Self {
            location,
            is_directory,
        })
    }
}
