//! The steps of a catch-up: resuming, preconditions, the mutations and the report.

use hb2bt_core::{
    CheckpointValidity, Job, Result, ResumeOutcome, Selection, bail, check_files, execute_plan,
};

use super::outstanding_rows::load_outstanding_rows;
use super::pairing::{SnapshotPair, get_creation_time, pair_snapshots};
use super::preconditions::Base;
use super::table_load::TableLoad;
use crate::bigtable::reject_reason::suggest_flags;
use crate::job::destination::Destination;
use crate::job::history::LoadHistory;
use crate::job::import::{Coverage, ImportOptions, confirm_finished_load, confirm_load};
use crate::job::name_mapping::TableMapping;
use crate::job::prepare::{Preparation, PreparedTable, build_transforms};
use crate::job::rejects_file::RejectsFile;
use crate::job::report::Report;
use crate::sink::catch_up::CatchUpSink;
use crate::sink::diff_writer::DiffWriter;
use crate::sink::reject_writer::RejectLimit;
use crate::source::Input;

/// Sends the puts and deletes that convert tables that hold the snapshots `bases` to tables that
/// hold `inputs`. Snapshots are paired by HBase table, and only rows that can differ are read.
///
/// Before it writes, the job checks that each table holds its base: on a sample if the checkpoints
/// prove a complete load, and otherwise on every row.
///
/// `selection` and `options` must be those of the base's import. A dry run lists the changes in
/// `diff_writer`. After a failure or a cancellation, the same call resumes. After the job has
/// finished, the same call compares the tables with `inputs`.
///
/// In the report, `written` counts the cells sent, and `not_selected` includes the unchanged cells.
pub fn catch_up(
    inputs: &[Input],
    bases: &[Input],
    selection: &Selection,
    destination: &Destination,
    options: &ImportOptions,
    diff_writer: &DiffWriter<'_>,
    job: &Job,
) -> Result<Report> {
    options.validate(inputs)?;
    (inputs.iter().chain(bases)).try_for_each(|input| input.check_no_skipping("a catch-up"))?;
    if options.row_keys.is_some() {
        bail!(
            InvalidArgument,
            "a catch-up cannot give rows new keys; import the new snapshot into an empty table"
        );
    }
    let destination = &destination.with_cancellation(job);
    let preparation = Preparation {
        command: "catch-up",
        destination,
        transforms: build_transforms(options.compatibility, None),
        checkpoint_options: &options.checkpoint,
        saves_checkpoints: !options.dry_run,
        job,
    };
    let (pairs, warnings) =
        pair_snapshots(inputs, bases, selection, &destination.name_mapping, job)?;
    let mappings = pairs.iter().map(|it| {
        (
            it.current.clone(),
            Some(format!("since {}", it.base.input.fingerprint.as_str())),
        )
    });
    let (mut tables, fingerprint) = preparation.open_tables(mappings)?;
    let resume = |(table, pair): (_, SnapshotPair)| resume_catch_up(table, pair.base, options, job);
    let mut bases = tables
        .iter_mut()
        .zip(pairs)
        .map(resume)
        .collect::<Result<Vec<_>>>()?;
    let mut prepared = preparation.plan_job(tables)?;
    let command = if options.dry_run {
        "catch-up-dry-run"
    } else {
        "catch-up"
    };
    let mut report = Report::new(command, &prepared.plan, &fingerprint, job);
    report.notes.extend(warnings);
    report.notes.extend(prepared.list_replication_notes());
    report.notes.extend(prepared.check_writable()?);

    check_files(&prepared.plan, job)?;
    let selection_fingerprint = selection.fingerprint();
    for ((table, target), base) in prepared.tables_mut().zip(&mut bases) {
        report
            .notes
            .extend(base.check_schema(table, target, options, job)?);
        report.notes.extend(base.check_base(
            (table, target),
            &selection_fingerprint,
            options,
            job,
        )?);
        table.force_rows(base.outstanding_rows.take().unwrap_or_default(), job)?;
    }
    let rejects_file =
        RejectsFile::new(&options.rejects_location(), &fingerprint, None, job.shard)?;
    let loads = Vec::from_iter(
        prepared
            .tables()
            .zip(bases)
            .map(|(table, base)| TableLoad::new(table, base, options)),
    );
    for load in &loads {
        if !options.dry_run {
            load.begin_load(&selection_fingerprint, &fingerprint, job)?;
            report
                .notes
                .extend(destination.add_families(load.plan, load.target.id())?);
        }
        report
            .notes
            .extend(load.set_gc_rules(|transition| transition.before)?);
    }
    let sink = CatchUpSink {
        contexts: loads.iter().map(|load| &load.context).collect(),
        diff_writer,
        writer: (!options.dry_run)
            .then(|| options.rate_limit.create_writer(&destination.instance, job)),
        reject_limit: RejectLimit::new(options.max_rejects, &prepared.plan),
    };
    let counts = execute_plan(&prepared.plan, "catching up", &sink, job)?;

    match options.dry_run {
        true => report
            .notes
            .push("this was a dry run: nothing was changed".to_owned()),
        false => report.rejects.extend(rejects_file.write(&prepared.plan)?),
    }
    for (load, mut counts) in loads.iter().zip(counts) {
        let (table, previous) = ((load.plan, load.target), &load.plan.resumed_state);
        let problem_count = report.problems.len();
        load.finish_load(&counts, &mut report)?;
        if previous.is_finished && job.shard.is_none() {
            counts.replace_rejected(
                confirm_finished_load(table, options, &mut report, job)?.set_aside,
            );
        } else if !previous.completed_rows.is_empty() && report.problems.len() == problem_count {
            confirm_load(table, Coverage::SpotCheck, options, &mut report, job)?;
        }
        report.add_table_plan(load.plan, load.target.id(), counts);
    }
    report.notes.extend(suggest_flags(&report.total.set_aside));
    Ok(report)
}

