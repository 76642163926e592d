//! Compares a table with its source inside another job, as evidence for that job's exit status.

use hb2bt_core::{CellCounts, Job, Partition, Result, TablePlan, execute_plan};

use super::target::Target;
use crate::sink::diff_writer::DiffWriter;
use crate::sink::verify::{
    ComparisonOptions, TaskDifferences, VerifyContext, VerifyPass, VerifySink,
};

/// Compares `partitions` of `table` with `target`, without a checkpoint and without listing cells.
pub(super) fn compare_partitions(
    table: &TablePlan,
    partitions: Vec<Partition>,
    target: &Target,
    options: ComparisonOptions,
    job: &Job,
) -> Result<(CellCounts, Vec<TaskDifferences>)> {
    // The job may have written cells, added families or changed rules since it opened `target`.
    let gc_rules = match partitions.is_empty() {
        true => target.gc_rules.clone(),
        false => target.refresh_for_reading()?,
    };
    let plan = table.to_scan_plan(partitions);
    let contexts = [VerifyContext::new(
        table,
        &target.table,
        gc_rules,
        options,
        job,
    )];
    let diff_writer = DiffWriter::default();
    let sink = VerifySink::new(&contexts, &diff_writer, VerifyPass::Compare);
    let counts = execute_plan(&plan, "comparing the table", &sink, job)?.remove(0);
    Ok((counts, sink.into_differences().remove(0)))
}
