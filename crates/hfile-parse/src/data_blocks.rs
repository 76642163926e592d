//! Sequential iteration over a file's data blocks and their cells.

use std::ops::Range;

use crate::{
    BlockHeader, BlockReader, ByteSource, Cell, CellBlock, Error, FileInfo, Key, Result, Trailer,
};

/// A byte range of a file that starts at a data block and ends at a block boundary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockRange(pub(crate) Range<u64>);

impl BlockRange {
    /// The file offsets of the range. Reading its blocks fetches no bytes outside them.
    pub fn byte_range(&self) -> Range<u64> {
        self.0.clone()
    }
}

/// Decodes the data blocks of a [`BlockRange`], skipping the index and bloom blocks between them.
///
/// Besides the checksums, it verifies that the cells are sorted (if the
/// file has the default comparator), that the last key equals `hfile.LASTKEY` and, after reading a
/// whole file, that the cell count equals the trailer's `entry_count`.
///
/// A file belongs to one store, so the order and the key boundaries ignore the cells' family names.
pub struct DataBlocks<S> {
    source: S,
    reader: BlockReader,
    remaining: Range<u64>,
    next_header: Option<BlockHeader>,
    previous_offset: Option<u64>,
    previous_key: Vec<u8>,
    has_default_comparator: bool,
    compares_families: bool,
    last_block_offset: u64,
    last_key: Vec<u8>,
    /// Number of cells that the trailer says remain, if reading began at offset 0.
    remaining_cell_count: Option<u64>,
}

impl<S: ByteSource> DataBlocks<S> {
    pub(crate) fn new(
        trailer: &Trailer,
        info: &FileInfo,
        reader: BlockReader,
        source: S,
        range: BlockRange,
    ) -> Self {
        Self {
            source,
            reader,
            remaining_cell_count: (range.0.start == 0).then_some(trailer.entry_count),
            remaining: range.0,
            next_header: None,
            previous_offset: None,
            previous_key: Vec::new(),
            has_default_comparator: trailer.has_default_comparator(),
            compares_families: false,
            last_block_offset: trailer.last_data_block_offset as u64,
            last_key: info.get("hfile.LASTKEY").unwrap_or_default().to_vec(),
        }
    }

    /// Includes the family in the order and the key boundaries, for a file that is not a store file.
    pub fn compare_families(mut self) -> Self {
        self.compares_families = true;
        self
    }

    /// Returns the header of the next data block, whose sizes give the memory needed to decode it.
    pub fn peek(&mut self) -> Result<Option<BlockHeader>> {
        while self.next_header.is_none() && !self.remaining.is_empty() {
            let offset = self.remaining.start;
            if offset > self.last_block_offset {
                return Err(Error::damaged(
                    offset,
                    format!(
                        "no data block starts at the trailer's last data block offset, {}",
                        self.last_block_offset
                    ),
                ));
            }
            let header = self.reader.read_header(&mut self.source, offset)?;
            if header.kind.is_data() {
                self.next_header = Some(header);
            } else {
                // Verify the skipped block: a damaged size in its header could skip data blocks.
                self.reader.read_stored_payload(&mut self.source, &header)?;
                self.remaining.start = header.end();
            }
        }
        Ok(self.next_header)
    }

    /// Replaces the contents of `block` with the cells of the next data block, which has at least
    /// one. Returns `false` after the last block.
    pub fn next_block(&mut self, block: &mut CellBlock) -> Result<bool> {
        let Some(header) = self.peek()? else {
            return Ok(false);
        };
        self.reader.read_cells(&mut self.source, &header, block)?;
        if block.has_multiple_families() && !self.compares_families {
            block.ignore_families();
        }
        if let Err(reason) = self.validate_block(&header, block) {
            block.clear();
            return Err(Error::damaged(header.offset, reason));
        }
        self.next_header = None;
        self.remaining.start = if header.offset == self.last_block_offset {
            self.remaining.end
        } else {
            header.end()
        };
        Ok(true)
    }

    /// Validates `block` against the previous block, the trailer and the file info.
    fn validate_block(&mut self, header: &BlockHeader, block: &CellBlock) -> Result<(), String> {
        let (Some(first), Some(last)) = (block.cells().next(), block.cells().next_back()) else {
            return Err("a data block has no cells".into());
        };
        let is_linked = self
            .previous_offset
            .is_none_or(|offset| offset as i64 == header.previous_offset);
        if !is_linked && !self.reader.has_checksums {
            return Err(format!(
                "previous block offset {} does not point to the previous data block",
                header.previous_offset
            ));
        }
        if self.has_default_comparator {
            let is_before_previous = Key::parse(&self.previous_key).is_some_and(|previous| {
                match self.compares_families {
                    true => previous > first.key(),
                    false => previous.without_family() > first.key().without_family(),
                }
            });
            if let Some(index) = is_before_previous
                .then_some(0)
                .or(block.first_unsorted_index())
            {
                let key = block.cell(&block.headers()[index]).key();
                return Err(format!("the cell {key} is out of order"));
            }
        }
        let remaining_cell_count = self
            .remaining_cell_count
            .map(|count| count.wrapping_sub(block.headers().len() as u64));
        if header.offset == self.last_block_offset {
            if !Key::parse_metadata(&self.last_key).is_some_and(|key| key.matches_cell(&last.key()))
            {
                return Err(format!(
                    "the last cell, {}, differs from hfile.LASTKEY in the file info",
                    last.key()
                ));
            }
            if remaining_cell_count.is_some_and(|count| count != 0) {
                return Err("the number of cells differs from the trailer's entry count".into());
            }
        }
        self.remaining_cell_count = remaining_cell_count;
        self.previous_offset = Some(header.offset);
        self.previous_key.clear();
        last.key().write_to(&mut self.previous_key).ok_or_else(|| {
            "the block's last key has a row over 32,767 bytes or a family over 127 bytes".into()
        })
    }
}

/// A cursor over the cells of a file or of a row range.
pub struct Cells<S> {
    blocks: DataBlocks<S>,
    block: CellBlock,
    next_index: usize,
    start_row: Vec<u8>,
    stop_row: Vec<u8>,
}

impl<S: ByteSource> Cells<S> {
    pub(crate) fn new(blocks: DataBlocks<S>, start_row: &[u8], stop_row: &[u8]) -> Self {
        let (start_row, stop_row) = (start_row.to_vec(), stop_row.to_vec());
        Self {
            blocks,
            block: CellBlock::default(),
            next_index: 0,
            start_row,
            stop_row,
        }
    }

    /// Returns the next cell, which is borrowed until the next call.
    #[inline]
    pub fn next_cell(&mut self) -> Result<Option<Cell<'_>>> {
        loop {
            let Some(&header) = self.block.headers().get(self.next_index) else {
                if !self.blocks.next_block(&mut self.block)? {
                    return Ok(None);
                }
                self.next_index = 0;
                continue;
            };
            let row = self.block.row(&header);
            let is_past_stop = !self.stop_row.is_empty() && row >= &self.stop_row[..];
            if is_past_stop && self.blocks.has_default_comparator {
                return Ok(None);
            }
            self.next_index += 1;
            if !is_past_stop && (self.start_row.is_empty() || row >= &self.start_row[..]) {
                return Ok(Some(self.block.cell(&header)));
            }
        }
    }
}
