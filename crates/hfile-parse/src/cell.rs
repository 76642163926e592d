//! A cell as a borrowed view into a decoded block.

use crate::field_reader::FieldReader;
use crate::{CellKind, Key, Tag};

/// One stored cell, borrowed from the block that contains it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// The column family.
    pub family: &'a [u8],
    /// The column qualifier; may be empty.
    pub qualifier: &'a [u8],
    /// The version: by convention milliseconds since the Unix epoch, but any number is valid.
    pub timestamp: i64,
    /// Whether the cell is a put or a delete marker.
    pub kind: CellKind,
    /// The value; empty in a delete marker.
    pub value: &'a [u8],
    /// The serialized tags. [`Cell::iter_tags`] parses them.
    pub tags: &'a [u8],
    /// The write's sequence id (MVCC version), or 0 if the file stores none.
    pub sequence_id: i64,
}

impl<'a> Cell<'a> {
    /// The cell's sort key.
    #[inline]
    pub fn key(&self) -> Key<'a> {
        Key {
            row: self.row,
            family: self.family,
            qualifier: self.qualifier,
            timestamp: self.timestamp,
            code: self.kind as u8,
        }
    }

    /// Iterates over the cell's tags. The tags of a decoded block have already been validated.
    pub fn iter_tags(&self) -> impl Iterator<Item = Tag<'a>> + use<'a> {
        let mut fields = FieldReader(self.tags);
        std::iter::from_fn(move || Tag::read_from(&mut fields))
    }

    /// Returns the body of the first tag whose type is `code`.
    pub fn find_tag(&self, code: u8) -> Option<&'a [u8]> {
        self.iter_tags()
            .find(|tag| tag.code == code)
            .map(|tag| tag.body)
    }

    /// The last time, in epoch milliseconds, at which the cell is live according to its TTL tag.
    /// Returns `None` if the cell has no TTL tag.
    #[inline]
    pub fn ttl_expiry_millis(&self) -> Option<i64> {
        let ttl_millis = self.find_tag(Tag::TTL)?.first_chunk()?;
        // HBase's Java arithmetic also wraps on overflow.
        Some(self.timestamp.wrapping_add(i64::from_be_bytes(*ttl_millis)))
    }
}
