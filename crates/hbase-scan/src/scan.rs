//! The [`Source`] of a table's selected cells: its partitions, its file checks and its streams.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use hb2bt_core::{Result, map_io};
use snapshot_manifest::{SplitReference, StoreFile};

use crate::index_sampler::sample_region;
use crate::mob::{MOB_FILE_REFS, MobFileId, list_declared_mob_files};
use crate::region::{OpenRegion, find_family_index};
use crate::salvage::find_skipped_rows;
use crate::scan_context::ScanContext;
use crate::scan_stream::ScanStream;
use crate::table::StoreFileEntry;
use crate::{
    CellStream, Error, KeyHistogram, MemoryConsumer, MemoryPool, Partition, RowRange,
    SelectedFamily, Selection, Snapshot, Source, Table,
};

/// The typical stored size of a data block. A split decodes one block of each file twice.
const TYPICAL_BLOCK_BYTES: u64 = 32 << 10;

/// The cells of a [`Table`] that an HBase scan of one [`Selection`] would return.
pub struct Scan {
    pub(crate) context: ScanContext,
    /// For each selected family, the bytes read per byte of store files. MOB files raise it above 1.
    family_weights: Vec<f64>,
    /// Set once every MOB file in the snapshot manifest has been located.
    manifest_mob_files_checked: OnceLock<()>,
}

impl Table {
    /// Creates a source of the selected cells. No store file is opened.
    pub fn scan(&self, selection: &Selection) -> Result<Scan> {
        let context = ScanContext::new(self.clone(), selection.clone())?;
        let family_weights = (context.families.iter())
            .map(|family| compute_family_weight(self, &family.settings.name))
            .collect();
        Ok(Scan {
            context,
            family_weights,
            manifest_mob_files_checked: OnceLock::new(),
        })
    }
}

impl Scan {
    /// The table that is scanned.
    pub fn table(&self) -> &Table {
        &self.context.table
    }

    /// Opens a stream of all selected cells, for a single-threaded caller.
    pub fn read_all(&self) -> Result<Box<dyn CellStream + '_>> {
        self.read_rows(&self.context.selection.rows)
    }

    fn create_stream(&self, rows: &RowRange, memory: &MemoryConsumer) -> Result<ScanStream<'_>> {
        let skipped_rows = find_skipped_rows(&self.context, rows, memory)?;
        Ok(ScanStream::new(&self.context, rows, skipped_rows, memory))
    }

    /// Estimates a region's bytes from the manifest. A version 1 manifest records no sizes, so its
    /// files are located in storage.
    fn estimate_region_bytes(&self, region_index: usize) -> Result<u64> {
        let table = self.table();
        let entries = table.list_store_files(region_index);
        // A split's references cover about half of each file. A merge's references cover whole
        // files, and one of them starts inside the region.
        let start_row = &table.regions()[region_index].start;
        let is_merged_region = entries.iter().any(
            |entry| matches!(entry.split_reference, Some(SplitReference::Top(row)) if row > start_row),
        );
        let estimate_file_bytes = |entry: &StoreFileEntry<'_>| -> Result<f64> {
            let Some(family_index) = find_family_index(self.families(), entry.family) else {
                return Ok(0.0);
            };
            let size = match entry.size {
                Some(size) => size,
                None => (entry.resolver)()?.size,
            };
            let is_half_file = entry.split_reference.is_some() && !is_merged_region;
            let fraction = if is_half_file { 0.5 } else { 1.0 };
            Ok(size as f64 * fraction * self.family_weights[family_index])
        };
        let needs_remote_calls = table.is_remote() && entries.iter().any(|it| it.size.is_none());
        let file_bytes = map_io(&entries, needs_remote_calls, estimate_file_bytes)?;
        Ok(file_bytes.iter().sum::<f64>() as u64)
    }

    /// Fails if a visible cell in `rows` references a missing MOB file. The manifest is not enough
    /// for this check, because the snapshot of a cloned table omits the MOB files that it inherited.
    fn check_referenced_mob_files(
        &self,
        snapshot: &Arc<Snapshot>,
        region: &OpenRegion,
        rows: &RowRange,
    ) -> Result<()> {
        let locate_files = |file_ids: HashSet<MobFileId>| {
            let locate_file = |id: &MobFileId| id.create_resolver(snapshot)();
            map_io(
                &Vec::from_iter(file_ids),
                self.table().is_remote(),
                locate_file,
            )
            .map(drop)
        };
        let declared_files = list_declared_mob_files(region, self.families(), &snapshot.table);
        match locate_files(declared_files) {
            // HBase deletes expired MOB files that store files still declare. Only reading the cells
            // shows whether such a file is needed.
            Err(Error::Snapshot(
                snapshot_manifest::Error::MissingMobFile { .. }
                | snapshot_manifest::Error::MobDisabled { .. },
            )) => {
                let memory = MemoryPool::default().register_consumer();
                let stream = self.create_stream(rows, &memory)?;
                Ok(locate_files(stream.list_referenced_mob_files()?)?)
            }
            result => Ok(result?),
        }
    }

    /// Locates every MOB file in the manifest, once, if a store file of `region` does not declare
    /// its MOB files. That is the case before HBase 2.5.
    fn check_manifest_mob_files(&self, snapshot: &Snapshot, region: &OpenRegion) -> Result<()> {
        let has_undeclared_mob_files = region.files.iter().any(|store_file| {
            self.families()[store_file.family_index].settings.is_mob
                && store_file.file_info().get(MOB_FILE_REFS).is_none()
        });
        if has_undeclared_mob_files && self.manifest_mob_files_checked.get().is_none() {
            let files: Vec<_> = snapshot.mob_files().collect();
            map_io(&files, self.table().is_remote(), |file| {
                snapshot.locate(file)
            })
            .map_err(Error::Snapshot)?;
            self.manifest_mob_files_checked.get_or_init(|| ());
        }
        Ok(())
    }
}

