//! Classifies each pair of a source cell and a table cell, and emits its line and its repair.

use std::cmp::Ordering;
use std::collections::HashSet;

use hb2bt_core::{DiffCell, DiffPair, DiffVisitor, RejectReason, Result, TaskResult};

use super::context::VerifyContext;
use super::counters::*;
use super::task_differences::{DifferingRow, TaskDifferences};
use super::undo_log::{DELETED, OVERWRITTEN, UndoLog, hash_cell};
use crate::bigtable::reject_reason::LOADED_REJECTS;
use crate::bigtable::timestamp_mapping::{MAX_TIMESTAMP_MILLIS, could_map_to};
use crate::sink::diff_writer::DiffBuffer;
use crate::sink::mutation_writer::MutationWriter;
use crate::sink::row_lookup::{ValueDigest, digest_value};

/// What happens to a cell that a repair would delete or overwrite.
pub(super) enum RemovalPolicy<'a> {
    CountOnly,
    /// The cell goes to the undo log, and its hash to the list.
    Log(&'a UndoLog, Vec<u64>),
    /// The cell is removed only if its hash is in the set, so that the undo file has it.
    OnlyLogged(HashSet<u64>),
}

pub(super) struct Verifier<'a, 'w> {
    context: &'a VerifyContext<'a>,
    pub mutations: MutationWriter<'a>,
    pub lines: DiffBuffer<'a, 'w>,
    pub removals: RemovalPolicy<'a>,
    pub result: TaskResult,
    pub differences: TaskDifferences,
    /// Lines about the rows before this key were written, by this attempt or an earlier one.
    pub first_unlisted_row: Vec<u8>,
    row: RowState,
    column: ColumnState,
    /// The current column's rejected versions above Bigtable's range that the table has not matched.
    unmatched_rejects: Vec<(i64, ValueDigest, RejectReason)>,
}

#[derive(Default)]
struct RowState {
    is_counted: bool,
    is_unreadable: bool,
    has_differences: bool,
    /// The number of rejected cells that the table lacks.
    outstanding_count: u64,
}

/// The versions of the current column that precede the current pair.
#[derive(Default)]
struct ColumnState {
    source_count: u64,
    /// The source's versions that belong in the table.
    expected_count: u64,
    /// The table's versions that are not compared, and that a repair therefore keeps.
    uncompared_count: u64,
    /// A source version is at or after the cutoff.
    crosses_cutoff: bool,
}

impl<'a, 'w> Verifier<'a, 'w> {
    pub fn new(
        context: &'a VerifyContext<'a>,
        mutations: MutationWriter<'a>,
        lines: DiffBuffer<'a, 'w>,
        removals: RemovalPolicy<'a>,
    ) -> Self {
        Self {
            context,
            mutations,
            lines,
            removals,
            result: TaskResult::default(),
            differences: TaskDifferences::default(),
            first_unlisted_row: Vec::new(),
            row: RowState::default(),
            column: ColumnState::default(),
            unmatched_rejects: Vec::new(),
        }
    }

    #[inline(always)]
    fn visit_expected(
        &mut self,
        expected: &DiffCell<'_>,
        actual: Option<&DiffCell<'_>>,
    ) -> Result<()> {
        if !self.unmatched_rejects.is_empty() {
            self.check_reject_order(expected, actual);
        }
        if let Some(reason) = expected.rejection {
            self.visit_rejected(expected, reason, actual)?;
        } else if self.row.is_unreadable || self.context.is_after_cutoff(expected) {
            self.column.crosses_cutoff |= self.context.is_after_cutoff(expected);
            self.column.uncompared_count += u64::from(actual.is_some());
            self.result.counts.not_selected += 1;
            self.add_to_counter(AFTER_CUTOFF, !self.row.is_unreadable);
        } else {
            match actual {
                Some(actual) if actual.value != expected.value => {
                    self.visit_different(expected, actual)?
                }
                Some(actual)
                    if self.result.sentinel.is_none()
                        && self.column.expected_count == 0
                        && actual.micros % 1000 == 0 =>
                {
                    self.result.sentinel = Some(actual.to_sentinel());
                }
                Some(_) => {}
                None => self.visit_missing(expected)?,
            }
            self.count_compared();
        }
        self.column.source_count += 1;
        Ok(())
    }

    #[inline(always)]
    fn count_compared(&mut self) {
        self.result.counts.written += 1;
        self.result.counts.rows += u64::from(!std::mem::replace(&mut self.row.is_counted, true));
        self.column.expected_count += 1;
    }

    /// The unmatched rejects are newer than `expected` in HBase. If the table has it, or a repair
    /// writes it, a copy of them that follows in the table is in the wrong order, and no match.
    #[cold]
    fn check_reject_order(&mut self, expected: &DiffCell<'_>, actual: Option<&DiffCell<'_>>) {
        let repair = self.context.options.repair;
        if actual.is_some()
            || expected.rejection.is_none() && repair.is_some_and(|it| it.writes_missing)
        {
            self.unmatched_rejects.clear();
        }
    }

