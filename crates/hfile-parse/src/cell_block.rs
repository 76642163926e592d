//! A decoded data block: its buffers, and the offsets of each cell within them.

use std::ops::Range;

use crate::key_offsets::KeyOffsets;
use crate::{Cell, CellKind, Key, KeyBoundary, MAX_BLOCK_BYTES, Tag, are_bytes_equal};

/// A cell's fixed-size metadata and buffer offsets. A scan can filter on it without reading the
/// cell's bytes.
#[derive(Clone, Copy, Debug)]
pub struct CellHeader {
    /// The cell's timestamp.
    pub timestamp: i64,
    /// The cell's stored sequence id.
    pub sequence_id: i64,
    /// Whether the cell is a put or a delete marker.
    pub kind: CellKind,
    /// The boundary between the block's previous cell and this cell.
    pub boundary: KeyBoundary,
    tags_length: u16,
    tags: u32,
    row: u32,
    row_end: u32,
    qualifier: u32,
    qualifier_end: u32,
    value: u32,
    value_end: u32,
}

impl CellHeader {
    /// Whether the cell has any tag.
    #[inline]
    pub fn has_tags(&self) -> bool {
        self.tags_length != 0
    }

    /// The length of the qualifier in bytes.
    #[inline]
    pub fn qualifier_length(&self) -> usize {
        (self.qualifier_end - self.qualifier) as usize
    }

    /// The length of the value in bytes.
    #[inline]
    pub fn value_length(&self) -> usize {
        (self.value_end - self.value) as usize
    }

    #[inline(always)]
    fn key<'a>(&self, keys: &'a [u8]) -> Key<'a> {
        Key {
            row: slice_or_empty(keys, self.row, self.row_end),
            family: slice_or_empty(keys, self.row_end + 1, self.qualifier),
            qualifier: slice_or_empty(keys, self.qualifier, self.qualifier_end),
            timestamp: self.timestamp,
            code: self.kind as u8,
        }
    }
}

/// Returns `bytes[start..end]`. The offsets were validated when the cell was added. Because this
/// lookup cannot panic, the compiler can eliminate it for each field that the caller does not use.
#[inline(always)]
fn slice_or_empty(bytes: &[u8], start: u32, end: u32) -> &[u8] {
    debug_assert!(start <= end && end as usize <= bytes.len());
    bytes.get(start as usize..end as usize).unwrap_or_default()
}

/// The cells of one data block, or of a batch built with [`CellBlock::push`].
///
/// Reuse one `CellBlock` for successive blocks to avoid reallocating its buffers.
#[derive(Debug, Default)]
pub struct CellBlock {
    /// The decompressed payload, possibly followed by stale bytes. Values are always stored here.
    pub(crate) payload: Vec<u8>,
    /// The reconstructed keys and tags of a delta-encoded block; otherwise empty.
    pub(crate) expanded_keys: Vec<u8>,
    pub(crate) index: CellHeaders,
    last_key_offsets: KeyOffsets,
}

impl CellBlock {
    /// One header for each cell, in stored order.
    #[inline]
    pub fn headers(&self) -> &[CellHeader] {
        &self.index.headers
    }

    #[inline]
    fn keys(&self) -> &[u8] {
        if self.expanded_keys.is_empty() {
            &self.payload
        } else {
            &self.expanded_keys
        }
    }

    /// The row key of `header`, which must be one of this block's [`headers`](Self::headers).
    #[inline]
    pub fn row(&self, header: &CellHeader) -> &[u8] {
        &self.keys()[header.row as usize..header.row_end as usize]
    }

