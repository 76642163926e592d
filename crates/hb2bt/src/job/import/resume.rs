//! Decides which previous run of an import, if any, accounts for the rows in its table.

use hb2bt_core::{
    CheckpointState, CheckpointValidity, Job, Location, Result, ResumeOutcome, RowRange,
};

use super::options::ImportOptions;
use crate::job::history::LoadHistory;
use crate::job::prepare::{LegacyJob, PreparedTable};
use crate::transform::CompatibilityPolicy;

/// Restores the checkpoint of `table`, as far as the table's content confirms it.
pub(super) fn resume_import(
    table: &mut PreparedTable,
    options: &ImportOptions,
    job: &Job,
) -> Result<ResumeOutcome> {
    let (previous, restart) = match table.checkpoint.load_previous(&options.checkpoint)? {
        Some(previous) => (previous, options.checkpoint.restart),
        None if let Some(legacy) = &table.legacy
            && let Some(previous) = legacy.checkpoint.load_previous(&options.checkpoint)? =>
        {
            return restart_legacy_load(table, previous, job);
        }
        None => match find_compatible_checkpoint(table, options, job)? {
            Some(previous) => (previous, true),
            None => return Ok(ResumeOutcome::NewJob),
        },
    };
    let (input, table_id) = (&table.mapping.input, table.target.id());
    let is_complete = previous.is_finished
        || previous
            .completed_rows
            .find_gaps(&table.mapping.selection.rows)
            .is_empty();
    // Another load may have overwritten any cell of a finished merge, so a repetition is a new load.
    if is_complete
        && (input.capabilities.is_mutable || options.merge || input.capabilities.is_supplement)
    {
        return Ok(ResumeOutcome::NewJob);
    }
    let (label, written) = (&input.label, previous.counts.written);
    let output_rows = if options.row_keys.is_some() {
        RowRange::default()
    } else {
        table.mapping.selection.rows.clone()
    };
    let is_compared = previous.is_finished && job.shard.is_none();
    let validity = match table.target.validate_checkpoint(&previous, job)? {
        validity if !is_compared || !table.target.exists => validity,
        CheckpointValidity::Stale if table.target.is_empty(&output_rows)? => {
            CheckpointValidity::Stale
        }
        // The comparison of all rows decides what a finished load is worth.
        _ => CheckpointValidity::Valid,
    };
    if validity == CheckpointValidity::Stale && written > 0 {
        tracing::info!(
            "{label}: table {table_id:?} no longer holds what a previous run wrote, so that run's checkpoint is ignored."
        );
    }
    let outcome = table.checkpoint.restore(previous, validity, restart)?;
    if outcome == ResumeOutcome::Resumed && !is_compared {
        tracing::info!("{label}: resuming from a previous run, which wrote {written} cells.");
    }
    Ok(outcome)
}

/// Adopts a checkpoint that identifies its source files without their content. It accounts for the
/// table's rows and fixes `as_of`, but it cannot prove that any cell was sent.
fn restart_legacy_load(
    table: &mut PreparedTable,
    previous: CheckpointState,
    job: &Job,
) -> Result<ResumeOutcome> {
    let validity = table.target.validate_checkpoint(&previous, job)?;
    let outcome = table.checkpoint.restore(previous, validity, true)?;
    if outcome == ResumeOutcome::Restarted {
        tracing::info!(
            "{}: the checkpoint of release 0.1.0 does not identify the files' content, so all cells are sent again.",
            table.mapping.input.label
        );
    }
    Ok(outcome)
}

/// Removes the checkpoint of release 0.1.0 that a saved checkpoint of this job has replaced.
pub(super) fn remove_legacy_checkpoint(legacy: &LegacyJob, options: &ImportOptions) -> Result<()> {
    let checkpoint = &legacy.checkpoint;
    if checkpoint.load_previous(&options.checkpoint)?.is_some() {
        checkpoint.remove()?;
        (checkpoint.staging_directory()).map_or(Ok(()), Location::remove_all)?;
    }
    Ok(())
}

/// Finds the checkpoint of the same load under a policy that rejected more cells. That load accounts
/// for the table's rows, and this one rewrites all of them.
fn find_compatible_checkpoint(
    table: &PreparedTable,
    options: &ImportOptions,
    job: &Job,
) -> Result<Option<CheckpointState>> {
    if !table.target.exists || options.compatibility == CompatibilityPolicy::default() {
        return Ok(None);
    }
    let mut loads = LoadHistory::read(&table.target.locate_checkpoints(&options.checkpoint.state))?
        .loads
        .into_iter();
    let compatible = loads.find(|load| {
        load.spec.is_superseded_by(
            &table.mapping.input,
            &table.mapping.selection,
            options.compatibility,
        ) && (load.spec.shard, &load.spec.row_keys) == (job.shard, &options.row_keys_name())
            && table
                .checkpoint
                .accepts_as_of(load.state.as_of, &options.checkpoint)
    });
    Ok(compatible.map(|load| load.state))
}
