//! The steps of an import: preconditions, table creation, the load and its report.

use hb2bt_core::{
    Error, Job, Result, ResumeOutcome, RowRange, Selection, TablePlan, bail, execute_plan,
};

use super::evidence::{Coverage, confirm_finished_load, confirm_load};
use super::options::ImportOptions;
use super::preconditions::check_preconditions;
use super::resume::{remove_legacy_checkpoint, resume_import};
use crate::bigtable::reject_reason::{REJECTED_BY_SERVER, suggest_flags};
use crate::job::destination::{Destination, TableLayout};
use crate::job::history::{LoadSpec, remove_checkpoints};
use crate::job::prepare::{Preparation, build_transforms, save_initial_checkpoint};
use crate::job::rejects_file::RejectsFile;
use crate::job::report::Report;
use crate::job::target::Target;
use crate::sink::import::ImportSink;
use crate::sink::reject_writer::RejectLimit;
use crate::sink::row_sizes::RowSizeSink;
use crate::source::Input;

/// Creates the tables, and writes every selected cell either to its table or to a rejects file.
///
/// Nothing is written until all files are found and all tables meet the preconditions. After a
/// failure or a cancellation, the same call resumes. After the job has finished, the same call
/// compares the tables with `inputs`, unless it is a merge.
///
/// ```
/// use hb2bt::{Destination, ImportOptions, Input, Job, Selection};
///
/// # let export = test_support::testdata("snapshots/demo").display().to_string();
/// let inputs = Input::open(&export, &Default::default())?;
/// // For Google's service: "bigtable://my-project/my-instance".
/// let destination = Destination::open("memory:", &Default::default())?;
/// let options = ImportOptions::default();
/// let report = hb2bt::import(&inputs, &Selection::everything(), &destination, &options, &Job::default())?;
/// assert!(report.is_clean());
/// # Ok::<(), hb2bt::Error>(())
/// ```
pub fn import(
    inputs: &[Input],
    selection: &Selection,
    destination: &Destination,
    options: &ImportOptions,
    job: &Job,
) -> Result<Report> {
    options.validate(inputs)?;
    let (rejects_location, mut options) = (options.rejects_location(), options.clone());
    // An import into the embedded Bigtable stages its rejects here, and leaves no state behind.
    let temporary_state = destination
        .is_embedded()
        .then(tempfile::tempdir)
        .transpose()
        .map_err(Error::Output)?;
    if let Some(directory) = &temporary_state {
        options.checkpoint.state = directory.path().into();
    }
    let (options, destination) = (&options, &destination.with_cancellation(job));

    let preparation = Preparation {
        command: "import",
        destination,
        transforms: build_transforms(options.compatibility, options.row_keys.as_ref()),
        checkpoint_options: &options.checkpoint,
        saves_checkpoints: !options.dry_run,
        job,
    };
    let (mappings, notes) = destination
        .name_mapping
        .map_inputs(inputs, selection, job)?;
    let (mut tables, fingerprint) =
        preparation.open_tables(mappings.into_iter().map(|it| (it, None)))?;
    let resume = |table| resume_import(table, options, job);
    let outcomes = tables.iter_mut().map(resume).collect::<Result<Vec<_>>>()?;
    let legacy_jobs = Vec::from_iter(tables.iter_mut().filter_map(|table| table.legacy.take()));
    let prepared = preparation.plan_job(tables)?;
    let plan = &prepared.plan;

    let command = if options.dry_run {
        "import-dry-run"
    } else {
        "import"
    };
    let mut report = Report::new(command, plan, &fingerprint, job);
    report.notes.extend(prepared.list_replication_notes());
    report.notes.extend(prepared.check_writable()?);
    let creates_table = prepared.tables().any(|(_, target)| !target.exists);
    report.notes.extend(if creates_table {
        notes.into_all()
    } else {
        notes.warnings
    });
    report.notes.extend(check_preconditions(
        &prepared,
        &outcomes,
        destination,
        options,
        job,
    )?);

    let counts = if options.dry_run {
        report
            .notes
            .push("this was a dry run: nothing was created or written".to_owned());
        execute_plan(plan, "reading", &RowSizeSink::new(plan.tables.len()), job)?
    } else {
        let legacy_fingerprint = legacy_jobs.first().map(|legacy| &*legacy.fingerprint);
        let rejects_file = RejectsFile::new(
            &rejects_location,
            &fingerprint,
            legacy_fingerprint,
            job.shard,
        )?;
        prepared.tables().try_for_each(|(table, target)| {
            begin_load(table, target, options, &fingerprint, job)
        })?;
        (legacy_jobs.iter()).try_for_each(|legacy| remove_legacy_checkpoint(legacy, options))?;
        prepared
            .tables()
            .try_for_each(|(table, target)| create_table(table, target, destination, job))?;
        let sink = ImportSink {
            writer: options.rate_limit.create_writer(&destination.instance, job),
            tables: prepared.tables().map(|(_, target)| &target.table).collect(),
            reject_limit: RejectLimit::new(options.max_rejects, plan),
        };
        let counts = execute_plan(plan, "importing", &sink, job)?;
        plan.tables.iter().try_for_each(finish_load)?;
        report.rejects.extend(rejects_file.write(plan)?);
        counts
    };
    for (((table, target), mut counts), outcome) in prepared.tables().zip(counts).zip(outcomes) {
        // This run has not seen the rows that previous runs wrote, so the table itself is the evidence.
        let relies_on_previous_run = match outcome {
            _ if options.dry_run && !table.resumed_state.is_finished => false,
            ResumeOutcome::NewJob => false,
            // A merge claims only the cells that it writes, and this run has written all of them.
            ResumeOutcome::Restarted => {
                !options.merge && !table.metadata().capabilities.is_supplement
            }
            ResumeOutcome::Resumed => true,
        };
        let has_server_rejects = counts.set_aside.get(REJECTED_BY_SERVER.name) > 0;
        let was_finished =
            relies_on_previous_run && table.resumed_state.is_finished && job.shard.is_none();
        if options.row_keys.is_some() {
            report.problems.extend(was_finished.then(|| format!(
                "a previous run finished loading table {:?}, and rows with new keys cannot be compared with their \
                 source, so this run proves nothing; --restart writes every cell again",
                target.id()
            )));
        } else if was_finished {
            counts.replace_rejected(
                confirm_finished_load((table, target), options, &mut report, job)?.set_aside,
            );
        } else if relies_on_previous_run && !has_server_rejects {
            let coverage = if options.checkpoint.restart {
                Coverage::AllRows
            } else {
                Coverage::SpotCheck
            };
            confirm_load((table, target), coverage, options, &mut report, job)?;
        }
        report.add_table_plan(table, target.id(), counts);
    }
    report.notes.extend(suggest_flags(&report.total.set_aside));
    Ok(report)
}

