//! Reads one log file, which may grow or move.

use std::io;

use hb2bt_storage::Location;

use super::log_file::{LogDirectory, LogFile};
use crate::chunk_source::Chunk;
use crate::error::{Error, ErrorKind, Result};
use crate::format::{DecodeStatus, Decoder, Entry, Header, TRAILER};
use crate::options::Options;

/// The reason that a [`FileReader`] has no further entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    /// The file ends with its trailer.
    Closed,
    /// The file is archived and has no trailer, because its writer failed. It will not grow.
    Abandoned,
    /// The file has no trailer and may grow. All complete entries so far were returned.
    Open,
    /// The file has no trailer, and may have entries that the source cannot read until it closes.
    Unreadable,
}

/// Reads the entries of one file.
///
/// At the end of an open file, [`next_entry`](Self::next_entry) returns `None`, and a later call
/// returns any entries that were completed since. A call that failed can be retried.
#[derive(Debug)]
pub struct FileReader {
    options: Options,
    /// The paths at which the file can be, in the order in which it moves.
    candidate_paths: Vec<(LogDirectory, Location)>,
    /// The index in `candidate_paths` of the path at which the file was last found.
    path_index: usize,
    decoder: Decoder,
    start_offset: u64,
    file_size: u64,
    /// The last bytes that were read, at most as many as a trailer has.
    last_bytes: Vec<u8>,
    state: FileState,
}

impl FileReader {
    /// Creates a reader of the file at a fixed `location`. Performs no I/O.
    pub fn new(location: Location, options: Options) -> Self {
        Self::from_paths(vec![(LogDirectory::Active, location)], 0, options)
    }

    /// Creates a reader that follows `file` to the `-splitting` directory and to `oldWALs`.
    pub fn from_log_file(file: &LogFile, options: Options) -> Self {
        Self::from_paths(file.list_candidate_paths(), file.size, options)
    }

    fn from_paths(paths: Vec<(LogDirectory, Location)>, file_size: u64, options: Options) -> Self {
        Self {
            decoder: Decoder::new(&paths[0].1, options.clone()),
            options,
            candidate_paths: paths,
            path_index: 0,
            start_offset: 0,
            file_size,
            last_bytes: Vec::new(),
            state: FileState::Unreadable,
        }
    }

    /// Makes a new reader start at `offset`, which is 0 or an entry's start or end offset.
    ///
    /// The reader seeks to `offset` unless the file has dictionaries. In that case it decodes the
    /// preceding entries to rebuild them.
    #[must_use]
    pub fn with_start_offset(mut self, offset: u64) -> Self {
        self.start_offset = offset;
        self
    }

    /// The path at which the file was last found.
    pub fn location(&self) -> &Location {
        &self.candidate_paths[self.path_index].1
    }

    /// The file's header, once it is read.
    pub fn header(&self) -> Option<&Header> {
        self.decoder.header()
    }

    /// The offset at which a new reader would continue after the entries returned so far.
    pub fn offset(&self) -> u64 {
        self.decoder.offset().max(self.start_offset)
    }

    /// The number of known bytes after [`offset`](Self::offset), excluding a trailer that was read.
    /// At the end of a file, they are the start of an incomplete entry.
    pub fn remaining_bytes(&self) -> u64 {
        match self.state {
            FileState::Closed => 0,
            _ => self.file_size.saturating_sub(self.offset()),
        }
    }

    /// The reason that [`next_entry`](Self::next_entry) last returned `None`.
    pub fn state(&self) -> FileState {
        self.state
    }

