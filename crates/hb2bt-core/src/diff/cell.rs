//! The cell representation of a diff, and the cursor that supplies its actual side.

use hfile_parse::Cell;

use crate::{RejectReason, Result, SentinelCell};

/// A cell as the destination stores it, or would store it.
#[derive(Clone, Copy, Debug)]
pub struct DiffCell<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// The family.
    pub family: &'a str,
    /// The qualifier.
    pub qualifier: &'a [u8],
    /// The timestamp in microseconds. It exceeds `i64` only for a rejected cell.
    pub micros: i128,
    /// The value.
    pub value: &'a [u8],
    /// The timestamp in the source, in milliseconds, before any transform mapped it.
    pub source_timestamp: i64,
    /// The HBase tags.
    pub tags: &'a [u8],
    /// Set if the cell is not written to the destination, or cannot be read from it.
    pub rejection: Option<RejectReason>,
}

impl<'a> DiffCell<'a> {
    /// The timestamp in microseconds of a cell that is not rejected.
    #[inline]
    pub fn stored_micros(&self) -> i64 {
        self.micros as i64
    }

    /// Converts to a cell with the source's timestamp.
    pub fn to_source_cell(&self) -> Cell<'a> {
        Cell {
            row: self.row,
            family: self.family.as_bytes(),
            qualifier: self.qualifier,
            timestamp: self.source_timestamp,
            value: self.value,
            tags: self.tags,
            ..Cell::default()
        }
    }

    /// Copies the cell's key, for a checkpoint.
    pub fn to_sentinel(&self) -> SentinelCell {
        SentinelCell {
            row: self.row.to_vec(),
            family: self.family.to_owned(),
            qualifier: self.qualifier.to_vec(),
            micros: self.stored_micros(),
        }
    }
}

/// Sorted cells, read in chunks. A chunk holds cells of one row, and a wide row has several chunks.
pub trait RowCursor {
    /// Moves to the next chunk and returns its number of cells, or 0 at the end.
    fn next_chunk(&mut self) -> Result<usize>;

    /// The row key of the current chunk.
    fn row(&self) -> &[u8];

    /// The cell at `index` of the current chunk.
    fn cell(&self, index: usize) -> DiffCell<'_>;
}