/// Restores the checkpoint of `table`, and sets its base.
fn resume_catch_up(
    table: &mut PreparedTable,
    mut mapping: TableMapping,
    options: &ImportOptions,
    job: &Job,
) -> Result<Base> {
    table.target.require_exists(&mapping.input.label)?;
    let history = LoadHistory::read(&table.target.locate_checkpoints(&options.checkpoint.state))?;
    let (mut outstanding_rows, mut is_history_stale) = (None, false);
    // A catch-up removes the base's checkpoints, so one that exists is from a later import.
    if table.checkpoint.file().is_some()
        && history
            .find_loads(mapping.input.fingerprint.as_str())
            .next()
            .is_none()
        && let Some(previous) = table.checkpoint.load_previous(&options.checkpoint)?
    {
        let stored_rows = load_outstanding_rows(&table.checkpoint)?;
        // A finished run is confirmed by a comparison afterwards. An unfinished one is repeated if its
        // outstanding rows are lost, because its completed rows may then lack their rejects.
        let validity = match table.target.validate_checkpoint(&previous, job)? {
            CheckpointValidity::Stale => CheckpointValidity::Stale,
            _ if previous.is_finished && job.shard.is_none() => CheckpointValidity::Valid,
            CheckpointValidity::Valid if stored_rows.is_none() => CheckpointValidity::Unconfirmed,
            validity => validity,
        };
        is_history_stale = validity == CheckpointValidity::Stale;
        let (is_finished, written) = (previous.is_finished, previous.counts.written);
        let outcome = table
            .checkpoint
            .restore(previous, validity, options.checkpoint.restart)?;
        if outcome == ResumeOutcome::Resumed {
            outstanding_rows = Some(stored_rows.unwrap_or_default());
            if !is_finished {
                tracing::info!(
                    "{}: resuming from a previous run, which wrote {written} cells.",
                    table.mapping.input.label
                );
            }
        }
    }
    mapping.selection.as_of =
        get_creation_time(&mapping.input)?.min(table.checkpoint.state().as_of);
    table.base = Some(mapping.clone());
    Ok(Base {
        mapping,
        history,
        is_history_stale,
        proof: None,
        outstanding_rows,
    })
}
