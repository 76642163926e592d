//! The cells of an entry.
//!
//! ```text
//! plain       i32 length of the rest | i32 key length | i32 value length | key | value
//!             | [u16 tags length | tags]
//! compressed  varint key length | varint value length | varint tags length
//!             | row item | family item | qualifier item | i64 timestamp | u8 type code
//!             | value | tags
//! ```
//!
//! The lengths in a compressed cell are those of the decoded fields. With value compression, the
//! value is a varint length and that many bytes, which decompress independently of other values.
//! With tag compression, the tags are one dictionary item for each tag's type code and body.
//!
//! Apache Phoenix's `IndexedWALEditCodec` also logs the pending updates of secondary indexes, which
//! count as cells in the entry's key. They belong to other tables, and are skipped.
//!
//! ```text
//! index update  i32 -1 | vlong length | index table name | vlong length | MutationProto
//! ```
//!
//! In a plain file, the -1 distinguishes an update from a cell. In a compressed file, a byte
//! precedes each record: 0x00 before a compressed cell, and 0xFF before an update, which is not
//! compressed.

use std::ops::Range;

use hadoop_io::Decompressor;
use hfile_parse::{Cell, CellKind, Key, Tag};

use super::dictionary::Dictionaries;
use super::header::Header;
use super::input::{Input, ParseError, ParseResult, parse_complete};
use crate::error::ErrorKind;
use crate::options::Options;

const INDEX_UPDATE_LENGTH: i32 = -1;
const ROW_LENGTH_BYTES: usize = 2;
const FAMILY_LENGTH_BYTES: usize = 1;
/// Size of the timestamp and the type code.
const KEY_SUFFIX_BYTES: usize = 9;

/// The location of a cell's fields: in the entry's stored bytes, or in the decompressed bytes.
pub(super) struct CellOffsets {
    row: Range<u32>,
    family: Range<u32>,
    qualifier: Range<u32>,
    value: Range<u32>,
    tags: Range<u32>,
    timestamp: i64,
    kind: CellKind,
}

impl CellOffsets {
    #[inline]
    pub fn to_cell<'a>(&self, bytes: &'a [u8], sequence_id: i64) -> Cell<'a> {
        let slice = |range: &Range<u32>| &bytes[range.start as usize..range.end as usize];
        Cell {
            row: slice(&self.row),
            family: slice(&self.family),
            qualifier: slice(&self.qualifier),
            timestamp: self.timestamp,
            kind: self.kind,
            value: slice(&self.value),
            tags: slice(&self.tags),
            sequence_id,
        }
    }
}

/// Decodes the cells of one entry at a time, into buffers that it reuses.
pub(super) struct CellDecoder {
    is_phoenix: bool,
    has_tag_dictionary: bool,
    value_decompressor: Option<Decompressor>,
    pub max_entry_bytes: usize,
    pub cells: Vec<CellOffsets>,
    pub decompressed_bytes: Vec<u8>,
    pub index_update_count: usize,
}

impl CellDecoder {
    pub fn new(header: &Header, options: &Options) -> Result<Self, ErrorKind> {
        let create_decompressor =
            |codec| Decompressor::new(codec, options.zstd_dictionary.as_ref());
        Ok(Self {
            is_phoenix: header.is_phoenix(),
            has_tag_dictionary: header.has_tag_dictionary,
            value_decompressor: header.value_codec.map(create_decompressor).transpose()?,
            max_entry_bytes: options.max_entry_bytes.min(u32::MAX as usize),
            cells: Vec::new(),
            decompressed_bytes: Vec::new(),
            index_update_count: 0,
        })
    }

    /// Replaces the buffered cells with the next `count` records of `input`.
    pub fn decode_cells(
        &mut self,
        input: &mut Input<'_>,
        count: usize,
        mut dictionaries: Option<&mut Dictionaries>,
    ) -> ParseResult<()> {
        self.cells.clear();
        self.decompressed_bytes.clear();
        self.index_update_count = 0;
        for _ in 0..count {
            let cell = match dictionaries.as_deref_mut() {
                None => match i32::from_be_bytes(input.read_array()?) {
                    INDEX_UPDATE_LENGTH if self.is_phoenix => None,
                    length => Some(self.read_plain_cell(input, length)?),
                },
                Some(_) if self.is_phoenix && read_index_update_prefix(input)? => None,
                Some(dictionaries) => Some(self.read_compressed_cell(input, dictionaries)?),
            };
            if let Some(cell) = cell {
                self.cells.push(cell);
            } else {
                input.read_vlong_delimited()?;
                input.read_vlong_delimited()?;
                self.index_update_count += 1;
            }
        }
        Ok(())
    }

    /// Fails if one more cell, with `additional_bytes` decompressed bytes, exceeds the limit.
    #[inline]
    fn check_decoded_size(&self, additional_bytes: usize) -> ParseResult<()> {
        let offsets_bytes = (self.cells.len() + 1) * size_of::<CellOffsets>();
        if self.decompressed_bytes.len() + offsets_bytes + additional_bytes > self.max_entry_bytes {
            let quantity = "the decoded size in bytes of the entry";
            return Err(ParseError::limit_exceeded(quantity, self.max_entry_bytes));
        }
        Ok(())
    }

