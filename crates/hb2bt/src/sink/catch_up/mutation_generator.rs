//! Derives puts and deletes from each pair of a new snapshot's cell and a base snapshot's cell.

use std::collections::BTreeMap;

use bigtable_sink::limits::MAX_TIMESTAMP_MICROS;
use bigtable_sink::{GcRule, Table};
use hb2bt_core::{
    DiffCell, DiffPair, DiffVisitor, RejectReason, Result, RowSet, Selection, TaskResult,
};

use super::family_rules::FamilyRules;
use super::loaded_rejects::LoadedRejects;
use crate::bigtable::gc_rule::compute_age;
use crate::bigtable::reject_reason::{LOADED_REJECTS, TIMESTAMP_COLLISION};
use crate::bigtable::timestamp_mapping::is_keep_order_position;
use crate::sink::diff_writer::DiffBuffer;
use crate::sink::mutation_writer::MutationWriter;
use crate::sink::reject_writer::RejectWriter;

/// The parameters that all tasks of one table's catch-up share.
pub(crate) struct CatchUpContext<'a> {
    pub table: &'a Table,
    pub families: BTreeMap<String, FamilyRules>,
    /// The selection of the new snapshot.
    pub selection: &'a Selection,
    /// The time at which the base's TTLs are evaluated.
    pub base_as_of: i64,
    pub maps_timestamps: bool,
    /// The rows that had rejected cells. The table may lack any of their cells that the base shows.
    pub outstanding_rows: &'a RowSet,
}

pub(super) struct MutationGenerator<'a, 'w> {
    context: &'a CatchUpContext<'a>,
    pub mutations: MutationWriter<'a>,
    pub lines: DiffBuffer<'a, 'w>,
    pub rejects: RejectWriter<'a>,
    pub result: TaskResult,
    pub unchanged_count: u64,
    /// The latest time at which the table can have lost a cell, or an import can have omitted it.
    latest_millis: i64,
    loaded_rejects: LoadedRejects<'a>,
    is_row_counted: bool,
    /// Whether the row is in `outstanding_rows`. `None` until that is needed.
    is_row_outstanding: Option<bool>,
    column: ColumnState,
}

/// The versions of the current column that precede the current pair.
#[derive(Default)]
struct ColumnState {
    base_count: u64,
    current_count: u64,
    /// A base version has an out-of-range timestamp, and may have been loaded under any other.
    has_rejected_timestamp: bool,
    /// A range delete covers all remaining versions.
    is_cleared: bool,
    /// A version with an out-of-range timestamp is outstanding. All older ones are then listed in the
    /// rejects file too, even if they are loaded, so that one load maps them together.
    has_outstanding_timestamp: bool,
    /// The number of loaded versions that stay at the timestamps of `keep-order`.
    keep_order_count: i64,
    /// The timestamp of the last loaded version that was above Bigtable's range. The column's
    /// remaining versions are older in HBase, so they must be below it.
    mapped_micros: Option<i64>,
    /// A loaded reject was deleted, and may have shared its timestamp with a cell that is unchanged.
    has_deleted_reject: bool,
}

impl<'a, 'w> MutationGenerator<'a, 'w> {
    pub fn new(
        context: &'a CatchUpContext<'a>,
        mutations: MutationWriter<'a>,
        lines: DiffBuffer<'a, 'w>,
        rejects: RejectWriter<'a>,
        now_millis: i64,
    ) -> Self {
        Self {
            context,
            mutations,
            lines,
            rejects,
            result: TaskResult::default(),
            unchanged_count: 0,
            latest_millis: context.selection.as_of.max(now_millis),
            loaded_rejects: LoadedRejects::new(context.table),
            is_row_counted: false,
            is_row_outstanding: None,
            column: ColumnState::default(),
        }
    }

    #[inline(always)]
    fn visit_current(&mut self, current: &DiffCell<'_>, base: Option<&DiffCell<'_>>) -> Result<()> {
        let collides = self.column.mapped_micros.is_some_and(|mapped| {
            (mapped.into()..=MAX_TIMESTAMP_MICROS.into()).contains(&current.micros)
        });
        if let Some(reason) = collides
            .then_some(TIMESTAMP_COLLISION)
            .or(current.rejection)
        {
            return self.reject_current(current, reason, base);
        }
        let loaded = base.filter(|base| base.rejection.is_none());
        if !self.column.is_cleared
            && !self.column.has_deleted_reject
            && loaded.is_some_and(|base| base.value == current.value)
        {
            let age = compute_age(current.stored_micros(), self.latest_millis);
            if !self
                .get_rules(current)
                .may_be_collected(self.column.base_count, age)
                && self.is_in_table(current)?
            {
                self.unchanged_count += 1;
                return Ok(());
            }
        }
        // Only a cell that the base lacks proves that the catch-up has reached the table.
        if self.result.sentinel.is_none() && base.is_none() && self.column.current_count == 0 {
            self.result.sentinel = Some(current.to_sentinel());
        }
        self.put_cell(current, loaded.map(|base| base.value))
    }

