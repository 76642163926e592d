//! Cell tags, which HFile version 3 stores after a cell's value.
//!
//! A cell's tags are concatenated. The length counts the type code and the body.
//!
//! ```text
//! u16 length | u8 type code | body
//! ```

use crate::field_reader::FieldReader;

/// One item of metadata that HBase stores with a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag<'a> {
    /// The tag type: one of the associated constants, or a value defined by a coprocessor.
    pub code: u8,
    /// The tag's payload.
    pub body: &'a [u8],
}

impl<'a> Tag<'a> {
    /// The cell's access control list.
    pub const ACL: u8 = 1;
    /// One clause of the cell's visibility expression, as label ordinals.
    pub const VISIBILITY: u8 = 2;
    /// The serialization format of the visibility clauses.
    pub const VISIBILITY_FORMAT: u8 = 4;
    /// Marks the cell's value as a reference to the MOB file that stores the real value.
    pub const MOB_REFERENCE: u8 = 5;
    /// The name of the table that owns the referenced MOB file.
    pub const MOB_TABLE: u8 = 6;
    /// The visibility expression as text.
    pub const VISIBILITY_TEXT: u8 = 7;
    /// The cell's time to live, as a big-endian 64-bit count of milliseconds.
    pub const TTL: u8 = 8;

    /// Appends the serialized tag to `tags`. `body` must be shorter than 65,535 bytes.
    pub fn write_to(&self, tags: &mut Vec<u8>) {
        tags.extend_from_slice(&(self.body.len() as u16 + 1).to_be_bytes());
        tags.push(self.code);
        tags.extend_from_slice(self.body);
    }

    pub(crate) fn read_from(fields: &mut FieldReader<'a>) -> Option<Self> {
        let length = fields.read_u16()?;
        let (&code, body) = fields.read_bytes(length.into())?.split_first()?;
        Some(Self { code, body })
    }

    /// Whether `tags` is a sequence of complete serialized tags.
    pub fn are_well_formed(tags: &[u8]) -> bool {
        let mut fields = FieldReader(tags);
        while !fields.0.is_empty() {
            if Tag::read_from(&mut fields).is_none() {
                return false;
            }
        }
        true
    }
}
