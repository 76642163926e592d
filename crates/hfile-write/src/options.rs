//! Options for writing an HFile.

use std::fmt;
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use crate::{Codec, Error, ZstdFraming};

/// The format options of a file. Start from [`bulk_load`](Self::bulk_load) or
/// [`sorted_run`](Self::sorted_run).
///
/// The options need not match the settings of the family that the file is loaded into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The compression codec of every block. Every cluster reads NONE and GZ. The other codecs need
    /// their libraries on the cluster, and BZIP2 needs Hadoop's native library.
    pub codec: Codec,
    /// The ZSTD framing, which must match the codec class that the cluster is configured to use.
    pub zstd_framing: ZstdFraming,
    /// The data block encoding.
    pub encoding: Encoding,
    /// Target size of a data block in bytes, measured before encoding.
    pub block_size: usize,
    /// Target size of an index block in bytes. A block is not split before it has 16 entries.
    pub index_block_size: usize,
    /// Whether to write a row bloom filter, with a false positive rate of 1%.
    pub row_bloom: bool,
    /// Whether to store each cell's sequence id. A bulk load assigns its own sequence ids.
    pub sequence_ids: bool,
    /// If set, marks the file as created for bulk load at this time, in epoch milliseconds.
    ///
    /// Such a file keeps cells with equal keys in one block, even if that exceeds `block_size`.
    pub bulk_load_time: Option<i64>,
}

impl Options {
    /// The options of HBase's `HFileOutputFormat2` for a family with default settings: no
    /// compression or encoding, 64 KiB blocks and a row bloom filter. `bulk_load_time` is the
    /// current time.
    pub fn bulk_load() -> Self {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        Options {
            codec: Codec::None,
            zstd_framing: ZstdFraming::default(),
            encoding: Encoding::None,
            block_size: 64 << 10,
            index_block_size: 128 << 10,
            row_bloom: true,
            sequence_ids: false,
            bulk_load_time: Some(now.as_millis() as i64),
        }
    }

    /// The options for a run of an external sort, which HBase does not read: Snappy, sequence ids,
    /// and any number of equal keys.
    pub fn sorted_run() -> Self {
        Options {
            codec: Codec::Snappy,
            row_bloom: false,
            sequence_ids: true,
            bulk_load_time: None,
            ..Options::bulk_load()
        }
    }
}

/// A data block encoding. It is displayed as HBase's name for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// No encoding: each key is stored in full.
    #[default]
    None,
    /// Each cell is stored as a delta from the previous cell.
    FastDiff,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Encoding::None => "NONE",
            Encoding::FastDiff => "FAST_DIFF",
        })
    }
}

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let normalized_name = name.trim().to_ascii_uppercase().replace('-', "_");
        [Encoding::None, Encoding::FastDiff]
            .into_iter()
            .find(|encoding| encoding.to_string() == normalized_name)
            .ok_or_else(|| Error::UnknownEncoding(name.to_owned()))
    }
}
