//! Merges cursors into HBase's sort order, one range of consecutive cells at a time.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::ops::Range;

use hfile_parse::{CellHeader, KeyBoundary, are_bytes_equal, compare_bytes};

use super::{BlockCursor, BlockStream};
use crate::{CellBatch, Result, RowRange};

/// How a merge orders the cells of one input. The defaults use each cell as it is stored.
///
/// [`Merge`] is monomorphised for its input type, so these methods cost no call.
pub trait MergeInput: BlockStream {
    /// The sort position of the input's only family. The merge compares this index instead of the
    /// stored family names. Either all inputs of a merge have an index, or none has.
    #[inline(always)]
    fn family_index(&self) -> Option<usize> {
        None
    }

    /// Returns the effective sequence id of the cell that `header` describes.
    #[inline(always)]
    fn get_sequence_id(&self, header: &CellHeader) -> i64 {
        header.sequence_id
    }
}

impl MergeInput for Box<dyn BlockStream + '_> {}

/// Cells that are consecutive both in the merged order and in the block of [`Merge::current`].
#[derive(Clone, Debug)]
pub struct CellRange {
    /// The indexes of the cells in the block.
    pub indexes: Range<usize>,
    /// The boundary between the last cell of the previous range and the first cell of this range.
    /// It replaces the first header's boundary, which is relative to the block.
    pub boundary: KeyBoundary,
}

/// A k-way merge that copies no cells.
///
/// Among equal keys, the higher sequence id comes first, then the later input.
pub struct Merge<S> {
    /// The input of the range that was returned last.
    current: Option<Box<HeapEntry<S>>>,
    /// The other inputs that have cells left.
    heap: BinaryHeap<Reverse<Box<HeapEntry<S>>>>,
    /// A copy of the last returned cell's key, made before its block is replaced.
    saved_row: Vec<u8>,
    saved_family: Vec<u8>,
    saved_qualifier: Vec<u8>,
}

/// A merge of no inputs.
impl<S: MergeInput> Default for Merge<S> {
    fn default() -> Self {
        Self {
            current: None,
            heap: BinaryHeap::new(),
            saved_row: Vec::new(),
            saved_family: Vec::new(),
            saved_qualifier: Vec::new(),
        }
    }
}

impl<S: MergeInput> Merge<S> {
    /// Merges the cells of `inputs` that lie in `rows`.
    pub fn new(inputs: Vec<S>, rows: &RowRange) -> Result<Self> {
        let to_cursor = |input| BlockCursor::new(input, rows.clone());
        Self::from_cursors(inputs.into_iter().map(to_cursor).collect())
    }

    /// Merges `cursors`, each of which has its own row range. Reads the first block of each.
    pub fn from_cursors(cursors: Vec<BlockCursor<S>>) -> Result<Self> {
        let mut merge = Self::default();
        for (rank, cursor) in cursors.into_iter().enumerate() {
            merge.push_unless_exhausted(Box::new(HeapEntry {
                cursor,
                rank,
                row_prefix: 0,
            }))?;
        }
        Ok(merge)
    }

    /// The cursor whose block holds the range that was returned last.
    #[inline]
    pub fn current(&self) -> Option<&BlockCursor<S>> {
        self.current.as_deref().map(|entry| &entry.cursor)
    }

    /// Returns the next cells, of which there is at least one, or `None` at the end of the merge.
    #[inline]
    pub fn next_range(&mut self) -> Result<Option<CellRange>> {
        let boundary = match &mut self.current {
            // The previous range ended inside a block, so the top of the heap has the next cell.
            Some(current) if !current.cursor.remaining().is_empty() => {
                let mut next = (self.heap.peek_mut())
                    .expect("a range ends inside a block only if another input has cells");
                let previous = current.cursor.previous_cell();
                let boundary = next.0.find_boundary(&ColumnKey {
                    row: previous.row,
                    family_index: current.cursor.stream().family_index(),
                    family: previous.family,
                    qualifier: previous.qualifier,
                });
                current.update_row_prefix();
                std::mem::swap(current, &mut next.0);
                boundary
            }
            _ => self.refill_and_pop()?,
        };
        let Some(current) = &mut self.current else {
            return Ok(None);
        };
        let end = match self.heap.peek() {
            Some(next) => current.find_range_end(&next.0),
            None => current.cursor.remaining().end,
        };
        let indexes = current.cursor.advance_to(end);
        Ok(Some(CellRange { indexes, boundary }))
    }

