//! Serializes the trailer, the fixed-size record at the end of a file that locates the other
//! sections.

use prost::Message;

use crate::{Codec, Error};

pub(crate) const LEN: usize = 4096;
/// The class name of the default comparator, in the form that HBase 2 and later versions accept.
pub(crate) const COMPARATOR: &str = "org.apache.hadoop.hbase.KeyValue$KVComparator";
const MAGIC: &[u8] = b"TRABLK\"$";
/// Minor version 3, then major version 3.
const VERSION: [u8; 4] = [3, 0, 0, 3];

/// HBase's `FileTrailerProto`.
#[derive(Message)]
pub(crate) struct Trailer {
    #[prost(uint64, required, tag = "1")]
    pub file_info_offset: u64,
    #[prost(uint64, required, tag = "2")]
    pub load_on_open_offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub uncompressed_index_size: u64,
    #[prost(uint64, required, tag = "4")]
    pub total_uncompressed_bytes: u64,
    #[prost(uint32, required, tag = "5")]
    pub data_index_count: u32,
    #[prost(uint32, required, tag = "6")]
    pub meta_index_count: u32,
    #[prost(uint64, required, tag = "7")]
    pub entry_count: u64,
    #[prost(uint32, required, tag = "8")]
    pub index_levels: u32,
    #[prost(int64, required, tag = "9")]
    pub first_data_block_offset: i64,
    #[prost(int64, required, tag = "10")]
    pub last_data_block_offset: i64,
    #[prost(string, required, tag = "11")]
    pub comparator: String,
    #[prost(uint32, required, tag = "12")]
    pub codec_id: u32,
}

impl Trailer {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, &self.encode_length_delimited_to_vec()].concat();
        bytes.resize(LEN - VERSION.len(), 0);
        bytes.extend(VERSION);
        bytes
    }
}

pub(crate) fn get_codec_id(codec: Codec) -> Result<u32, Error> {
    match codec {
        Codec::Gzip => Ok(1),
        Codec::None => Ok(2),
        Codec::Snappy => Ok(3),
        Codec::Lz4 => Ok(4),
        Codec::Bzip2 => Ok(5),
        Codec::Zstd => Ok(6),
        _ => Err(Error::UnsupportedCodec(codec)),
    }
}
