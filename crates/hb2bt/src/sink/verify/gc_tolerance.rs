//! Classifies the differences that Bigtable's asynchronous garbage collection explains.

use std::collections::BTreeMap;
use std::sync::Arc;

use bigtable_sink::GcRule;
use hb2bt_core::{Clock, DiffCell, Family, TablePlan};

use crate::bigtable::gc_rule::{GcRules, compute_age, list_source_rules};

pub(super) struct GcTolerance {
    table_rules: GcRules,
    /// The rule and the settings of each selected family of the source.
    source_families: BTreeMap<String, (GcRule, Family)>,
    as_of: i64,
    source_created: Option<i64>,
    clock: Arc<dyn Clock>,
}

impl GcTolerance {
    pub fn new(table: &TablePlan, table_rules: GcRules, clock: Arc<dyn Clock>) -> Self {
        // Both sequences are sorted by family name.
        let families = list_source_rules(table)
            .into_iter()
            .zip(table.source.families());
        Self {
            table_rules,
            source_families: families
                .map(|((name, rule), family)| (name, (rule, family.settings.clone())))
                .collect(),
            as_of: table.selection.as_of,
            source_created: table.metadata().created,
            clock,
        }
    }

    pub fn is_source_family(&self, family: &str) -> bool {
        self.source_families.contains_key(family)
    }

    /// Whether both sides' rules delete `cell` by now, given its version index on each side. A
    /// table rule that is stricter than the source's does not explain a missing cell.
    pub fn may_be_collected(
        &self,
        cell: &DiffCell<'_>,
        source_index: u64,
        table_index: u64,
    ) -> bool {
        let now = self.clock.now_millis();
        let source_age = compute_age(cell.source_timestamp.saturating_mul(1000), now);
        self.is_eligible_in_table(cell, table_index, now)
            && (self.source_families.get(cell.family))
                .is_some_and(|(rule, _)| rule.is_gc_eligible(source_index, source_age))
    }

    /// Whether `cell`, which the source lacks, awaits garbage collection, or may have been imported
    /// before it exceeded the source's TTL.
    pub fn is_pending_gc(&self, cell: &DiffCell<'_>, version_index: u64) -> bool {
        let is_expired_at = |millis: i64| {
            self.source_families
                .get(cell.family)
                .is_some_and(|(_, family)| {
                    let min_timestamp = |seconds| millis.saturating_sub(i64::from(seconds) * 1000);
                    version_index >= family.min_versions.into()
                        && (family.ttl_seconds)
                            .is_some_and(|ttl| cell.source_timestamp < min_timestamp(ttl))
                })
        };
        is_expired_at(self.as_of) && !self.source_created.is_some_and(is_expired_at)
            || self.is_eligible_in_table(
                cell,
                version_index,
                self.as_of.max(self.clock.now_millis()),
            )
    }

    /// Whether the source would hide `cell` at `version_index`.
    pub fn is_eligible_in_source(&self, cell: &DiffCell<'_>, version_index: u64) -> bool {
        let age = compute_age(cell.stored_micros(), self.as_of);
        (self.source_families.get(cell.family))
            .is_some_and(|(rule, _)| rule.is_gc_eligible(version_index, age))
    }

    fn is_eligible_in_table(
        &self,
        cell: &DiffCell<'_>,
        version_index: u64,
        now_millis: i64,
    ) -> bool {
        let age = compute_age(cell.stored_micros(), now_millis);
        (self.table_rules.get(cell.family))
            .is_some_and(|rule| rule.is_gc_eligible(version_index, age))
    }
}
