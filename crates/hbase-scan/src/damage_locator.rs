//! Maps the offset of a damaged block to the rows that the block can contain.

use hfile_parse::{BlockReader, HFile, IndexBlock, Key};

use crate::RowRange;
use crate::file_reader::RandomAccessReader;

/// Returns the rows that are lost with the block at `offset`, which a read of `read_rows` reached.
/// The result covers whole rows, and a read of other rows does not reach the block.
///
/// A block that the index does not list, such as a bloom chunk, counts as part of an adjacent data
/// block.
pub(crate) fn find_lost_rows(
    hfile: &HFile,
    file_reader: RandomAccessReader,
    file_rows: RowRange,
    read_rows: &RowRange,
    offset: u64,
) -> RowRange {
    // Without checksums, the index can be the damaged part.
    let (true, Ok(block_reader)) = (hfile.has_checksums(), hfile.block_reader()) else {
        return file_rows;
    };
    let mut locator = DamageLocator {
        block_reader,
        file_reader,
        read_rows,
        offset,
        lost_rows: None,
    };
    locator.search_node(hfile.root_index(), &file_rows.stop);
    locator.lost_rows.unwrap_or(file_rows)
}

struct DamageLocator<'a> {
    block_reader: BlockReader,
    file_reader: RandomAccessReader,
    read_rows: &'a RowRange,
    offset: u64,
    /// The rows of the best match so far.
    lost_rows: Option<RowRange>,
}

impl DamageLocator<'_> {
    /// Searches `node`, whose rows end before `stop_row`. Returns true once the match is final.
    fn search_node(&mut self, node: &IndexBlock, stop_row: &[u8]) -> bool {
        let mut entries = node.entries().peekable();
        while let Some(entry) = entries.next() {
            let rows = match entries.peek().map(|next| next.key) {
                None => RowRange::new(entry.key.row, stop_row),
                // Only a synthetic key shows that the next block's first row starts in that block.
                Some(key) if key <= Key::first_on_row(key.row) => {
                    RowRange::new(entry.key.row, key.row)
                }
                Some(key) => RowRange::inclusive(entry.key.row, key.row),
            };
            if rows.intersect(self.read_rows).is_none() {
                continue;
            }
            if entry.offset == self.offset {
                self.lost_rows = Some(rows);
                return true;
            }
            match node.read_child(entry.offset, &mut self.block_reader, &mut self.file_reader) {
                Ok(Some(child)) if self.search_node(&child, &rows.stop) => return true,
                Ok(Some(_)) => {}
                Ok(None) if entry.offset > self.offset && self.lost_rows.is_some() => {}
                Ok(None) => self.lost_rows = Some(rows),
                // This index block is damaged too, so its rows are lost in any case.
                Err(_) => {
                    self.lost_rows = Some(rows);
                    return true;
                }
            }
        }
        false
    }
}
