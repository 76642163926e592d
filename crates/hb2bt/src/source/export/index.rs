//! Prescans Export files to find their families, check their sort order and sample row offsets.

use std::collections::BTreeSet;

use hb2bt_core::{Job, KeyHistogram, MemoryConsumer, Result, RowRange, RowSample, map_parallel};
use hfile_parse::escape::escaped;
use hfile_parse::{Key, ZstdDictionary};

use super::file::ExportFile;
use crate::source::files::source_file::{SourceFile, sum_sizes};
use crate::source::files::split::{
    FileSplit, READ_BUFFER_BYTES, RowSampler, compute_thread_count, create_record_pool, plan_splits,
};

const SAMPLE_COUNT: u64 = 1 << 16;
/// Bounds the memory for family names. A Bigtable table has at most 100 families.
const MAX_FAMILY_COUNT: usize = 1000;
/// Files that form more runs go through the external sort, because a merge holds a block of each.
const MAX_RUN_COUNT: usize = 8;

/// A sparse index of all Export files of a source.
pub(super) struct ExportIndex {
    pub files: Vec<IndexedFile>,
    pub families: BTreeSet<String>,
    pub histogram: KeyHistogram,
    /// Set if the files can be read without sorting. Each run lists the indexes of files whose row
    /// ranges are disjoint and ascending. The output of one Export job forms one run.
    pub sorted_runs: Option<Vec<Vec<usize>>>,
}

pub(super) struct IndexedFile {
    pub export_file: ExportFile,
    /// The range from the file's first row to its last row, inclusive.
    pub rows: RowRange,
    /// The first row after some of the sync markers. The first sample is the file's first row.
    pub samples: Vec<RowSample>,
}

impl ExportIndex {
    /// Reads every record of `source_files`.
    pub fn build(
        source_files: &[SourceFile],
        dictionary: Option<&ZstdDictionary>,
        job: &Job,
    ) -> Result<Self> {
        let thread_count = compute_thread_count(job, source_files);
        let _phase = (job.progress).begin_phase("finding families", sum_sizes(source_files), 0);
        let export_files = map_parallel(thread_count, source_files, |file| {
            job.progress.check_cancelled()?;
            ExportFile::open(file, dictionary, job)
        })?;
        let splits = plan_splits(source_files, SAMPLE_COUNT, |_| true);
        let pool = create_record_pool(job);
        let split_results = map_parallel(thread_count, &splits, |split| {
            prescan_split(
                &export_files[split.file_index],
                split,
                &pool.register_consumer(),
                job,
            )
        })?;
        let mut file_results = Vec::new();
        file_results.resize_with(source_files.len(), PrescanResult::default);
        for (split, result) in splits.iter().zip(split_results) {
            file_results[split.file_index].append(result);
        }

        let is_sorted = !file_results.iter().any(|result| result.is_unsorted);
        let (mut files, mut families) = (Vec::new(), BTreeSet::new());
        for (export_file, result) in export_files.into_iter().zip(file_results) {
            let [first_row, last_row] = [&result.first_key, &result.last_key]
                .map(|key| Key::parse(key).map_or(&[][..], |key| key.row));
            families.extend(result.families);
            check_family_count(&families, &export_file.file)?;
            files.push(IndexedFile {
                export_file,
                rows: RowRange::inclusive(first_row, last_row),
                samples: result.samples,
            });
        }
        let sorted_runs = is_sorted.then(|| group_into_runs(&files)).flatten();
        let samples = (files.iter()).map(|file| (file.export_file.file.size, &file.samples[..]));
        let start_rows = (sorted_runs.iter().flatten().flatten())
            .map(|&index| files[index].rows.start.clone())
            .collect();
        Ok(Self {
            histogram: KeyHistogram::from_samples(samples).with_partition_starts(start_rows),
            files,
            families,
            sorted_runs,
        })
    }
}