    /// Whether the table holds `cell`, which the base has too. Only the table can tell for a row with
    /// rejects, because the base's load may have had other flags, or the server may have rejected the row.
    #[inline(always)]
    fn is_in_table(&mut self, cell: &DiffCell<'_>) -> Result<bool> {
        let is_outstanding = || self.context.outstanding_rows.contains(cell.row);
        Ok(!*self.is_row_outstanding.get_or_insert_with(is_outstanding)
            || self.loaded_rejects.find_in_table(cell)?.is_some())
    }

    fn put_cell(&mut self, cell: &DiffCell<'_>, old_value: Option<&[u8]>) -> Result<()> {
        self.result.counts.written += 1;
        self.result.counts.rows += u64::from(!std::mem::replace(&mut self.is_row_counted, true));
        self.list_change("write", cell, Some(cell.value), old_value)?;
        self.mutations.put_cell(cell)
    }

    #[cold]
    fn reject_current(
        &mut self,
        current: &DiffCell<'_>,
        reason: RejectReason,
        base: Option<&DiffCell<'_>>,
    ) -> Result<()> {
        let is_above_range = current.micros > MAX_TIMESTAMP_MICROS.into();
        if reason != TIMESTAMP_COLLISION
            && base.is_some_and(|base| is_same_reject(base, current))
            && !(is_above_range && self.column.has_outstanding_timestamp)
            && let Some(micros) = self.loaded_rejects.find_in_table(current)?
        {
            return self.keep_loaded_reject(current, micros);
        }
        self.column.has_outstanding_timestamp |= is_above_range && reason.skip_counter.is_none();
        self.rejects
            .reject_cell(&current.to_source_cell(), reason, &mut self.result.counts)
    }

    /// Keeps a rejected cell that the table holds at `micros`. Under `keep-order` it moves up if newer
    /// versions were deleted, so that it stays where an import of the new snapshot would put it.
    fn keep_loaded_reject(&mut self, cell: &DiffCell<'_>, micros: i64) -> Result<()> {
        self.result.counts.counts.add(LOADED_REJECTS, 1);
        let mut new_micros = micros;
        if cell.micros > MAX_TIMESTAMP_MICROS.into() && is_keep_order_position(micros) {
            new_micros = MAX_TIMESTAMP_MICROS - 1000 * self.column.keep_order_count;
            self.column.keep_order_count += 1;
        }
        if cell.micros > MAX_TIMESTAMP_MICROS.into() {
            self.column.mapped_micros = Some(new_micros);
        }
        if new_micros == micros && !self.column.is_cleared {
            self.unchanged_count += 1;
            return Ok(());
        }
        self.mutations.delete_cell(&DiffCell {
            micros: micros.into(),
            ..*cell
        })?;
        self.put_cell(
            &DiffCell {
                micros: new_micros.into(),
                ..*cell
            },
            None,
        )
    }

    /// Deletes a rejected cell of the base, which the new snapshot lacks, if the table holds it.
    #[cold]
    fn delete_loaded_reject(&mut self, base: &DiffCell<'_>) -> Result<()> {
        let Some(micros) = self.loaded_rejects.find_in_table(base)? else {
            return Ok(());
        };
        let stored = DiffCell {
            micros: micros.into(),
            ..*base
        };
        self.column.has_deleted_reject = true;
        self.result.counts.counts.add("deleted", 1);
        self.list_change("delete", &stored, None, Some(base.value))?;
        self.mutations.delete_cell(&stored)
    }

    /// `is_stale` is true if the table has the cell and should not.
    #[inline(always)]
    fn visit_base(&mut self, base: &DiffCell<'_>, is_stale: bool) -> Result<()> {
        let may_hide_versions = self.has_own_ttl_elapsed(base)
            || self.column.current_count < self.column.base_count && self.may_expose_garbage(base);
        let min_micros = may_hide_versions
            .then(|| self.find_delete_bound(base))
            .flatten();
        self.column.is_cleared |= min_micros.is_some();
        if is_stale {
            self.result.counts.counts.add("deleted", 1);
            self.list_change("delete", base, None, Some(base.value))?;
        } else if min_micros.is_some() {
            self.result.counts.counts.add("columns_cleared", 1);
            self.list_change("delete_older", base, None, None)?;
        }
        let micros = base.stored_micros();
        match min_micros {
            Some(min) if is_stale => self
                .mutations
                .delete_versions(base, min..=micros.saturating_add(999)),
            Some(min) => self.mutations.delete_versions(base, min..=micros - 1),
            None if is_stale => self.mutations.delete_cell(base),
            None => Ok(()),
        }
    }