    /// The entry that the latest call to [`next_entry`](Self::next_entry) returned.
    pub fn current_entry(&self) -> Option<Entry<'_>> {
        self.decoder.current_entry()
    }

    /// Returns the next complete entry, or `None` if there is none at present.
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>> {
        loop {
            let previous_offset = self.decoder.offset();
            let status = self.decoder.advance()?;
            let is_before_start = previous_offset < self.start_offset;
            if is_before_start && self.decoder.offset() > self.start_offset {
                self.restart_decoder();
                return Err(self.create_error(ErrorKind::InvalidOffset));
            }
            match status {
                DecodeStatus::Header => {
                    if is_before_start && self.header().is_some_and(|h| !h.has_dictionaries) {
                        self.decoder.reset_input(self.start_offset);
                    }
                }
                DecodeStatus::Entry if is_before_start => {}
                DecodeStatus::Entry => return Ok(self.decoder.current_entry()),
                DecodeStatus::Trailer if is_before_start => {
                    return Err(self.create_error(ErrorKind::InvalidOffset));
                }
                // Bytes after the trailer are damage, which the decoder reports once it has them.
                DecodeStatus::Trailer if self.read_offset() < self.file_size => {
                    if !self.fill_buffer()? {
                        return Ok(None);
                    }
                }
                DecodeStatus::Trailer => {
                    self.state = FileState::Closed;
                    return Ok(None);
                }
                DecodeStatus::NeedsInput => {
                    if !self.fill_buffer()? {
                        self.check_incomplete_entry()?;
                        return Ok(None);
                    }
                }
            }
        }
    }

    fn restart_decoder(&mut self) {
        self.decoder = Decoder::new(self.location(), self.options.clone());
    }

    /// The offset of the first byte that the decoder does not have.
    fn read_offset(&self) -> u64 {
        (self.decoder.offset()).saturating_add(self.decoder.pending_bytes().len() as u64)
    }

    /// Passes more bytes to the decoder. Returns `false` and sets `state` if there are none.
    fn fill_buffer(&mut self) -> Result<bool> {
        let read_offset = self.read_offset();
        // An incomplete entry is decoded again after each read, so doubling keeps the cost linear.
        let pending_length = self.decoder.pending_bytes().len();
        let chunk = self.read_chunk(read_offset, self.options.chunk_bytes.max(pending_length))?;
        self.file_size = chunk.file_size;
        if !chunk.bytes.is_empty() {
            self.decoder.push_bytes(&chunk.bytes);
            let suffix_start = |bytes: &[u8]| bytes.len().saturating_sub(TRAILER.len());
            (self.last_bytes).extend_from_slice(&chunk.bytes[suffix_start(&chunk.bytes)..]);
            self.last_bytes.drain(..suffix_start(&self.last_bytes));
            return Ok(true);
        }
        let is_archived = self.candidate_paths[self.path_index].0 == LogDirectory::Archive;
        if chunk.file_size > read_offset || !(is_archived || chunk.is_size_current) {
            self.state = FileState::Unreadable;
            return Ok(false);
        }
        if chunk.file_size < self.offset() {
            let file_size = chunk.file_size;
            return Err(self.create_error(ErrorKind::Shortened { file_size }));
        }
        if chunk.file_size < read_offset {
            // Only bytes of an incomplete entry were removed.
            self.decoder.reset_input(self.decoder.offset());
            self.last_bytes.clear();
            return Ok(true);
        }
        if self.decoder.offset() < self.start_offset {
            return Err(self.create_error(ErrorKind::InvalidOffset));
        }
        self.state = match is_archived {
            true => FileState::Abandoned,
            false => FileState::Open,
        };
        Ok(false)
    }

    /// Reads from the first path that has the file. The paths are tried in the order in which the
    /// file moves, so a concurrent move cannot hide it.
    fn read_chunk(&mut self, offset: u64, max_bytes: usize) -> Result<Chunk> {
        for (index, (_, location)) in self
            .candidate_paths
            .iter()
            .enumerate()
            .skip(self.path_index)
        {
            match (self.options.source).read_chunk(location, offset, max_bytes.max(1)) {
                Ok(chunk) => {
                    if index != self.path_index {
                        self.path_index = index;
                        self.decoder.set_path(location);
                    }
                    return Ok(chunk);
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(self.create_error(ErrorKind::Io(error))),
            }
        }
        Err(self.create_error(ErrorKind::NotFound))
    }

    /// Fails if the last entry is incomplete although the file ends with a trailer.
    ///
    /// An open file that is cut directly after the trailer's eight bytes inside a value is
    /// indistinguishable from that case. It fails too, until it grows.
    fn check_incomplete_entry(&self) -> Result<()> {
        let has_trailer = self.read_offset() == self.file_size && self.last_bytes == TRAILER;
        if has_trailer && !self.decoder.pending_bytes().is_empty() {
            let reason = "the file is closed, but a length or count extends past its trailer";
            return Err(self.create_error(ErrorKind::damaged(reason)));
        }
        Ok(())
    }

    fn create_error(&self, kind: ErrorKind) -> Error {
        kind.with_position(self.location(), self.offset())
    }
}
