//! Sorts the cells of each table of a rejects source, in one pass over the files for all tables.
//!
//! If the files have several tables, a first sort groups their cells by table. Its row key is the
//! table's index, and its qualifier keeps the cells in file order:
//!
//! ```text
//! u64 file index | u64 line offset | u64 row key length | row key | qualifier
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hb2bt_core::merge::Merge;
use hb2bt_core::sort::SpilledRuns;
use hb2bt_core::{Cell, Job, MemoryConsumer, Result, RowRange, SortedRuns};

use crate::format::rejects::{build_line_error, for_each_line};
use crate::source::cache::SingleEntryCache;
use crate::source::files::line_memory::LineMemory;
use crate::source::files::source_file::SourceFile;
use crate::source::files::split::{FileSplit, READ_BUFFER_BYTES, RowSampler};
use crate::source::sort::{CellFilter, SAMPLE_COUNT, sort_files, sort_splits};

/// The files of a rejects source, which the providers of all its tables share.
pub(super) struct TableSorter {
    files: Vec<SourceFile>,
    /// Sorted.
    table_ids: Vec<String>,
    grouped_cells: SingleEntryCache<(), Arc<GroupedCells>>,
}

/// The result of the first sort.
struct GroupedCells {
    runs: SpilledRuns,
    /// The sum of [`estimate_bytes`] over the cells of each table.
    table_bytes: Vec<u64>,
}

impl TableSorter {
    pub fn new(files: Vec<SourceFile>, table_ids: Vec<String>) -> Self {
        Self {
            files,
            table_ids,
            grouped_cells: SingleEntryCache::default(),
        }
    }

    /// Sorts the cells of the table `table_index` that match `filter`.
    pub fn sort_table(
        &self,
        table_index: usize,
        filter: &CellFilter,
        job: &Job,
    ) -> Result<SpilledRuns> {
        if self.table_ids.len() == 1 {
            return sort_files(
                &self.files,
                |_| true,
                Some(filter),
                job,
                |split, writer, memory| {
                    let mut sampler = RowSampler::new(split, job);
                    self.for_each_cell(split, memory, |_, cell, offset| {
                        writer.write_cell(cell)?;
                        sampler.add_record(cell.row, offset, 1)
                    })?;
                    sampler.finish()
                },
            );
        }
        let grouped =
            (self.grouped_cells).get_or_compute((), |()| self.group_cells(job).map(Arc::new))?;
        let splits = [FileSplit::from_size(
            grouped.table_bytes[table_index],
            SAMPLE_COUNT,
        )];
        sort_splits(&splits, 1, Some(filter), job, |split, writer, memory| {
            let key = (table_index as u64).to_be_bytes();
            let rows = RowRange::inclusive(&key, &key);
            let mut merge = Merge::new(grouped.runs.open_runs(&rows, memory)?, &rows)?;
            let (mut sampler, mut offset) = (RowSampler::new(split, job), 0);
            while let Some(batch) = merge.next_batch()? {
                for cell in batch.cells().map(restore_key) {
                    writer.write_cell(&cell)?;
                    sampler.add_record(cell.row, offset, 1)?;
                    offset += estimate_bytes(&cell);
                }
            }
            sampler.finish()
        })
    }

    fn group_cells(&self, job: &Job) -> Result<GroupedCells> {
        let table_bytes = Vec::from_iter(self.table_ids.iter().map(|_| AtomicU64::new(0)));
        let runs = sort_files(
            &self.files,
            |_| true,
            None,
            job,
            |split, writer, memory| {
                let (mut sampler, mut qualifier) = (RowSampler::new(split, job), Vec::new());
                self.for_each_cell(split, memory, |table_index, cell, offset| {
                    table_bytes[table_index].fetch_add(estimate_bytes(cell), Relaxed);
                    let numbers = [split.file_index as u64, offset, cell.row.len() as u64];
                    qualifier.clear();
                    for part in [
                        numbers.map(u64::to_be_bytes).as_flattened(),
                        cell.row,
                        cell.qualifier,
                    ] {
                        qualifier.extend_from_slice(part);
                    }
                    let row = &(table_index as u64).to_be_bytes();
                    writer.write_cell(&Cell {
                        row,
                        qualifier: &qualifier,
                        ..*cell
                    })?;
                    sampler.add_record(row, offset, 1)
                })?;
                sampler.finish()
            },
        )?;
        let table_bytes = table_bytes.into_iter().map(AtomicU64::into_inner).collect();
        Ok(GroupedCells { runs, table_bytes })
    }

    /// Calls `visit` with the table index, the cell and the offset of each line of `split`.
    fn for_each_cell(
        &self,
        split: &FileSplit,
        memory: &MemoryConsumer,
        mut visit: impl FnMut(usize, &Cell<'_>, u64) -> Result<()>,
    ) -> Result<()> {
        let (file, line_memory) = (&self.files[split.file_index], LineMemory::new(memory));
        let reader =
            line_memory.wrap_reader(file.open_reader(split.byte_range.start, READ_BUFFER_BYTES)?);
        for_each_line(
            &file.location,
            reader,
            split.byte_range.clone(),
            |line, offset| {
                line_memory.end_line();
                let table_index = (self
                    .table_ids
                    .binary_search_by(|id| id.as_str().cmp(&line.table)))
                .map_err(|_| {
                    build_line_error(
                        &file.location,
                        offset,
                        "its table id changed during the job",
                    )
                })?;
                line.with_cell(|cell| visit(table_index, cell, offset))
                    .map_err(|cause| build_line_error(&file.location, offset, cause))?
            },
        )
    }
}

/// Converts a cell of the first sort to the cell of the rejects file.
fn restore_key(cell: Cell<'_>) -> Cell<'_> {
    let (numbers, key) = cell.qualifier.split_at(3 * size_of::<u64>());
    let row_len = u64::from_be_bytes(numbers.as_chunks().0[2]);
    let (row, qualifier) = key.split_at(row_len as usize);
    Cell {
        row,
        qualifier,
        ..cell
    }
}

/// Estimates the length of the line of `cell`.
fn estimate_bytes(cell: &Cell<'_>) -> u64 {
    const SYNTAX_BYTES: usize = 100;
    (SYNTAX_BYTES + cell.row.len() + cell.qualifier.len() + cell.value.len()) as u64
}
