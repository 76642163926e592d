//! The sink that fails if a table's garbage-collection rule would delete a cell that the source keeps.

use bigtable_sink::GcRule;
use hb2bt_core::{
    Acknowledger, CellBatch, CellCounts, ColumnTracker, PartitionWriter, RejectReason, Result,
    Sink, Task, bail,
};
use hfile_parse::escape::escaped;

use crate::bigtable::gc_rule::compute_age;

/// A family whose rule in Bigtable could delete a cell that the source keeps.
pub(crate) struct GcRuleConflict<'a> {
    pub family: &'a str,
    pub table_rule: &'a GcRule,
    pub source_rule: &'a GcRule,
}

pub(crate) struct GcRuleCheckSink<'a> {
    pub table_id: &'a str,
    pub conflicts: &'a [GcRuleConflict<'a>],
}

impl Sink for GcRuleCheckSink<'_> {
    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(GcRuleChecker {
            sink: self,
            source_label: &task.table.metadata().label,
            now_millis: task.job.clock.now_millis(),
            column: ColumnTracker::default(),
            version_index: 0,
            counts: CellCounts::default(),
        }))
    }
}

struct GcRuleChecker<'a> {
    sink: &'a GcRuleCheckSink<'a>,
    source_label: &'a str,
    now_millis: i64,
    column: ColumnTracker,
    version_index: u64,
    counts: CellCounts,
}

impl PartitionWriter for GcRuleChecker<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.counts.written += batch.len() as u64;
        for (cell, source_header) in batch.cells().zip(batch.with_source_timestamps().headers()) {
            let mut conflicts = self.sink.conflicts.iter();
            let Some(conflict) = conflicts.find(|it| it.family.as_bytes() == cell.family) else {
                continue;
            };
            let GcRuleConflict {
                family,
                table_rule,
                source_rule,
            } = conflict;
            let is_new_column = self.column.enter_column(&cell);
            self.version_index = if is_new_column {
                0
            } else {
                self.version_index + 1
            };
            let is_eligible = |rule: &GcRule, millis: i64| {
                let age = compute_age(millis.saturating_mul(1000), self.now_millis);
                rule.is_gc_eligible(self.version_index, age)
            };
            if is_eligible(table_rule, cell.timestamp)
                && !is_eligible(source_rule, source_header.timestamp)
            {
                let required_rule = match table_rule == source_rule {
                    true => "one with no age limit".to_owned(),
                    false => format!("`{source_rule}`"),
                };
                bail!(
                    FailedPrecondition,
                    "the garbage-collection rule `{table_rule}` of family {family:?} in table {:?} would \
                     discard cells of {}, such as version {} of row \"{}\", column \"{}\". Set the rule to \
                     {required_rule}, or exclude those cells with --versions or --start-time",
                    self.sink.table_id,
                    self.source_label,
                    self.version_index + 1,
                    escaped(cell.row),
                    escaped(cell.qualifier)
                );
            }
        }
        Ok(())
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.counts.add_rejected(reason, batch.len() as u64);
        Ok(())
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        acknowledger.acknowledge(self.counts);
        Ok(())
    }
}