    /// A cell whose own TTL has elapsed no longer counts as a version. An import after that time
    /// loaded an older version, which the base did not show when it was created.
    #[inline]
    fn has_own_ttl_elapsed(&self, base: &DiffCell<'_>) -> bool {
        let is_past = |expiry_millis| expiry_millis < self.latest_millis;
        !base.tags.is_empty()
            && base
                .to_source_cell()
                .ttl_expiry_millis()
                .is_some_and(is_past)
    }

    /// Whether the table may hold uncollected versions below `base` that would become live, because
    /// the column now has fewer versions or a looser rule.
    #[cold]
    fn may_expose_garbage(&self, base: &DiffCell<'_>) -> bool {
        let (rules, column) = (self.get_rules(base), &self.column);
        let age = compute_age(base.stored_micros(), self.context.base_as_of);
        let is_eligible = |rule: &Option<GcRule>, version_index| {
            rule.as_ref()
                .is_some_and(|rule| rule.is_gc_eligible(version_index, age))
        };
        (self.context.selection.versions).is_none_or(|max| column.base_count < max.into())
            && is_eligible(&rules.base, column.base_count)
            && !is_eligible(&rules.current, column.current_count)
    }

    /// Returns the lower bound of a delete of all selected versions below `base`, or `None` if that
    /// bound is unknown. The versions that the new snapshot shows are written again afterwards.
    #[cold]
    fn find_delete_bound(&self, base: &DiffCell<'_>) -> Option<i64> {
        let start_time = self.context.selection.start_time;
        let min_micros = start_time.unwrap_or(0).max(0).saturating_mul(1000);
        let is_known = !self.column.has_rejected_timestamp
            && (!self.context.maps_timestamps || start_time.is_none());
        (is_known && base.micros > min_micros.into() && self.get_rules(base).table.is_some())
            .then_some(min_micros)
    }

    #[inline]
    fn get_rules(&self, cell: &DiffCell<'_>) -> &'a FamilyRules {
        &self.context.families[cell.family]
    }

    /// Only a dry run lists its changes.
    fn list_change(
        &mut self,
        kind: &str,
        cell: &DiffCell<'_>,
        new_value: Option<&[u8]>,
        old_value: Option<&[u8]>,
    ) -> Result<()> {
        match self.mutations.is_dry_run() {
            true => self.lines.add_cell_line(kind, cell, new_value, old_value),
            false => Ok(()),
        }
    }
}

/// Whether `base` is rejected too, with the same value and tags as `current`.
fn is_same_reject(base: &DiffCell<'_>, current: &DiffCell<'_>) -> bool {
    base.rejection.is_some() && (base.value, base.tags) == (current.value, current.tags)
}

impl DiffVisitor for MutationGenerator<'_, '_> {
    #[inline]
    fn begin_row(&mut self) {
        (self.is_row_counted, self.is_row_outstanding) = (false, None);
    }

    #[inline]
    fn begin_column(&mut self) {
        self.column = ColumnState::default();
        self.loaded_rejects.begin_column();
    }

    #[inline(always)]
    fn visit_pair(&mut self, pair: DiffPair<'_>) -> Result<()> {
        let (current, base) = match &pair {
            DiffPair::Both { expected, actual } => (Some(expected), Some(actual)),
            DiffPair::ExpectedOnly(expected) => (Some(expected), None),
            DiffPair::ActualOnly(actual) => (None, Some(actual)),
        };
        if let Some(current) = current {
            self.visit_current(current, base)?;
            self.column.current_count += 1;
        }
        let Some(base) = base else {
            return Ok(());
        };
        self.column.base_count += 1;
        self.column.has_rejected_timestamp |= base.micros > MAX_TIMESTAMP_MICROS.into();
        if base.rejection.is_some()
            && current
                .is_none_or(|current| current.rejection.is_some() && !is_same_reject(base, current))
        {
            self.delete_loaded_reject(base)?;
        }
        let is_stale = base.rejection.is_none()
            && current.is_none_or(|current| current.rejection.is_some())
            && self.get_rules(base).table.is_some();
        self.visit_base(base, is_stale)
    }
}
