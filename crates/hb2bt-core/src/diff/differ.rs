//! Pairs the expected cells, which are pushed in batches, with the actual cells of a cursor.

use std::cmp::Ordering;

use hfile_parse::{are_bytes_equal, compare_bytes};

use super::cell::{DiffCell, RowCursor};
use crate::{CellBatch, Progress, RejectReason, Result};

/// The cells that the two sides of a diff have at one key.
pub enum DiffPair<'a> {
    /// Both sides have a cell. The values may differ.
    Both {
        /// The cell that the destination should hold.
        expected: DiffCell<'a>,
        /// The cell that the destination holds.
        actual: DiffCell<'a>,
    },
    /// Only the expected side has a cell.
    ExpectedOnly(DiffCell<'a>),
    /// Only the actual side has a cell.
    ActualOnly(DiffCell<'a>),
}

/// Receives every pair of a diff, in key order.
pub trait DiffVisitor {
    /// Called before the first pair of each row.
    fn begin_row(&mut self);

    /// Called before the first pair of each column.
    fn begin_column(&mut self);

    /// Receives one pair.
    fn visit_pair(&mut self, pair: DiffPair<'_>) -> Result<()>;

    /// Orders two versions of one column. Equal versions are paired.
    #[inline]
    fn compare_versions(&self, expected: &DiffCell<'_>, actual: &DiffCell<'_>) -> Ordering {
        actual.micros.cmp(&expected.micros)
    }
}

/// The merge join of one task.
pub struct Differ<'a, C, V> {
    /// The receiver of the pairs.
    pub visitor: V,
    actual: C,
    /// The index of the next cell in the current chunk of `actual`.
    index: usize,
    /// The number of cells in that chunk. It is 0 once `actual` has ended.
    chunk_length: usize,
    /// The key of the last pair.
    position: Position,
    progress: &'a Progress,
}

#[derive(Default)]
struct Position {
    /// `None` before the first row.
    row: Option<Vec<u8>>,
    family: String,
    qualifier: Vec<u8>,
    is_row_start: bool,
}

impl Position {
    #[inline]
    fn enter_row(&mut self, row: &[u8], visitor: &mut impl DiffVisitor) {
        if !self
            .row
            .as_ref()
            .is_some_and(|current| are_bytes_equal(current, row))
        {
            row.clone_into(self.row.get_or_insert_default());
            self.is_row_start = true;
            visitor.begin_row();
        }
    }

    #[inline(always)]
    fn enter_column(&mut self, cell: &DiffCell<'_>, visitor: &mut impl DiffVisitor) {
        let is_new_family = !are_bytes_equal(cell.family.as_bytes(), self.family.as_bytes());
        if is_new_family {
            cell.family.clone_into(&mut self.family);
        }
        if std::mem::take(&mut self.is_row_start)
            || is_new_family
            || !are_bytes_equal(cell.qualifier, &self.qualifier)
        {
            cell.qualifier.clone_into(&mut self.qualifier);
            visitor.begin_column();
        }
    }
}

impl<'a, C: RowCursor, V: DiffVisitor> Differ<'a, C, V> {
    /// Reads the first chunk of `actual`. Cancelling `progress` interrupts the diff.
    pub fn new(mut actual: C, visitor: V, progress: &'a Progress) -> Result<Self> {
        Ok(Self {
            chunk_length: actual.next_chunk()?,
            index: 0,
            position: Position::default(),
            visitor,
            actual,
            progress,
        })
    }

    /// Visits the cells of `batch`, and all actual cells that sort before them. `rejection` is set
    /// if the batch was rejected.
    pub fn push_expected(
        &mut self,
        batch: CellBatch<'_>,
        rejection: Option<RejectReason>,
    ) -> Result<()> {
        for (row, cells) in batch.rows() {
            let mut is_actual_in_row = self.visit_actual_rows_before(Some(row))?;
            self.position.enter_row(row, &mut self.visitor);
            for (cell, source_header) in cells.cells().zip(cells.with_source_timestamps().headers())
            {
                let expected = DiffCell {
                    row,
                    family: cells.decode_family(&cell)?,
                    qualifier: cell.qualifier,
                    micros: i128::from(cell.timestamp) * 1000,
                    value: cell.value,
                    source_timestamp: source_header.timestamp,
                    tags: cell.tags,
                    rejection,
                };
                self.visit_expected_cell(expected, &mut is_actual_in_row)?;
            }
        }
        Ok(())
    }

    /// Visits the remaining actual cells.
    pub fn finish(&mut self) -> Result<()> {
        self.visit_actual_rows_before(None).map(drop)
    }

    #[inline(always)]
    fn visit_expected_cell(
        &mut self,
        expected: DiffCell<'_>,
        is_actual_in_row: &mut bool,
    ) -> Result<()> {
        while *is_actual_in_row {
            let actual = self.actual.cell(self.index);
            let order = compare_bytes(expected.family.as_bytes(), actual.family.as_bytes())
                .then_with(|| compare_bytes(expected.qualifier, actual.qualifier))
                .then_with(|| self.visitor.compare_versions(&expected, &actual));
            if order.is_lt() {
                break;
            }
            self.position.enter_column(&actual, &mut self.visitor);
            self.visitor.visit_pair(match order {
                Ordering::Equal => DiffPair::Both { expected, actual },
                _ => DiffPair::ActualOnly(actual),
            })?;
            self.index += 1;
            if self.index == self.chunk_length {
                self.load_next_chunk()?;
                *is_actual_in_row =
                    self.chunk_length > 0 && are_bytes_equal(self.actual.row(), expected.row);
            }
            if order.is_eq() {
                return Ok(());
            }
        }
        self.position.enter_column(&expected, &mut self.visitor);
        self.visitor.visit_pair(DiffPair::ExpectedOnly(expected))
    }

    /// Visits the actual cells of all rows before `row`, or of all rows if it is `None`. Returns
    /// whether the next actual cell is in `row`.
    #[inline]
    fn visit_actual_rows_before(&mut self, row: Option<&[u8]>) -> Result<bool> {
        while self.chunk_length > 0 {
            let order = row.map_or(Ordering::Less, |row| compare_bytes(self.actual.row(), row));
            if order.is_ge() {
                return Ok(order.is_eq());
            }
            self.position
                .enter_row(self.actual.row(), &mut self.visitor);
            for index in self.index..self.chunk_length {
                let actual = self.actual.cell(index);
                self.position.enter_column(&actual, &mut self.visitor);
                self.visitor.visit_pair(DiffPair::ActualOnly(actual))?;
            }
            self.progress.check_cancelled()?;
            self.load_next_chunk()?;
        }
        Ok(false)
    }

    #[inline]
    fn load_next_chunk(&mut self) -> Result<()> {
        (self.index, self.chunk_length) = (0, self.actual.next_chunk()?);
        Ok(())
    }
}