    /// The cell of `header`, which must be one of this block's [`headers`](Self::headers).
    #[inline(always)]
    pub fn cell(&self, header: &CellHeader) -> Cell<'_> {
        let keys = self.keys();
        let key = header.key(keys);
        Cell {
            row: key.row,
            family: key.family,
            qualifier: key.qualifier,
            timestamp: header.timestamp,
            kind: header.kind,
            value: slice_or_empty(&self.payload, header.value, header.value_end),
            tags: slice_or_empty(
                keys,
                header.tags,
                header.tags + u32::from(header.tags_length),
            ),
            sequence_id: header.sequence_id,
        }
    }

    /// Iterates over the cells in stored order.
    #[inline]
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = Cell<'_>> + ExactSizeIterator {
        self.headers().iter().map(|header| self.cell(header))
    }

    /// Index of the first cell that sorts before its predecessor, if any.
    pub fn first_unsorted_index(&self) -> Option<usize> {
        self.index.first_unsorted_index
    }

    /// Whether the cells belong to more than one family. A compaction writes such a block if a
    /// bulk-loaded file named another family than its store's.
    pub fn has_multiple_families(&self) -> bool {
        self.index.has_multiple_families
    }

    /// Recomputes the boundaries and the order as if all cells had one family, as a store reads them.
    #[cold]
    pub(crate) fn ignore_families(&mut self) {
        self.index.first_unsorted_index = None;
        for index in 1..self.index.len() {
            let get_key = |index: usize| self.headers()[index].key(self.keys()).without_family();
            let (boundary, order) = KeyBoundary::compare_keys(&get_key(index - 1), &get_key(index));
            self.index.headers[index].boundary = boundary;
            if order.is_gt() {
                self.index.first_unsorted_index.get_or_insert(index);
            }
        }
    }

    /// Size in bytes of the block's buffers and cell headers.
    pub fn memory_bytes(&self) -> usize {
        self.payload.len() + self.expanded_keys.len() + size_of_val(self.headers())
    }

    /// Removes all cells, so that [`push`](Self::push) starts a new batch.
    pub fn clear(&mut self) {
        self.payload.clear();
        self.clear_cell_headers();
    }

    /// Removes all cells but keeps the length of `payload`, which a decompressor then overwrites.
    pub(crate) fn clear_cell_headers(&mut self) {
        self.expanded_keys.clear();
        self.index.clear();
        self.last_key_offsets = KeyOffsets::default();
    }

    /// Appends a copy of `cell` to the cells pushed since [`clear`](Self::clear).
    ///
    /// Adds no cell and returns `None` if HBase could not store `cell` (a row key over 32,767
    /// bytes, malformed tags) or if the block would exceed [`MAX_BLOCK_BYTES`].
    #[inline]
    #[must_use]
    pub fn push(&mut self, cell: &Cell<'_>) -> Option<()> {
        self.push_with(cell, cell.value.len(), |payload| {
            payload.extend_from_slice(cell.value)
        })
    }

    /// Like [`push`](Self::push), but replaces the value of `cell` with `value_len` bytes that
    /// `fill_value` writes in place.
    #[must_use]
    pub fn push_with_value(
        &mut self,
        cell: &Cell<'_>,
        value_len: usize,
        fill_value: impl FnOnce(&mut [u8]),
    ) -> Option<()> {
        self.push_with(cell, value_len, |payload| {
            let start = payload.len();
            payload.reserve_exact(value_len + cell.tags.len());
            payload.resize(start + value_len, 0);
            fill_value(&mut payload[start..]);
        })
    }

    #[inline]
    fn push_with(
        &mut self,
        cell: &Cell<'_>,
        value_len: usize,
        append_value: impl FnOnce(&mut Vec<u8>),
    ) -> Option<()> {
        let start = self.payload.len();
        if start + cell.qualifier.len() + value_len > MAX_BLOCK_BYTES {
            return None;
        }
        cell.key().write_to(&mut self.payload)?;
        let key = start..self.payload.len();
        append_value(&mut self.payload);
        let value = key.end..self.payload.len();
        self.payload.extend_from_slice(cell.tags);
        let tags = value.end..self.payload.len();
        self.index.add(
            &mut self.last_key_offsets,
            &self.payload,
            key,
            value,
            tags,
            cell.sequence_id,
        )
    }
}

/// The cell headers of a block. Validates each cell's layout and order as a decoder adds it.
#[derive(Debug, Default)]
pub(crate) struct CellHeaders {
    headers: Vec<CellHeader>,
    first_unsorted_index: Option<usize>,
    has_multiple_families: bool,
}

impl CellHeaders {
    pub const MAX_DECODED_COUNT: usize = 1 << 22;

    pub fn clear(&mut self) {
        self.headers.clear();
        self.first_unsorted_index = None;
        self.has_multiple_families = false;
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    /// Whether a decoder must stop, because a block of tiny cells would otherwise take many times
    /// its size in headers.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.headers.len() >= Self::MAX_DECODED_COUNT
    }