/// Groups the non-empty files into the minimum number of runs. Returns `None` if that number
/// exceeds [`MAX_RUN_COUNT`].
fn group_into_runs(files: &[IndexedFile]) -> Option<Vec<Vec<usize>>> {
    let mut indexes = Vec::from_iter(0..files.len());
    indexes.retain(|&index| !files[index].samples.is_empty());
    indexes.sort_by_key(|&index| &files[index].rows.start);
    let mut runs: Vec<Vec<usize>> = Vec::new();
    for index in indexes {
        let precedes_file =
            |other: &usize| files[*other].rows.ends_before(&files[index].rows.start);
        match (runs.iter()).position(|run| run.last().is_some_and(precedes_file)) {
            Some(run_index) => runs[run_index].push(index),
            None if runs.len() < MAX_RUN_COUNT => runs.push(vec![index]),
            None => return None,
        }
    }
    Some(runs)
}

/// The summary of one split, or of consecutive splits of one file.
#[derive(Default)]
struct PrescanResult {
    /// The serialized keys of the first and the last cell. Both are empty if there are no cells.
    first_key: Vec<u8>,
    last_key: Vec<u8>,
    /// Duplicate keys also count as unsorted, because a merge requires the later one first.
    is_unsorted: bool,
    families: BTreeSet<String>,
    samples: Vec<RowSample>,
}

impl PrescanResult {
    fn append(&mut self, next: Self) {
        let Some(next_key) = Key::parse(&next.first_key) else {
            return;
        };
        match Key::parse(&self.last_key) {
            Some(last_key) => self.is_unsorted |= last_key >= next_key,
            None => self.first_key = next.first_key,
        }
        self.last_key = next.last_key;
        self.is_unsorted |= next.is_unsorted;
        self.families.extend(next.families);
        self.samples.extend(next.samples);
    }
}

fn prescan_split(
    export_file: &ExportFile,
    split: &FileSplit,
    memory: &MemoryConsumer,
    job: &Job,
) -> Result<PrescanResult> {
    let file = &export_file.file;
    let to_error = |error| export_file.convert_error(error);
    let mut records =
        export_file.open_records(split.byte_range.clone(), READ_BUFFER_BYTES, memory)?;
    let (mut result, mut sampler) = (PrescanResult::default(), RowSampler::new(split, job));
    let mut key_buffer = Vec::new();
    while let Some(record) = records.next_record().map_err(to_error)? {
        let build_key_error = |property: &str| {
            let row = escaped(record.row).to_string();
            file.build_error(format!(
                "the row \"{row:.200}\" has a {property} that HBase does not allow; if the file is \
                 a copy, copy it again"
            ))
        };
        let (mut previous_key, mut cell_count) = (Key::parse(&result.last_key), 0);
        for cell in record.cells() {
            let key = cell.map_err(to_error)?.key();
            if previous_key.is_none_or(|previous| previous.family.iter().ne(key.family)) {
                let name = (str::from_utf8(key.family).ok())
                    .filter(|name| (1..=i8::MAX as usize).contains(&name.len()))
                    .ok_or_else(|| build_key_error("family name"))?;
                if !result.families.contains(name) {
                    result.families.insert(name.to_owned());
                    check_family_count(&result.families, file)?;
                }
            }
            match previous_key {
                Some(previous) => result.is_unsorted |= previous >= key,
                None => key.write_to(&mut result.first_key).unwrap_or_default(),
            }
            (previous_key, cell_count) = (Some(key), cell_count + 1);
        }
        if let Some(last_key) = previous_key.filter(|_| cell_count > 0) {
            key_buffer.clear();
            if last_key.row.is_empty() || last_key.write_to(&mut key_buffer).is_none() {
                return Err(build_key_error("key length"));
            }
            std::mem::swap(&mut result.last_key, &mut key_buffer);
            sampler.add_record(record.row, record.sync_marker_offset, cell_count)?;
        }
    }
    result.samples = sampler.finish()?;
    Ok(result)
}

fn check_family_count(families: &BTreeSet<String>, file: &SourceFile) -> Result<()> {
    match families.len() {
        ..=MAX_FAMILY_COUNT => Ok(()),
        _ => Err(file.build_error(format!(
            "with this file the source has more than {MAX_FAMILY_COUNT} families; export fewer \
             families at a time"
        ))),
    }
}
