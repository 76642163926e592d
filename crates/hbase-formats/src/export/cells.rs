//! Zero-copy decoder for the cells of a serialized `Result`.
//!
//! An uncompressed SequenceFile has no checksum, so the decoder is stricter than protobuf: if it
//! skipped unknown fields, one corrupt byte could silently drop a cell.

use hadoop_io::leb128;
use hfile_parse::Key;

use super::field_key;
use crate::bytes_writable::deserialize_bytes;
use crate::{Cell, CellKind, Error};

/// An iterator over the cells of one record. It yields nothing after an error.
#[derive(Clone, Debug)]
pub struct Cells<'a> {
    row: &'a [u8],
    remaining: &'a [u8],
    is_protobuf: bool,
    offset: u64,
}

impl<'a> Cells<'a> {
    /// Detects the serialization of `value` from its length prefix. The two are unambiguous: read
    /// as a 4-byte length, a protobuf prefix is either negative, or above 16 MiB for a value
    /// shorter than 129 bytes.
    pub(super) fn new(row: &'a [u8], mut value: &'a [u8], offset: u64) -> Result<Self, Error> {
        if let Some(remaining) = deserialize_bytes(value) {
            return Ok(Cells {
                row,
                remaining,
                is_protobuf: false,
                offset,
            });
        }
        match read_delimited(&mut value) {
            Some(remaining) if value.is_empty() => Ok(Cells {
                row,
                remaining,
                is_protobuf: true,
                offset,
            }),
            _ => Err(Error::Corrupt {
                offset,
                reason: "the length prefix of a record value does not match its size",
            }),
        }
    }

    /// Decodes the next protobuf cell. Returns `Some(None)` at the end of the record, and `None` if
    /// the record is malformed.
    #[inline]
    fn read_protobuf_cell(&mut self) -> Option<Option<Cell<'a>>> {
        while let Some(&key) = self.remaining.split_off_first() {
            match key {
                field_key::CELL => {
                    return parse_cell_message(read_delimited(&mut self.remaining)?).map(Some);
                }
                field_key::STALE | field_key::PARTIAL => {
                    _ = leb128::read(&mut self.remaining).filter(|&flag| flag < 2)?
                }
                // HBase writes a count of 0 for an empty row. A nonzero count refers to cells that
                // were sent outside the message and are missing from the file.
                field_key::CELL_COUNT => {
                    _ = leb128::read(&mut self.remaining).filter(|&count| count == 0)?
                }
                field_key::METRICS => _ = read_delimited(&mut self.remaining)?,
                _ => return None,
            }
        }
        Some(None)
    }

    /// Like `read_protobuf_cell`, for the `KeyValue` serialization of HBase 0.94.
    fn read_key_value(&mut self) -> Option<Option<Cell<'a>>> {
        if self.remaining.is_empty() {
            return Some(None);
        }
        let len = read_len(&mut self.remaining)?;
        let mut bytes = self.remaining.split_off(..len)?;
        let (key_len, value_len) = (read_len(&mut bytes)?, read_len(&mut bytes)?);
        let (key, value) = bytes.split_at_checked(key_len)?;
        let Key {
            row,
            family,
            qualifier,
            timestamp,
            code,
        } = Key::parse(key)?;
        let kind = CellKind::from_code(code)?;
        let cell = Cell {
            row,
            family,
            qualifier,
            timestamp,
            kind,
            value,
            ..Cell::default()
        };
        (value.len() == value_len).then_some(Some(cell))
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<Cell<'a>, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let decoded = if self.is_protobuf {
            self.read_protobuf_cell()
        } else {
            self.read_key_value()
        };
        let reason = match decoded {
            Some(None) => return None,
            Some(Some(cell)) if cell.row == self.row => return Some(Ok(cell)),
            Some(Some(_)) => "a cell's row key differs from its record key",
            None => "a cell is malformed",
        };
        self.remaining = &[];
        Some(Err(Error::Corrupt {
            offset: self.offset,
            reason,
        }))
    }
}

/// Parses a `Cell` message. All HBase versions write every field in order; only tags are optional.
#[inline]
fn parse_cell_message(mut message: &[u8]) -> Option<Cell<'_>> {
    let remaining = &mut message;
    let cell = Cell {
        row: read_delimited(expect_field_key(remaining, field_key::ROW)?)?,
        family: read_delimited(expect_field_key(remaining, field_key::FAMILY)?)?,
        qualifier: read_delimited(expect_field_key(remaining, field_key::QUALIFIER)?)?,
        timestamp: leb128::read(expect_field_key(remaining, field_key::TIMESTAMP)?)? as i64,
        kind: CellKind::from_code(
            *expect_field_key(remaining, field_key::KIND)?.split_off_first()?,
        )?,
        value: read_delimited(expect_field_key(remaining, field_key::VALUE)?)?,
        tags: if remaining.is_empty() {
            &[]
        } else {
            read_delimited(expect_field_key(remaining, field_key::TAGS)?)?
        },
        sequence_id: 0,
    };
    (remaining.is_empty() && hfile_parse::Tag::are_well_formed(cell.tags)).then_some(cell)
}

#[inline]
fn expect_field_key<'a, 'b>(remaining: &'b mut &'a [u8], key: u8) -> Option<&'b mut &'a [u8]> {
    (*remaining.split_off_first()? == key).then_some(remaining)
}

#[inline]
fn read_delimited<'a>(remaining: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(leb128::read(remaining)?).ok()?;
    remaining.split_off(..len)
}

fn read_len(remaining: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(remaining.split_off(..4)?.try_into().ok()?) as usize)
}
