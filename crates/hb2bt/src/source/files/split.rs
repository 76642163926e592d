//! Splits unindexed files into byte ranges for a parallel pass, and samples their row keys.

use std::cell::Cell;
use std::ops::Range;

use hb2bt_core::{Job, MemoryPool, Progress, ProgressCounter, Result, RowSample};

use super::source_file::{SourceFile, is_any_remote, sum_sizes};

/// The read buffer of each thread of a pass.
pub(crate) const READ_BUFFER_BYTES: usize = 1 << 20;
/// The memory for one thread's read buffer, decompressed block and sort buffer.
const MEMORY_PER_THREAD: usize = 8 << 20;
/// The row key length that the sample interval assumes. A longer key widens the interval in
/// proportion, which bounds the memory of the samples.
const ASSUMED_ROW_KEY_BYTES: usize = 64;
const MIN_SAMPLE_INTERVAL_BYTES: u64 = 256;

/// A byte range of one file. Splits and samples depend only on the files, not on the thread count
/// or the memory limit, so that all machines compute the same shards.
pub(crate) struct FileSplit {
    /// The index of the file in the source's list.
    pub file_index: usize,
    pub byte_range: Range<u64>,
    sample_interval_bytes: u64,
}

impl FileSplit {
    /// Creates the only split of an input of `size` bytes, with about `sample_count` samples.
    pub fn from_size(size: u64, sample_count: u64) -> Self {
        Self {
            file_index: 0,
            byte_range: 0..size,
            sample_interval_bytes: (size / sample_count).max(MIN_SAMPLE_INTERVAL_BYTES),
        }
    }
}

/// Plans splits that yield about `sample_count` samples in total. A file for which `is_splittable`
/// is false is one split.
pub(crate) fn plan_splits(
    files: &[SourceFile],
    sample_count: u64,
    is_splittable: impl Fn(&SourceFile) -> bool,
) -> Vec<FileSplit> {
    let total_bytes = sum_sizes(files);
    let sample_interval_bytes = (total_bytes / sample_count).max(MIN_SAMPLE_INTERVAL_BYTES);
    let split_file = |(file_index, file): (usize, &SourceFile)| {
        let size = file.size;
        let split_bytes = match is_splittable(file) {
            true => ((total_bytes / 64).clamp(64 << 10, 32 << 20)).max(4 * sample_interval_bytes),
            false => size.max(1),
        };
        (0..size.div_ceil(split_bytes)).map(move |index| FileSplit {
            file_index,
            byte_range: index * split_bytes..size.min((index + 1) * split_bytes),
            sample_interval_bytes,
        })
    };
    files.iter().enumerate().flat_map(split_file).collect()
}

/// Creates the pool in which the threads of a pass reserve unusually large lines and records.
pub(crate) fn create_record_pool(job: &Job) -> MemoryPool {
    MemoryPool::new(job.source_memory(), 1)
}

/// Returns the number of threads for a pass over `files` within the job's memory limit.
pub(crate) fn compute_thread_count(job: &Job, files: &[SourceFile]) -> usize {
    let max_count = job.memory / MEMORY_PER_THREAD;
    job.thread_count(is_any_remote(files)).min(max_count).max(1)
}

/// Samples the row keys of one split as it is read, and reports progress.
pub(crate) struct RowSampler<'a> {
    split: &'a FileSplit,
    progress: &'a Progress,
    cell_counter: ProgressCounter<'a>,
    reported_offset: u64,
    next_sample_offset: u64,
    sample_interval_bytes: u64,
    /// For a compressed file, whose records have decompressed offsets: the stored bytes read.
    compressed_offset: Option<&'a Cell<u64>>,
    samples: Vec<RowSample>,
}

impl<'a> RowSampler<'a> {
    pub fn new(split: &'a FileSplit, job: &'a Job) -> Self {
        Self {
            split,
            progress: &job.progress,
            cell_counter: job.progress.create_counter(),
            reported_offset: split.byte_range.start,
            next_sample_offset: 0,
            sample_interval_bytes: split.sample_interval_bytes,
            compressed_offset: None,
            samples: Vec::new(),
        }
    }

    /// Samples a compressed file, of which `compressed_offset` stored bytes have been read.
    pub fn with_compressed_offset(self, compressed_offset: &'a Cell<u64>) -> Self {
        Self {
            compressed_offset: Some(compressed_offset),
            ..self
        }
    }

    /// Adds the line or record at `offset`. Periodically fails if the job was cancelled.
    #[inline]
    pub fn add_record(&mut self, row: &[u8], offset: u64, cell_count: usize) -> Result<()> {
        if offset >= self.next_sample_offset {
            let interval_count = row.len().div_ceil(ASSUMED_ROW_KEY_BYTES).max(1) as u64;
            self.next_sample_offset = offset + interval_count * self.sample_interval_bytes;
            let row = row.to_vec();
            self.samples.push(RowSample { row, offset });
            if self.compressed_offset.is_some() {
                self.limit_sample_count();
            }
            self.report_progress(self.compressed_offset.map_or(offset, Cell::get))?;
        }
        self.cell_counter.add_cells(cell_count).map(drop)
    }

    /// Reports the split as complete, and returns its samples in file order.
    pub fn finish(mut self) -> Result<Vec<RowSample>> {
        self.report_progress(self.split.byte_range.end)?;
        if self.compressed_offset.is_some() {
            // Scale the offsets to the stored size. Stored offsets would depend on buffer sizes.
            let stored_size = u128::from(self.split.byte_range.end);
            for sample in &mut self.samples {
                sample.offset = (u128::from(sample.offset) * stored_size
                    / u128::from(self.next_sample_offset)) as u64;
            }
        }
        Ok(self.samples)
    }

    /// Drops every second sample if there are far more than the stored size would yield.
    fn limit_sample_count(&mut self) {
        let max_count = 2 * self.split.byte_range.end / self.split.sample_interval_bytes + 16;
        if self.samples.len() as u64 > max_count {
            self.samples = self.samples.drain(..).step_by(2).collect();
            self.sample_interval_bytes *= 2;
        }
    }

    fn report_progress(&mut self, offset: u64) -> Result<()> {
        let offset = offset.clamp(self.reported_offset, self.split.byte_range.end);
        let previous_offset = std::mem::replace(&mut self.reported_offset, offset);
        self.progress.add_bytes(offset - previous_offset)
    }
}
