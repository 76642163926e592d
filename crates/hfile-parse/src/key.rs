//! Cell keys: their serialized form and their order.
//!
//! Data blocks, index blocks and the file info all serialize a key in the same way. The qualifier
//! has no length field; it fills the rest of the key, whose length is stored outside it.
//!
//! ```text
//! u16 row length | row | u8 family length | family | qualifier | i64 timestamp | u8 type code
//! ```
//!
//! Keys sort by row, family and qualifier in ascending byte order, then by timestamp and type code
//! in descending order. The newest version comes first, and a delete marker precedes a put with the
//! same timestamp.

use std::cmp::Ordering;
use std::fmt;

use crate::compare_bytes;
use crate::escape::escaped;
use crate::field_reader::FieldReader;

/// A cell's type: a put or one of four delete markers. The discriminant is the stored type code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum CellKind {
    /// Stores a value.
    #[default]
    Put = 4,
    /// Masks the column's version at exactly this timestamp.
    Delete = 8,
    /// Masks every version in the row's family at exactly this timestamp.
    DeleteFamilyVersion = 10,
    /// Masks the column's versions up to and including this timestamp.
    DeleteColumn = 12,
    /// Masks every version in the row's family up to and including this timestamp.
    DeleteFamily = 14,
}

impl CellKind {
    /// Converts a stored type code. Returns `None` if no cell has that code.
    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        Some(match code {
            4 => Self::Put,
            8 => Self::Delete,
            10 => Self::DeleteFamilyVersion,
            12 => Self::DeleteColumn,
            14 => Self::DeleteFamily,
            _ => return None,
        })
    }
}

/// A cell's key, ordered as HBase orders cells. Index blocks also contain synthetic separator keys
/// that belong to no cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// The column family.
    pub family: &'a [u8],
    /// The column qualifier.
    pub qualifier: &'a [u8],
    /// The cell's timestamp.
    pub timestamp: i64,
    /// The type code: a [`CellKind`] discriminant, or 0 or 255 in a synthetic key.
    pub code: u8,
}

impl<'a> Key<'a> {
    /// Size of the timestamp and type code that end a serialized key.
    pub(crate) const SUFFIX_SIZE: usize = 9;

    /// Parses a serialized key. Returns `None` if its lengths exceed `key`.
    #[inline(always)]
    pub fn parse(key: &'a [u8]) -> Option<Self> {
        let (fields, &[timestamp @ .., code]) = key.split_last_chunk::<{ Key::SUFFIX_SIZE }>()?;
        let mut fields = FieldReader(fields);
        let row_length = fields.read_u16()?;
        let row = fields.read_bytes(row_length.into())?;
        let family_length = fields.read_u8()?;
        let family = fields.read_bytes(family_length.into())?;
        let timestamp = i64::from_be_bytes(timestamp);
        Some(Self {
            row,
            family,
            qualifier: fields.0,
            timestamp,
            code,
        })
    }

    /// Parses a key of the block index or the file info. Hudi's own writer ends those keys after the
    /// row, and such a key is returned as [`first_on_row`](Self::first_on_row).
    pub fn parse_metadata(key: &'a [u8]) -> Option<Self> {
        Self::parse(key).or_else(|| {
            let (&row_length, row) = key.split_first_chunk()?;
            (row.len() == usize::from(u16::from_be_bytes(row_length)))
                .then(|| Self::first_on_row(row))
        })
    }

    /// Whether this key, which [`parse_metadata`](Self::parse_metadata) returned, identifies the cell
    /// whose key is `cell_key`.
    pub fn matches_cell(&self, cell_key: &Key<'_>) -> bool {
        self == cell_key || *self == Key::first_on_row(cell_key.row)
    }

    /// Returns the key with an empty family, for comparing the cells of one store. A store can hold
    /// cells that name another family, because a bulk load does not rewrite them.
    pub fn without_family(self) -> Self {
        Self {
            family: b"",
            ..self
        }
    }

    /// The synthetic key that sorts before every cell of `row`.
    pub fn first_on_row(row: &'a [u8]) -> Self {
        Self {
            row,
            family: b"",
            qualifier: b"",
            timestamp: i64::MAX,
            code: u8::MAX,
        }
    }

    /// Appends the serialized key to `output`. Appends nothing and returns `None` if the row
    /// exceeds 32,767 bytes or the family exceeds 127 bytes.
    #[inline]
    pub fn write_to(&self, output: &mut Vec<u8>) -> Option<()> {
        let row_length = i16::try_from(self.row.len()).ok()?;
        let family_length = i8::try_from(self.family.len()).ok()?;
        output.extend_from_slice(&row_length.to_be_bytes());
        output.extend_from_slice(self.row);
        output.push(family_length as u8);
        output.extend_from_slice(self.family);
        output.extend_from_slice(self.qualifier);
        output.extend_from_slice(&self.timestamp.to_be_bytes());
        output.push(self.code);
        Some(())
    }
}

impl Ord for Key<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        KeyBoundary::compare_keys(self, other).1
    }
}

impl PartialOrd for Key<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Formats the key as HBase does: `row/family:qualifier/timestamp/Type`.
impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.family.is_empty() { "" } else { ":" };
        let (family, qualifier) = (escaped(self.family), escaped(self.qualifier));
        write!(f, "{}/{family}{colon}{qualifier}/", escaped(self.row))?;
        match self.timestamp {
            i64::MAX => f.write_str("LATEST_TIMESTAMP/")?,
            i64::MIN => f.write_str("OLDEST_TIMESTAMP/")?,
            timestamp => write!(f, "{timestamp}/")?,
        }
        match (CellKind::from_code(self.code), self.code) {
            (Some(kind), _) => write!(f, "{kind:?}"),
            (None, 0) => f.write_str("Minimum"),
            (None, u8::MAX) => f.write_str("Maximum"),
            (None, code) => write!(f, "{code}"),
        }
    }
}

/// The most significant key component that differs between a cell and the previous cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyBoundary {
    /// Same row, family and qualifier: at most the timestamp and type differ.
    Version,
    /// Same row and family, different qualifier.
    Column,
    /// Same row, different family.
    Family,
    /// Different row, or the first cell of a block.
    Row,
}

impl KeyBoundary {
    /// The boundary between `previous` and `next`, or `None` if `next` sorts before `previous`.
    #[inline]
    pub fn between(previous: &Key<'_>, next: &Key<'_>) -> Option<Self> {
        let (boundary, order) = Self::compare_keys(previous, next);
        order.is_le().then_some(boundary)
    }

    /// Returns the boundary between two keys, and the order of `previous` relative to `next`.
    #[inline(always)]
    pub(crate) fn compare_keys(previous: &Key<'_>, next: &Key<'_>) -> (Self, Ordering) {
        let order = compare_bytes(previous.row, next.row);
        if order.is_ne() {
            return (Self::Row, order);
        }
        let order = compare_bytes(previous.family, next.family);
        if order.is_ne() {
            return (Self::Family, order);
        }
        let order = compare_bytes(previous.qualifier, next.qualifier);
        if order.is_ne() {
            return (Self::Column, order);
        }
        let order = (next.timestamp, next.code).cmp(&(previous.timestamp, previous.code));
        (Self::Version, order)
    }
}
