//! One data file of a source.

use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use hb2bt_core::{Error, Result};
use hb2bt_storage::{ChecksumFile, Entry, Location, VerifiedReader};

/// The first bytes of an HFile that has cells, with any encoding.
const DATA_BLOCK_MAGIC: &[u8] = b"DATABLK";

/// A data file, with the size and modification time that it had when it was listed.
#[derive(Clone)]
pub(crate) struct SourceFile {
    pub location: Location,
    pub size: u64,
    /// The family of an HFile's cells.
    pub family: Option<String>,
    /// A value that identifies the content, if one is known without reading the file.
    pub content_id: Option<String>,
    /// Set by the first call of `open_reader`.
    checksums: OnceLock<Option<ChecksumFile>>,
    modified_since_epoch: Duration,
}

impl SourceFile {
    pub fn new(location: Location, entry: &Entry) -> Self {
        Self {
            content_id: (entry.etag.as_ref()).map(|etag| identify_object(&location, etag)),
            family: None,
            location,
            size: entry.size,
            checksums: OnceLock::new(),
            modified_since_epoch: (entry.modified.duration_since(UNIX_EPOCH)).unwrap_or_default(),
        }
    }

    /// Describes the file's family, name and size. The directory is excluded, because machines can
    /// mount it at different paths. Stored checkpoints depend on this format.
    pub fn describe_name(&self) -> String {
        let (name, size) = (self.location.name(), self.size);
        match &self.family {
            Some(family) => format!("{family} {name} {size}"),
            None => format!("{name} {size}"),
        }
    }

    /// Appends the modification time to [`describe_name`](Self::describe_name).
    pub fn describe_listing(&self) -> String {
        let nanos = self.modified_since_epoch.as_nanos();
        format!("{} {nanos}", self.describe_name())
    }

    /// Opens the file from `offset` to its end. Fails if the file has changed since it was listed,
    /// which would invalidate the offsets and samples of an earlier pass. The reader verifies
    /// Hadoop's checksum file, if there is one.
    pub fn open_reader(&self, offset: u64, buffer_bytes: usize) -> Result<VerifiedReader> {
        self.check_unchanged()?;
        let checksums = match self.checksums.get() {
            Some(&checksums) => checksums,
            None => ChecksumFile::find(&self.location, self.size)?,
        };
        self.checksums.get_or_init(|| checksums);
        Ok(VerifiedReader::new(
            &self.location,
            offset..self.size,
            buffer_bytes,
            checksums,
        ))
    }

    /// Fails if the file's size or modification time has changed since it was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        let entry = self.location.stat()?;
        let current = entry.map(|entry| Self::new(self.location.clone(), &entry).version());
        if current != Some(self.version()) {
            return Err(self.build_error(
                "the file changed during the job; try again once nothing writes to it",
            ));
        }
        Ok(())
    }

    /// The size and modification time. A remote time is truncated to seconds, because an object
    /// store can report it with more precision in a listing than for a single object.
    fn version(&self) -> (u64, Duration) {
        let modified = self.modified_since_epoch;
        match self.location.is_remote() {
            true => (self.size, Duration::from_secs(modified.as_secs())),
            false => (self.size, modified),
        }
    }

    /// Builds an error that names this file.
    pub fn build_error(&self, message: impl ToString) -> Error {
        Error::from_file(&self.location, message)
    }
}

/// An entity tag is either an MD5 digest of the content or of its parts, or an opaque version that
/// is meaningful only for its own URL.
fn identify_object(location: &Location, etag: &str) -> String {
    match starts_with_128_bit_hex(etag) {
        true => format!("etag {etag}"),
        false => format!("etag {etag} of {location}"),
    }
}

/// Whether `text` starts with 32 hexadecimal digits, like an MD5 digest or an HFile's name.
pub(crate) fn starts_with_128_bit_hex(text: &str) -> bool {
    (text.as_bytes().get(..32)).is_some_and(|prefix| prefix.iter().all(u8::is_ascii_hexdigit))
}

/// Returns the files among the `entries` of `directory` that are not hidden.
pub(crate) fn list_data_files(directory: &Location, entries: &[Entry]) -> Vec<SourceFile> {
    (entries.iter())
        .filter(|entry| !entry.is_dir && !is_hidden(entry))
        .map(|entry| SourceFile::new(directory.join(&entry.name), entry))
        .collect()
}

/// Whether any file in `directory` starts like an HFile, as even a truncated one does.
pub(crate) fn has_data_blocks(directory: &Location) -> Result<bool> {
    let magic_length = DATA_BLOCK_MAGIC.len() as u64;
    for file in list_data_files(directory, &directory.list()?) {
        if file.size >= magic_length
            && file.location.read_range(0..magic_length)? == DATA_BLOCK_MAGIC
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether Hadoop's input formats ignore `entry`, or it is an S3 directory marker.
pub(crate) fn is_hidden(entry: &Entry) -> bool {
    entry.name.starts_with(['.', '_']) || entry.name.ends_with("_$folder$")
}

pub(crate) fn is_any_remote(files: &[SourceFile]) -> bool {
    files.iter().any(|file| file.location.is_remote())
}

pub(crate) fn sum_sizes(files: &[SourceFile]) -> u64 {
    files.iter().map(|file| file.size).sum()
}
