//! The checks that precede an import's first write.

use hb2bt_core::{
    Job, Result, ResumeOutcome, RowRange, TablePlan, bail, check_files, execute_plan,
};

use super::options::ImportOptions;
use crate::job::destination::Destination;
use crate::job::gc_rule_check::check_gc_rules;
use crate::job::history::LoadHistory;
use crate::job::prepare::PreparedJob;
use crate::job::target::Target;
use crate::sink::collision_check::CollisionCheckSink;

/// The embedded Bigtable keeps every cell in memory.
const MAX_EMBEDDED_SOURCE_BYTES: u64 = 1 << 30;

/// Runs every check. `outcomes` has an entry for each table. Returns notes for the report.
pub(super) fn check_preconditions(
    prepared: &PreparedJob,
    outcomes: &[ResumeOutcome],
    destination: &Destination,
    options: &ImportOptions,
    job: &Job,
) -> Result<Vec<String>> {
    let bytes: u64 = prepared.plan.tables.iter().map(TablePlan::bytes).sum();
    if destination.is_embedded() && !options.dry_run && bytes > MAX_EMBEDDED_SOURCE_BYTES {
        bail!(
            InvalidArgument,
            "memory: accepts sources of up to 1 GiB, and this one has {bytes} bytes; select fewer rows, or use `hb2bt check`"
        );
    }
    let mut merged_tables = Vec::new();
    for ((table, target), &outcome) in prepared.tables().zip(outcomes) {
        if options.merge || table.metadata().capabilities.is_supplement {
            merged_tables
                .extend((!target.is_empty(&RowRange::default())?).then_some((table, target)));
        } else if let Some(rows) = table.rows().filter(|_| outcome == ResumeOutcome::NewJob) {
            target.require_empty(&table.transforms.map_row_range(&rows).unwrap_or_default())?;
        }
    }
    check_files(&prepared.plan, job)?;
    for (table, target) in merged_tables {
        check_merge(table, target, options, job)?;
    }
    let mut notes = Vec::new();
    for (table, target) in prepared.tables() {
        notes.extend(check_gc_rules(
            table,
            &table.pending,
            target.id(),
            &target.gc_rules,
            options.compatibility,
            job,
        )?);
    }
    Ok(notes)
}

/// Checks a load into a table that has rows.
fn check_merge(
    table: &TablePlan,
    target: &Target,
    options: &ImportOptions,
    job: &Job,
) -> Result<()> {
    let source = table.metadata();
    let is_rejects_file = !source.producer_jobs.is_empty();
    if is_rejects_file && !options.merge {
        let history = LoadHistory::read(&target.locate_checkpoints(&options.checkpoint.state))?;
        if !history.has_outstanding_rejects(source) {
            bail!(
                FailedPrecondition,
                "the checkpoints in {} do not show that {} holds the current rejects of table {:?}. An older \
                 rejects file would bring back cells that were deleted since. Import the file of the table's \
                 latest import or catch-up, with that job's --state; or pass --merge to import this one anyway",
                options.checkpoint.state,
                source.label,
                target.id()
            );
        }
        history.check_timestamp_mapping(options.compatibility.timestamps, target.id())?;
        if source.capabilities.has_timestamp_collisions {
            bail!(
                FailedPrecondition,
                "{} has cells with the reason timestamp_collision, which would replace or hide a newer version in \
                 table {:?}; nothing was written. To map all versions together, run `hb2bt verify --repair \
                 --timestamps keep-order` from the snapshot",
                source.label,
                target.id()
            );
        }
    }
    if options.compatibility.timestamps.is_some() {
        let sink = CollisionCheckSink {
            table: &target.table,
            preserves_order: is_rejects_file,
        };
        execute_plan(
            &table.to_scan_plan(table.pending.clone()),
            "checking mapped timestamps",
            &sink,
            job,
        )?;
    }
    Ok(())
}
