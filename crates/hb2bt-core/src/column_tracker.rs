//! Detects column boundaries in a stream of cells.

use hfile_parse::Cell;

/// The row, family and qualifier of the previous cell.
#[derive(Default)]
pub struct ColumnTracker([Vec<u8>; 3]);

impl ColumnTracker {
    /// Moves to the column of `cell`. Returns true if that differs from the previous cell's column.
    pub fn enter_column(&mut self, cell: &Cell<'_>) -> bool {
        let column = [cell.qualifier, cell.row, cell.family];
        let is_new = self.0 != column;
        if is_new {
            for (stored, field) in self.0.iter_mut().zip(column) {
                field.clone_into(stored);
            }
        }
        is_new
    }
}
