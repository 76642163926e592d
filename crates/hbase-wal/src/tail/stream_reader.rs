//! Reads the files of one stream in order.

use std::collections::VecDeque;
use std::fmt;

use super::duplicate_filter::DuplicateFilter;
use super::file_reader::{FileReader, FileState};
use super::log_file::LogFile;
use super::wal_root::Stream;
use crate::error::{ErrorKind, Result};
use crate::format::{Entry, Marker};
use crate::options::Options;

/// An entry boundary in a stream. It stays valid when the file moves, so a checkpoint can store it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamPosition {
    /// The name of the file.
    pub file_name: String,
    /// 0, or the start or end offset of an entry.
    pub offset: u64,
}

/// The reason that a [`StreamReader`] has no further entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamState {
    /// All complete entries of the listed files were returned, and the current file may grow.
    EndOfOpenFile,
    /// The last listed file is finished. List the streams again to find its successor.
    AwaitingNextFile,
    /// The current file may have entries that the source cannot read until the file closes, so the
    /// stream must not be considered drained.
    Unreadable,
    /// The stream is complete, and all its entries were returned.
    Finished,
}

/// Reads one stream, and follows it as it grows.
///
/// The reader drops [`Marker::Replication`] entries, and entries that the server wrote twice. It
/// never lists directories: one listing serves all readers, through
/// [`update_files`](Self::update_files).
pub struct StreamReader {
    options: Options,
    /// The file being read. `None` if there is no file yet, or it was skipped.
    current: Option<(LogFile, FileReader)>,
    later_files: VecDeque<LogFile>,
    /// The creation time of the newest file that was ever queued.
    newest_millis: Option<u64>,
    /// Whether a later file has an entry, which proves that the current file gets no new ones.
    is_superseded: bool,
    is_complete: bool,
    state: StreamState,
    duplicate_filter: DuplicateFilter,
    duplicate_count: u64,
}

impl StreamReader {
    /// Creates a reader that starts at the oldest file of `stream`. Performs no I/O.
    pub fn new(stream: &Stream, options: Options) -> Self {
        let mut reader = Self {
            options,
            current: None,
            later_files: VecDeque::new(),
            newest_millis: None,
            is_superseded: false,
            is_complete: false,
            state: StreamState::Unreadable,
            duplicate_filter: DuplicateFilter::default(),
            duplicate_count: 0,
        };
        reader.update_files(stream);
        reader
    }

    /// Creates a reader that starts at `position`. Fails with [`ErrorKind::NotFound`] if `stream`
    /// lacks that file.
    ///
    /// The reader does not know the entries before `position`. If the server wrote some of them
    /// again after `position`, it returns those copies, in their original order.
    pub fn from_position(
        stream: &Stream,
        position: &StreamPosition,
        options: Options,
    ) -> Result<Self> {
        let StreamPosition { file_name, offset } = position;
        let index = (stream.files.iter())
            .position(|file| file.name == *file_name)
            .ok_or_else(|| ErrorKind::NotFound.with_position(file_name, *offset))?;
        let mut reader = Self::new(stream, options);
        reader.later_files.drain(..index);
        reader.open_next_file(*offset);
        Ok(reader)
    }

    /// Queues the new files in `stream`, a later listing of the same stream. A queued file that is
    /// no longer listed stays queued, so that its loss is reported.
    pub fn update_files(&mut self, stream: &Stream) {
        for file in &stream.files {
            if Some(file.creation_millis) > self.newest_millis {
                self.newest_millis = Some(file.creation_millis);
                self.later_files.push_back(file.clone());
            } else if let Ok(index) = (self.later_files)
                .binary_search_by_key(&file.creation_millis, |queued| queued.creation_millis)
            {
                self.later_files[index] = file.clone();
            }
        }
        self.is_complete = stream.is_complete;
    }

    /// Returns the next entry, or `None` if there is none at present.
    ///
    /// After an error, the call can be retried, or [`skip_file`](Self::skip_file) can be called.
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>> {
        self.advance()?;
        Ok(self.current_entry())
    }

