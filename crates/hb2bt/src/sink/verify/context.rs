//! The parameters that all tasks of one table's verification share.

use std::ops::RangeInclusive;

use bigtable_sink::{ReadQuery, Table};
use hb2bt_core::{DiffCell, Job, TablePlan, Task};

use super::gc_tolerance::GcTolerance;
use crate::bigtable::gc_rule::GcRules;
use crate::sink::table_cursor::query_in_pages;

/// What a comparison covers and what it changes.
#[derive(Clone, Copy, Default)]
pub(crate) struct ComparisonOptions {
    /// Pairs a column's versions by order.
    pub ignore_timestamps: bool,
    /// Cells at or after this timestamp are not compared.
    pub cutoff: Option<i64>,
    /// Whether the transforms map timestamps, so that the table cannot be filtered by time.
    pub maps_timestamps: bool,
    /// Whether the user selected families. If not, cells in other families are differences.
    pub selects_families: bool,
    /// Cells in families that the source lacks are no differences.
    pub ignores_other_families: bool,
    /// No cell that the source lacks is a difference, because the table has several sources.
    pub ignores_extra_cells: bool,
    pub collects_differing_rows: bool,
    pub collects_outstanding_rows: bool,
    pub repair: Option<RepairMode>,
}

impl ComparisonOptions {
    pub fn with_writes_missing(mut self, writes_missing: bool) -> Self {
        self.repair = self.repair.map(|repair| RepairMode {
            writes_missing,
            ..repair
        });
        self
    }
}

/// The differences that a repair changes.
#[derive(Clone, Copy)]
pub(crate) struct RepairMode {
    pub deletes_newer: bool,
    pub writes_missing: bool,
}

pub(crate) struct VerifyContext<'a> {
    pub(super) table: &'a Table,
    pub(super) options: ComparisonOptions,
    pub(super) gc: GcTolerance,
    pub(super) time_range: RangeInclusive<i64>,
    pub(super) max_versions: u64,
    /// The lowest timestamp that a live write can have.
    pub(super) min_live_timestamp: Option<i64>,
}

impl<'a> VerifyContext<'a> {
    pub fn new(
        plan: &TablePlan,
        table: &'a Table,
        table_rules: GcRules,
        mut options: ComparisonOptions,
        job: &Job,
    ) -> Self {
        // A rejects file says nothing about the table's other cells.
        options.ignores_extra_cells |= plan.metadata().capabilities.is_supplement;
        let after_source = plan
            .metadata()
            .created
            .map(|created| created.saturating_add(1));
        Self {
            table,
            options,
            gc: GcTolerance::new(plan, table_rules, job.clock.clone()),
            time_range: plan.selection.time_range(),
            max_versions: plan.selection.versions.map_or(u64::MAX, u64::from),
            min_live_timestamp: after_source.into_iter().chain(options.cutoff).min(),
        }
    }

    #[inline]
    pub(super) fn is_after_cutoff(&self, cell: &DiffCell<'_>) -> bool {
        (self.options.cutoff).is_some_and(|cutoff| cell.micros >= i128::from(cutoff) * 1000)
    }

    /// The query includes versions after the selected times, because they decide which versions a
    /// rule deletes.
    pub(super) fn build_query(&self, task: &Task<'_>) -> ReadQuery {
        let families = task.table.source.families().iter();
        let start_time =
            (task.table.selection.start_time).filter(|_| !self.options.maps_timestamps);
        ReadQuery {
            families: (self.options.selects_families)
                .then(|| families.map(|family| family.name.clone()).collect()),
            time_range: start_time.map(|millis| millis.saturating_mul(1000)..i64::MAX),
            ..query_in_pages(&task.rows, task.sink_memory)
        }
    }
}
