//! Stores large values outside the runs. A merge holds one cell of every run, so it would otherwise
//! hold one large value for each run.
//!
//! In a run, the lowest bit of a cell's sequence id is set if its value is a [`ValueHandle`].

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hfile_parse::{Cell, CellBlock, MAX_BLOCK_BYTES};

use super::spill::{BLOCK_BYTES, READER_BYTES};
use super::temp_file::{build_read_error, build_write_error, create_private_file};
use crate::merge::Merge;
use crate::{BlockStream, MemoryConsumer, MemoryReservation, Result, RowRange};

/// The minimum size of a value that is stored outside the runs.
const MIN_LARGE_VALUE_BYTES: usize = 4 * BLOCK_BYTES;

/// The position of a value in the [`LargeValueFile`], and its CRC-32.
struct ValueHandle {
    offset: u64,
    length: u32,
    checksum: u32,
}

impl ValueHandle {
    fn to_bytes(&self) -> [u8; 16] {
        let [length, checksum] = [self.length, self.checksum].map(u128::from);
        (u128::from(self.offset) << 64 | length << 32 | checksum).to_le_bytes()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let bits = u128::from_le_bytes(bytes.try_into().ok()?);
        Some(Self {
            offset: (bits >> 64) as u64,
            length: (bits >> 32) as u32,
            checksum: bits as u32,
        })
    }
}

/// The temporary file that all writers of one sort share, created on first use.
#[derive(Default)]
pub(super) struct LargeValueFile {
    file: OnceLock<File>,
    size: AtomicU64,
}

impl LargeValueFile {
    /// Passes `cell` to `push` in the form that a run stores.
    #[inline]
    pub fn encode_cell(
        &self,
        cell: &Cell<'_>,
        push: impl FnOnce(&Cell<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_large = (MIN_LARGE_VALUE_BYTES..=MAX_BLOCK_BYTES).contains(&cell.value.len());
        let handle = (is_large.then(|| self.append_value(cell.value))).transpose()?;
        push(&Cell {
            value: handle.as_ref().map_or(cell.value, |handle| handle),
            sequence_id: cell.sequence_id << 1 | i64::from(is_large),
            ..*cell
        })
    }

    /// Appends `value`, and returns its serialized handle.
    #[cold]
    fn append_value(&self, value: &[u8]) -> Result<[u8; 16]> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let file = create_private_file().map_err(build_write_error)?;
                self.file.get_or_init(|| file)
            }
        };
        let handle = ValueHandle {
            offset: self.size.fetch_add(value.len() as u64, Relaxed),
            length: value.len() as u32,
            checksum: crc32fast::hash(value),
        };
        file.write_all_at(value, handle.offset)
            .map_err(build_write_error)?;
        Ok(handle.to_bytes())
    }

    /// Returns streams of the cells of `runs` with their original values: `runs` themselves if no
    /// value is large, and otherwise one merged stream.
    pub fn resolve_values<'a>(
        &'a self,
        runs: Vec<Box<dyn BlockStream + 'a>>,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Vec<Box<dyn BlockStream + 'a>>> {
        let Some(file) = self.file.get() else {
            return Ok(runs);
        };
        Ok(vec![Box::new(ValueResolver {
            file,
            merge: Merge::new(runs, rows)?,
            pending_indexes: 0..0,
            reservation: memory.reserve(READER_BYTES),
        })])
    }
}

/// Merges runs, and replaces each handle with its value. A block has at most one large value.
struct ValueResolver<'a> {
    file: &'a File,
    merge: Merge<Box<dyn BlockStream + 'a>>,
    /// The cells of the merge's current block that have not been returned.
    pending_indexes: Range<usize>,
    reservation: MemoryReservation,
}

impl BlockStream for ValueResolver<'_> {
    fn next_block(&mut self, block: &mut CellBlock) -> Result<bool> {
        if block.memory_bytes() > 1 << 20 {
            *block = CellBlock::default();
        }
        block.clear();
        self.reservation.resize(READER_BYTES);
        while block.memory_bytes() < MIN_LARGE_VALUE_BYTES {
            let Some((index, cursor)) = self.pending_indexes.next().zip(self.merge.current())
            else {
                match self.merge.next_range()? {
                    Some(range) => self.pending_indexes = range.indexes,
                    None => break,
                }
                continue;
            };
            let cell = cursor.block().cell(&cursor.block().headers()[index]);
            let pushed = if cell.sequence_id & 1 == 0 {
                block.push(&cell)
            } else {
                let handle = ValueHandle::parse(cell.value)
                    .ok_or_else(|| build_read_error("a value handle is malformed"))?;
                let (length, mut result) = (handle.length as usize, Ok(()));
                self.reservation.resize(READER_BYTES + length);
                let pushed = block.push_with_value(&cell, length, |value| {
                    result = read_value(self.file, &handle, value)
                });
                result.map(|()| pushed)?
            };
            pushed.ok_or_else(|| build_read_error("a cell exceeds 1 GiB"))?;
        }
        Ok(!block.headers().is_empty())
    }
}

fn read_value(file: &File, handle: &ValueHandle, value: &mut [u8]) -> Result<()> {
    file.read_exact_at(value, handle.offset)
        .map_err(build_read_error)?;
    if crc32fast::hash(value) != handle.checksum {
        return Err(build_read_error("a value's checksum does not match"));
    }
    Ok(())
}
