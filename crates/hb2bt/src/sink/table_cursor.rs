//! Reads a Bigtable table as the actual side of a diff.

use bigtable_sink::{ReadQuery, RowReader};
use hb2bt_core::{DiffCell, Result, RowCursor, RowRange};

use crate::bigtable::reject_reason::OVERSIZED_ROW;
use crate::bigtable::{convert_error, query_rows};

/// A query for all cells of `rows`. It pages wide rows to fit into `memory_bytes`.
pub(crate) fn query_in_pages(rows: &RowRange, memory_bytes: usize) -> ReadQuery {
    ReadQuery {
        max_page_bytes: Some((memory_bytes / 2).max(1 << 20)),
        ..query_rows(rows)
    }
}

/// A row that the server will not return, even in pages, appears as one rejected cell that sorts
/// before any real cell.
pub(crate) struct TableCursor {
    reader: RowReader,
    unreadable_row: Option<Vec<u8>>,
}

impl TableCursor {
    pub fn new(reader: RowReader) -> Self {
        Self {
            reader,
            unreadable_row: None,
        }
    }
}

impl RowCursor for TableCursor {
    fn next_chunk(&mut self) -> Result<usize> {
        self.unreadable_row = None;
        match self.reader.next_row() {
            Ok(row) => Ok(row.map_or(0, |row| row.cells().len())),
            Err(bigtable_sink::Error::RowTooLarge { key }) => {
                self.unreadable_row = Some(key);
                Ok(1)
            }
            Err(error) => Err(convert_error(error)),
        }
    }

    #[inline]
    fn row(&self) -> &[u8] {
        (self.unreadable_row.as_deref()).unwrap_or(self.reader.row().key())
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> DiffCell<'_> {
        let unreadable = DiffCell {
            row: self.row(),
            family: "",
            qualifier: &[],
            micros: 0,
            value: &[],
            source_timestamp: 0,
            tags: &[],
            rejection: Some(OVERSIZED_ROW),
        };
        match self.reader.row().cell(index) {
            Some(cell) if self.unreadable_row.is_none() => DiffCell {
                family: cell.family,
                qualifier: cell.qualifier,
                micros: cell.timestamp_micros.into(),
                value: cell.value,
                source_timestamp: cell.timestamp_micros / 1000,
                rejection: None,
                ..unreadable
            },
            _ => unreadable,
        }
    }
}
