//! The [`ChangeSource`] of two scans, which narrows changed files to changed row ranges.

use std::sync::Arc;

use hb2bt_core::Result;
use hb2bt_core::merge::BlockCursor;

use super::expiry_window::ExpiryWindow;
use super::store_file_diff::{FileRows, StoreFileDiff};
use crate::block_stream::{FileSection, HFileBlockStream};
use crate::scan_context::ScanContext;
use crate::{ChangeSource, MemoryConsumer, RowRange, RowSet, Scan, Source, Table};

/// Changed files are read to find their rows only if the unchanged files in the same row ranges
/// are more than this many times larger.
const MIN_UNCHANGED_TO_CHANGED_RATIO: u64 = 8;
/// Changed rows within this many bytes of each other form one range, because a seek would cost more
/// than reading the rows between them.
const LOCAL_COALESCE_BYTES: u64 = 32 << 10;
/// [`LOCAL_COALESCE_BYTES`] for remote storage.
const REMOTE_COALESCE_BYTES: u64 = 1 << 20;

/// The changes between two scans of one table.
pub struct SnapshotDiff {
    base: Arc<Scan>,
    current: Arc<Scan>,
}

impl SnapshotDiff {
    /// Compares `base` with `current`. Both must have the same selection, except that `base` may
    /// have other families and an earlier `as_of`. Both tables must have the same
    /// [`ScanPolicy`](crate::ScanPolicy), and it must not skip damage.
    pub fn new(base: Scan, current: Scan) -> Self {
        Self {
            base: base.into(),
            current: current.into(),
        }
    }

    /// Splits `rows` at the region boundaries of both scans, and compares the files of each range.
    fn compare_regions(&self, rows: &RowRange) -> Result<Vec<(RowRange, StoreFileDiff)>> {
        let (base, current) = (&self.base.context, &self.current.context);
        let mut diffs = Self::compare_contexts(base, current, rows)?;
        // If whole rows expire, a row also changes with the families that are not selected.
        if let (Some(base), Some(current)) = (&base.row_context, &current.row_context) {
            diffs.extend(Self::compare_contexts(base, current, rows)?);
        }
        Ok(diffs)
    }

    fn compare_contexts(
        base: &ScanContext,
        current: &ScanContext,
        rows: &RowRange,
    ) -> Result<Vec<(RowRange, StoreFileDiff)>> {
        let snapshots = base
            .table
            .complete_snapshot()
            .zip(current.table.complete_snapshot());
        let mut diffs = Vec::new();
        for (current_index, rows) in split_by_region(&current.table, rows) {
            let current_region = current.get_region(current_index)?;
            for (base_index, rows) in split_by_region(&base.table, &rows) {
                let has_same_manifest = snapshots.is_some_and(|(base, current)| {
                    base.regions[base_index] == current.regions[current_index]
                });
                // Reusing the current region avoids opening the same files twice.
                let base_region = match has_same_manifest && base.families == current.families {
                    true => current_region.clone(),
                    false => base.get_region(base_index)?,
                };
                let diff =
                    StoreFileDiff::new((base, &base_region), (current, &current_region), &rows);
                diffs.push((rows, diff));
            }
        }
        Ok(diffs)
    }

