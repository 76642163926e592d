//! Passes the selected cells of unsorted files through the external sort, and caches the result.

use std::sync::Arc;

use hb2bt_core::sort::{ExternalSorter, SortWriter, SpilledRuns};
use hb2bt_core::{
    Cell, Job, KeyHistogram, MemoryConsumer, Result, RowRange, RowSample, SelectedFamily,
    Selection, Source, TableSchema, map_parallel_with_state,
};
use hbase_scan::SortedRunsSource;

use super::cache::SingleEntryCache;
use super::files::source_file::SourceFile;
use super::files::split::{FileSplit, compute_thread_count, create_record_pool, plan_splits};
use super::schema::find_family_index;

/// The number of row samples, which is enough to partition a source that one machine can sort.
pub(super) const SAMPLE_COUNT: u64 = 1 << 14;

/// The rows and families to sort. Times and versions are filtered when the runs are read.
#[derive(PartialEq)]
pub(super) struct CellFilter {
    rows: RowRange,
    families: Vec<SelectedFamily>,
}

/// The result of a provider's latest sort. `K` is any other parameter that the cells depend on.
#[derive(Default)]
pub(super) struct SortCache<K>(SingleEntryCache<(CellFilter, K), Arc<SpilledRuns>>);

impl<K: PartialEq> SortCache<K> {
    /// Creates a source of the selected cells. Calls `sort` unless the previous call had the same
    /// rows, families and `key`.
    pub fn create_source(
        &self,
        schema: &TableSchema,
        selection: &Selection,
        key: K,
        sort: impl FnOnce(&CellFilter) -> Result<SpilledRuns>,
    ) -> Result<Arc<dyn Source>> {
        let families = selection.resolve_families(schema)?;
        let filter = CellFilter {
            rows: selection.rows.clone(),
            families: families.clone(),
        };
        let runs =
            (self.0).get_or_compute((filter, key), |(filter, _)| sort(filter).map(Arc::new))?;
        Ok(Arc::new(SortedRunsSource::new(runs, families, selection)))
    }
}

/// Writes the cells that match a [`CellFilter`] to the sort, under their output family names.
pub(super) struct FilteredSortWriter<'a> {
    /// `None` keeps every cell unchanged.
    filter: Option<&'a CellFilter>,
    writer: SortWriter<'a>,
}

impl FilteredSortWriter<'_> {
    #[inline]
    pub fn write_cell(&mut self, cell: &Cell<'_>) -> Result<()> {
        let Some(CellFilter { rows, families }) = self.filter else {
            return self.writer.write_cell(cell);
        };
        match find_family_index(families, cell.family) {
            Some(index) if rows.contains(cell.row) => {
                let family = families[index].name.as_bytes();
                self.writer.write_cell(&Cell { family, ..*cell })
            }
            _ => Ok(()),
        }
    }
}

/// Sorts the cells of `files`. `read_split` writes the cells of one split, and returns samples of
/// their rows. Among equal keys, the cell that comes last in the list of files is visible.
pub(super) fn sort_files(
    files: &[SourceFile],
    is_splittable: impl Fn(&SourceFile) -> bool,
    filter: Option<&CellFilter>,
    job: &Job,
    read_split: impl Fn(
        &FileSplit,
        &mut FilteredSortWriter<'_>,
        &MemoryConsumer,
    ) -> Result<Vec<RowSample>>
    + Sync,
) -> Result<SpilledRuns> {
    let splits = plan_splits(files, SAMPLE_COUNT, is_splittable);
    sort_splits(
        &splits,
        compute_thread_count(job, files),
        filter,
        job,
        read_split,
    )
}

/// Like [`sort_files`], for the given `splits`, on up to `max_thread_count` threads.
pub(super) fn sort_splits(
    splits: &[FileSplit],
    max_thread_count: usize,
    filter: Option<&CellFilter>,
    job: &Job,
    read_split: impl Fn(
        &FileSplit,
        &mut FilteredSortWriter<'_>,
        &MemoryConsumer,
    ) -> Result<Vec<RowSample>>
    + Sync,
) -> Result<SpilledRuns> {
    let thread_count = max_thread_count.min(splits.len());
    let (sorter, pool) = (
        ExternalSorter::new(job, thread_count),
        create_record_pool(job),
    );
    let split_sizes = splits
        .iter()
        .map(|split| split.byte_range.end - split.byte_range.start);
    let phase = job.progress.begin_phase("sorting", split_sizes.sum(), 0);
    let samples = map_parallel_with_state(
        thread_count,
        splits,
        |state: &mut Option<_>, split_index, split| {
            let output = state.get_or_insert_with(|| FilteredSortWriter {
                filter,
                writer: sorter.create_writer(),
            });
            output.writer.start_input(split_index);
            read_split(split, output, &pool.register_consumer())
        },
        |state| state.map_or(Ok(()), |output| output.writer.finish()),
    )?;
    drop(phase);
    let split_ends = splits.iter().map(|split| split.byte_range.end);
    let samples = split_ends.zip(samples.iter().map(Vec::as_slice));
    sorter.finish(KeyHistogram::from_samples(samples))
}
