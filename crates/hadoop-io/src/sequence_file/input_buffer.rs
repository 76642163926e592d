//! A buffered reader that returns borrowed slices and tracks its file offset.

use std::io::{self, Read};

use super::ErrorKind;
use crate::vlong;

const INITIAL_BUFFER_LEN: usize = 64 << 10;

pub(super) struct InputBuffer<R> {
    source: R,
    buffer: Vec<u8>,
    /// `buffer[start..end]` has been read from `source` but not yet consumed.
    start: usize,
    end: usize,
    /// The file offset of `buffer[start]`.
    offset: u64,
}

impl<R: Read> InputBuffer<R> {
    pub fn new(source: R, offset: u64) -> Self {
        InputBuffer {
            source,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            offset,
        }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns the buffered bytes without consuming them: at least `min_len`, except at end of
    /// file.
    #[inline]
    pub fn peek(&mut self, min_len: usize) -> io::Result<&[u8]> {
        if self.end - self.start < min_len {
            self.refill(min_len)?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn refill(&mut self, min_len: usize) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < min_len {
            // `min_len` is an untrusted length from the file, so the buffer grows only as data
            // arrives.
            if self.end == self.buffer.len() {
                let len = min_len.min(2 * self.end).max(INITIAL_BUFFER_LEN);
                self.buffer.reserve_exact(len - self.end);
                self.buffer.resize(len, 0);
            }
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(len) => self.end += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Consumes and returns exactly `len` bytes.
    #[inline]
    pub fn read_bytes(&mut self, len: usize) -> Result<&[u8], ErrorKind> {
        let available_len = self.peek(len)?.len();
        if available_len < len {
            return Err(ErrorKind::Truncated {
                file_len: self.offset + available_len as u64,
            });
        }
        self.start += len;
        self.offset += len as u64;
        Ok(&self.buffer[self.start - len..self.start])
    }

    /// Reads a length or count encoded as a big-endian `i32`.
    pub fn read_len(&mut self) -> Result<usize, ErrorKind> {
        let bytes = self.read_bytes(4)?.try_into().expect("four bytes");
        validate_len(Some(i32::from_be_bytes(bytes).into()))
    }

    /// Reads a length or count encoded as a Hadoop vlong.
    pub fn read_vlong_len(&mut self) -> Result<usize, ErrorKind> {
        let encoded_len = self
            .peek(1)?
            .first()
            .map_or(1, |&first_byte| vlong::encoded_len(first_byte));
        validate_len(vlong::read(&mut self.read_bytes(encoded_len)?))
    }

    /// Advances to the next occurrence of `needle`. Returns whether it starts before `end_offset`.
    pub fn skip_to(&mut self, needle: &[u8], end_offset: u64) -> Result<bool, ErrorKind> {
        let finder = memchr::memmem::Finder::new(needle);
        while self.offset < end_offset {
            let window = self.peek(needle.len())?;
            if let Some(match_offset) = finder.find(window) {
                self.read_bytes(match_offset)?;
                return Ok(self.offset < end_offset);
            }
            let Some(excess_len) = window.len().checked_sub(needle.len()) else {
                break;
            };
            self.read_bytes(excess_len + 1)?;
        }
        Ok(false)
    }
}

/// Converts a decoded length to `usize` if it is a non-negative Java `int`.
pub(super) fn validate_len(value: Option<i64>) -> Result<usize, ErrorKind> {
    match value {
        Some(len @ 0..=0x7FFF_FFFF) => Ok(len as usize),
        _ => Err(ErrorKind::Corrupt(
            "a length field is missing or out of range",
        )),
    }
}