    /// A rejected cell is outstanding unless the table holds it, as after a load of the rejects file.
    #[cold]
    fn visit_rejected(
        &mut self,
        expected: &DiffCell<'_>,
        reason: RejectReason,
        actual: Option<&DiffCell<'_>>,
    ) -> Result<()> {
        self.column.crosses_cutoff |= self.context.is_after_cutoff(expected);
        if actual.is_some_and(|actual| actual.value == expected.value) {
            self.count_compared();
            self.add_to_counter(LOADED_REJECTS, true);
            return Ok(());
        }
        self.result.counts.add_rejected(reason, 1);
        if reason.skip_counter.is_none() {
            self.row.outstanding_count += 1;
            if self.row.outstanding_count == 1 && self.context.options.collects_outstanding_rows {
                self.differences
                    .outstanding_rows
                    .push(expected.row.to_vec());
            }
            if expected.source_timestamp > MAX_TIMESTAMP_MILLIS {
                self.unmatched_rejects.push((
                    expected.source_timestamp,
                    digest_value(expected.value),
                    reason,
                ));
            }
        }
        actual.map_or(Ok(()), |actual| self.visit_unexpected(actual))
    }

    /// Whether `actual` is an out-of-range version of the source under a mapped timestamp. If so,
    /// that version is no longer outstanding.
    fn match_loaded_reject(&mut self, actual: &DiffCell<'_>) -> bool {
        if self.unmatched_rejects.is_empty() {
            return false;
        }
        let actual_digest = digest_value(actual.value);
        let Some(index) = self
            .unmatched_rejects
            .iter()
            .position(|(timestamp, digest, _)| {
                *digest == actual_digest && could_map_to(*timestamp, actual.stored_micros())
            })
        else {
            return false;
        };
        // A newer reject cannot match any of the table's remaining versions, which are older.
        let (_, _, reason) = self.unmatched_rejects[index];
        self.unmatched_rejects.drain(..=index);
        let rejected = &mut self.result.counts.set_aside;
        let rejected_count = rejected.remove(reason.name);
        rejected.add(reason.name, rejected_count - 1);
        self.row.outstanding_count -= 1;
        if self.row.outstanding_count == 0 {
            self.differences
                .outstanding_rows
                .pop_if(|row| row == actual.row);
        }
        self.count_compared();
        self.add_to_counter(LOADED_REJECTS, true);
        true
    }

