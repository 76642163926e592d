//! Parses a block's header and verifies its checksums.
//!
//! Every block has the same framing, whatever its kind. Integers are big-endian.
//!
//! ```text
//! offset  size  field
//!      0     8  magic, which identifies the `BlockKind`          -+
//!      8     4  block size without the header                     |
//!     12     4  payload size after decompression                  |
//!     16     8  offset of the previous block of this kind, or -1  | covered by
//!     24     1  checksum type: 0 none, 1 CRC-32, 2 CRC-32C        | the checksums
//!     25     4  bytes per checksum                                |
//!     29     4  size of the header and the stored payload         |
//!     33     n  payload, compressed with the trailer's codec     -+
//! 33 + n  4 * k checksums
//! ```
//!
//! The header and the stored payload are split into `k` chunks of `bytes per checksum` bytes (the
//! last may be shorter), and each chunk has one checksum. With checksum type 0, the checksum slots
//! are present but unused, unless `bytes per checksum` is 0 too. In HFile 2.0 the header ends at
//! offset 24 and the block has no checksums.

use crate::field_reader::FieldReader;
use crate::{Error, Result};

/// Maximum size of a block, stored or decoded. HBase's default cell size limit is 10 MiB.
pub const MAX_BLOCK_BYTES: usize = 1 << 30;

/// Maximum size to which compression or a data block encoding may expand a small block. It exceeds
/// the largest cell that fits in an HBase request, 256 MiB.
pub const MAX_EXPANDED_BYTES: usize = 320 << 20;

/// The type of a block's content, as given by the header's magic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// Unencoded cells.
    Data,
    /// Cells in a data block encoding such as FAST_DIFF.
    EncodedData,
    /// The lowest level of a multi-level index; its entries point to data blocks.
    LeafIndex,
    /// An index level between the root and the leaves.
    IntermediateIndex,
    /// The root of the data index, or the index of meta blocks.
    RootIndex,
    /// The file info: a map of metadata.
    FileInfo,
    /// One chunk of a bloom filter's bit array.
    BloomChunk,
    /// A named block of application-defined bytes.
    Meta,
    /// Metadata of the row or row-column bloom filter.
    GeneralBloomMeta,
    /// Metadata of the bloom filter for family delete markers.
    DeleteFamilyBloomMeta,
}

impl BlockKind {
    fn from_magic(magic: &[u8]) -> Option<Self> {
        Some(match magic {
            b"DATABLK*" => Self::Data,
            b"DATABLKE" => Self::EncodedData,
            b"IDXLEAF2" => Self::LeafIndex,
            b"IDXINTE2" => Self::IntermediateIndex,
            b"IDXROOT2" => Self::RootIndex,
            b"FILEINF2" => Self::FileInfo,
            b"BLMFBLK2" => Self::BloomChunk,
            b"METABLKc" => Self::Meta,
            b"BLMFMET2" => Self::GeneralBloomMeta,
            b"DFBLMET2" => Self::DeleteFamilyBloomMeta,
            _ => return None,
        })
    }

    /// Whether blocks of this kind contain cells.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Data | Self::EncodedData)
    }
}

/// A block's checksum algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    /// No checksum: HFile 2.0, or checksum type NULL.
    None,
    /// CRC-32.
    Crc32,
    /// CRC-32C, HBase's default.
    Crc32c,
}

/// A parsed block header. Its fields are unverified until the whole block has been read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BlockHeader {
    /// File offset of the block.
    pub offset: u64,
    /// Type of the block's content.
    pub kind: BlockKind,
    /// Size of the header in bytes: 24 in HFile 2.0, otherwise 33.
    pub header_size: usize,
    /// Size of the header and the stored payload, which the checksums cover.
    pub checksummed_size: usize,
    /// On-disk size of the header, the stored payload and the checksums.
    pub size: usize,
    /// Size of the payload after decompression.
    pub payload_size: usize,
    /// File offset of the previous block of the same kind, or -1.
    pub previous_offset: i64,
    /// The checksum algorithm.
    pub checksum: Checksum,
    /// Number of bytes that each checksum covers; 0 in HFile 2.0.
    pub bytes_per_checksum: usize,
}

impl BlockHeader {
    /// Parses the header `bytes` of the block at `offset`. Returns `None` if they are invalid.
    pub(crate) fn parse(offset: u64, bytes: &[u8]) -> Option<Self> {
        let mut fields = FieldReader(bytes);
        let kind = BlockKind::from_magic(fields.read_bytes(8)?)?;
        let size = bytes.len() + fields.read_u32()? as usize;
        let mut header = Self {
            offset,
            kind,
            header_size: bytes.len(),
            checksummed_size: size,
            size,
            payload_size: fields.read_u32()? as usize,
            previous_offset: fields.read_u64()? as i64,
            checksum: Checksum::None,
            bytes_per_checksum: 0,
        };
        let Some(checksum) = fields.read_u8() else {
            return Some(header);
        };
        let checksum_types = [Checksum::None, Checksum::Crc32, Checksum::Crc32c];
        header.checksum = *checksum_types.get(usize::from(checksum))?;
        header.bytes_per_checksum = fields.read_u32()? as usize;
        header.checksummed_size = fields.read_u32()? as usize;
        let checksum_count = match (header.bytes_per_checksum, header.checksum) {
            // HBase 0.94 wrote `bytes_per_checksum = 0` when its checksums were disabled.
            (0, Checksum::None) => 0,
            (0, _) => return None,
            (bytes, _) => header.checksummed_size.div_ceil(bytes),
        };
        let are_sizes_consistent = header.checksummed_size >= bytes.len()
            && header.checksummed_size + 4 * checksum_count == size;
        are_sizes_consistent.then_some(header)
    }

    /// File offset just past this block, where the next block starts.
    pub fn end(&self) -> u64 {
        self.offset + self.size as u64
    }

    /// Verifies the checksums of `block`, which is the whole block as stored.
    pub(crate) fn verify_checksums(&self, block: &[u8]) -> Result<()> {
        let compute_checksum = match self.checksum {
            Checksum::None => return Ok(()),
            Checksum::Crc32 => crc32fast::hash,
            Checksum::Crc32c => crc_fast::crc32_iscsi,
        };
        let (checksummed, checksums) = block.split_at(self.checksummed_size);
        let mut chunks = checksummed
            .chunks(self.bytes_per_checksum)
            .zip(checksums.as_chunks().0);
        if chunks.all(|(chunk, expected)| compute_checksum(chunk) == u32::from_be_bytes(*expected))
        {
            return Ok(());
        }
        Err(Error::damaged(
            self.offset,
            "the block's checksum does not match",
        ))
    }
}
