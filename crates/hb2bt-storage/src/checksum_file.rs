//! Verifies a file against the checksum file `.NAME.crc` that Hadoop's local file system writes.
//!
//! ```text
//! "crc\0" | u32 bytes per checksum | u32 CRC-32 of each chunk of that many bytes
//! ```
//!
//! Integers are big-endian, and the last chunk may be shorter.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use crate::error::ErrorKind;
use crate::{Error, Location, RangeReader, Result};

const MAGIC: &[u8] = b"crc\0";
const HEADER_BYTES: u64 = 8;
const CHECKSUM_BYTES: u64 = 4;
/// Bounds the buffer for one chunk. Hadoop's default is 512 bytes.
const MAX_CHUNK_BYTES: u64 = 16 << 20;
/// The number of bytes that a sequential read verifies at a time.
const BATCH_BYTES: u64 = 64 << 10;

/// The layout of a checksum file whose size matches the size of its data file.
#[derive(Clone, Copy, Debug)]
pub struct ChecksumFile {
    chunk_bytes: u64,
    data_size: u64,
}

impl ChecksumFile {
    /// Reads the header of the checksum file of `data`, a file of `data_size` bytes. Returns `None`
    /// if the checksum file is missing or empty, which Hadoop also accepts.
    pub fn find(data: &Location, data_size: u64) -> Result<Option<Self>> {
        let location = locate_checksums(data);
        let Some(entry) = location.stat()?.filter(|entry| entry.size > 0) else {
            return Ok(None);
        };
        let header = location.read_range(0..entry.size.min(HEADER_BYTES))?;
        let chunk_bytes = (header.strip_prefix(MAGIC))
            .and_then(|bytes| Some(u64::from(u32::from_be_bytes(bytes.try_into().ok()?))))
            .filter(|chunk_bytes| (1..=MAX_CHUNK_BYTES).contains(chunk_bytes))
            .ok_or_else(|| build_error(data, "its checksum file has an invalid header"))?;
        let checksums = Self {
            chunk_bytes,
            data_size,
        };
        let expected_size = checksums.to_checksum_offset(data_size);
        if entry.size != expected_size {
            let reason = format!(
                "the file has {data_size} bytes, so its checksum file should have {expected_size} \
                 bytes, but it has {}",
                entry.size
            );
            return Err(build_error(data, &reason));
        }
        Ok(Some(checksums))
    }

    /// Reads `range` of `data`, and fails if a chunk that overlaps it does not match its checksum.
    pub fn verify_range(self, data: &Location, range: Range<u64>) -> io::Result<()> {
        let mut reader = VerifiedReader::new(data, range, 4 << 20, Some(self));
        io::copy(&mut reader, &mut io::sink()).map(drop)
    }

    /// Extends `range` to whole chunks.
    fn align(self, range: &Range<u64>) -> Range<u64> {
        let end = range.end.checked_next_multiple_of(self.chunk_bytes);
        let end = end.unwrap_or(u64::MAX).min(self.data_size).max(range.end);
        range.start - range.start % self.chunk_bytes..end
    }

    /// Returns the offset of the checksum of the first chunk at or after `data_offset`.
    fn to_checksum_offset(self, data_offset: u64) -> u64 {
        let chunk_index = data_offset.div_ceil(self.chunk_bytes);
        chunk_index
            .saturating_mul(CHECKSUM_BYTES)
            .saturating_add(HEADER_BYTES)
    }
}

/// Verifies consecutive chunks of one data file.
struct Verifier {
    layout: ChecksumFile,
    checksums: RangeReader,
}

impl Verifier {
    fn new(
        data: &Location,
        layout: ChecksumFile,
        chunks: &Range<u64>,
        buffer_bytes: usize,
    ) -> Self {
        let range = layout.to_checksum_offset(chunks.start)..layout.to_checksum_offset(chunks.end);
        Self {
            layout,
            checksums: locate_checksums(data).reader(range, buffer_bytes / 16),
        }
    }

