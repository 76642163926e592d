//! The steps of a verification or a repair against a source of cells.

use hb2bt_core::{Job, Result, ResumeOutcome, Selection, bail, check_files, execute_plan};

use super::findings::{add_table_result, describe_resume, describe_scope};
use super::options::VerifyOptions;
use super::repair::Repair;
use crate::job::destination::Destination;
use crate::job::history::LoadHistory;
use crate::job::prepare::{Preparation, PreparedTable, build_transforms};
use crate::job::report::Report;
use crate::job::sample::sample_partitions;
use crate::sink::diff_writer::DiffWriter;
use crate::sink::verify::{VerifyPass, VerifySink};
use crate::source::Input;

/// Compares every selected cell with the table that an import would have written it to, and repairs
/// the table if `options` say so. The report has a problem for each table that still differs.
///
/// After a failure or a cancellation, the same call resumes. After it has finished, the same call
/// compares everything again.
///
/// ```
/// use hb2bt::{Destination, DiffWriter, Input, Job, Selection, TextFormat};
///
/// # let export = test_support::testdata("snapshots/demo").display().to_string();
/// let (inputs, all) = (Input::open(&export, &Default::default())?, Selection::everything());
/// let (destination, job) = (Destination::open("memory:", &Default::default())?, Job::default());
/// hb2bt::import(&inputs, &all, &destination, &Default::default(), &job)?;
///
/// let differences = DiffWriter::new(TextFormat::Tsv, std::io::stdout());
/// let report = hb2bt::verify(&inputs, &all, &destination, &Default::default(), &differences, &job)?;
/// assert!(report.is_clean());
/// # Ok::<(), hb2bt::Error>(())
/// ```
pub fn verify(
    inputs: &[Input],
    selection: &Selection,
    destination: &Destination,
    options: &VerifyOptions,
    diff_writer: &DiffWriter<'_>,
    job: &Job,
) -> Result<Report> {
    options.validate(inputs, selection)?;
    let destination = &destination.with_cancellation(job);
    let preparation = Preparation {
        command: options.command(),
        destination,
        transforms: build_transforms(options.compatibility, None),
        checkpoint_options: &options.checkpoint,
        // Each run draws a new sample.
        saves_checkpoints: !options.is_dry_run() && options.sample.is_none(),
        job,
    };
    let (mappings, notes) = destination
        .name_mapping
        .map_inputs(inputs, selection, job)?;
    let mappings = mappings
        .into_iter()
        .map(|mapping| (mapping, Some(options.fingerprint())));
    let ((mut tables, fingerprint), mut notes) =
        (preparation.open_tables(mappings)?, notes.warnings);
    for table in &mut tables {
        table.target.require_exists(&table.mapping.input.label)?;
        adopt_load_as_of(table, options, job)?;
        if preparation.resume_checkpoint(&mut table.checkpoint, &table.target)?
            == ResumeOutcome::Resumed
        {
            notes.push(describe_resume(&table.checkpoint, &table.target));
        }
    }
    let mut prepared = preparation.plan_job(tables)?;
    let mut report = Report::new(options.command(), &prepared.plan, &fingerprint, job);
    report.notes.extend(notes);
    report.notes.extend(prepared.list_replication_notes());
    if options.repair.is_some() {
        report.notes.extend(prepared.check_writable()?);
    }
    report.notes.extend(describe_scope(selection, options));
    if let Some(fraction) = options.sample.filter(|&fraction| fraction < 1.0) {
        report.sample_fraction = Some(fraction);
        for table in &mut prepared.plan.tables {
            let (sample, range_count) = sample_partitions(table, fraction, selection.as_of, job)?;
            report.notes.push(format!(
                "not compared: all of {} but a random sample of {} of its {range_count} ranges of rows",
                table.metadata().label,
                sample.len(),
            ));
            table.pending = sample;
        }
    }

    let comparison = options.to_comparison_options(selection);
    let counts = match options.repair {
        Some(repair) => Repair {
            destination,
            options,
            repair,
            comparison,
            job,
        }
        .run(&mut prepared, diff_writer, &mut report)?,
        None => {
            check_files(&prepared.plan, job)?;
            let contexts = prepared.create_verify_contexts(|_| comparison, job);
            let sink = VerifySink::new(&contexts, diff_writer, VerifyPass::Compare);
            execute_plan(&prepared.plan, "verifying", &sink, job)?
        }
    };
    for ((table, target), counts) in prepared.tables().zip(counts) {
        report.add_comparison_span(&table.resumed_state, job);
        table.checkpoint.lock().remove()?;
        add_table_result(&mut report, table, target, counts, options);
    }
    Ok(report)
}

/// Reads the source as of its import, unless the user specified a time. At any other time, cells
/// with their own TTL can differ, and so do the cells of text without timestamps.
fn adopt_load_as_of(table: &mut PreparedTable, options: &VerifyOptions, job: &Job) -> Result<()> {
    if !options.checkpoint.reuse_as_of || job.shard.is_some() {
        return Ok(());
    }
    let input = &table.mapping.input;
    let history = LoadHistory::read(&table.target.locate_checkpoints(&options.checkpoint.state))?;
    let find_as_of = |source| {
        history
            .find_loads(source)
            .map(|load| load.state.as_of)
            .max()
    };
    let fingerprint = &input.fingerprint;
    match find_as_of(fingerprint.as_str()).or_else(|| find_as_of(fingerprint.legacy_value()?)) {
        Some(as_of) => table.checkpoint.set_as_of(as_of),
        None if input.capabilities.uses_as_of_timestamp && !options.ignore_timestamps => bail!(
            FailedPrecondition,
            "{} has no timestamps, and the state directory has no checkpoint of its import; \
             pass the --timestamp or --as-of that the import had, or --ignore-timestamps",
            input.label
        ),
        None => {}
    }
    Ok(())
}
