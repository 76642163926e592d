//! Checks that Bigtable will not garbage-collect the cells that a job is about to write.

use hb2bt_core::{Job, Partition, Result, TablePlan, execute_plan};

use crate::bigtable::gc_rule::{GcRules, has_age_limit, is_stricter, list_source_rules};
use crate::bigtable::timestamp_mapping::TimestampMapping;
use crate::sink::gc_rule_check::{GcRuleCheckSink, GcRuleConflict};
use crate::transform::CompatibilityPolicy;

/// Fails if one of `table_rules` would delete a cell of `partitions` that the source keeps. A
/// family that is not in `table_rules` will get the source's rule.
///
/// The cells are read only if the rules alone do not decide. The result has a note for each rule
/// that is stricter than the source's.
pub(super) fn check_gc_rules(
    plan: &TablePlan,
    partitions: &[Partition],
    table_id: &str,
    table_rules: &GcRules,
    policy: CompatibilityPolicy,
    job: &Job,
) -> Result<Vec<String>> {
    let source_rules = list_source_rules(plan);
    // HBase takes nanosecond timestamps for the far future, so it never expired those cells.
    let makes_cells_older = policy.timestamps == Some(TimestampMapping::Nanos);
    let mut conflicts = Vec::new();
    for (family, source_rule) in &source_rules {
        let table_rule = table_rules.get(family).unwrap_or(source_rule);
        if is_stricter(table_rule, source_rule, plan.selection.versions)
            || makes_cells_older && has_age_limit(table_rule)
        {
            conflicts.push(GcRuleConflict {
                family,
                table_rule,
                source_rule,
            });
        }
    }
    if !conflicts.is_empty() {
        let sink = GcRuleCheckSink {
            table_id,
            conflicts: &conflicts,
        };
        execute_plan(
            &plan.to_scan_plan(partitions.to_vec()),
            "checking garbage-collection rules",
            &sink,
            job,
        )?;
    }
    conflicts.retain(|conflict| conflict.table_rule != conflict.source_rule);
    let to_note = |GcRuleConflict {
                       family,
                       table_rule,
                       source_rule,
                   }| {
        format!(
            "family {family:?} of table {table_id:?} has the rule `{table_rule}`, which is stricter than \
             the source's `{source_rule}`; it deletes none of these cells now"
        )
    };
    Ok(conflicts.into_iter().map(to_note).collect())
}
