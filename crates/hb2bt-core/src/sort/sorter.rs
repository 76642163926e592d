//! Collects the runs of all writers, and merges them until a reader can open all of them at once.

use hfile_parse::Cell;
use parking_lot::Mutex;

use super::buffer::SortBuffer;
use super::large_values::LargeValueFile;
use super::spill::{BLOCK_BYTES, READER_BYTES, SpillFile, SpilledRun};
use crate::merge::Merge;
use crate::{
    BlockStream, Job, KeyHistogram, MemoryConsumer, MemoryPool, Result, RowRange, SortedRuns,
    map_parallel_with_state,
};

/// The limit of one writer's buffer, which is well below the capacity of a `CellBlock`.
const MAX_BUFFER_BYTES: usize = 256 << 20;
/// The number of concurrent readers that the run count allows for. Further readers block on the
/// memory pool.
const MAX_READER_COUNT: usize = 8;
/// The memory that each thread of an intermediate merge requires.
const MEMORY_PER_MERGE_THREAD: usize = 8 << 20;
/// A cell's sequence id is its input's index, followed by this many bits of its index in the input.
const CELL_INDEX_BITS: u32 = 40;

/// Sorts the cells of any number of [`SortWriter`]s.
pub struct ExternalSorter<'a> {
    job: &'a Job,
    buffer_limit_bytes: usize,
    runs: Mutex<Vec<SpilledRun>>,
    large_values: LargeValueFile,
}

impl<'a> ExternalSorter<'a> {
    /// Creates a sorter for up to `writer_count` concurrent writers. Their buffers share 3/8 of the
    /// job's memory, and can allocate twice that as they grow.
    pub fn new(job: &'a Job, writer_count: usize) -> Self {
        Self {
            job,
            buffer_limit_bytes: (job.memory / 8 * 3 / writer_count.max(1)).min(MAX_BUFFER_BYTES),
            runs: Mutex::default(),
            large_values: LargeValueFile::default(),
        }
    }

    /// Creates a writer for one thread.
    pub fn create_writer(&self) -> SortWriter<'_> {
        SortWriter {
            sorter: self,
            buffer: SortBuffer::default(),
            sequence_id: 0,
        }
    }

    /// Merges the runs of the finished writers until reading them fits in [`Job::source_memory`].
    /// Readers partition the result by `histogram`.
    pub fn finish(self, histogram: KeyHistogram) -> Result<SpilledRuns> {
        let (job, mut runs) = (self.job, self.runs.into_inner());
        let reader_count = job.thread_count(false).min(MAX_READER_COUNT);
        let max_run_count = (job.source_memory() / reader_count / READER_BYTES).max(2);
        let thread_count = reader_count.min(job.memory / MEMORY_PER_MERGE_THREAD);
        while runs.len() > max_run_count {
            runs = merge_runs(runs, max_run_count, thread_count, job)?;
        }
        Ok(SpilledRuns {
            runs,
            large_values: self.large_values,
            histogram,
        })
    }
}

/// Buffers one thread's cells, and spills them whenever the buffer is full.
///
/// The writer assigns sequence ids, so that among equal keys the cell written last sorts first.
#[must_use = "buffered cells are lost unless `finish` is called"]
pub struct SortWriter<'a> {
    sorter: &'a ExternalSorter<'a>,
    buffer: SortBuffer,
    sequence_id: i64,
}

impl SortWriter<'_> {
    /// Starts the input `input_index`, which must be unique among all writers and below 2^22. Its
    /// cells count as written after those of every lower index, whichever thread writes them.
    pub fn start_input(&mut self, input_index: usize) {
        self.sequence_id = (input_index as i64) << CELL_INDEX_BITS;
    }

    /// Adds `cell`.
    #[inline]
    pub fn write_cell(&mut self, cell: &Cell<'_>) -> Result<()> {
        self.sequence_id += 1;
        let cell = Cell {
            sequence_id: self.sequence_id,
            ..*cell
        };
        (self.sorter.large_values).encode_cell(&cell, |cell| self.buffer.push(cell))?;
        if self.buffer.memory_bytes() >= self.sorter.buffer_limit_bytes {
            self.spill()?;
        }
        Ok(())
    }

    /// Spills the remaining cells.
    pub fn finish(mut self) -> Result<()> {
        self.spill()
    }

    fn spill(&mut self) -> Result<()> {
        let run = self.buffer.spill()?;
        self.sorter.runs.lock().extend(run);
        Ok(())
    }
}

