//! A decoded row, stored in buffers that are reused for the next row.

use std::ops::Range;

/// A row key and its cells, sorted by family, qualifier and descending timestamp.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub(super) key: Vec<u8>,
    /// The concatenated family names.
    pub(super) families: String,
    /// The concatenated qualifiers and values.
    pub(super) bytes: Vec<u8>,
    pub(super) cells: Vec<CellOffsets>,
}

/// The location of a cell's fields in `Row::families` and `Row::bytes`.
#[derive(Clone, Debug, Default)]
pub(super) struct CellOffsets {
    pub family: Range<usize>,
    pub qualifier: Range<usize>,
    pub timestamp_micros: i64,
    pub value: Range<usize>,
}

/// One version of one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'left> {
    /// The column family.
    pub family: &'left str,
    /// The column qualifier.
    pub qualifier: &'left [u8],
    /// The timestamp in microseconds.
    pub timestamp_micros: i64,
    /// The cell value.
    pub value: &'left [u8],
}

impl Row {
    /// The row key.
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// The cells in sorted order. A row has at least one cell.
    #[inline]
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> + Clone {
        self.cells.iter().map(|offsets| self.resolve_cell(offsets))
    }

    /// The cell at `index`, or `None` if `index` is out of bounds.
    #[inline]
    pub fn cell(&self, index: usize) -> Option<Cell<'_>> {
        self.cells
            .get(index)
            .map(|offsets| self.resolve_cell(offsets))
    }

    #[inline]
    fn resolve_cell(&self, offsets: &CellOffsets) -> Cell<'_> {
        Cell {
            family: &self.families[offsets.family.clone()],
            qualifier: &self.bytes[offsets.qualifier.clone()],
            timestamp_micros: offsets.timestamp_micros,
            value: &self.bytes[offsets.value.clone()],
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.cells[..])
    }

    pub(super) fn clear(&mut self) {
        /// Limits the capacity that stays allocated after an unusually large row.
        const MAX_RETAINED_BYTES: usize = 16 << 20;
        self.key.clear();
        self.families.clear();
        self.bytes.clear();
        self.bytes.shrink_to(MAX_RETAINED_BYTES);
        self.cells.clear();
        self.cells
            .shrink_to(MAX_RETAINED_BYTES / size_of::<CellOffsets>());
    }

    /// Sorts the cells by family. The server sorts within a family, but sends the families in any
    /// order.
    pub(super) fn sort_families(&mut self) {
        let get_family = |offsets: &CellOffsets| &self.families.as_bytes()[offsets.family.clone()];
        let is_ordered = |left: &CellOffsets, right: &CellOffsets| {
            left.family == right.family || get_family(left) <= get_family(right)
        };
        if !self.cells.is_sorted_by(is_ordered) {
            self.cells
                .sort_by(|left, right| get_family(left).cmp(get_family(right)));
        }
    }
}
