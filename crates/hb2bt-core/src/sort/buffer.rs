//! The in-memory stage of the sort: buffers one thread's cells, and spills them as sorted runs.

use std::cmp::Reverse;
use std::ops::Range;

use hfile_parse::{Cell, CellBlock, KeyBoundary};

use super::spill::{SpillFile, SpilledRun};
use crate::{Result, bail};

#[derive(Default)]
pub(super) struct SortBuffer {
    cells: CellBlock,
    groups: Vec<CellGroup>,
    spill_file: SpillFile,
}

/// Consecutively pushed cells of one row. Sorting groups needs fewer comparisons than
/// sorting cells.
struct CellGroup {
    /// The first 16 bytes of the row key, padded with zeros, which decide most comparisons.
    row_prefix: u128,
    cell_indexes: Range<u32>,
}

impl SortBuffer {
    #[inline]
    pub fn push(&mut self, cell: &Cell<'_>) -> Result<()> {
        let index = self.cells.headers().len();
        if self.cells.push(cell).is_none() {
            bail!(
                FailedPrecondition,
                "the cell {:.200} is larger than HBase can store",
                cell.key().to_string()
            );
        }
        match self.groups.last_mut() {
            Some(group) if self.cells.headers()[index].boundary < KeyBoundary::Row => {
                group.cell_indexes.end += 1
            }
            _ => {
                let mut prefix = [0; size_of::<u128>()];
                let length = cell.row.len().min(prefix.len());
                prefix[..length].copy_from_slice(&cell.row[..length]);
                self.groups.push(CellGroup {
                    row_prefix: u128::from_be_bytes(prefix),
                    cell_indexes: index as u32..index as u32 + 1,
                });
            }
        }
        Ok(())
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.cells.memory_bytes() + size_of_val(&self.groups[..])
    }

    /// Writes the cells as one sorted run, unless there are none, and empties the buffer.
    pub fn spill(&mut self) -> Result<Option<SpilledRun>> {
        if self.groups.is_empty() {
            return Ok(None);
        }
        let (block, headers) = (&self.cells, self.cells.headers());
        let get_cell = |index: u32| block.cell(&headers[index as usize]);
        let get_row = |group: &CellGroup| block.row(&headers[group.cell_indexes.start as usize]);
        let compare_groups = |a: &CellGroup, b: &CellGroup| {
            (a.row_prefix.cmp(&b.row_prefix)).then_with(|| get_row(a).cmp(get_row(b)))
        };
        self.groups.sort_unstable_by(compare_groups);

        let mut indexes = Vec::new();
        let run = self.spill_file.write_run(|writer| {
            for row_groups in self.groups.chunk_by(|a, b| compare_groups(a, b).is_eq()) {
                indexes.clear();
                indexes.extend(row_groups.iter().flat_map(|it| it.cell_indexes.clone()));
                indexes.sort_unstable_by_key(|&index| {
                    let cell = get_cell(index);
                    (cell.key(), Reverse(cell.sequence_id))
                });
                (indexes.iter()).try_for_each(|&index| writer.append(&get_cell(index)))?;
            }
            Ok(())
        })?;
        self.cells.clear();
        self.groups.clear();
        Ok(Some(run))
    }
}