/// The result of a sort. Dropping it deletes its temporary files.
pub struct SpilledRuns {
    runs: Vec<SpilledRun>,
    large_values: LargeValueFile,
    histogram: KeyHistogram,
}

impl SortedRuns for SpilledRuns {
    fn open_runs(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Vec<Box<dyn BlockStream + '_>>> {
        let runs = self.runs.iter().map(|run| run.open(rows, memory));
        (self.large_values).resolve_values(runs.collect::<Result<_>>()?, rows, memory)
    }

    fn histogram(&self) -> &KeyHistogram {
        &self.histogram
    }

    fn estimate_split_overhead(&self) -> u64 {
        (self.runs.len() * BLOCK_BYTES / 2) as u64
    }
}

/// Runs one merge pass over groups of runs. A group has at most `max_run_count`
/// runs, and is sized to leave at most that many runs in total where possible.
fn merge_runs(
    runs: Vec<SpilledRun>,
    max_run_count: usize,
    thread_count: usize,
    job: &Job,
) -> Result<Vec<SpilledRun>> {
    let group_size = ((2 * runs.len()).div_ceil(max_run_count)).clamp(2, max_run_count);
    let groups: Vec<_> = runs.chunks(group_size).collect();
    let sum_sizes = |runs: &[SpilledRun]| runs.iter().map(SpilledRun::size).sum();
    let _phase = job.progress.begin_phase("merging", sum_sizes(&runs), 0);
    let merge_group = |file: &mut SpillFile, _, group: &&[SpilledRun]| {
        let (rows, memory) = (
            RowRange::default(),
            MemoryPool::default().register_consumer(),
        );
        let inputs = group.iter().map(|run| run.open(&rows, &memory));
        let mut merge = Merge::new(inputs.collect::<Result<_>>()?, &rows)?;
        let mut cell_counter = job.progress.create_counter();
        let merged_run = file.write_run(|writer| {
            while let Some(batch) = merge.next_batch()? {
                cell_counter.add_cells(batch.len())?;
                batch.cells().try_for_each(|cell| writer.append(&cell))?;
            }
            Ok(())
        })?;
        job.progress.add_bytes(sum_sizes(group))?;
        Ok(merged_run)
    };
    map_parallel_with_state(thread_count, &groups, merge_group, |_| Ok(()))
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    #[test]
    fn spilled_runs_merge_into_key_order_with_last_write_first() {
        const CELLS_PER_INPUT: u32 = 20_000;
        let job = Job {
            memory: 1 << 20,
            ..Job::default()
        };
        let sorter = ExternalSorter::new(&job, 2);
        let mut expected = Vec::new();
        for input_index in [1, 0] {
            let mut writer = sorter.create_writer();
            writer.start_input(input_index as usize);
            for write_index in input_index * CELLS_PER_INPUT..(input_index + 1) * CELLS_PER_INPUT {
                let row = format!("{:020}", write_index * 7919 % 3001).into_bytes();
                let family = [b"a", b"b"][write_index as usize % 2];
                // Every 1,000th value is stored outside the runs.
                let repeat_count = if write_index % 1000 == 0 { 20_000 } else { 1 };
                let cell = Cell {
                    row: &row,
                    family,
                    value: &write_index.to_be_bytes().repeat(repeat_count),
                    ..Cell::default()
                };
                writer.write_cell(&cell).unwrap();
                expected.push((row.clone(), family.to_vec(), Reverse(cell.value.to_vec())));
            }
            writer.finish().unwrap();
        }
        expected.sort();
        let spilled_run_count = sorter.runs.lock().len();
        let sorted = sorter.finish(KeyHistogram::default()).unwrap();
        assert!(sorted.runs.len() < spilled_run_count);

        let (rows, memory) = (
            RowRange::default(),
            MemoryPool::default().register_consumer(),
        );
        let mut merge = Merge::new(sorted.open_runs(&rows, &memory).unwrap(), &rows).unwrap();
        let mut actual = Vec::new();
        while let Some(batch) = merge.next_batch().unwrap() {
            actual.extend(batch.cells().map(|cell| {
                let value = Reverse(cell.value.to_vec());
                (cell.row.to_vec(), cell.family.to_vec(), value)
            }));
        }
        assert!(actual == expected);
    }
}
