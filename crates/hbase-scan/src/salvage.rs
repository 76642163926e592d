//! Finds the rows that a scan must leave out because their blocks are damaged.
//!
//! A damaged block can hold delete markers or newer versions for the cells of other files. Its rows
//! are therefore left out of every file of its family, which requires finding them before the merge.

use std::sync::Arc;

use hb2bt_core::Result;
use hb2bt_core::merge::BlockCursor;

use crate::block_stream::{FileSection, HFileBlockStream};
use crate::open_hfile::OpenHFile;
use crate::scan_context::ScanContext;
use crate::scan_stream::ScanStream;
use crate::{Error, MemoryConsumer, RowRange, RowSet};

/// Returns the parts of `rows` to leave out, for each selected family. Without
/// [`skip_damaged`](crate::ScanPolicy::skip_damaged), it reads nothing and every set is empty.
pub(crate) fn find_skipped_rows(
    context: &ScanContext,
    rows: &RowRange,
    memory: &MemoryConsumer,
) -> Result<Vec<RowSet>> {
    let family_count = context.families.len();
    if !context.table.policy.skip_damaged {
        return Ok(vec![RowSet::default(); family_count]);
    }
    let mut skipped_rows = match context.get_row_ttl() {
        None => check_store_files(context, rows, memory)?,
        // The expiry of a row depends on all of its families.
        Some((row_context, _)) => {
            let sets = check_store_files(row_context, rows, memory)?;
            vec![sets.iter().flat_map(RowSet::ranges).cloned().collect(); family_count]
        }
    };
    if context.families.iter().any(|family| family.settings.is_mob) {
        let stream = ScanStream::new(context, rows, skipped_rows.clone(), memory);
        for (family_index, rows) in stream.list_damaged_mob_rows()? {
            skipped_rows[family_index].insert(rows);
        }
    }
    Ok(skipped_rows)
}

fn check_store_files(
    context: &ScanContext,
    rows: &RowRange,
    memory: &MemoryConsumer,
) -> Result<Vec<RowSet>> {
    let mut lost_rows = vec![RowSet::default(); context.families.len()];
    for region_index in context.table.find_regions(rows) {
        let region = context.get_region(region_index)?;
        for (family_index, file_rows) in &region.unreadable_files {
            if let Some(rows) = file_rows.intersect(rows) {
                lost_rows[*family_index].insert(rows);
            }
        }
        for store_file in &region.files {
            let mut unchecked = Vec::from_iter(store_file.rows.intersect(rows));
            while let Some(rows) = unchecked.pop() {
                let Err(error) = read_blocks(&store_file.file, &rows, memory) else {
                    continue;
                };
                let Some(Error::DamagedBlock {
                    rows: block_rows, ..
                }) = Error::downcast(&error)
                else {
                    return Err(error);
                };
                let lost = block_rows.intersect(&rows).unwrap_or_else(|| rows.clone());
                unchecked.extend(RowSet::from_iter([lost.clone()]).find_gaps(&rows));
                lost_rows[store_file.family_index].insert(lost);
            }
        }
    }
    Ok(lost_rows)
}

/// Decodes the blocks that a merge of `rows` would decode.
fn read_blocks(file: &Arc<OpenHFile>, rows: &RowRange, memory: &MemoryConsumer) -> Result<()> {
    let Some(section) = FileSection::find(file, rows)? else {
        return Ok(());
    };
    let blocks = HFileBlockStream::open(section, memory.quota_bytes() / 2, memory)?;
    let mut cursor = BlockCursor::new(blocks, rows.clone());
    while cursor.refill()? {
        cursor.advance();
    }
    Ok(())
}
