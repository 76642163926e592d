//! The job that writes the output of HBase's HashTable tool for any source.

use std::num::NonZeroUsize;

use hb2bt_core::{
    CellCounts, Error, Job, Location, Partition, Result, Selection, TablePlan, bail, check_files,
    execute_plan,
};
use hbase_formats::hash_table::{MANIFEST_FILE_NAME, Manifest, select_partitions};

use super::file_output::{compute_output_fingerprint, divide_into_parts};
use super::prepare::plan_scan;
use super::report::Report;
use crate::sink::hash_files::HashFileSink;
use crate::sink::output_directory::{OutputCommitter, OutputLayout, check_output_directory};
use crate::source::Input;

/// A source without regions is divided into parts of about this size, which are hashed in parallel.
const TARGET_PART_BYTES: u64 = 64 << 20;

/// The options of [`hash`]. The defaults are those of HBase's HashTable.
#[derive(Clone, Debug)]
pub struct HashOptions {
    /// A hash batch ends with the row in which it reaches this many bytes.
    pub batch_size: u64,
    /// The number of hash files, which is limited to the number of regions. The default is one file
    /// for every 100 regions.
    pub hash_files: Option<NonZeroUsize>,
    /// Excludes timestamps from the digests.
    pub ignore_timestamps: bool,
    /// Replaces earlier hashes in the output directory. Unrelated files are not deleted.
    pub overwrite: bool,
}

impl Default for HashOptions {
    fn default() -> Self {
        Self {
            batch_size: Manifest::new("").batch_size,
            hash_files: None,
            ignore_timestamps: false,
            overwrite: false,
        }
    }
}

/// Hashes the selected cells, and writes the result into `directory` in HashTable's format.
///
/// Like HashTable, it hashes only the newest version of each column unless `selection.versions` is
/// set.
pub fn hash(
    input: &Input,
    selection: &Selection,
    directory: &Location,
    options: &HashOptions,
    job: &Job,
) -> Result<Report> {
    if job.shard.is_some() {
        bail!(
            InvalidArgument,
            "a hash job cannot be sharded; divide it with --start-row and --stop-row instead"
        );
    }
    input.check_no_skipping("a hash job")?;
    input.check_not_written(directory)?;
    check_output_directory(directory, input, options.overwrite, None)?;
    let mut plan = plan_scan(
        std::slice::from_ref(input),
        &normalize_selection(selection)?,
        job,
    )?;
    check_files(&plan, job)?;
    plan.tables[0].pending = list_regions(&plan.tables[0], options)?;
    let table = &plan.tables[0];

    let start_rows: Vec<_> = table
        .pending
        .iter()
        .map(|region| &region.rows.start)
        .collect();
    let partition_keys = select_partitions(&start_rows, options.hash_files);
    let manifest = build_manifest(table, options, partition_keys.len() + 1);
    let manifest_bytes =
        (manifest.to_bytes()).map_err(|error| Error::InvalidArgument(error.to_string()))?;

    let settings = String::from_utf8_lossy(&manifest_bytes);
    let mut report = Report::new("hash", &plan, &settings, job);
    let committer = OutputCommitter {
        output_directory: directory,
        source: &*table.provider,
        job_fingerprint: &compute_output_fingerprint(&report, table, &settings),
        command: "hash",
        job,
        overwrite: options.overwrite,
        layout: OutputLayout {
            commit_file_name: MANIFEST_FILE_NAME,
            commit_file_content: &manifest_bytes,
            max_depth: 2,
            classify_path: &HashFileSink::classify_path,
        },
    };
    let mut counts = CellCounts::default();
    let notes = committer.write_files(|working_directory| {
        let sink = HashFileSink::create(working_directory, &manifest, &partition_keys)?;
        counts = execute_plan(&plan, "hashing", &sink, job)?.remove(0);
        Ok(manifest.hash_files as u64)
    })?;

    counts.counts.add("hash_files", manifest.hash_files as u64);
    report.add_table(&input.label, None, counts);
    report.notes.extend(notes);
    if selection.versions.is_none() {
        let note = "hashed only the newest version of each column, as HashTable does; \
                    pass --versions N to hash N versions";
        report.notes.push(note.to_owned());
    }
    if options.ignore_timestamps {
        let note = "pass --ignoreTimestamps=true to HBase's SyncTable to compare these hashes";
        report.notes.push(note.to_owned());
    }
    Ok(report)
}

/// Converts `selection` to the scan that SyncTable derives from the manifest: the number of
/// versions defaults to 1, and a time range has both bounds.
fn normalize_selection(selection: &Selection) -> Result<Selection> {
    let mut normalized = selection.clone();
    normalized.versions.get_or_insert(1);
    if normalized.start_time.is_some() || normalized.end_time.is_some() {
        let start_time = *normalized.start_time.get_or_insert(0);
        let end_time = *normalized.end_time.get_or_insert(i64::MAX);
        if start_time < 0 || end_time <= start_time {
            bail!(
                InvalidArgument,
                "HBase cannot scan the time range [{start_time}, {end_time}); \
                 --start-time must be at least 0, and --end-time must be greater"
            );
        }
    }
    Ok(normalized)
}

/// Lists the row ranges that no hash batch spans. They are the source's regions if it has any, as
/// in HashTable.
fn list_regions(table: &TablePlan, options: &HashOptions) -> Result<Vec<Partition>> {
    if table.metadata().regions.is_some() {
        return Ok(table.partitions.clone());
    }
    let min_part_count = options.hash_files.map_or(1, usize::from) as u64;
    let part_count = table
        .bytes()
        .div_ceil(TARGET_PART_BYTES)
        .max(min_part_count);
    divide_into_parts(&*table.source, &table.partitions, part_count)
}

fn build_manifest(table: &TablePlan, options: &HashOptions, hash_file_count: usize) -> Manifest {
    let (metadata, selection) = (table.metadata(), &table.selection);
    let table_name =
        (metadata.table.as_ref()).map_or_else(|| metadata.label.clone(), ToString::to_string);
    let families = selection.families.iter();
    Manifest {
        families: families.map(|family| family.renamed.clone()).collect(),
        batch_size: options.batch_size,
        hash_files: hash_file_count,
        start_row: selection.rows.start.clone(),
        stop_row: selection.rows.stop.clone(),
        versions: selection.versions.unwrap_or(1),
        start_time: selection.start_time,
        end_time: selection.end_time,
        ignore_timestamps: Some(options.ignore_timestamps),
        ..Manifest::new(&table_name)
    }
}
