//! Opens an input file, and classifies the errors from reading it.

use std::io;
use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use hb2bt_storage::{Location, RangeReader};
use hbase_wal::MAGIC;
use hfile_parse::{
    BlockReader, ByteSource, CodecError, Error, ErrorKind, FileInfo, HFile, Options, Trailer,
};
use serde_json::json;

use crate::output::Output;
use crate::store_path::is_link_or_reference;

/// Size of the initial read from the end of a file. It covers the trailer, root index and file info
/// of nearly any file, so opening takes one read.
const TAIL_BYTES: u64 = 256 << 10;
const READ_AHEAD_BYTES: usize = 16 << 20;

/// A [`ByteSource`] that caches the end of the file and reads the rest with read-ahead.
pub struct FileSource {
    tail_start: u64,
    tail: Vec<u8>,
    reader: RangeReader,
}

impl FileSource {
    fn new(location: &Location, size: u64) -> Result<Self> {
        let tail_start = size.saturating_sub(TAIL_BYTES);
        let tail = location.read_range(tail_start..size)?;
        Ok(Self {
            tail_start,
            tail,
            reader: location.reader(0..0, READ_AHEAD_BYTES),
        })
    }

    /// Starts read-ahead for `range`, which the caller will read sequentially.
    pub fn start_read_ahead(&mut self, range: Range<u64>) {
        if range.start < self.tail_start {
            self.reader = self.location().reader(range, READ_AHEAD_BYTES);
        }
    }

    pub fn location(&self) -> &Location {
        self.reader.location()
    }
}

impl ByteSource for FileSource {
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        let start = offset.checked_sub(self.tail_start);
        match start.and_then(|start| self.tail.get(start as usize..)?.get(..length)) {
            Some(bytes) => Ok(bytes),
            None => Ok(self.reader.read_at(offset, length)?),
        }
    }
}

/// An open input file and its metadata.
pub struct InputFile {
    pub source: FileSource,
    pub size: u64,
    pub trailer: Trailer,
    pub info: FileInfo,
    pub reader: BlockReader,
    /// `None` if the root index is damaged or inconsistent with the trailer.
    pub file: Option<HFile>,
}

impl InputFile {
    pub fn open(
        location: Location,
        size: u64,
        options: &Options,
        skip_damaged: bool,
        output: &mut Output,
    ) -> Result<Self> {
        let mut source = FileSource::new(&location, size)?;
        let trailer = match Trailer::read(&mut source, size) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotAnHFile)
                    && is_link_or_reference(location.name()) =>
            {
                bail!("the file is a link or a reference; pass the HFile that its name refers to")
            }
            Err(_) if (source.read_at(0, MAGIC.len())).is_ok_and(|bytes| bytes == MAGIC) => {
                bail!("the file is a write-ahead log; print it with `hfile-dump wal FILE`")
            }
            trailer => trailer?,
        };
        let (info, reader, file) = match HFile::open(&mut source, size, options) {
            Ok(file) => (file.info().clone(), file.block_reader()?, Some(file)),
            Err(error) if error.is_damage() => {
                let Ok((info, reader)) = HFile::open_for_salvage(&mut source, &trailer, options)
                else {
                    return Err(error.into());
                };
                if !skip_damaged {
                    bail!("{error}; pass -p --skip-damaged to print the cells without the index");
                }
                output.report_problem(
                    "damaged_index",
                    &error,
                    json!({ "offset": error.offset() }),
                )?;
                (info, reader, None)
            }
            Err(error) => return Err(add_flag_hint(error)),
        };
        if file.as_ref().is_some_and(|file| !file.has_checksums()) {
            output.report_checksum_mismatch(&location, size)?;
        }
        Ok(Self {
            source,
            size,
            trailer,
            info,
            reader,
            file,
        })
    }
}

/// Returns the open file, or an error if its index is unreadable.
pub fn require_index(file: &Option<HFile>) -> Result<&HFile> {
    file.as_ref().ok_or_else(|| {
        anyhow!("the block index is unreadable; -p, -h and --layout work without it")
    })
}

/// Adds a hint that names the relevant command-line flag, if there is one.
pub fn add_flag_hint(error: Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::Codec(
            CodecError::MissingDictionary { .. } | CodecError::DictionaryMismatch { .. },
        ) => anyhow!(
            "{error}; pass the file that hbase.io.compress.zstd.dictionary names with --zstd-dictionary"
        ),
        _ => error.into(),
    }
}
