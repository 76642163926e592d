//! Parses the trailer, the fixed-size record at the end of a file that locates the other sections.
//!
//! ```text
//! "TRABLK\"$" | body | zero padding | u8 minor version | u24 major version
//! ```
//!
//! The version in the last four bytes determines the trailer's size: 60 bytes in version 1, 212 in
//! version 2 and 4,096 in version 3. In versions 2.0 and 2.1 the body is a sequence of fixed-width
//! big-endian fields. In later versions it is a length-delimited `FileTrailerProto`. The trailer is
//! never compressed and has no checksum.

use prost::Message;

use crate::byte_source::read_range;
use crate::field_reader::FieldReader;
use crate::{ByteSource, Codec, Error, ErrorKind, Result};

const MAGIC: &[u8] = b"TRABLK\"$";
const V1_SIZE: usize = 60;
const V2_SIZE: usize = 212;
const V3_SIZE: usize = 4096;

/// A file's trailer. It has no checksum, so [`HFile`](crate::HFile) validates it against the
/// blocks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trailer {
    /// File offset of the trailer.
    pub offset: u64,
    /// The major format version: 2 or 3.
    pub major_version: u32,
    /// The minor format version. It affects the layout only in major version 2.
    pub minor_version: u8,
    /// File offset of the file info block.
    pub file_info_offset: u64,
    /// File offset of the load-on-open section, which starts with the root index.
    pub load_on_open_offset: u64,
    /// Uncompressed size of the data index. Informational; not validated.
    pub uncompressed_index_size: u64,
    /// Uncompressed size of the file. Informational; not validated.
    pub total_uncompressed_bytes: u64,
    /// Number of entries in the root of the data index.
    pub data_index_count: u32,
    /// Number of meta blocks.
    pub meta_index_count: u32,
    /// Number of cells, including delete markers.
    pub entry_count: u64,
    /// Number of index levels; 1 if the root index points directly to data blocks.
    pub index_levels: u32,
    /// File offset of the first data block, or -1 if the file has no cells.
    pub first_data_block_offset: i64,
    /// File offset of the last data block, or -1 if the file has no cells.
    pub last_data_block_offset: i64,
    /// Java class name of the key comparator.
    pub comparator: String,
    /// The compression codec of every block.
    pub codec: Codec,
    /// Whether the blocks are encrypted.
    pub encrypted: bool,
}

/// HBase's `FileTrailerProto`.
#[derive(Message)]
struct FileTrailerProto {
    #[prost(uint64, tag = "1")]
    file_info_offset: u64,
    #[prost(uint64, tag = "2")]
    load_on_open_offset: u64,
    #[prost(uint64, tag = "3")]
    uncompressed_index_size: u64,
    #[prost(uint64, tag = "4")]
    total_uncompressed_bytes: u64,
    #[prost(uint32, tag = "5")]
    data_index_count: u32,
    #[prost(uint32, tag = "6")]
    meta_index_count: u32,
    #[prost(uint64, tag = "7")]
    entry_count: u64,
    #[prost(uint32, tag = "8")]
    index_levels: u32,
    #[prost(uint64, tag = "9")]
    first_data_block_offset: u64,
    #[prost(uint64, tag = "10")]
    last_data_block_offset: u64,
    #[prost(bytes, tag = "11")]
    comparator: Vec<u8>,
    #[prost(uint32, optional, tag = "12")]
    codec: Option<u32>,
    #[prost(bytes, optional, tag = "13")]
    encryption_key: Option<Vec<u8>>,
}