/// Saves the checkpoint before the first write, so that it accounts for every row that is written.
fn begin_load(
    table: &TablePlan,
    target: &Target,
    options: &ImportOptions,
    job_fingerprint: &str,
    job: &Job,
) -> Result<()> {
    let (mut checkpoint, directory) = (
        table.checkpoint.lock(),
        target.locate_checkpoints(&options.checkpoint.state),
    );
    if checkpoint.state().completed_rows.is_empty() {
        // An empty table makes all of its checkpoints stale, except those that other shards have
        // just saved.
        if job.shard.is_none() && target.is_empty(&RowRange::default())? {
            directory.remove_all()?;
        } else if let Some(staging_directory) = checkpoint.staging_directory() {
            staging_directory.remove_all()?;
        }
    }
    if !table.pending.is_empty() {
        remove_checkpoints(&directory, &["verify", "repair"])?;
    }
    let mut spec = LoadSpec::from_plan(table, options.compatibility, job.shard);
    (spec.row_keys, spec.rejects_job) = (options.row_keys_name(), Some(job_fingerprint.to_owned()));
    checkpoint.set_metadata(spec.to_metadata());
    save_initial_checkpoint(&mut checkpoint)
}

fn create_table(
    table: &TablePlan,
    target: &Target,
    destination: &Destination,
    job: &Job,
) -> Result<()> {
    let layout = match target.exists {
        _ if table.rows().is_none() => return Ok(()),
        true => TableLayout::from_families(table, target.id()),
        false => TableLayout::from_plan(table, target.id(), job)?,
    };
    if let Some(change) = destination.create(&layout)? {
        tracing::info!("{}: {change}.", layout.source);
    }
    Ok(())
}

/// Checks that Bigtable has acknowledged every row, and marks the checkpoint as finished.
fn finish_load(table: &TablePlan) -> Result<()> {
    let mut checkpoint = table.checkpoint.lock();
    if let Some(gap) = table
        .rows()
        .and_then(|rows| checkpoint.state().completed_rows.find_gaps(&rows).pop())
    {
        bail!(
            CountMismatch,
            "the {gap} of {} were never acknowledged",
            table.metadata().label
        );
    }
    checkpoint.finish(None)
}
