//! Random-access and sequential readers of a store file's bytes, which follow the file if it moves.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use hb2bt_storage::{ChecksumFile, VerifiedReader};
use hfile_parse::ByteSource;
use parking_lot::Mutex;
use snapshot_manifest::LocatedFile;

use crate::{Location, Result};

/// Returns a file's current location and size. A reader calls it again if the file disappears, as
/// happens when a running cluster moves the file to its archive.
pub(crate) type FileResolver = Arc<dyn Fn() -> Result<LocatedFile> + Send + Sync>;

/// Returns the file's new location if `error` is "not found". Otherwise returns `error`.
fn resolve_moved_file(
    error: hb2bt_storage::Error,
    resolver: &FileResolver,
) -> io::Result<Location> {
    if !error.is_not_found() {
        return Err(io::Error::other(error));
    }
    resolver()
        .map(|file| file.location)
        .map_err(io::Error::other)
}

/// The bytes of a file from `offset` on.
#[derive(Default)]
struct FileChunk {
    offset: u64,
    bytes: Vec<u8>,
}

impl FileChunk {
    fn contains(&self, range: &Range<u64>) -> bool {
        self.offset <= range.start && range.end <= self.offset + self.bytes.len() as u64
    }
}

/// An LRU cache that all [`RandomAccessReader`]s of one file share, because adjacent partitions
/// need the same index blocks.
#[derive(Default)]
pub(crate) struct IndexBlockCache(Mutex<VecDeque<Arc<FileChunk>>>);

impl IndexBlockCache {
    /// Two adjacent leaf index blocks and their parent.
    const CAPACITY: usize = 3;
    /// The size of a full cache. HBase ends an index block at 128 KiB.
    pub const MEMORY_BYTES: usize = Self::CAPACITY * (128 << 10);

    fn get_chunk(&self, range: &Range<u64>) -> Option<Arc<FileChunk>> {
        let mut chunks = self.0.lock();
        let index = chunks.iter().position(|chunk| chunk.contains(range))?;
        let chunk = chunks.remove(index)?;
        chunks.push_front(chunk.clone());
        Some(chunk)
    }

    fn insert_chunk(&self, chunk: Arc<FileChunk>) {
        let mut chunks = self.0.lock();
        chunks.retain(|cached| cached.offset != chunk.offset);
        chunks.push_front(chunk);
        chunks.truncate(Self::CAPACITY);
    }
}

/// Reads exactly the requested byte ranges, and buffers the last one.
pub(crate) struct RandomAccessReader {
    location: Location,
    resolver: FileResolver,
    last_chunk: Arc<FileChunk>,
    cache: Option<Arc<IndexBlockCache>>,
}

impl RandomAccessReader {
    pub fn new(
        location: &Location,
        resolver: &FileResolver,
        cache: Option<Arc<IndexBlockCache>>,
    ) -> Self {
        Self {
            location: location.clone(),
            resolver: resolver.clone(),
            last_chunk: Arc::default(),
            cache,
        }
    }

    fn read_chunk(&mut self, range: Range<u64>) -> io::Result<Arc<FileChunk>> {
        if let Some(chunk) = self
            .cache
            .as_ref()
            .and_then(|cache| cache.get_chunk(&range))
        {
            return Ok(chunk);
        }
        let offset = range.start;
        let bytes = self.location.read_range(range.clone()).or_else(|error| {
            self.location = resolve_moved_file(error, &self.resolver)?;
            self.location.read_range(range).map_err(io::Error::other)
        })?;
        let chunk = Arc::new(FileChunk { offset, bytes });
        if let Some(cache) = &self.cache {
            cache.insert_chunk(chunk.clone());
        }
        Ok(chunk)
    }
}

impl ByteSource for RandomAccessReader {
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        let range = offset..offset + length as u64;
        if !self.last_chunk.contains(&range) {
            self.last_chunk = self.read_chunk(range)?;
        }
        Ok(&self.last_chunk.bytes[(offset - self.last_chunk.offset) as usize..][..length])
    }
}

/// Reads one byte range in ascending order, with read-ahead.
pub(crate) struct SequentialReader {
    reader: VerifiedReader,
    checksums: Option<ChecksumFile>,
    end_offset: u64,
    buffer_bytes: usize,
    resolver: FileResolver,
}

impl SequentialReader {
    pub fn new(
        location: &Location,
        resolver: &FileResolver,
        range: Range<u64>,
        buffer_bytes: usize,
        checksums: Option<ChecksumFile>,
    ) -> Self {
        Self {
            end_offset: range.end,
            reader: VerifiedReader::new(location, range, buffer_bytes, checksums),
            checksums,
            buffer_bytes,
            resolver: resolver.clone(),
        }
    }
}

impl ByteSource for SequentialReader {
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        if let Err(error) = self.reader.read_at(offset, length) {
            let location = resolve_moved_file(error, &self.resolver)?;
            self.reader = VerifiedReader::new(
                &location,
                offset..self.end_offset,
                self.buffer_bytes,
                self.checksums,
            );
        }
        // The borrow checker rejects returning the first call's slice. If that call succeeded, this
        // one reads from the buffer.
        self.reader
            .read_at(offset, length)
            .map_err(io::Error::other)
    }
}
