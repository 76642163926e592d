//! Finds and decodes the data blocks of one HFile that overlap a row range.

use std::sync::Arc;

use hfile_parse::{BlockRange, DataBlocks};

use crate::file_reader::SequentialReader;
use crate::open_hfile::OpenHFile;
use crate::{BlockStream, CellBlock, MemoryConsumer, MemoryReservation, Result, RowRange};

/// The maximum read-ahead for a local file. A larger buffer is no faster, and evicts the CPU cache.
const MAX_LOCAL_BUFFER_BYTES: usize = 256 << 10;
/// The maximum memory reserved for the cell headers of one block. The headers of small cells are
/// about as large as the payload, and a larger block than this usually holds one large cell.
const MAX_CELL_HEADER_BYTES: usize = 256 << 10;

/// The consecutive data blocks of one HFile that overlap a row range.
pub(crate) struct FileSection {
    file: Arc<OpenHFile>,
    blocks: BlockRange,
    rows: RowRange,
}

impl FileSection {
    /// Looks up `rows` in the file's block index. Returns `None` if no block overlaps `rows`.
    pub fn find(file: &Arc<OpenHFile>, rows: &RowRange) -> Result<Option<Self>> {
        let mut reader = file.create_random_access_reader();
        let blocks = (file.hfile)
            .find_block_range(&mut reader, &rows.start, &rows.stop)
            .map_err(|error| file.wrap_block_error(error, rows))?;
        Ok((!blocks.byte_range().is_empty()).then(|| Self {
            file: file.clone(),
            blocks,
            rows: rows.clone(),
        }))
    }

    /// The stored size of the blocks.
    pub fn bytes(&self) -> u64 {
        self.blocks.byte_range().end - self.blocks.byte_range().start
    }
}

/// Decodes the blocks of a [`FileSection`] in order, and reserves memory for each.
pub(crate) struct HFileBlockStream {
    pub file: Arc<OpenHFile>,
    blocks: DataBlocks<SequentialReader>,
    rows: RowRange,
    buffer_bytes: usize,
    reservation: MemoryReservation,
}

impl HFileBlockStream {
    /// Starts to prefetch up to `read_ahead_bytes` of `section`.
    pub fn open(
        section: FileSection,
        read_ahead_bytes: usize,
        memory: &MemoryConsumer,
    ) -> Result<Self> {
        let max_buffer_bytes = match section.file.location.is_remote() {
            true => usize::MAX,
            false => MAX_LOCAL_BUFFER_BYTES,
        };
        let buffer_bytes = read_ahead_bytes
            .min(max_buffer_bytes)
            .min(section.bytes() as usize);
        let FileSection { file, blocks, rows } = section;
        let reservation = memory.reserve(buffer_bytes);
        let reader = file.create_sequential_reader(blocks.byte_range(), buffer_bytes);
        let blocks = file.hfile.data_blocks(reader, blocks);
        Ok(Self {
            blocks: blocks.map_err(|error| file.wrap_error(error))?,
            file,
            rows,
            buffer_bytes,
            reservation,
        })
    }

    /// The size of the read buffer, the decoded block and the file's metadata.
    pub fn memory_bytes(&self) -> usize {
        self.reservation.bytes() + self.file.memory_bytes()
    }

    fn decode_next_block(&mut self, block: &mut CellBlock) -> hfile_parse::Result<bool> {
        let Some(header) = self.blocks.peek()? else {
            return Ok(false);
        };
        let decoded_bytes = header.payload_size + header.payload_size.min(MAX_CELL_HEADER_BYTES);
        (self.reservation).resize(self.buffer_bytes.max(header.size) + decoded_bytes);
        self.blocks.next_block(block)?;
        Ok(true)
    }
}

impl BlockStream for HFileBlockStream {
    fn next_block(&mut self, block: &mut CellBlock) -> hb2bt_core::Result<bool> {
        let result = self.decode_next_block(block);
        Ok(result.map_err(|error| self.file.wrap_block_error(error, &self.rows))?)
    }
}