/// Returns the ratio of the bytes in `family`'s store files and MOB files to those in its store files.
fn compute_family_weight(table: &Table, family: &str) -> f64 {
    let Some(snapshot) = table.snapshot() else {
        return 1.0;
    };
    let sum_family_bytes = |files: &mut dyn Iterator<Item = &StoreFile>| {
        files
            .filter(|file| file.target_path().rsplit('/').nth(1) == Some(family))
            .filter_map(|file| file.size)
            .map(|size| size as f64)
            .sum::<f64>()
    };
    match sum_family_bytes(&mut snapshot.mob_files()) {
        0.0 => 1.0,
        mob_bytes => 1.0 + mob_bytes / sum_family_bytes(&mut snapshot.files()).max(1.0),
    }
}

impl Source for Scan {
    fn families(&self) -> &[SelectedFamily] {
        &self.context.families
    }

    fn list_partitions(&self) -> Result<Vec<Partition>> {
        (self.table().regions().iter().enumerate())
            .map(|(region_index, rows)| {
                Ok(Partition {
                    rows: rows.clone(),
                    bytes: self.estimate_region_bytes(region_index)?,
                })
            })
            .collect()
    }

    fn split_partition(&self, rows: &RowRange, target_bytes: u64) -> Result<Vec<Partition>> {
        let mut buckets = Vec::new();
        for region_index in self.table().find_regions(rows) {
            let region = self.context.get_region(region_index)?;
            buckets.extend(sample_region(
                &region,
                rows,
                target_bytes,
                &self.family_weights,
            )?);
        }
        Ok(KeyHistogram::new(buckets).split_range_evenly(rows, target_bytes))
    }

    fn estimate_split_overhead(&self, rows: &RowRange) -> u64 {
        let table = self.table();
        let file_counts =
            (table.find_regions(rows)).map(|index| table.list_store_files(index).len());
        file_counts.sum::<usize>() as u64 * TYPICAL_BLOCK_BYTES
    }

    fn check_files(&self, rows: &RowRange) -> Result<()> {
        for region_index in self.table().find_regions(rows) {
            let region = self.context.get_region(region_index)?;
            if let Some((row_context, _)) = self.context.get_row_ttl() {
                row_context.get_region(region_index)?;
            }
            if let Some(snapshot) = self.table().snapshot() {
                self.check_referenced_mob_files(snapshot, &region, rows)?;
                self.check_manifest_mob_files(snapshot, &region)?;
            }
        }
        Ok(())
    }

    fn open_stream(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Box<dyn CellStream + '_>> {
        Ok(Box::new(self.create_stream(rows, memory)?))
    }
}
