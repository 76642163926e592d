//! Opens an HFile: reads its trailer, root index and file info, and checks their consistency.
//!
//! An HFile is a sequence of blocks followed by a fixed-size trailer. It is written in one pass, so
//! every offset points backward, and a reader starts at the end.
//!
//! ```text
//! +--------------------------------+ 0
//! | data block                     |   Scanned section: the cells in key order. Leaf index
//! | data block                     |   blocks and bloom chunks are written between the data
//! | leaf index block, bloom chunk  |   blocks as they fill up.
//! | ...                            |
//! | data block                     | <- trailer.last_data_block_offset
//! | leaf index block, bloom chunk  |
//! +--------------------------------+
//! | meta blocks                    |   Read on demand. Both kinds are optional.
//! | intermediate index blocks      |
//! +--------------------------------+ <- trailer.load_on_open_offset
//! | root index of the data blocks  |   Load-on-open section: fetched in one read when the
//! | index of the meta blocks       |   file is opened.
//! | file info                      | <- trailer.file_info_offset
//! | bloom filter metadata (0 to 2) |
//! +--------------------------------+ <- trailer.offset
//! | trailer                        |
//! +--------------------------------+
//! ```
//!
//! The other modules describe the parts: `block_header` the framing and checksums of a block,
//! `index` the index levels, `file_info`, `bloom` and `trailer` the metadata, `key` and `tag` the
//! parts of a cell, and `encoding` the payload of a data block.

use std::sync::Arc;

use crate::byte_source::read_range;
use crate::{
    BlockHeader, BlockKind, BlockRange, BlockReader, ByteSource, CellBlock, Cells, Checksum,
    DataBlocks, Error, ErrorKind, FileInfo, IndexBlock, IndexReader, Key, MAX_BLOCK_BYTES, Options,
    Result, Trailer,
};

/// Maximum number of index levels that HBase writes.
const MAX_INDEX_LEVELS: u32 = 17;

/// The metadata of an open HFile. It holds no data blocks and can be shared between threads.
#[derive(Clone, Debug)]
pub struct HFile {
    trailer: Trailer,
    info: FileInfo,
    root: Arc<IndexBlock>,
    has_checksums: bool,
    options: Options,
}

impl HFile {
    /// Opens a file whose entire contents are in `bytes`.
    pub fn parse(mut bytes: &[u8]) -> Result<Self> {
        let size = bytes.len() as u64;
        Self::open(&mut bytes, size, &Options::default())
    }

    /// Opens a file of `size` bytes. Reads two ranges: the trailer and the load-on-open section.
    pub fn open(source: &mut impl ByteSource, size: u64, options: &Options) -> Result<Self> {
        let trailer = Trailer::read(source, size)?;
        if trailer.encrypted {
            return Err(Error::new(trailer.offset, ErrorKind::Encrypted));
        }
        let root_offset = trailer.load_on_open_offset;
        let inconsistency_error = || {
            Error::damaged(
                trailer.offset,
                "the trailer's offsets or counts are inconsistent with the blocks",
            )
        };
        let load_on_open_size = (trailer.offset.checked_sub(root_offset))
            .filter(|&size| size <= MAX_BLOCK_BYTES as u64)
            .filter(|_| (1..=MAX_INDEX_LEVELS).contains(&trailer.index_levels))
            .ok_or_else(inconsistency_error)?;
        read_range(source, root_offset, load_on_open_size as usize)?;

        // HBase reads the file info from just after the two indexes and ignores `file_info_offset`.
        let mut reader = BlockReader::new(&trailer, options)?;
        let (root_header, root) =
            reader.read_block_of_kind(source, root_offset, BlockKind::RootIndex)?;
        let meta_index_header = reader.read_header(source, root_header.end())?;
        let (info_header, info) = read_file_info(&mut reader, source, meta_index_header.end())?;
        if info.get("DATA_BLOCK_ENCODING") == Some(b"PREFIX_TREE") {
            return Err(Error::new(info_header.offset, ErrorKind::PrefixTree));
        }
        if info
            .get("INDEX_BLOCK_ENCODING")
            .is_some_and(|name| name != b"NONE")
        {
            return Err(Error::unsupported(
                info_header.offset,
                "an encoded block index",
            ));
        }
        let (entry_count, level_count) = (trailer.data_index_count, trailer.index_levels);
        let root = match IndexBlock::parse_root(root_offset, root, entry_count, level_count) {
            Err(_) if trailer.has_raw_keys() => {
                return Err(Error::unsupported(
                    root_offset,
                    "a file whose keys are raw bytes",
                ));
            }
            root => root?,
        };
        if trailer.has_default_comparator() && root.has_row_only_keys() {
            return Err(Error::damaged(root_offset, "the block index is malformed"));
        }
        if !is_trailer_consistent(&trailer, &info, &root) {
            return Err(inconsistency_error());
        }
        let has_checksums = [root_header, info_header]
            .iter()
            .any(|header| header.checksum != Checksum::None);
        Ok(Self {
            trailer,
            info,
            root: Arc::new(root),
            has_checksums,
            options: options.clone(),
        })
    }

    /// Returns the file info and a block reader for a file that [`open`](Self::open) reports as
    /// damaged. It does not read the index, and leaves all consistency checks to the caller.
    pub fn open_for_salvage(
        source: &mut impl ByteSource,
        trailer: &Trailer,
        options: &Options,
    ) -> Result<(FileInfo, BlockReader)> {
        let mut reader = BlockReader::new(trailer, options)?;
        let (header, info) = read_file_info(&mut reader, source, trailer.file_info_offset)?;
        reader.has_checksums = header.checksum != Checksum::None;
        reader.layout = info.cell_layout(trailer.major_version);
        Ok((info, reader))
    }

