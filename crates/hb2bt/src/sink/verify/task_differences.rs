//! Where one task of a comparison found differences, for a later pass over the same rows.

use std::ops::Range;

use hb2bt_core::RowRange;

pub(crate) struct DifferingRow {
    pub key: Vec<u8>,
    /// Whether the table's row has no cell that the source lacks or has with another value.
    pub has_only_missing_cells: bool,
}

#[derive(Default)]
pub(crate) struct TaskDifferences {
    /// The table's index in the plan.
    pub table_index: usize,
    /// The task's row range.
    pub rows: RowRange,
    /// Whether any cell differs.
    pub has_differences: bool,
    /// The sorted rows that differ, if the options collect them.
    pub differing_rows: Vec<DifferingRow>,
    /// The sorted keys of the rows that have rejected cells which the table lacks, if the options
    /// collect them.
    pub outstanding_rows: Vec<Vec<u8>>,
    /// The position in the undo log of the hashes of the cells that a repair may remove.
    pub(super) undo_hashes: Range<u64>,
}