    /// Like [`next_range`](Self::next_range), but returns the cells as they are stored.
    #[inline]
    pub fn next_batch(&mut self) -> Result<Option<CellBatch<'_>>> {
        let range = self.next_range()?.zip(self.current());
        Ok(range.map(|(range, cursor)| CellBatch::from_block(cursor.block()).slice(range.indexes)))
    }

    /// Refills the current input, whose block is consumed, and makes the smallest input current.
    /// Returns the boundary before that input's next cell.
    fn refill_and_pop(&mut self) -> Result<KeyBoundary> {
        let Some(current) = self.current.take() else {
            self.current = self.heap.pop().map(|next| next.0);
            return Ok(KeyBoundary::Row);
        };
        let previous = current.cursor.previous_cell();
        previous.row.clone_into(&mut self.saved_row);
        previous.family.clone_into(&mut self.saved_family);
        previous.qualifier.clone_into(&mut self.saved_qualifier);
        let family_index = current.cursor.stream().family_index();
        self.push_unless_exhausted(current)?;
        self.current = self.heap.pop().map(|next| next.0);
        let previous = ColumnKey {
            row: &self.saved_row,
            family_index,
            family: &self.saved_family,
            qualifier: &self.saved_qualifier,
        };
        Ok((self.current.as_ref()).map_or(KeyBoundary::Row, |next| next.find_boundary(&previous)))
    }

    fn push_unless_exhausted(&mut self, mut entry: Box<HeapEntry<S>>) -> Result<()> {
        if entry.cursor.refill()? {
            entry.update_row_prefix();
            self.heap.push(Reverse(entry));
        }
        Ok(())
    }
}

/// The parts of a key that determine a [`KeyBoundary`].
struct ColumnKey<'a> {
    row: &'a [u8],
    /// If set, it is compared instead of `family`.
    family_index: Option<usize>,
    family: &'a [u8],
    qualifier: &'a [u8],
}

/// One input of a merge. Entries are ordered by their current cells.
struct HeapEntry<S> {
    cursor: BlockCursor<S>,
    /// The input's index. The higher rank wins if keys and sequence ids are equal.
    rank: usize,
    /// The first 16 bytes of the current row key, padded with zeros, which decide most comparisons.
    /// It is valid only while the entry is in the heap.
    row_prefix: u128,
}

impl<S: MergeInput> HeapEntry<S> {
    #[inline]
    fn update_row_prefix(&mut self) {
        let row = self.cursor.row();
        self.row_prefix = u128::from_be_bytes(row.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..row.len()].copy_from_slice(row);
            padded
        }));
    }

    #[inline(never)]
    fn compare_full_keys(&self, other: &Self) -> Ordering {
        match compare_bytes(self.cursor.row(), other.cursor.row()) {
            Ordering::Equal => self.compare_in_row(self.cursor.header(), other),
            row_order => row_order,
        }
    }

    /// Compares this input's cell at `header` with the current cell of `other`, in the same row.
    #[inline(always)]
    fn compare_in_row(&self, header: &CellHeader, other: &Self) -> Ordering {
        let other_header = other.cursor.header();
        let (cursor, other_cursor) = (&self.cursor, &other.cursor);
        let family_indexes = (
            cursor.stream().family_index(),
            other_cursor.stream().family_index(),
        );
        let family_order = match family_indexes {
            (Some(index), Some(other_index)) => index.cmp(&other_index),
            _ => compare_bytes(
                cursor.block().cell(header).family,
                other_cursor.cell().family,
            ),
        };
        if family_order.is_ne() {
            return family_order;
        }
        let get_precedence = |entry: &Self, header: &CellHeader| {
            let sequence_id = entry.cursor.stream().get_sequence_id(header);
            (header.timestamp, header.kind, sequence_id, entry.rank)
        };
        let qualifier = cursor.block().cell(header).qualifier;
        compare_bytes(qualifier, other_cursor.block().cell(other_header).qualifier)
            .then_with(|| get_precedence(other, other_header).cmp(&get_precedence(self, header)))
    }

    /// Returns the index of the block's first cell that sorts after the current cell of `next`, or
    /// the end of the remaining cells. This input's current cell must sort before that of `next`.
    #[inline]
    fn find_range_end(&self, next: &Self) -> usize {
        let (block, Range { start, end }) = (self.cursor.block(), self.cursor.remaining());
        let (headers, next_row) = (&block.headers()[..end], next.cursor.row());
        let mut row_order = compare_bytes(self.cursor.row(), next_row);
        for (index, header) in headers.iter().enumerate().skip(start + 1) {
            if header.boundary == KeyBoundary::Row {
                row_order = compare_bytes(block.row(header), next_row);
            }
            if row_order.is_gt() || row_order.is_eq() && self.compare_in_row(header, next).is_gt() {
                return index;
            }
        }
        end
    }

    /// Returns the boundary between `previous` and this input's current cell.
    #[inline(always)]
    fn find_boundary(&self, previous: &ColumnKey<'_>) -> KeyBoundary {
        let cell = self.cursor.cell();
        if !are_bytes_equal(cell.row, previous.row) {
            return KeyBoundary::Row;
        }
        let is_same_family = match self.cursor.stream().family_index() {
            Some(index) => Some(index) == previous.family_index,
            None => are_bytes_equal(cell.family, previous.family),
        };
        if !is_same_family {
            KeyBoundary::Family
        } else if !are_bytes_equal(cell.qualifier, previous.qualifier) {
            KeyBoundary::Column
        } else {
            KeyBoundary::Version
        }
    }
}

impl<S: MergeInput> Ord for HeapEntry<S> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.row_prefix.cmp(&other.row_prefix)).then_with(|| self.compare_full_keys(other))
    }
}

impl<S: MergeInput> PartialOrd for HeapEntry<S> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The rank breaks every tie, so an entry equals only itself.
impl<S> PartialEq for HeapEntry<S> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<S> Eq for HeapEntry<S> {}
