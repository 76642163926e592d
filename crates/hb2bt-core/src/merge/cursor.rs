//! A cursor over the cells of one sorted run, clipped to a row range.

use std::ops::Range;

use hfile_parse::{Cell, CellBlock, CellHeader};

use super::BlockStream;
use crate::{Result, RowRange};

/// A position among the cells of a [`BlockStream`] that lie in a row range.
pub struct BlockCursor<S> {
    stream: S,
    block: CellBlock,
    /// The indexes of the cells of `block` that are in `rows` and not yet consumed.
    remaining: Range<usize>,
    rows: RowRange,
    /// Set once `block` has a cell at or after `rows.stop`.
    is_last_block: bool,
}

impl<S: BlockStream> BlockCursor<S> {
    /// Creates a cursor that has no current cell until [`refill`](Self::refill) returns true.
    pub fn new(stream: S, rows: RowRange) -> Self {
        Self {
            stream,
            block: CellBlock::default(),
            remaining: 0..0,
            rows,
            is_last_block: false,
        }
    }

    /// Reads blocks until there is a current cell. Returns false if no cell remains in the range.
    #[inline]
    pub fn refill(&mut self) -> Result<bool> {
        while self.remaining.is_empty() {
            if self.is_last_block || !self.read_block()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_block(&mut self) -> Result<bool> {
        if !self.stream.next_block(&mut self.block)? {
            return Ok(false);
        }
        self.remaining = clip_block(&self.block, &self.rows);
        self.is_last_block = self.remaining.end < self.block.headers().len();
        Ok(true)
    }

    /// The underlying stream.
    #[inline]
    pub fn stream(&self) -> &S {
        &self.stream
    }

    /// The block that was read last.
    #[inline]
    pub fn block(&self) -> &CellBlock {
        &self.block
    }

    /// The current cell. [`refill`](Self::refill) must have returned true since the last advance.
    #[inline(always)]
    pub fn cell(&self) -> Cell<'_> {
        self.block.cell(self.header())
    }

    /// Consumes the current cell.
    #[inline]
    pub fn advance(&mut self) {
        self.remaining.start += 1;
    }

    /// The header of the current cell.
    #[inline]
    pub(super) fn header(&self) -> &CellHeader {
        &self.block.headers()[self.remaining.start]
    }

    /// The row key of the current cell.
    #[inline]
    pub(super) fn row(&self) -> &[u8] {
        self.block.row(self.header())
    }

    /// The cell of this block that was consumed last.
    #[inline(always)]
    pub(super) fn previous_cell(&self) -> Cell<'_> {
        (self.block).cell(&self.block.headers()[self.remaining.start - 1])
    }

    /// The indexes of the block's unconsumed cells.
    #[inline]
    pub(super) fn remaining(&self) -> Range<usize> {
        self.remaining.clone()
    }

    /// Consumes the cells before index `end`, and returns their indexes.
    #[inline]
    pub(super) fn advance_to(&mut self, end: usize) -> Range<usize> {
        std::mem::replace(&mut self.remaining.start, end)..end
    }
}

/// Returns the indexes of the cells of `block` that lie in `rows`.
fn clip_block(block: &CellBlock, rows: &RowRange) -> Range<usize> {
    let headers = block.headers();
    let is_in_range =
        |header: Option<&CellHeader>| header.is_some_and(|header| rows.contains(block.row(header)));
    if is_in_range(headers.first()) && is_in_range(headers.last()) {
        return 0..headers.len();
    }
    let end = headers.partition_point(|header| !rows.ends_before(block.row(header)));
    headers[..end].partition_point(|header| block.row(header) < &rows.start[..])..end
}