impl FileTrailerProto {
    /// Parses the fixed-width body of versions 2.0 and 2.1.
    fn parse_fixed_width(mut fields: FieldReader<'_>) -> Option<Self> {
        Some(Self {
            file_info_offset: fields.read_u64()?,
            load_on_open_offset: fields.read_u64()?,
            data_index_count: fields.read_u32()?,
            uncompressed_index_size: fields.read_u64()?,
            meta_index_count: fields.read_u32()?,
            total_uncompressed_bytes: fields.read_u64()?,
            entry_count: fields.read_u64()?,
            codec: Some(fields.read_u32()?),
            index_levels: fields.read_u32()?,
            first_data_block_offset: fields.read_u64()?,
            last_data_block_offset: fields.read_u64()?,
            comparator: fields
                .read_bytes(128)?
                .split(|&byte| byte == 0)
                .next()?
                .to_vec(),
            encryption_key: None,
        })
    }
}

impl Trailer {
    /// Reads the trailer of a file of `size` bytes.
    pub fn read(source: &mut impl ByteSource, size: u64) -> Result<Self> {
        let tail_length = size.min(V3_SIZE as u64);
        let tail = read_range(source, size - tail_length, tail_length as usize)?;
        let not_an_hfile = || Error::new(size, ErrorKind::NotAnHFile);
        let &[minor_version, high, middle, low] = tail.last_chunk().ok_or_else(not_an_hfile)?;
        let major_version = u32::from_be_bytes([0, high, middle, low]);
        let trailer_size = match major_version {
            1 => V1_SIZE,
            2 => V2_SIZE,
            _ => V3_SIZE,
        };
        let body = (tail.len().checked_sub(trailer_size))
            .and_then(|start| tail[start..].strip_prefix(MAGIC))
            .ok_or_else(not_an_hfile)?;
        let offset = size - trailer_size as u64;
        let body = match (major_version, minor_version) {
            (1, _) => return Err(Error::new(offset, ErrorKind::Version1)),
            (2, 0 | 1) => FileTrailerProto::parse_fixed_width(FieldReader(body)),
            (2 | 3, _) => FileTrailerProto::decode_length_delimited(body).ok(),
            _ => {
                return Err(Error::unsupported(
                    offset,
                    format!("HFile version {major_version}"),
                ));
            }
        }
        .ok_or_else(|| Error::damaged(offset, "the trailer is malformed"))?;
        let codec = match body.codec {
            None => Codec::None,
            Some(id) => Codec::from_hbase_id(id)
                .ok_or_else(|| Error::unsupported(offset, format!("compression codec {id}")))?,
        };
        Ok(Self {
            offset,
            major_version,
            minor_version,
            file_info_offset: body.file_info_offset,
            load_on_open_offset: body.load_on_open_offset,
            uncompressed_index_size: body.uncompressed_index_size,
            total_uncompressed_bytes: body.total_uncompressed_bytes,
            data_index_count: body.data_index_count,
            meta_index_count: body.meta_index_count,
            entry_count: body.entry_count,
            index_levels: body.index_levels,
            first_data_block_offset: body.first_data_block_offset as i64,
            last_data_block_offset: body.last_data_block_offset as i64,
            comparator: String::from_utf8_lossy(&body.comparator).into_owned(),
            codec,
            encrypted: body.encryption_key.is_some(),
        })
    }

    /// Whether the keys are in the order of a user table, unlike those of `hbase:meta` or of a
    /// custom comparator.
    pub fn has_default_comparator(&self) -> bool {
        matches!(
            self.comparator.strip_prefix("org.apache.hadoop.hbase."),
            Some(
                "KeyValue$KVComparator"
                    | "KeyValue$KeyComparator"
                    | "CellComparator"
                    | "CellComparatorImpl"
                    | "InnerStoreCellComparator"
            )
        )
    }

    /// Whether the keys are compared as raw bytes, and so need not be serialized cell keys.
    pub(crate) fn has_raw_keys(&self) -> bool {
        let classes = ["KeyValue$RawBytesComparator", "Bytes$ByteArrayComparator"];
        classes.iter().any(|class| self.comparator.ends_with(class))
    }

    /// Size of a block header. Only version 2.0 lacks the checksum fields; version 3.0 has them.
    pub(crate) fn block_header_size(&self) -> usize {
        if (self.major_version, self.minor_version) == (2, 0) {
            24
        } else {
            33
        }
    }
}
