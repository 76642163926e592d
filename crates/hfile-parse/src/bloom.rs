//! Parses bloom filter metadata. The filters' bit arrays are not parsed, because scans do not use
//! them.
//!
//! A bloom metadata block is part of the load-on-open section. Its payload is:
//!
//! ```text
//! u32 version | u64 total size | u32 hash count | u32 hash type | u64 key count |
//! u64 max key count | u32 chunk count | vlong length, comparator class | chunk index
//! ```

use crate::field_reader::FieldReader;
use crate::{BlockKind, ByteSource, Error, HFile, Result};

/// Metadata of one bloom filter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BloomFilterMetadata {
    /// [`BlockKind::GeneralBloomMeta`] or [`BlockKind::DeleteFamilyBloomMeta`].
    pub kind: BlockKind,
    /// Total size of the filter's chunks in bytes.
    pub byte_size: u64,
    /// Number of keys in the filter.
    pub key_count: u64,
    /// Number of keys that the filter was sized for.
    pub max_key_count: u64,
    /// Number of chunk blocks.
    pub chunk_count: u32,
    /// Java class name of the key comparator; empty for bytewise order.
    pub comparator: String,
}

impl BloomFilterMetadata {
    fn parse(kind: BlockKind, payload: &[u8]) -> Option<Self> {
        let mut fields = FieldReader(payload);
        let (_version, byte_size) = (fields.read_u32()?, fields.read_u64()?);
        let (_hash_count, _hash_type) = (fields.read_u32()?, fields.read_u32()?);
        Some(Self {
            kind,
            byte_size,
            key_count: fields.read_u64()?,
            max_key_count: fields.read_u64()?,
            chunk_count: fields.read_u32()?,
            comparator: String::from_utf8_lossy(fields.read_length_prefixed()?).into_owned(),
        })
    }
}

impl HFile {
    /// Reads the metadata of the file's bloom filters. A file has at most one of each kind.
    pub fn read_bloom_metadata(
        &self,
        source: &mut impl ByteSource,
    ) -> Result<Vec<BloomFilterMetadata>> {
        let mut reader = self.block_reader()?;
        let mut filters = Vec::new();
        let mut offset = self.trailer().load_on_open_offset;
        while offset < self.trailer().offset {
            let header = reader.read_header(source, offset)?;
            if let BlockKind::GeneralBloomMeta | BlockKind::DeleteFamilyBloomMeta = header.kind {
                let filter =
                    BloomFilterMetadata::parse(header.kind, &reader.read_payload(source, &header)?);
                filters.push(filter.ok_or_else(|| {
                    Error::damaged(offset, "the bloom filter metadata is malformed")
                })?);
            }
            offset = header.end();
        }
        Ok(filters)
    }
}
