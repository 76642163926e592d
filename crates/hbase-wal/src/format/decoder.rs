//! Decodes a file incrementally, from bytes that the caller supplies.

use std::fmt;
use std::ops::Range;

use super::cell_codec::CellDecoder;
use super::dictionary::Dictionaries;
use super::entry::Entry;
use super::entry_key::EntryKey;
use super::header::Header;
use super::input::{Input, ParseError, ParseResult};
use super::marker::{MARKER_FAMILY, Marker};
use crate::error::{ErrorKind, Result};
use crate::options::Options;

pub(crate) const TRAILER: &[u8; 8] = b"\0\0\0\0LAWP";

/// The result of [`Decoder::advance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeStatus {
    /// The header was decoded, and [`Decoder::header`] returns it.
    Header,
    /// An entry was decoded, and [`Decoder::current_entry`] returns it.
    Entry,
    /// The supplied bytes contain no further complete entry.
    NeedsInput,
    /// The trailer was reached, so the file has no more entries.
    Trailer,
}

/// Converts the bytes of one log file to entries, without I/O.
///
/// The bytes can be supplied in chunks of any size. An incomplete entry or an error leaves the
/// decoder at the same offset and in the same state.
pub struct Decoder {
    path: String,
    options: Options,
    buffer: Vec<u8>,
    /// The index in `buffer` of the first byte that is not decoded.
    buffer_position: usize,
    /// The file offset of that byte.
    offset: u64,
    entry_decoder: Option<EntryDecoder>,
    /// The bytes of the current entry in `buffer`.
    entry_range: Option<Range<usize>>,
}

/// The state that exists once the header is known.
struct EntryDecoder {
    header: Header,
    dictionaries: Option<Dictionaries>,
    key: EntryKey,
    cell_decoder: CellDecoder,
    marker: Option<Marker>,
}

impl Decoder {
    /// Creates a decoder at offset 0. `path` is used only in errors.
    pub fn new(path: impl ToString, options: Options) -> Self {
        Self {
            path: path.to_string(),
            options,
            buffer: Vec::new(),
            buffer_position: 0,
            offset: 0,
            entry_decoder: None,
            entry_range: None,
        }
    }

    /// The file's header, once it is decoded.
    pub fn header(&self) -> Option<&Header> {
        self.entry_decoder.as_ref().map(|decoder| &decoder.header)
    }

    /// The file offset of the next entry, or of the trailer. It is 0 until the header is decoded.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The supplied bytes after [`offset`](Self::offset).
    pub fn pending_bytes(&self) -> &[u8] {
        &self.buffer[self.buffer_position..]
    }

    /// Appends the next bytes of the file, and discards the current entry.
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.buffer_position);
        self.buffer_position = 0;
        self.entry_range = None;
        self.buffer.extend_from_slice(bytes);
    }

    /// Discards the pending bytes, and continues at `offset`. With dictionaries, `offset` must be
    /// the current offset.
    pub(crate) fn reset_input(&mut self, offset: u64) {
        self.buffer.clear();
        self.buffer_position = 0;
        self.entry_range = None;
        self.offset = offset;
    }

    pub(crate) fn set_path(&mut self, path: impl ToString) {
        self.path = path.to_string();
    }

    /// Decodes the header, the next entry or the trailer.
    pub fn advance(&mut self) -> Result<DecodeStatus> {
        self.entry_range = None;
        match self.decode_next() {
            Ok(status) => Ok(status),
            Err(ParseError::Incomplete) => Ok(DecodeStatus::NeedsInput),
            Err(ParseError::Invalid(kind)) => Err(kind.with_position(&self.path, self.offset)),
        }
    }

    fn decode_next(&mut self) -> ParseResult<DecodeStatus> {
        let start = self.buffer_position;
        let bytes = &self.buffer[start..];
        let (status, length) = match (&mut self.entry_decoder, bytes) {
            (None, _) => {
                let (header, length) = Header::parse(bytes)?;
                self.entry_decoder = Some(EntryDecoder::new(header, &self.options)?);
                (DecodeStatus::Header, length)
            }
            _ if bytes == TRAILER => (DecodeStatus::Trailer, 0),
            _ if TRAILER.starts_with(bytes) => (DecodeStatus::NeedsInput, 0),
            (_, [0, ..]) => {
                let reason = "the bytes are neither an entry nor a trailer that ends the file";
                return Err(ParseError::damaged(reason));
            }
            (Some(decoder), _) => {
                let result = decoder.decode_entry(bytes);
                if let Some(dictionaries) = &mut decoder.dictionaries {
                    dictionaries.finish_entry(result.is_ok());
                }
                let length = result?;
                self.entry_range = Some(start..start + length);
                (DecodeStatus::Entry, length)
            }
        };
        self.buffer_position += length;
        self.offset += length as u64;
        Ok(status)
    }

    /// The entry that the latest call to [`advance`](Self::advance) decoded, if any.
    #[inline]
    pub fn current_entry(&self) -> Option<Entry<'_>> {
        let stored_bytes = &self.buffer[self.entry_range.clone()?];
        let decoder = self.entry_decoder.as_ref()?;
        Some(Entry {
            table: &decoder.key.table,
            encoded_region_name: &decoder.key.encoded_region_name,
            sequence_id: decoder.key.sequence_id,
            write_time_millis: decoder.key.write_time_millis,
            marker: decoder.marker.as_ref(),
            index_update_count: decoder.cell_decoder.index_update_count,
            offset: self.offset - stored_bytes.len() as u64,
            end_offset: self.offset,
            cell_offsets: &decoder.cell_decoder.cells,
            cell_bytes: decoder.select_cell_bytes(stored_bytes),
        })
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Decoder({:?}, offset {})", self.path, self.offset)
    }
}

impl EntryDecoder {
    fn new(header: Header, options: &Options) -> Result<Self, ErrorKind> {
        Ok(Self {
            dictionaries: (header.has_dictionaries)
                .then(|| Dictionaries::new(options.max_dictionary_bytes)),
            key: EntryKey::default(),
            cell_decoder: CellDecoder::new(&header, options)?,
            marker: None,
            header,
        })
    }

    /// Decodes the entry at the start of `bytes`, and returns its stored size.
    fn decode_entry(&mut self, bytes: &[u8]) -> ParseResult<usize> {
        let mut input = Input::new(bytes, self.cell_decoder.max_entry_bytes);
        let key_message = input.read_delimited()?;
        (self.key).decode_message(key_message, self.dictionaries.as_mut())?;
        let cell_count = self.key.cell_count;
        (self.cell_decoder).decode_cells(&mut input, cell_count, self.dictionaries.as_mut())?;
        self.marker = self.find_marker(self.select_cell_bytes(bytes))?;
        Ok(input.position())
    }

    fn find_marker(&self, cell_bytes: &[u8]) -> ParseResult<Option<Marker>> {
        let mut marker = None;
        for offsets in &self.cell_decoder.cells {
            let cell = offsets.to_cell(cell_bytes, self.key.sequence_id);
            if cell.family == MARKER_FAMILY
                && let Some(parsed_marker) = Marker::parse(&cell)?
                && marker.replace(parsed_marker).is_some()
            {
                return Err(ParseError::damaged("the entry has more than one marker"));
            }
        }
        Ok(marker)
    }

    /// Returns the buffer that the cell offsets refer to.
    #[inline]
    fn select_cell_bytes<'a>(&'a self, stored_bytes: &'a [u8]) -> &'a [u8] {
        match self.dictionaries {
            Some(_) => &self.cell_decoder.decompressed_bytes,
            None => stored_bytes,
        }
    }
}
