//! Writes blocks: compresses each payload and adds the header and checksums.

use std::io::Write;

use hadoop_io::Compressor;

use crate::Error;

const HEADER_LEN: usize = 33;
const CHECKSUM_TYPE_CRC32C: u8 = 2;
const BYTES_PER_CHECKSUM: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) enum BlockKind {
    Data,
    EncodedData,
    LeafIndex,
    IntermediateIndex,
    RootIndex,
    BloomChunk,
    BloomMeta,
    FileInfo,
}

impl BlockKind {
    const COUNT: usize = BlockKind::FileInfo as usize + 1;

    fn magic(self) -> &'static [u8; 8] {
        match self {
            BlockKind::Data => b"DATABLK*",
            BlockKind::EncodedData => b"DATABLKE",
            BlockKind::LeafIndex => b"IDXLEAF2",
            BlockKind::IntermediateIndex => b"IDXINTE2",
            BlockKind::RootIndex => b"IDXROOT2",
            BlockKind::BloomChunk => b"BLMFBLK2",
            BlockKind::BloomMeta => b"BLMFMET2",
            BlockKind::FileInfo => b"FILEINF2",
        }
    }
}

/// A block's file offset and on-disk size, including its header and checksums.
#[derive(Clone, Copy)]
pub(crate) struct BlockHandle {
    pub offset: u64,
    pub size: u32,
}

impl BlockHandle {
    pub const LEN: usize = 12;

    pub fn write_to(self, output: &mut Vec<u8>) {
        output.extend_from_slice(&self.offset.to_be_bytes());
        output.extend_from_slice(&self.size.to_be_bytes());
    }
}

/// Appends blocks to a sink and tracks their offsets.
pub(crate) struct BlockWriter<W> {
    sink: W,
    compressor: Compressor,
    buffer: Vec<u8>,
    /// File offset of the last block of each kind, or -1. HBase's reverse scans follow these links.
    previous_offsets: [i64; BlockKind::COUNT],
    pub bytes_written: u64,
    pub uncompressed_bytes: u64,
    /// Whether a block write failed partway, which leaves the file incomplete.
    is_poisoned: bool,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(sink: W, compressor: Compressor) -> Self {
        BlockWriter {
            sink,
            compressor,
            buffer: Vec::new(),
            previous_offsets: [-1; BlockKind::COUNT],
            bytes_written: 0,
            uncompressed_bytes: 0,
            is_poisoned: false,
        }
    }

    pub fn last_offset(&self, kind: BlockKind) -> i64 {
        self.previous_offsets[kind as usize]
    }

    pub fn write_block(&mut self, kind: BlockKind, payload: &[u8]) -> Result<BlockHandle, Error> {
        if std::mem::replace(&mut self.is_poisoned, true) {
            return Err(Error::Poisoned);
        }
        let block = &mut self.buffer;
        block.resize(HEADER_LEN, 0);
        self.compressor.compress(payload, block)?;
        let checksummed_len = block.len();
        let size = checksummed_len + 4 * checksummed_len.div_ceil(BYTES_PER_CHECKSUM);

        let mut header = &mut block[..HEADER_LEN];
        header.write_all(kind.magic())?;
        header.write_all(&encode_java_int(size - HEADER_LEN)?)?;
        header.write_all(&encode_java_int(payload.len())?)?;
        header.write_all(&self.previous_offsets[kind as usize].to_be_bytes())?;
        header.write_all(&[CHECKSUM_TYPE_CRC32C])?;
        header.write_all(&encode_java_int(BYTES_PER_CHECKSUM)?)?;
        header.write_all(&encode_java_int(checksummed_len)?)?;
        for start in (0..checksummed_len).step_by(BYTES_PER_CHECKSUM) {
            let end = checksummed_len.min(start + BYTES_PER_CHECKSUM);
            let checksum = crc_fast::crc32_iscsi(&block[start..end]);
            block.extend_from_slice(&checksum.to_be_bytes());
        }
        self.sink.write_all(block)?;

        let offset = self.bytes_written;
        self.previous_offsets[kind as usize] = offset as i64;
        self.bytes_written += size as u64;
        self.uncompressed_bytes += (HEADER_LEN + payload.len()) as u64;
        self.is_poisoned = false;
        Ok(BlockHandle {
            offset,
            size: size as u32,
        })
    }

    pub fn finish(mut self, trailer: &[u8]) -> Result<W, Error> {
        self.sink.write_all(trailer)?;
        self.sink.flush()?;
        Ok(self.sink)
    }
}

/// Encodes `len` as a Java `int`. Data blocks have a lower size limit, so only an index block with
/// very large keys can overflow.
fn encode_java_int(len: usize) -> std::io::Result<[u8; 4]> {
    let overflow_error = |_| {
        std::io::Error::other(format!(
            "an index block of {len} bytes exceeds the limit of 2 GiB"
        ))
    };
    i32::try_from(len)
        .map(i32::to_be_bytes)
        .map_err(overflow_error)
}