    /// Returns the offset of the first chunk of `bytes`, which start at the chunk boundary `offset`,
    /// that does not match its checksum.
    fn find_mismatch(&mut self, offset: u64, bytes: &[u8]) -> Result<Option<u64>> {
        let chunks = bytes.chunks(self.layout.chunk_bytes as usize);
        let start = self.layout.to_checksum_offset(offset);
        let expected = (self.checksums).read_at(start, chunks.len() * CHECKSUM_BYTES as usize)?;
        let hasher = crc32fast::Hasher::new();
        let index = chunks
            .zip(expected.as_chunks().0)
            .position(|(chunk, expected)| {
                let mut hasher = hasher.clone();
                hasher.update(chunk);
                hasher.finalize() != u32::from_be_bytes(*expected)
            });
        Ok(index.map(|index| offset + index as u64 * self.layout.chunk_bytes))
    }
}

/// A [`RangeReader`] that returns no byte before it has verified the byte's chunk.
pub struct VerifiedReader {
    data: RangeReader,
    /// `None` if the file has no checksum file.
    verifier: Option<Verifier>,
    /// The chunks that were verified last, which are still in the buffer of `data`.
    verified: Range<u64>,
    /// The bytes that [`Read`] has not returned.
    remaining: Range<u64>,
}

impl VerifiedReader {
    /// Like [`Location::reader`]. The reader verifies nothing if `checksums` is `None`.
    pub fn new(
        data: &Location,
        range: Range<u64>,
        buffer_bytes: usize,
        checksums: Option<ChecksumFile>,
    ) -> Self {
        let chunks = checksums.map_or(range.clone(), |layout| layout.align(&range));
        Self {
            verifier: checksums.map(|layout| Verifier::new(data, layout, &chunks, buffer_bytes)),
            data: data.reader(chunks, buffer_bytes),
            verified: 0..0,
            remaining: range,
        }
    }

    /// Like [`RangeReader::read_at`].
    #[inline]
    pub fn read_at(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        if self.verifier.is_some() {
            self.verify_chunks(offset..offset.saturating_add(len as u64))?;
        }
        self.data.read_at(offset, len)
    }

    fn verify_chunks(&mut self, range: Range<u64>) -> Result<()> {
        let is_verified = self.verified.start <= range.start && range.end <= self.verified.end;
        let Some(verifier) = self.verifier.as_mut().filter(|_| !is_verified) else {
            return Ok(());
        };
        let chunks = verifier.layout.align(&range);
        self.verified = 0..0;
        let bytes = self
            .data
            .read_at(chunks.start, (chunks.end - chunks.start) as usize)?;
        if let Some(offset) = verifier.find_mismatch(chunks.start, bytes)? {
            return Err(build_mismatch_error(self.data.location(), offset));
        }
        self.verified = chunks;
        Ok(())
    }
}

impl BufRead for VerifiedReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.verifier.is_none() {
            return self.data.fill_buf();
        }
        let Range { start, end } = self.remaining;
        if start >= end {
            return Ok(&[]);
        }
        let batch_end = match self.verified.contains(&start) {
            true => self.verified.end,
            false => start + BATCH_BYTES,
        };
        Ok(self.read_at(start, (batch_end.min(end) - start) as usize)?)
    }

    fn consume(&mut self, amount: usize) {
        self.remaining.start += amount as u64;
        self.data.consume(amount);
    }
}

impl Read for VerifiedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl Location {
    /// Reads the entire file, and verifies it against its [`ChecksumFile`] if it has one. A file
    /// over `max_bytes` is an error.
    pub fn read_verified(&self, max_bytes: u64) -> Result<Vec<u8>> {
        let bytes = self.read_at_most(max_bytes)?;
        let size = bytes.len() as u64;
        if let Some(layout) = ChecksumFile::find(self, size)?
            && let Some(offset) =
                Verifier::new(self, layout, &(0..size), 1 << 20).find_mismatch(0, &bytes)?
        {
            return Err(build_mismatch_error(self, offset));
        }
        Ok(bytes)
    }
}

fn locate_checksums(data: &Location) -> Location {
    let directory = data.parent().unwrap_or_else(|| data.clone());
    directory.join(&format!(".{}.crc", data.name()))
}

fn build_mismatch_error(data: &Location, offset: u64) -> Error {
    build_error(
        data,
        &format!("the checksum of the chunk at byte {offset} does not match"),
    )
}

fn build_error(data: &Location, reason: &str) -> Error {
    ErrorKind::other(format!(
        "{reason}; copy the file and .{0}.crc again, or delete .{0}.crc if you have edited the file",
        data.name()
    ))
    .with_location(data)
}
