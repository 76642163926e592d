//! The job that finds what would go wrong in an import, without Bigtable.

use std::collections::BTreeSet;

use hb2bt_core::{
    CellCounts, Error, Job, JobPlan, Result, Selection, TablePlan, execute_plan_with, map_parallel,
};
use parking_lot::Mutex;

use super::error_hint::format_error;
use super::inspect::list_selected_files;
use super::name_mapping::{MappingNotes, NameMappingOptions, TableMapping, get_names};
use super::prepare::build_transforms;
use super::report::{Estimate, Report};
use crate::bigtable::reject_reason::suggest_flags;
use crate::bigtable::timestamp_mapping::MAX_TIMESTAMP_MILLIS;
use crate::sink::row_sizes::{RowSizeSink, TableSize};
use crate::source::Input;
use crate::transform::CompatibilityPolicy;

/// The options of the import to check.
#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// The names that the tables would get.
    pub name_mapping: NameMappingOptions,
    /// How to handle cells that Bigtable cannot store unchanged.
    pub compatibility: CompatibilityPolicy,
    /// Reads only metadata.
    pub quick: bool,
}

/// The distinct errors found so far.
#[derive(Default)]
struct ProblemSet(Mutex<BTreeSet<String>>);

impl ProblemSet {
    /// Records an error and returns `None`. Only a cancellation ends a check.
    fn catch_error<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::Cancelled) => Err(Error::Cancelled),
            Err(error) => {
                self.0.lock().insert(format_error(&error));
                Ok(None)
            }
        }
    }
}

/// Reads the sources as an import would. The report has every problem found, the cells that would
/// be rejected, the largest rows and an [`Estimate`]. `inputs` is the result of
/// [`Input::open_each`], so that a snapshot that does not open is one problem among others.
pub fn check(
    inputs: Vec<Result<Input>>,
    selection: &Selection,
    options: &CheckOptions,
    job: &Job,
) -> Result<Report> {
    let problems = ProblemSet::default();
    let (mappings, mut notes) = map_readable_inputs(inputs, selection, options, job, &problems)?;
    let transforms = build_transforms(options.compatibility, None);
    let mut plan = JobPlan::create_sources(mappings.iter().map(|it| it.to_spec(&transforms)), job)?;
    // Assigning a shard's partitions opens the regions that contain its boundaries.
    if problems.catch_error(plan.assign_partitions(job))?.is_none() {
        plan.tables
            .iter_mut()
            .for_each(|table| table.partitions.clear());
        notes.push("a shard that begins or ends in a damaged region was left unchecked".to_owned());
    }
    let table_ids: Vec<_> = mappings.iter().map(|mapping| &mapping.table_id).collect();
    let settings = serde_json::json!([table_ids, transforms.fingerprint()]).to_string();
    let command = if options.quick {
        "check-quick"
    } else {
        "check"
    };
    let mut report = Report::new(command, &plan, &settings, job);
    report.notes.extend(notes);

    let mut results = Vec::new();
    for (table, mapping) in plan.tables.iter().zip(&mappings) {
        problems.catch_error(mapping.input.check_copyable())?;
        let bytes = check_metadata(table, options, job, &problems, &mut report.notes)?;
        results.push((
            CellCounts::default(),
            TableSize {
                bytes,
                ..TableSize::default()
            },
        ));
    }
    if options.quick {
        let note = "only metadata was read: damaged blocks and unsupported cells are not detected, and the estimate is rough";
        report.notes.push(note.to_owned());
    } else {
        let sink = RowSizeSink::new(plan.tables.len());
        let record_error = |error| problems.catch_error::<()>(Err(error)).map(drop);
        let counts = execute_plan_with(&plan, "checking cells", &sink, job, &record_error)?;
        results = counts.into_iter().zip(sink.into_sizes()).collect();
    }

    let mut total_bytes = 0u64;
    for (mapping, (counts, size)) in mappings.iter().zip(results) {
        total_bytes = total_bytes.saturating_add(size.bytes);
        report
            .add_table(&mapping.input.label, mapping.table_id.as_deref(), counts)
            .largest_rows = size.largest_rows;
    }
    report.estimate = Some(Estimate::new(total_bytes, report.total.rows));
    report.notes.extend(suggest_flags(&report.total.set_aside));
    report.problems.extend(problems.0.into_inner());
    report.truncate_problems();
    Ok(report)
}

/// Maps the inputs that can be planned. Each of the others becomes a problem.
fn map_readable_inputs(
    inputs: Vec<Result<Input>>,
    selection: &Selection,
    options: &CheckOptions,
    job: &Job,
    problems: &ProblemSet,
) -> Result<(Vec<TableMapping>, Vec<String>)> {
    let (mut mappings, mut notes) = (Vec::<TableMapping>::new(), MappingNotes::default());
    for input in inputs {
        let mapping = input.and_then(|input| {
            let mapping = options
                .name_mapping
                .map_input(&input, selection, job, &mut notes)?;
            input.select(&mapping.selection, job)?.list_partitions()?;
            Ok(mapping)
        });
        let Some(mapping) = problems.catch_error(mapping)? else {
            continue;
        };
        for other in &mappings {
            match mapping.check_distinct(other) {
                // Snapshots of one table are commonly stored together and imported one at a time.
                Err(error) if mapping.input.table == other.input.table => {
                    notes.warnings.push(error.to_string())
                }
                result => drop(problems.catch_error(result)?),
            }
        }
        mappings.push(mapping);
    }
    let sources = mappings.iter().map(|mapping| get_names(&mapping.input));
    notes
        .warnings
        .extend(options.name_mapping.describe_unused_entries(sources));
    Ok((mappings, notes.into_all()))
}

/// Checks the table's files, and returns its estimated size before compression.
fn check_metadata(
    table: &TablePlan,
    options: &CheckOptions,
    job: &Job,
    problems: &ProblemSet,
    notes: &mut Vec<String>,
) -> Result<u64> {
    let _phase = job.progress.begin_phase("checking files", table.bytes(), 0);
    let (inventory, metadata) = (list_selected_files(table, job)?, table.metadata());
    for (_, error) in inventory.errors {
        problems.catch_error::<()>(Err(error))?;
    }
    map_parallel(
        job.thread_count(metadata.capabilities.is_remote),
        &table.partitions,
        |partition| {
            problems.catch_error(table.source.check_files(&partition.rows))?;
            job.progress.add_bytes(partition.bytes)
        },
    )?;

    let (files, label) = (|| inventory.files.iter(), &metadata.label);
    if files().any(|file| !file.has_checksums) {
        notes.push(format!(
            "some files of {label} have no checksums, so damage to a value cannot be detected"
        ));
    }
    // A delete marker can have such a timestamp too, so the metadata alone proves nothing.
    let max_timestamp = files().filter_map(|file| file.max_timestamp).max();
    if options.quick
        && options.compatibility.timestamps.is_none()
        && max_timestamp > Some(MAX_TIMESTAMP_MILLIS)
    {
        notes.push(format!(
            "{label} has timestamps beyond Bigtable's range; a full check counts the cells that need --timestamps"
        ));
    }
    let stored_bytes: f64 = files().map(|file| file.bytes as f64).sum();
    let uncompressed_bytes: f64 = files().map(|file| file.uncompressed_bytes as f64).sum();
    let expansion = if stored_bytes > 0.0 {
        uncompressed_bytes / stored_bytes
    } else {
        1.0
    };
    Ok((table.bytes() as f64 * expansion) as u64)
}