    /// The file's trailer.
    pub fn trailer(&self) -> &Trailer {
        &self.trailer
    }

    /// The file info.
    pub fn info(&self) -> &FileInfo {
        &self.info
    }

    /// The root block of the data index.
    pub fn root_index(&self) -> &IndexBlock {
        &self.root
    }

    /// Whether the blocks have checksums. Without them, damage inside a value is undetectable.
    pub fn has_checksums(&self) -> bool {
        self.has_checksums
    }

    /// Creates a reader of individual blocks.
    pub fn block_reader(&self) -> Result<BlockReader> {
        let mut reader = BlockReader::new(&self.trailer, &self.options)?;
        reader.has_checksums = self.has_checksums;
        reader.layout = self.info.cell_layout(self.trailer.major_version);
        Ok(reader)
    }

    /// Creates an index reader, which caches index blocks between lookups.
    pub fn index_reader(&self) -> Result<IndexReader> {
        Ok(IndexReader::new(self.root.clone(), self.block_reader()?))
    }

    /// Creates a cursor over all cells, in stored order.
    pub fn cells<S: ByteSource>(&self, source: S) -> Result<Cells<S>> {
        Ok(Cells::new(
            self.data_blocks(source, self.full_block_range())?,
            b"",
            b"",
        ))
    }

    /// Creates a cursor over the rows from `start` (inclusive) to `stop` (exclusive). An empty key
    /// means unbounded.
    pub fn cells_in_range<S: ByteSource>(
        &self,
        mut source: S,
        start: &[u8],
        stop: &[u8],
    ) -> Result<Cells<S>> {
        let range = self.find_block_range(&mut source, start, stop)?;
        Ok(Cells::new(self.data_blocks(source, range)?, start, stop))
    }

    /// Creates a decoder for the data blocks in `range`.
    pub fn data_blocks<S: ByteSource>(
        &self,
        source: S,
        range: BlockRange,
    ) -> Result<DataBlocks<S>> {
        Ok(DataBlocks::new(
            &self.trailer,
            &self.info,
            self.block_reader()?,
            source,
            range,
        ))
    }

    /// The range that contains all data blocks.
    pub fn full_block_range(&self) -> BlockRange {
        BlockRange(
            0..if self.trailer.entry_count == 0 {
                0
            } else {
                self.trailer.load_on_open_offset
            },
        )
    }

    /// Searches the index for the data blocks that may contain rows from `start` (inclusive) to
    /// `stop` (exclusive). An empty key means unbounded. The blocks may also contain other rows.
    pub fn find_block_range(
        &self,
        source: &mut impl ByteSource,
        start: &[u8],
        stop: &[u8],
    ) -> Result<BlockRange> {
        let mut range = self.full_block_range();
        let Some(last) = self
            .info
            .last_key()
            .filter(|_| self.trailer.has_default_comparator())
        else {
            return Ok(range);
        };
        if last.row < start && self.has_checksums {
            return Ok(BlockRange(0..0));
        }
        let mut index = self.index_reader()?;
        let first_key = Key::first_on_row(start);
        if !start.is_empty()
            && let Some(block) = index.find_last_block(source, |key| *key <= first_key)?
        {
            range.0.start = block.start;
        }
        if !self.has_checksums {
            // Without checksums the index may be damaged undetectably, so confirm the start against
            // the cells and keep the end unbounded.
            range.0.start = self.find_block_before_row(source, range.0.start, start)?;
        } else if !stop.is_empty() && stop <= last.row {
            let block = index.find_last_block(source, |key| key.row < stop)?;
            range.0.end = block.map_or(0, |block| block.end).max(range.0.start);
        }
        Ok(range)
    }

    /// Returns the offset of the last data block at or before `offset` whose first row is less than
    /// `row`, or 0 if there is none.
    fn find_block_before_row(
        &self,
        source: &mut impl ByteSource,
        mut offset: u64,
        row: &[u8],
    ) -> Result<u64> {
        let (mut reader, mut block) = (self.block_reader()?, CellBlock::default());
        while offset > 0 {
            let header = reader.read_header(source, offset)?;
            reader.read_cells(source, &header, &mut block)?;
            if block.cells().next().is_some_and(|cell| cell.row < row) {
                break;
            }
            let previous_offset = header.previous_offset;
            offset = (u64::try_from(previous_offset).ok())
                .filter(|&previous| previous < offset)
                .ok_or_else(|| {
                    let reason = format!("invalid previous block offset {previous_offset}");
                    Error::damaged(offset, reason)
                })?;
        }
        Ok(offset)
    }
}

fn read_file_info(
    reader: &mut BlockReader,
    source: &mut impl ByteSource,
    offset: u64,
) -> Result<(BlockHeader, FileInfo)> {
    let (header, payload) = reader.read_block_of_kind(source, offset, BlockKind::FileInfo)?;
    let info = FileInfo::parse(&payload)
        .ok_or_else(|| Error::damaged(offset, "the file info is malformed"))?;
    Ok((header, info))
}

/// Whether the trailer, which has no checksum, is consistent with the file info and the root index.
fn is_trailer_consistent(trailer: &Trailer, info: &FileInfo, root: &IndexBlock) -> bool {
    let Some(last) = root.entries().next_back() else {
        return trailer.entry_count == 0 && info.last_key().is_none();
    };
    let last_block_offset = trailer.last_data_block_offset as u64;
    trailer.entry_count > 0
        && info.last_key().is_some()
        && trailer.first_data_block_offset == 0
        && if root.points_to_data_blocks() {
            last_block_offset == last.offset
        } else {
            last_block_offset < last.offset
        }
}
