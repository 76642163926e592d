//! The traits that each storage backend implements.

use std::ops::Range;

use crate::error::BackendResult;
use crate::{Entry, WriteOptions};

/// One file or directory in a storage system. The contracts are those of [`crate::Location`].
pub(crate) trait Backend {
    /// Returns the children of the directory, unsorted.
    fn list(&self) -> BackendResult<Vec<Entry>>;
    fn stat(&self) -> BackendResult<Entry>;
    fn read(&self, max_bytes: u64) -> BackendResult<Vec<u8>>;
    fn open_reader(&self, range: Range<u64>, buffer_bytes: usize) -> Box<dyn BackendReader>;
    fn create(&self, options: WriteOptions) -> BackendResult<Box<dyn BackendWriter>>;
    fn remove(&self) -> BackendResult<()>;
    fn remove_all(&self) -> BackendResult<()>;
    fn remove_empty_directory(&self) -> BackendResult<()>;
    /// Returns false, without any change, if the caller must copy the file's bytes itself.
    fn rename_descendant(&self, from: &str, to: &str) -> BackendResult<bool>;
}

/// Reads one version of a file, and fails if the file is modified.
pub(crate) trait BackendReader: Send + Sync {
    /// Reads the next part of the range passed to [`Backend::open_reader`]. `request.offset` never
    /// precedes the end of the bytes already returned.
    ///
    /// Writes at least `request.min_len` bytes to `buffer[buffer_offset..]` and returns their
    /// count. `buffer` grows only once the file is known to be long enough, because the requested
    /// length may come from corrupt data.
    fn read_next(
        &mut self,
        request: ReadRequest,
        buffer: &mut Vec<u8>,
        buffer_offset: usize,
    ) -> BackendResult<usize>;

    /// Reads exactly `range`, without affecting the read-ahead.
    fn read_range(&mut self, range: Range<u64>) -> BackendResult<Vec<u8>>;
}

/// A request for `min_len` to `max_len` bytes, starting at `offset`.
#[derive(Clone, Copy)]
pub(crate) struct ReadRequest {
    pub offset: u64,
    pub min_len: usize,
    pub max_len: usize,
}

/// Returns `buffer[offset..offset + len]`, growing `buffer` if necessary. Callers keep its length
/// between calls, so each byte is zeroed only once.
pub(crate) fn reserve_slice(buffer: &mut Vec<u8>, offset: usize, len: usize) -> &mut [u8] {
    let end = offset + len;
    if buffer.len() < end {
        buffer.reserve_exact(end - buffer.len());
        buffer.resize(end, 0);
    }
    &mut buffer[offset..end]
}

/// Writes one file. Dropping the writer before `commit` discards the data.
pub(crate) trait BackendWriter: Send + Sync {
    fn write(&mut self, bytes: &[u8]) -> BackendResult<()>;
    fn commit(self: Box<Self>) -> BackendResult<()>;
}
