//! The unit in which cells move between pipeline stages.

use std::ops::Range;

use hfile_parse::{Cell, CellBlock, CellHeader, KeyBoundary};

use crate::{Error, Result};

/// Consecutive cells of a stream, borrowed from the block that holds them.
///
/// A batch may start and end anywhere in a row. Its row key, family and timestamps can be
/// overridden without copying any cell data.
#[derive(Clone, Copy)]
pub struct CellBatch<'a> {
    block: &'a CellBlock,
    headers: &'a [CellHeader],
    family: Option<&'a str>,
    row: Option<&'a [u8]>,
    /// The headers before `with_timestamps` replaced them.
    source_headers: Option<&'a [CellHeader]>,
}

impl<'a> CellBatch<'a> {
    /// Borrows all cells of `block`.
    #[inline]
    pub fn from_block(block: &'a CellBlock) -> Self {
        Self {
            block,
            headers: block.headers(),
            family: None,
            row: None,
            source_headers: None,
        }
    }

    /// Returns the cells at `indexes`.
    #[inline]
    pub fn slice(self, indexes: Range<usize>) -> Self {
        Self {
            headers: &self.headers[indexes.clone()],
            source_headers: self.source_headers.map(|headers| &headers[indexes]),
            ..self
        }
    }

    /// Overrides the family of every cell.
    #[inline]
    pub fn with_family(self, family: &'a str) -> Self {
        Self {
            family: Some(family),
            ..self
        }
    }

    /// Overrides the row key of a batch that holds one row, as [`rows`](Self::rows) yields.
    #[inline]
    pub fn with_row(self, row: &'a [u8]) -> Self {
        debug_assert!(self.rows().count() <= 1, "the batch has several rows");
        Self {
            row: Some(row),
            ..self
        }
    }

    /// Overrides the timestamp of each cell. `buffer` holds the modified cell headers.
    ///
    /// # Panics
    ///
    /// Panics unless `timestamps` has one entry for each cell.
    pub fn with_timestamps(self, timestamps: &[i64], buffer: &'a mut Vec<CellHeader>) -> Self {
        assert_eq!(timestamps.len(), self.len());
        self.headers.clone_into(buffer);
        for (header, &timestamp) in buffer.iter_mut().zip(timestamps) {
            header.timestamp = timestamp;
        }
        Self {
            headers: buffer,
            source_headers: self.source_headers.or(Some(self.headers)),
            ..self
        }
    }

    /// Reverts [`with_timestamps`](Self::with_timestamps).
    #[inline]
    pub fn with_source_timestamps(self) -> Self {
        Self {
            headers: self.source_headers.unwrap_or(self.headers),
            source_headers: None,
            ..self
        }
    }

    /// The family of all cells, if [`with_family`](Self::with_family) set one.
    #[inline]
    pub fn family(&self) -> Option<&'a str> {
        self.family
    }

    /// Returns the family of `cell`, which belongs to this batch, as text.
    #[inline(always)]
    pub fn decode_family(&self, cell: &Cell<'a>) -> Result<&'a str> {
        match self.family {
            Some(family) => Ok(family),
            None => str::from_utf8(cell.family).map_err(|_| {
                Error::InvalidArgument(format!(
                    "the family name of cell {} is not UTF-8; rename it with --families",
                    cell.key()
                ))
            }),
        }
    }

    /// The header of each cell. The `boundary` of the first header is relative to the block, not
    /// to the previous batch.
    #[inline]
    pub fn headers(&self) -> &'a [CellHeader] {
        self.headers
    }

    /// The number of cells.
    #[inline]
    pub fn len(&self) -> usize {
        self.headers.len()
    }

    /// Whether the batch has no cells.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.headers.is_empty()
    }

    /// Returns the cell that one of this batch's [`headers`](Self::headers) describes.
    #[inline(always)]
    pub fn cell(&self, header: &CellHeader) -> Cell<'a> {
        let cell = self.block.cell(header);
        Cell {
            row: self.row.unwrap_or(cell.row),
            family: self.family.map_or(cell.family, str::as_bytes),
            ..cell
        }
    }

    /// Returns the cell at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Cell<'a>> {
        self.headers.get(index).map(|header| self.cell(header))
    }

    /// Iterates over the cells in order.
    #[inline]
    pub fn cells(self) -> impl DoubleEndedIterator<Item = Cell<'a>> + ExactSizeIterator {
        self.headers.iter().map(
            #[inline(always)]
            move |header| self.cell(header),
        )
    }

    /// Iterates over each row's key and cells, without comparing keys. The first row may continue
    /// the last row of the previous batch.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = (&'a [u8], CellBatch<'a>)> {
        let mut end = 0;
        let rows = (self.headers).chunk_by(|_, next| next.boundary != KeyBoundary::Row);
        rows.map(
            #[inline(always)]
            move |headers| {
                end += headers.len();
                let row = self.cell(&headers[0]).row;
                (row, self.slice(end - headers.len()..end))
            },
        )
    }
}
