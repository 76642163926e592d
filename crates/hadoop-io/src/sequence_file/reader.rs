//! Reads the records of a SequenceFile or of one split.

use std::io::Read;
use std::ops::Range;

use super::block::Block;
use super::input_buffer::InputBuffer;
use super::size_limit::SizeLimit;
use super::{Compression, Error, ErrorKind, Header, SYNC_ESCAPE, SYNC_MARKER_LEN};
use crate::{Decompressor, ZstdDictionary};

const DEFAULT_SIZE_LIMIT: usize = 1 << 30;

/// A key and a value in the serialized form of their Java classes, borrowed from the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// The serialized key.
    pub key: &'a [u8],
    /// The serialized value, decompressed.
    pub value: &'a [u8],
    /// File offset of the record, or of the block that contains it.
    pub offset: u64,
    /// File offset of the last sync marker before the record, or 0 if the reader has not read one.
    /// A split that starts at this offset contains the record.
    pub sync_marker_offset: u64,
}

/// A buffered reader for the records of a file or of one split.
///
/// The reader's position is undefined after an error, so the caller must drop the reader.
pub struct Reader<R> {
    header: Header,
    input: InputBuffer<R>,
    decompressor: Decompressor,
    size_limit: SizeLimit,
    /// Reading stops at the first sync marker at or after this offset.
    split_end: u64,
    is_finished: bool,
    /// File offset of the current record or block.
    offset: u64,
    sync_marker_offset: u64,
    block: Block,
    value_buffer: Vec<u8>,
}

impl<R: Read> Reader<R> {
    /// Creates a reader for an entire file. `source` must be positioned at offset 0.
    pub fn new(source: R) -> Result<Self, Error> {
        let mut input = InputBuffer::new(source, 0);
        let header = Header::read_from(&mut input).map_err(|kind| kind.at_offset(0))?;
        Reader::from_input(header, input)
    }

    /// Creates a reader for the record groups whose sync markers start in `range`. Records before
    /// the first sync marker belong to the split that contains offset 0.
    ///
    /// `source` must yield the bytes from `range.start` to the end of the **file**, because the
    /// last record group extends beyond `range.end`.
    pub fn from_split(header: &Header, source: R, range: Range<u64>) -> Result<Self, Error> {
        let mut reader = Reader::from_offset(header, source, range.start)?;
        reader.split_end = range.end;
        let has_records = if range.contains(&0) {
            Header::read_from(&mut reader.input).map(|_| true)
        } else {
            reader.input.skip_to(&header.sync_marker, range.end)
        };
        reader.is_finished = !has_records.map_err(|kind| kind.at_offset(range.start))?;
        Ok(reader)
    }

    /// Creates a reader that starts at `offset`, which must be the start of a record or sync
    /// marker, such as an offset from a MapFile index. `source` must be positioned at `offset`.
    pub fn from_offset(header: &Header, source: R, offset: u64) -> Result<Self, Error> {
        Reader::from_input(header.clone(), InputBuffer::new(source, offset))
    }

    fn from_input(header: Header, input: InputBuffer<R>) -> Result<Self, Error> {
        Ok(Reader {
            decompressor: create_decompressor(&header, None)?,
            header,
            offset: input.offset(),
            input,
            size_limit: SizeLimit {
                max_bytes: DEFAULT_SIZE_LIMIT,
                on_growth: None,
            },
            split_end: u64::MAX,
            is_finished: false,
            sync_marker_offset: 0,
            block: Block::default(),
            value_buffer: Vec::new(),
        })
    }

    /// Sets the maximum size in bytes of a record or block, stored or decompressed. The default is
    /// 1 GiB.
    pub fn with_size_limit(mut self, limit: usize) -> Self {
        self.size_limit.max_bytes = limit;
        self
    }

    /// Calls `on_growth` with the size of the buffers before they grow for a record or block of
    /// more than 4 MiB. The callback can block until that memory is available.
    pub fn with_growth_callback(mut self, on_growth: impl FnMut(usize) + Send + 'static) -> Self {
        self.size_limit.on_growth = Some(Box::new(on_growth));
        self
    }

    /// Sets the ZSTD dictionaries for decompression.
    pub fn with_dictionary(mut self, dictionary: Option<&ZstdDictionary>) -> Result<Self, Error> {
        self.decompressor = create_decompressor(&self.header, dictionary)?;
        Ok(self)
    }

    /// Returns the file's header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Returns the file offset of the first byte that has not been decoded.
    pub fn position(&self) -> u64 {
        self.input.offset()
    }

    /// Returns the next record, or `None` at the end of the file or split.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        if !self.advance().map_err(|kind| kind.at_offset(self.offset))? {
            return Ok(None);
        }
        let (offset, sync_marker_offset) = (self.offset, self.sync_marker_offset);
        let (key, value) = self.read_record().map_err(|kind| kind.at_offset(offset))?;
        Ok(Some(Record {
            key,
            value,
            offset,
            sync_marker_offset,
        }))
    }

    /// Skips sync markers and loads blocks until a record is available. Returns `false` at the end
    /// of the file or split.
    fn advance(&mut self) -> Result<bool, ErrorKind> {
        let is_block_compressed = matches!(self.header.compression, Compression::Block(_));
        // A writer emits a sync marker only before a record, so end of file directly after a sync
        // marker indicates truncation.
        let mut is_eof_allowed = true;
        while self.block.is_empty() && !self.is_finished {
            self.offset = self.input.offset();
            let next_bytes = self.input.peek(SYNC_ESCAPE.len())?;
            if next_bytes.is_empty() && is_eof_allowed {
                self.is_finished = true;
            } else if !is_block_compressed && !next_bytes.starts_with(&SYNC_ESCAPE) {
                break;
            } else if self.input.read_bytes(SYNC_MARKER_LEN)? != self.header.sync_marker {
                return Err(ErrorKind::Corrupt(
                    "a sync marker does not match the sync marker in the header",
                ));
            } else if self.offset >= self.split_end {
                self.is_finished = true;
            } else {
                self.sync_marker_offset = self.offset;
                is_eof_allowed = is_block_compressed;
                if is_block_compressed {
                    self.block.read(
                        &mut self.input,
                        &mut self.decompressor,
                        &mut self.size_limit,
                    )?;
                }
            }
        }
        Ok(!self.is_finished)
    }

    fn read_record(&mut self) -> Result<(&[u8], &[u8]), ErrorKind> {
        if !self.block.is_empty() {
            return Ok(self.block.next_record());
        }
        let (record_len, key_len) = (self.input.read_len()?, self.input.read_len()?);
        if key_len > record_len {
            return Err(ErrorKind::Corrupt("a key length exceeds its record length"));
        }
        self.size_limit.check_stored_len(record_len)?;
        let (key, compressed) = self.input.read_bytes(record_len)?.split_at(key_len);
        if self.header.compression == Compression::None {
            return Ok((key, compressed));
        }
        (self.size_limit).decompress(
            &mut self.decompressor,
            compressed,
            &mut self.value_buffer,
            0,
        )?;
        Ok((key, &self.value_buffer))
    }
}

fn create_decompressor(
    header: &Header,
    dictionary: Option<&ZstdDictionary>,
) -> Result<Decompressor, Error> {
    Decompressor::new(header.compression.codec(), dictionary)
        .map_err(|error| ErrorKind::from(error).at_offset(0))
}
