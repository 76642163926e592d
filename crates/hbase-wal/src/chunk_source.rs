//! Reads byte ranges of files that may still be growing.

use std::{fmt, io};

use hb2bt_storage::Location;

/// The result of [`ChunkSource::read_chunk`].
#[derive(Debug)]
pub struct Chunk {
    /// The bytes at the requested offset. Empty only if no further byte is readable.
    pub bytes: Vec<u8>,
    /// The size of the file.
    pub file_size: u64,
    /// Whether `file_size` includes every byte that the writer has synced, even if the file is
    /// open.
    pub is_size_current: bool,
}

/// Read-only access to log files. Implement it to read open files through another protocol.
pub trait ChunkSource: Send + Sync + fmt::Debug {
    /// Reads up to `max_bytes` of `file`, starting at `offset`, which may exceed the file's size.
    /// Fails with [`io::ErrorKind::NotFound`] if `file` does not exist.
    fn read_chunk(&self, file: &Location, offset: u64, max_bytes: usize) -> io::Result<Chunk>;
}

/// Reads through `hb2bt-storage`.
///
/// An HDFS name node does not track the size of a block that is being written, so the chunks of an
/// `hdfs://` file never have [`Chunk::is_size_current`].
#[derive(Clone, Copy, Debug, Default)]
pub struct StorageSource;

impl ChunkSource for StorageSource {
    fn read_chunk(&self, file: &Location, offset: u64, max_bytes: usize) -> io::Result<Chunk> {
        let file_size = file.stat()?.ok_or(io::ErrorKind::NotFound)?.size;
        let end = file_size.min(offset.saturating_add(max_bytes as u64));
        let bytes = match (offset < end).then(|| file.read_range(offset..end)) {
            None => Vec::new(),
            // The file shrank after `stat`, or HDFS lists bytes of an open block that it does not
            // serve.
            Some(Err(error)) if error.is_unexpected_eof() => Vec::new(),
            Some(result) => result?,
        };
        Ok(Chunk {
            bytes,
            file_size,
            is_size_current: !file.to_string().starts_with("hdfs://"),
        })
    }
}