    #[inline]
    fn read_plain_cell(&self, input: &mut Input<'_>, length: i32) -> ParseResult<CellOffsets> {
        self.check_decoded_size(0)?;
        let length = usize::try_from(length)
            .map_err(|_| ParseError::damaged(format!("a cell has the length {length}")))?;
        let cell_start = input.position();
        parse_complete(input.read_bytes(length)?, "a cell", |cell| {
            let key_length = u32::from_be_bytes(cell.read_array()?) as usize;
            let value_length = u32::from_be_bytes(cell.read_array()?) as usize;
            let mut position = cell_start + cell.position();
            let key = Key::parse(cell.read_bytes(key_length)?).ok_or(ParseError::Incomplete)?;
            let value = cell.read_bytes(value_length)?;
            let (mut tags, mut tags_length_bytes) = (&[][..], 0);
            if !cell.is_empty() {
                let tags_length = u16::from_be_bytes(cell.read_array()?);
                (tags, tags_length_bytes) = (cell.read_bytes(tags_length.into())?, 2);
                validate_tags(tags)?;
            }
            let mut locate_field = |preceding_bytes: usize, field: &[u8]| {
                let start = position + preceding_bytes;
                position = start + field.len();
                start as u32..position as u32
            };
            Ok(CellOffsets {
                row: locate_field(ROW_LENGTH_BYTES, key.row),
                family: locate_field(FAMILY_LENGTH_BYTES, key.family),
                qualifier: locate_field(0, key.qualifier),
                value: locate_field(KEY_SUFFIX_BYTES, value),
                tags: locate_field(tags_length_bytes, tags),
                timestamp: key.timestamp,
                kind: parse_cell_kind(key.code)?,
            })
        })
    }

    #[inline]
    fn read_compressed_cell(
        &mut self,
        input: &mut Input<'_>,
        dictionaries: &mut Dictionaries,
    ) -> ParseResult<CellOffsets> {
        let key_length = input.read_length()?;
        let value_length = input.read_length()?;
        let tags_length = input.read_length()?;
        self.check_decoded_size(key_length + value_length + tags_length)?;
        let row = dictionaries.row.read_item(input)?;
        let family = dictionaries.family.read_item(input)?;
        let qualifier = dictionaries.qualifier.read_item(input)?;
        let fixed_bytes = ROW_LENGTH_BYTES + FAMILY_LENGTH_BYTES + KEY_SUFFIX_BYTES;
        if fixed_bytes + row.len() + family.len() + qualifier.len() != key_length
            || row.len() > i16::MAX as usize
            || family.len() > i8::MAX as usize
        {
            return Err(ParseError::damaged(format!(
                "a row of {} bytes, a family of {} and a qualifier of {} do not form a key of \
                 {key_length} bytes",
                row.len(),
                family.len(),
                qualifier.len()
            )));
        }
        Ok(CellOffsets {
            row: self.append_field(row),
            family: self.append_field(family),
            qualifier: self.append_field(qualifier),
            timestamp: i64::from_be_bytes(input.read_array()?),
            kind: parse_cell_kind(input.read_u8()?)?,
            value: self.read_value(input, value_length)?,
            tags: self.read_tags(input, tags_length, dictionaries)?,
        })
    }

    #[inline]
    fn append_field(&mut self, field: &[u8]) -> Range<u32> {
        let start = self.decompressed_bytes.len();
        self.decompressed_bytes.extend_from_slice(field);
        start as u32..self.decompressed_bytes.len() as u32
    }

    #[inline]
    fn read_value(&mut self, input: &mut Input<'_>, length: usize) -> ParseResult<Range<u32>> {
        let Some(decompressor) = &mut self.value_decompressor else {
            return Ok(self.append_field(input.read_bytes(length)?));
        };
        let compressed = input.read_delimited()?;
        let start = self.decompressed_bytes.len();
        self.decompressed_bytes.resize(start + length, 0);
        decompressor
            .decompress_exact(compressed, &mut self.decompressed_bytes[start..])
            .map_err(ErrorKind::from)?;
        Ok(start as u32..(start + length) as u32)
    }

    #[inline]
    fn read_tags(
        &mut self,
        input: &mut Input<'_>,
        length: usize,
        dictionaries: &mut Dictionaries,
    ) -> ParseResult<Range<u32>> {
        let output = &mut self.decompressed_bytes;
        let (start, end) = (output.len(), output.len() + length);
        if length > usize::from(u16::MAX) {
            return Err(create_tags_error(length));
        }
        if !self.has_tag_dictionary {
            output.extend_from_slice(input.read_bytes(length)?);
        }
        while output.len() < end {
            let tag = dictionaries.tag.read_item(input)?;
            if output.len() + 2 + tag.len() > end {
                return Err(create_tags_error(length));
            }
            output.extend_from_slice(&(tag.len() as u16).to_be_bytes());
            output.extend_from_slice(tag);
        }
        validate_tags(&output[start..])?;
        Ok(start as u32..end as u32)
    }
}

/// Reads the prefix of a record in a compressed Phoenix file. Returns whether the record is an
/// index update.
fn read_index_update_prefix(input: &mut Input<'_>) -> ParseResult<bool> {
    match input.read_u8()? {
        0x00 => Ok(false),
        0xFF if i32::from_be_bytes(input.read_array()?) == INDEX_UPDATE_LENGTH => Ok(true),
        _ => Err(ParseError::damaged(
            "a record is neither a cell nor a Phoenix index update",
        )),
    }
}

#[inline]
fn parse_cell_kind(code: u8) -> ParseResult<CellKind> {
    CellKind::from_code(code)
        .ok_or_else(|| ParseError::damaged(format!("a cell has the unknown type code {code}")))
}

#[inline]
fn validate_tags(tags: &[u8]) -> ParseResult<()> {
    if tags.is_empty() || Tag::are_well_formed(tags) {
        Ok(())
    } else {
        Err(create_tags_error(tags.len()))
    }
}

fn create_tags_error(length: usize) -> ParseError {
    ParseError::damaged(format!(
        "a cell's tags do not match their length of {length} bytes"
    ))
}