    /// An extra version does not explain a missing one, because a repair deletes the extra version.
    #[cold]
    fn visit_missing(&mut self, expected: &DiffCell<'_>) -> Result<()> {
        let column = &self.column;
        let may_be_collected = |offset| {
            let (source_index, table_index) = (column.source_count, column.expected_count);
            (self.context.gc).may_be_collected(
                expected,
                source_index + offset,
                table_index + offset,
            )
        };
        if may_be_collected(0) {
            self.add_to_counter(COLLECTED, true);
        } else if column.uncompared_count > 0 && may_be_collected(column.uncompared_count) {
            self.add_to_counter(DISPLACED, true);
        } else {
            let is_written = self
                .context
                .options
                .repair
                .is_some_and(|repair| repair.writes_missing);
            if self.count_difference(MISSING, expected.row, is_written)? {
                self.lines
                    .add_cell_line(MISSING, expected, Some(expected.value), None)?;
            }
            if is_written {
                self.mutations.put_cell(expected)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn visit_different(&mut self, expected: &DiffCell<'_>, actual: &DiffCell<'_>) -> Result<()> {
        let is_written =
            self.context.options.repair.is_some() && self.approve_removal(actual, OVERWRITTEN)?;
        if self.count_difference(DIFFERENT, expected.row, is_written)? {
            self.lines.add_cell_line(
                DIFFERENT,
                expected,
                Some(expected.value),
                Some(actual.value),
            )?;
        }
        match is_written {
            true => self.mutations.put_cell(expected),
            false => Ok(()),
        }
    }

    #[cold]
    fn visit_unexpected(&mut self, actual: &DiffCell<'_>) -> Result<()> {
        if actual.rejection.is_some() {
            self.row.is_unreadable = true;
            if self.count_difference(UNREADABLE_ROW, actual.row, false)? {
                self.lines
                    .add_line(UNREADABLE_ROW, &[("row", actual.row)])?;
            }
            return Ok(());
        }
        if self.match_loaded_reject(actual) {
            return Ok(());
        }
        let (context, column) = (self.context, &mut self.column);
        let is_other_family = !context.gc.is_source_family(actual.family);
        let is_selected = context.time_range.contains(&actual.source_timestamp)
            && column.source_count < context.max_versions
            && !(is_other_family && context.options.ignores_other_families);
        if !is_selected || context.options.ignores_extra_cells {
            column.uncompared_count += 1;
            return Ok(());
        }
        let repair = context.options.repair;
        let tolerance = if context.is_after_cutoff(actual) && repair.is_none() {
            Some(AFTER_CUTOFF)
        } else if column.crosses_cutoff
            && context
                .gc
                .is_eligible_in_source(actual, column.source_count)
        {
            Some(PUSHED_OUT)
        } else {
            // Extra versions do not count, because deleting them would make this one live again.
            let version_index = column.expected_count + column.uncompared_count;
            context
                .gc
                .is_pending_gc(actual, version_index)
                .then_some(UNCOLLECTED)
        };
        if let Some(counter) = tolerance {
            column.uncompared_count += u64::from(counter != UNCOLLECTED);
            self.add_to_counter(counter, true);
            return Ok(());
        }
        let is_newer = !is_other_family
            && context
                .min_live_timestamp
                .is_some_and(|min| actual.source_timestamp >= min);
        let is_deleted = repair
            .is_some_and(|repair| !is_other_family && (!is_newer || repair.deletes_newer))
            && self.approve_removal(actual, DELETED)?;
        let kind = if is_newer { NEWER } else { EXTRA };
        self.add_to_counter(IN_OTHER_FAMILIES, is_other_family);
        if self.count_difference(kind, actual.row, is_deleted)? {
            self.lines
                .add_cell_line(kind, actual, None, Some(actual.value))?;
        }
        match is_deleted {
            true => self.mutations.delete_cell(actual),
            false => Ok(()),
        }
    }

    /// Whether the repair may delete or overwrite `actual`. The undo file must be able to restore it,
    /// which rules out a timestamp that is finer than a millisecond.
    fn approve_removal(&mut self, actual: &DiffCell<'_>, reason: RejectReason) -> Result<bool> {
        if actual.micros % 1000 != 0 {
            return Ok(false);
        }
        match &mut self.removals {
            RemovalPolicy::CountOnly => Ok(true),
            RemovalPolicy::Log(undo_log, hashes) => {
                hashes.push(hash_cell(actual));
                undo_log
                    .add_cell(actual, self.context.table.id(), reason)
                    .map(|()| true)
            }
            RemovalPolicy::OnlyLogged(hashes) => Ok(hashes.contains(&hash_cell(actual))),
        }
    }

    /// Counts a difference in `row`, and returns whether its line is still to be written. Lines are
    /// flushed only between rows, because a transform can still reject the current row.
    fn count_difference(&mut self, kind: &str, row: &[u8], is_repaired: bool) -> Result<bool> {
        self.add_to_counter(kind, true);
        self.add_to_counter(REPAIRED, is_repaired);
        let is_unlisted = row >= &self.first_unlisted_row[..];
        if !std::mem::replace(&mut self.row.has_differences, true) {
            if self.context.options.collects_differing_rows {
                self.differences.differing_rows.push(DifferingRow {
                    key: row.to_vec(),
                    has_only_missing_cells: true,
                });
            }
            if is_unlisted && self.lines.is_full() {
                self.lines.flush()?;
                row.clone_into(&mut self.first_unlisted_row);
            }
        }
        if let Some(row) = self.differences.differing_rows.last_mut() {
            row.has_only_missing_cells &= kind == MISSING;
        }
        Ok(is_unlisted)
    }

    fn add_to_counter(&mut self, name: &str, condition: bool) {
        self.result.counts.counts.add(name, condition.into());
    }
}

impl DiffVisitor for Verifier<'_, '_> {
    #[inline]
    fn begin_row(&mut self) {
        self.row = RowState::default();
    }

    #[inline]
    fn begin_column(&mut self) {
        self.column = ColumnState::default();
        self.unmatched_rejects.clear();
    }

    #[inline(always)]
    fn visit_pair(&mut self, pair: DiffPair<'_>) -> Result<()> {
        match &pair {
            DiffPair::Both { expected, actual } => self.visit_expected(expected, Some(actual)),
            DiffPair::ExpectedOnly(expected) => self.visit_expected(expected, None),
            DiffPair::ActualOnly(actual) => self.visit_unexpected(actual),
        }
    }

    /// With `ignore_timestamps`, the compared versions are paired by their order.
    #[inline]
    fn compare_versions(&self, expected: &DiffCell<'_>, actual: &DiffCell<'_>) -> Ordering {
        let context = self.context;
        if expected.micros < 0 && actual.micros == 0 {
            // A mapping moves a cell that was rejected for its negative timestamp to 0.
            Ordering::Equal
        } else if !context.options.ignore_timestamps {
            actual.micros.cmp(&expected.micros)
        } else if expected.rejection.is_some() {
            match expected.value == actual.value {
                true => Ordering::Equal,
                false => Ordering::Less,
            }
        } else if context.is_after_cutoff(expected) {
            Ordering::Less
        } else if context.is_after_cutoff(actual)
            || !context.time_range.contains(&actual.source_timestamp)
        {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }
}
