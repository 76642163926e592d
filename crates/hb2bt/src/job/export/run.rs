//! Validates, plans, executes and commits an export.

use hb2bt_core::{CellCounts, Job, Location, Result, Selection, Sink, check_files, execute_plan};

use super::options::ExportOptions;
use super::planner::{WriterLimits, compute_parts_per_shard, list_split_keys, plan_parts};
use super::tag_warnings::add_tag_warnings;
use crate::format::job_output::SUCCESS_MARKER;
use crate::job::file_output::compute_output_fingerprint;
use crate::job::prepare::plan_scan;
use crate::job::report::Report;
use crate::sink::export::{
    ExportFormat, ExportOutput, FileNamer, HFileSink, SequenceFileSink, check_family_names,
};
use crate::sink::output_directory::{OutputCommitter, OutputLayout, check_output_directory};
use crate::source::Input;

/// Writes the selected cells into `directory`. The directory contains `_SUCCESS` once all shards
/// have finished.
pub fn export(
    input: &Input,
    selection: &Selection,
    directory: &Location,
    options: &ExportOptions,
    job: &Job,
) -> Result<Report> {
    input.check_copyable()?;
    input.check_no_skipping("an export")?;
    options.validate()?;
    input.check_not_written(directory)?;
    check_output_directory(directory, input, options.overwrite, job.shard)?;
    let mut plan = plan_scan(std::slice::from_ref(input), selection, job)?;
    let table = &plan.tables[0];
    check_family_names(table.source.families())?;
    let split_keys = list_split_keys(input, options)?;
    let limits = WriterLimits::new(table, directory, options, job);
    check_files(&plan, job)?;
    let parts_per_shard = compute_parts_per_shard(table, options, job)?;
    plan.tables[0].pending = plan_parts(table, &split_keys, parts_per_shard, job)?;
    let table = &plan.tables[0];

    let settings = options.compute_fingerprint();
    let mut report = Report::new("export", &plan, &settings, job);
    let job_fingerprint = &compute_output_fingerprint(&report, table, &settings);
    let file_namer = FileNamer {
        format: options.format,
        job_fingerprint,
        families: table.source.families(),
        shard: job.shard,
        sequence_files_per_shard: match job.shard {
            Some(_) => parts_per_shard as usize,
            None => table.pending.len().max(1),
        },
        prefix: options.prefix.as_deref(),
    };
    let committer = OutputCommitter {
        output_directory: directory,
        source: &*table.provider,
        command: "export",
        job_fingerprint,
        job,
        overwrite: options.overwrite,
        layout: OutputLayout {
            commit_file_name: SUCCESS_MARKER,
            commit_file_content: b"",
            max_depth: 1,
            classify_path: &|path| file_namer.classify_path(path),
        },
    };
    let mut counts = CellCounts::default();
    let notes = committer.write_files(|working_directory| {
        let output = ExportOutput::new(working_directory, &file_namer, limits.max_writers);
        let sink = create_sink(&output, options, &limits);
        counts = execute_plan(&plan, "exporting", &*sink, job)?.remove(0);
        counts.counts.add("files", output.file_count());
        Ok(output.file_count())
    })?;

    report.add_table(&input.label, None, counts);
    report.notes.extend(notes);
    add_tag_warnings(options.format, &mut report);
    Ok(report)
}

fn create_sink<'a>(
    output: &'a ExportOutput<'a>,
    options: &ExportOptions,
    limits: &WriterLimits,
) -> Box<dyn Sink + 'a> {
    match options.format {
        ExportFormat::SequenceFile => Box::new(SequenceFileSink {
            output,
            compression: options.sequence_file_compression(),
            tag_policy: options.tag_policy(),
        }),
        ExportFormat::HFile => Box::new(HFileSink {
            output,
            writer_options: options.hfile_options(),
            tag_policy: options.tag_policy(),
            max_file_size: options.max_file_size,
            families_per_pass: limits.open_files_per_writer,
        }),
    }
}
