//! Buffered sequential reads of a byte range of a file.

use std::ops::Range;
use std::{fmt, io};

use crate::backend::{BackendReader, ReadRequest};
use crate::error::{BackendResult, ErrorKind};
use crate::{Location, Result};

/// Small enough that the bytes are still in the CPU cache when they are decoded.
const WINDOW_BYTES: usize = 256 << 10;
const MIN_WINDOW_BYTES: usize = 4 << 10;

/// Reads a byte range of a file sequentially, and returns slices of its internal buffer.
///
/// The reader prefetches, but never past the range, and keeps no file descriptor open between
/// calls. It is an error if the file is modified between two reads.
///
/// [`io::Read`] and [`io::BufRead`] return the range in order, from a position that
/// [`read_at`](Self::read_at) does not affect. They fail if the file ends before the range does.
pub struct RangeReader {
    location: Location,
    range: Range<u64>,
    buffer_bytes: usize,
    /// `None` if opening the backend failed. The next read retries, and reports the error.
    backend_reader: Option<Box<dyn BackendReader>>,
    /// Starts with the file's bytes in `window_range`.
    window: Vec<u8>,
    window_range: Range<u64>,
    /// The result of the last read that could not use `window`.
    random_read_buffer: Vec<u8>,
    /// The file offset of the next byte that [`io::Read`] returns.
    position: u64,
}

impl RangeReader {
    pub(crate) fn new(location: Location, range: Range<u64>, buffer_bytes: usize) -> Self {
        let mut reader = Self {
            location,
            buffer_bytes: buffer_bytes.max(MIN_WINDOW_BYTES),
            backend_reader: None,
            window: Vec::new(),
            window_range: range.start..range.start,
            random_read_buffer: Vec::new(),
            position: range.start,
            range,
        };
        reader.backend_reader = reader.take_backend_reader().ok();
        reader
    }

    /// The file being read.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Returns exactly `len` bytes, starting at the file offset `offset`.
    ///
    /// Reads are fast as long as `offset` never decreases. A read that starts before the buffered
    /// bytes, or ends after the reader's range, makes a separate request.
    #[inline]
    pub fn read_at(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let end = offset.saturating_add(len as u64);
        if offset < self.window_range.start || end > self.window_range.end {
            return self.fetch_range(offset..end).map(|data| &data[..len]);
        }
        Ok(&self.slice_window_from(offset)[..len])
    }

    #[inline]
    fn slice_window_from(&self, offset: u64) -> &[u8] {
        let start = self.window_range.start;
        &self.window[(offset - start) as usize..(self.window_range.end - start) as usize]
    }

    /// Returns the bytes in `requested`, followed by any further buffered bytes.
    fn fetch_range(&mut self, requested: Range<u64>) -> Result<&[u8]> {
        self.random_read_buffer = Vec::new();
        if requested.end == u64::MAX {
            return Err(ErrorKind::UnexpectedEof {
                required_size: u64::MAX,
            }
            .with_location(&self.location));
        } else if requested.is_empty() {
            return Ok(&[]);
        }
        let is_sequential =
            self.window_range.start <= requested.start && requested.end <= self.range.end;
        let result = self.take_backend_reader().and_then(|mut backend_reader| {
            let result = if is_sequential {
                self.slide_window(&mut *backend_reader, requested)
            } else {
                backend_reader
                    .read_range(requested)
                    .map(|data| self.random_read_buffer = data)
            };
            self.backend_reader = Some(backend_reader);
            result
        });
        match result {
            Err(error) => Err(error.with_location(&self.location)),
            Ok(()) if is_sequential => Ok(self.slice_window_from(self.window_range.start)),
            Ok(()) => Ok(&self.random_read_buffer),
        }
    }

    /// Moves the window to start at `requested.start` and cover `requested`, reusing buffered
    /// bytes.
    fn slide_window(
        &mut self,
        backend_reader: &mut dyn BackendReader,
        requested: Range<u64>,
    ) -> BackendResult<()> {
        let len = (requested.end - requested.start) as usize;
        let reused_len = self.window_range.end.saturating_sub(requested.start) as usize;
        let filled_len = (self.window_range.end - self.window_range.start) as usize;
        self.window
            .copy_within(filled_len - reused_len..filled_len, 0);
        self.window_range = requested.start..requested.start + reused_len as u64;

        let default_size = WINDOW_BYTES.min(self.buffer_bytes) as u64;
        let window_size = (default_size.min(self.range.end - requested.start) as usize).max(len);
        if self.window.len() > self.buffer_bytes.max(window_size) {
            self.window.truncate(window_size);
            self.window.shrink_to_fit();
        }
        let request = ReadRequest {
            offset: self.window_range.end,
            min_len: len - reused_len,
            max_len: window_size - reused_len,
        };
        self.window_range.end +=
            backend_reader.read_next(request, &mut self.window, reused_len)? as u64;
        Ok(())
    }

    fn take_backend_reader(&mut self) -> BackendResult<Box<dyn BackendReader>> {
        if let Some(backend_reader) = self.backend_reader.take() {
            return Ok(backend_reader);
        }
        let backend = self.location.open_backend()?;
        Ok(backend.open_reader(self.range.clone(), self.buffer_bytes))
    }
}

impl io::BufRead for RangeReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.range.end {
            return Ok(&[]);
        }
        if self.window_range.contains(&self.position) {
            return Ok(self.slice_window_from(self.position));
        }
        // Bytes before the window are not prefetched, so reading one at a time would be slow.
        let distance_to_window = self.window_range.start.saturating_sub(self.position);
        let len = distance_to_window.clamp(1, MIN_WINDOW_BYTES as u64);
        Ok(self.fetch_range(self.position..self.position + len)?)
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount as u64;
    }
}

impl io::Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = io::BufRead::fill_buf(self)?.read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl fmt::Debug for RangeReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RangeReader({:?}, {:?})", self.location, self.range)
    }
}
