//! Lists the metadata of the HFiles of a snapshot or an HFile directory.

use std::collections::BTreeSet;

use hb2bt_core::{Error, FileInventory, FileStats, Job, Result, RowRange, map_parallel};
use hbase_scan::Table;

/// Reads the metadata of each file of the regions that overlap `rows`. A file that several regions
/// reference is listed once.
pub(super) fn list_store_files(table: &Table, rows: &RowRange, job: &Job) -> Result<FileInventory> {
    let region_indexes = Vec::from_iter(rows.find_overlapping(table.regions(), |rows| rows));
    let thread_count = job.thread_count(table.is_remote());
    let regions = map_parallel(thread_count, &region_indexes, |&index| {
        (job.progress.check_cancelled()).map(|()| table.read_file_metadata(index))
    })?;
    let (mut inventory, mut seen) = (FileInventory::default(), BTreeSet::new());
    for (family, result) in regions.into_iter().flatten() {
        match result {
            Ok(file) if seen.insert(file.location.to_string()) => inventory.files.push(FileStats {
                family,
                bytes: file.bytes,
                uncompressed_bytes: file.uncompressed_bytes,
                cell_count: file.cell_count,
                max_timestamp: file.max_timestamp,
                has_checksums: file.has_checksums,
                has_tags: file.has_tags,
            }),
            Err(error) if seen.insert(error.to_string()) => {
                inventory.errors.push((family, Error::from_source(error)));
            }
            _ => {}
        }
    }
    Ok(inventory)
}
