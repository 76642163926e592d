//! Reads row ranges directly from sorted Export files, seeking to their sync markers.

use std::sync::Arc;

use hb2bt_core::{
    BlockStream, Cell, CellBlock, KeyHistogram, MemoryConsumer, MemoryReservation, Result,
    RowRange, SelectedFamily, SortedRuns,
};
use hb2bt_storage::VerifiedReader;
use hbase_formats::export::{Compression, Reader};

use super::index::{ExportIndex, IndexedFile};
use crate::source::schema::find_family_index;

/// The size of a block of cells, which is small enough to stay in the CPU cache until it is consumed.
const TARGET_BLOCK_BYTES: usize = 64 << 10;
/// The read buffer for a local file, and the minimum for a remote file.
const MIN_BUFFER_BYTES: usize = 128 << 10;
/// The memory for one block of a block-compressed SequenceFile, both stored and decompressed.
const COMPRESSED_BLOCK_BYTES: usize = 2 << 20;
/// The maximum number of merge inputs, each of which holds a block and reads its files anew.
const MAX_READER_COUNT: usize = 32;

/// The runs of an [`ExportIndex`] whose files are sorted.
pub(super) struct PresortedRuns {
    index: Arc<ExportIndex>,
    /// The selected families, in groups whose source names and output names sort in the same order.
    /// Each group is a separate merge input, so that no row has to be buffered to reorder it.
    family_groups: Vec<Vec<SelectedFamily>>,
}

impl PresortedRuns {
    /// Returns `None` if the files need sorting: they are unsorted, or too many renamed families
    /// change their order.
    pub fn new(index: Arc<ExportIndex>, families: &[SelectedFamily]) -> Option<Self> {
        let groups = families.chunk_by(|a, b| a.settings.name < b.settings.name);
        let family_groups: Vec<_> = groups.map(<[_]>::to_vec).collect();
        let reader_count = index.sorted_runs.as_ref()?.len() * family_groups.len();
        (reader_count <= MAX_READER_COUNT).then_some(Self {
            index,
            family_groups,
        })
    }

    fn runs(&self) -> &[Vec<usize>] {
        self.index.sorted_runs.as_deref().unwrap_or_default()
    }
}

impl SortedRuns for PresortedRuns {
    fn open_runs(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Vec<Box<dyn BlockStream + '_>>> {
        let files = &self.index.files[..];
        let reader_count = self.runs().len() * self.family_groups.len();
        let mut readers = Vec::<Box<dyn BlockStream>>::new();
        for run in self.runs() {
            let first = run.partition_point(|&index| files[index].rows.ends_before(&rows.start));
            let count =
                run[first..].partition_point(|&index| !rows.ends_before(&files[index].rows.start));
            for families in &self.family_groups {
                readers.push(Box::new(RunReader {
                    files,
                    remaining_indexes: &run[first..][..count],
                    families,
                    rows: rows.clone(),
                    records: None,
                    max_buffer_bytes: memory.quota_bytes() / 2 / reader_count,
                    reader_bytes: 0,
                    reservation: memory.reserve(0),
                    memory: memory.clone(),
                }));
            }
        }
        Ok(readers)
    }

    fn histogram(&self) -> &KeyHistogram {
        &self.index.histogram
    }

    fn estimate_split_overhead(&self) -> u64 {
        (self.runs().len() * MIN_BUFFER_BYTES) as u64
    }
}

/// Reads one group of families from the files of one run.
struct RunReader<'a> {
    files: &'a [IndexedFile],
    /// The indexes in `files` of the current file and of the files that follow it.
    remaining_indexes: &'a [usize],
    families: &'a [SelectedFamily],
    rows: RowRange,
    /// The records of the current file, once it is open.
    records: Option<Reader<VerifiedReader>>,
    max_buffer_bytes: usize,
    /// The estimated memory of `records`, excluding an unusually large record.
    reader_bytes: usize,
    reservation: MemoryReservation,
    memory: MemoryConsumer,
}

impl RunReader<'_> {
    /// Opens `indexed_file` at the last sample before `rows`.
    fn open_file(&mut self, indexed_file: &IndexedFile) -> Result<Reader<VerifiedReader>> {
        let (export_file, samples) = (&indexed_file.export_file, &indexed_file.samples);
        let first_index = samples.partition_point(|sample| sample.row < self.rows.start);
        let start_offset = samples[first_index.saturating_sub(1)].offset;
        let end_index = samples.partition_point(|sample| !self.rows.ends_before(&sample.row));
        let end_offset = (samples.get(end_index)).map_or(export_file.file.size, |it| it.offset);
        // The buffer is a fraction of the range, because read-ahead past its end is wasted.
        let buffer_bytes = match export_file.file.location.is_remote() {
            true => ((end_offset.saturating_sub(start_offset) / 4) as usize)
                .min(self.max_buffer_bytes)
                .max(MIN_BUFFER_BYTES),
            false => MIN_BUFFER_BYTES,
        };
        self.reader_bytes = match export_file.header.compression {
            Compression::Block(_) => buffer_bytes + COMPRESSED_BLOCK_BYTES,
            _ => buffer_bytes + TARGET_BLOCK_BYTES,
        };
        self.reservation.resize(self.reader_bytes);
        export_file.open_records(start_offset..u64::MAX, buffer_bytes, &self.memory)
    }
}

impl BlockStream for RunReader<'_> {
    fn next_block(&mut self, block: &mut CellBlock) -> Result<bool> {
        block.clear();
        while block.memory_bytes() < TARGET_BLOCK_BYTES
            && let &[file_index, ref next_indexes @ ..] = self.remaining_indexes
        {
            let indexed_file = &self.files[file_index];
            let Some(records) = &mut self.records else {
                self.records = Some(self.open_file(indexed_file)?);
                continue;
            };
            let file = &indexed_file.export_file.file;
            let to_error = |error| indexed_file.export_file.convert_error(error);
            let record = records.next_record().map_err(to_error)?;
            let Some(record) = record.filter(|record| !self.rows.ends_before(record.row)) else {
                (self.remaining_indexes, self.records) = (next_indexes, None);
                continue;
            };
            if record.row < &self.rows.start[..] {
                continue;
            }
            for cell in record.cells() {
                let cell = cell.map_err(to_error)?;
                let Some(family_index) = find_family_index(self.families, cell.family) else {
                    continue;
                };
                // Among equal keys, the cell of the later file takes precedence.
                let cell = Cell {
                    family: self.families[family_index].name.as_bytes(),
                    sequence_id: file_index as i64,
                    ..cell
                };
                block.push(&cell).ok_or_else(|| {
                    file.build_error(format!(
                        "the record that contains the cell {:.200} is too large; export the table \
                         in batches, with -Dhbase.export.scanner.batch",
                        cell.key().to_string()
                    ))
                })?;
            }
        }
        (self.reservation).resize(self.reader_bytes + 2 * block.memory_bytes());
        Ok(!block.headers().is_empty())
    }
}