    /// Appends a cell's header, or returns `None` if the cell is malformed. `key` and `tags` are
    /// ranges in `keys`. The caller has checked that `value` is within the payload.
    #[inline(always)]
    pub fn add(
        &mut self,
        previous_offsets: &mut KeyOffsets,
        keys: &[u8],
        key: Range<usize>,
        value: Range<usize>,
        tags: Range<usize>,
        sequence_id: i64,
    ) -> Option<()> {
        let bytes = keys.get(key.clone())?;
        let (_, &[timestamp @ .., code]) = bytes.split_last_chunk::<{ Key::SUFFIX_SIZE }>()?;
        let kind = CellKind::from_code(code)?;
        let tags_length = u16::try_from(tags.end - tags.start).ok()?;
        if tags_length != 0 && !Tag::are_well_formed(keys.get(tags.clone())?) {
            return None;
        }
        let start = key.start as u32;
        let boundary = match previous_offsets.try_advance(keys, bytes, start) {
            Some(boundary) => boundary,
            None => {
                *previous_offsets = KeyOffsets::from_key(bytes, start)?;
                self.compare_with_previous(keys, &Key::parse(bytes)?)
            }
        };
        self.headers.push(CellHeader {
            timestamp: i64::from_be_bytes(timestamp),
            sequence_id,
            kind,
            boundary,
            tags_length,
            tags: tags.start as u32,
            row: start + 2,
            row_end: start + previous_offsets.row_end,
            qualifier: start + previous_offsets.qualifier,
            qualifier_end: (key.end - Key::SUFFIX_SIZE) as u32,
            value: value.start as u32,
            value_end: value.end as u32,
        });
        Some(())
    }

    /// The slow path: compares every key component, and records order and family violations.
    #[inline(never)]
    fn compare_with_previous(&mut self, keys: &[u8], next: &Key<'_>) -> KeyBoundary {
        let Some(previous) = self.headers.last().map(|header| header.key(keys)) else {
            return KeyBoundary::Row;
        };
        let (boundary, order) = KeyBoundary::compare_keys(&previous, next);
        if order.is_gt() {
            self.first_unsorted_index.get_or_insert(self.headers.len());
        }
        self.has_multiple_families |=
            boundary >= KeyBoundary::Family && !are_bytes_equal(previous.family, next.family);
        boundary
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bytes_strategy() -> impl Strategy<Value = Vec<u8>> {
        let tail = prop::collection::vec(prop::sample::select(vec![0, 1, 0xFF]), 0..3);
        let prefix_length = prop::sample::select(vec![0, 0, 7, 15, 30]);
        (prefix_length, tail).prop_map(|(n, tail)| [vec![1; n], tail].concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn boundaries_and_order_match_tuple_comparison(
            rows in [bytes_strategy(), bytes_strategy()],
            families in [bytes_strategy(), bytes_strategy()],
            cells in prop::collection::vec(
                (0..2usize, prop::bool::weighted(0.1), bytes_strategy(), 0..3i64),
                1..8,
            ),
            is_sorted: bool,
        ) {
            let mut cells: Vec<_> = cells.iter().map(|(row, is_other_family, qualifier, timestamp)| Cell {
                row: &rows[*row], family: &families[usize::from(*is_other_family)], qualifier,
                timestamp: *timestamp, ..Cell::default()
            }).collect();
            fn sort_key<'a>(cell: &Cell<'a>) -> (&'a [u8], &'a [u8], &'a [u8], i64) {
                (cell.row, cell.family, cell.qualifier, -cell.timestamp)
            }
            if is_sorted {
                cells.sort_by_key(sort_key);
            }
            let mut block = CellBlock::default();
            cells.iter().for_each(|cell| block.push(cell).unwrap());

            let boundaries = cells.array_windows().map(|[a, b]| match () {
                () if a.row != b.row => KeyBoundary::Row,
                () if a.family != b.family => KeyBoundary::Family,
                () if a.qualifier != b.qualifier => KeyBoundary::Column,
                () => KeyBoundary::Version,
            });
            let unsorted_pair_index = cells.array_windows().position(|[a, b]| sort_key(a) > sort_key(b));
            prop_assert!(block.headers().iter().map(|header| header.boundary).eq([KeyBoundary::Row].into_iter().chain(boundaries)));
            prop_assert_eq!(block.first_unsorted_index(), unsorted_pair_index.map(|index| index + 1));
            prop_assert_eq!(block.has_multiple_families(), cells.iter().any(|cell| cell.family != cells[0].family));
            prop_assert!(block.cells().eq(cells));
        }
    }
}