    /// The entry that the latest call to [`next_entry`](Self::next_entry) returned. It stays
    /// available while other streams are read.
    pub fn current_entry(&self) -> Option<Entry<'_>> {
        self.current.as_ref()?.1.current_entry()
    }

    /// The file being read.
    pub fn current_file(&self) -> Option<&LogFile> {
        self.current.as_ref().map(|(file, _)| file)
    }

    /// The position after the entries returned so far, or `None` if no file is being read.
    pub fn position(&self) -> Option<StreamPosition> {
        self.current.as_ref().map(|(file, reader)| StreamPosition {
            file_name: file.name.clone(),
            offset: reader.offset(),
        })
    }

    /// The reason that [`next_entry`](Self::next_entry) last returned `None`.
    pub fn state(&self) -> StreamState {
        self.state
    }

    /// The number of known bytes after the current position, in all listed files.
    pub fn remaining_bytes(&self) -> u64 {
        let current_bytes = self.current.iter().map(|(_, file)| file.remaining_bytes());
        let later_bytes = self.later_files.iter().map(|file| file.size);
        current_bytes.chain(later_bytes).sum()
    }

    /// The number of entries that were dropped because the server wrote them twice.
    pub fn duplicate_count(&self) -> u64 {
        self.duplicate_count
    }

    /// Discards the rest of the current file, after an error such as [`ErrorKind::NotFound`] or
    /// [`ErrorKind::Shortened`]. The caller is responsible for the lost entries.
    pub fn skip_file(&mut self) {
        self.current = None;
    }

    fn advance(&mut self) -> Result<()> {
        loop {
            if let Some((file, reader)) = &mut self.current {
                if let Some(entry) = reader.next_entry()? {
                    if entry.marker == Some(&Marker::Replication) {
                        continue;
                    }
                    let is_new = (self.duplicate_filter.insert_entry(&entry))
                        .map_err(|kind| kind.with_position(&file.location, entry.offset))?;
                    if is_new {
                        return Ok(());
                    }
                    self.duplicate_count += 1;
                    continue;
                }
                match reader.state() {
                    FileState::Closed | FileState::Abandoned => {}
                    FileState::Open if self.is_superseded => {}
                    FileState::Open => {
                        self.is_superseded = self.has_later_entry()?;
                        if self.is_superseded {
                            // The file may have grown between the last read and that check.
                            continue;
                        }
                        self.state = StreamState::EndOfOpenFile;
                        return Ok(());
                    }
                    FileState::Unreadable => {
                        self.state = StreamState::Unreadable;
                        return Ok(());
                    }
                }
            }
            if self.later_files.is_empty() {
                self.state = match self.is_complete {
                    true => StreamState::Finished,
                    false => StreamState::AwaitingNextFile,
                };
                return Ok(());
            }
            self.open_next_file(0);
        }
    }

    fn open_next_file(&mut self, offset: u64) {
        self.is_superseded = false;
        self.current = self.later_files.pop_front().map(|file| {
            let reader = FileReader::from_log_file(&file, self.options.clone());
            (file, reader.with_start_offset(offset))
        });
    }

    /// Whether a later file has an entry.
    ///
    /// A roll creates the next file while the current one still receives entries, and closes the
    /// current one asynchronously, or never if a write failed. The server writes an entry to the
    /// next file only once it has stopped appending to the current one.
    fn has_later_entry(&self) -> Result<bool> {
        for file in &self.later_files {
            match FileReader::from_log_file(file, self.options.clone()).next_entry() {
                Ok(None) => {}
                Err(error) if matches!(error.kind(), ErrorKind::Io(_)) => return Err(error),
                // A deleted or damaged file is reported when it becomes the current file.
                Ok(Some(_)) | Err(_) => return Ok(true),
            }
        }
        Ok(false)
    }
}

impl fmt::Debug for StreamReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StreamReader({:?})", self.position())
    }
}