    /// Reads `files`, which lie within `rows`, and adds their rows to `changed_rows`. For a file
    /// with an [`ExpiryWindow`], it adds only the rows in which a cell expires.
    fn collect_file_rows(
        &self,
        rows: &RowRange,
        files: &[(&FileRows, Option<&ExpiryWindow>)],
        memory: &MemoryConsumer,
        changed_rows: &mut RowSet,
    ) -> Result<()> {
        let coalesce_bytes = match self.current.table().is_remote() {
            true => REMOTE_COALESCE_BYTES,
            false => LOCAL_COALESCE_BYTES,
        };
        let partitions = self.current.split_partition(rows, coalesce_bytes)?;
        // The first and the last changed row key of each partition.
        let mut bounds: Vec<Option<[Vec<u8>; 2]>> = vec![None; partitions.len()];
        for (FileRows { file, rows }, window) in files {
            let Some(section) = FileSection::find(file, rows)? else {
                continue;
            };
            let blocks = HFileBlockStream::open(section, memory.quota_bytes(), memory)?;
            let (mut cursor, mut partition_index) = (BlockCursor::new(blocks, rows.clone()), 0);
            while cursor.refill()? {
                let cell = cursor.cell();
                if window.is_none_or(|window| window.expires_cell(&cell)) {
                    while partitions[partition_index].rows.ends_before(cell.row) {
                        partition_index += 1;
                    }
                    match &mut bounds[partition_index] {
                        Some([first, _]) if cell.row < &first[..] => cell.row.clone_into(first),
                        Some([_, last]) if cell.row > &last[..] => cell.row.clone_into(last),
                        Some(_) => {}
                        unset => *unset = Some([cell.row.to_vec(), cell.row.to_vec()]),
                    }
                }
                cursor.advance();
            }
        }
        for adjacent_bounds in bounds.split(Option::is_none) {
            if let (Some(Some([first, _])), Some(Some([_, last]))) =
                (adjacent_bounds.first(), adjacent_bounds.last())
            {
                changed_rows.insert(RowRange::inclusive(first, last));
            }
        }
        Ok(())
    }
}

impl ChangeSource for SnapshotDiff {
    fn base(&self) -> Arc<dyn Source> {
        self.base.clone()
    }

    fn current(&self) -> Arc<dyn Source> {
        self.current.clone()
    }

    fn list_changed_spans(&self, rows: &RowRange) -> Result<Vec<RowRange>> {
        let mut spans = RowSet::default();
        for (_, diff) in self.compare_regions(rows)? {
            let expiring = diff.expiring.into_iter().map(|(file, _)| file);
            for file in diff.changed.into_iter().chain(expiring) {
                spans.insert(file.rows);
            }
        }
        Ok(spans.ranges().cloned().collect())
    }

    /// Memory use is proportional to the stored bytes of `rows`, so pass one task's rows at a time.
    fn find_changed_rows(&self, rows: &RowRange, memory: &MemoryConsumer) -> Result<Vec<RowRange>> {
        let mut changed_rows = RowSet::default();
        for (rows, diff) in self.compare_regions(rows)? {
            let spans: RowSet = diff.changed.iter().map(|file| file.rows.clone()).collect();
            let changed_bytes = sum_bytes_in_spans(&diff.changed, &spans)?;
            let unchanged_bytes = sum_bytes_in_spans(&diff.unchanged, &spans)?;
            let mut files_to_read = Vec::new();
            if changed_bytes * MIN_UNCHANGED_TO_CHANGED_RATIO < unchanged_bytes {
                files_to_read.extend(diff.changed.iter().map(|file| (file, None)));
            } else {
                (spans.ranges()).for_each(|span| changed_rows.insert(span.clone()));
            }
            for (file, window) in &diff.expiring {
                if !changed_rows.find_gaps(&file.rows).is_empty() {
                    files_to_read.push((file, Some(window)));
                }
            }
            if !files_to_read.is_empty() {
                self.collect_file_rows(&rows, &files_to_read, memory, &mut changed_rows)?;
            }
        }
        Ok(changed_rows.ranges().cloned().collect())
    }
}

/// Yields the index of each region that overlaps `rows`, and the part of `rows` in that region.
fn split_by_region(table: &Table, rows: &RowRange) -> impl Iterator<Item = (usize, RowRange)> {
    (table.find_regions(rows))
        .filter_map(|index| Some((index, table.regions()[index].intersect(rows)?)))
}

/// Sums the stored sizes of the blocks of `files` that overlap `spans`.
fn sum_bytes_in_spans(files: &[FileRows], spans: &RowSet) -> Result<u64> {
    let mut bytes = 0;
    for FileRows { file, rows } in files {
        for rows in spans.intersect(rows) {
            bytes += FileSection::find(file, &rows)?.map_or(0, |section| section.bytes());
        }
    }
    Ok(bytes)
}
