//! HashTable's partitions file: the start key of each hash file except the first.

use std::io::{Read, Write};
use std::num::NonZeroUsize;

use hadoop_io::sequence_file::{self, Compression};

use super::sorted_keys::{MAX_BLOCK_BYTES, SortedKeyCodec};
use crate::Error;
use crate::bytes_writable::{BYTES_CLASS, check_classes};

const NULL_CLASS: &str = "org.apache.hadoop.io.NullWritable";
const REGIONS_PER_FILE: usize = 100;

/// Selects the same partition keys as HashTable from `region_starts`, the start keys of the regions
/// in the scan range. The number of hash files is the number of keys plus one, and at most the
/// number of regions.
pub fn select_partitions(
    region_starts: &[impl AsRef<[u8]>],
    file_count: Option<NonZeroUsize>,
) -> Vec<Vec<u8>> {
    let region_count = region_starts.len();
    let file_count = file_count
        .map_or(region_count / REGIONS_PER_FILE, usize::from)
        .min(region_count);
    (1..file_count)
        .map(|file_index| {
            region_starts[region_count * file_index / file_count]
                .as_ref()
                .to_vec()
        })
        .collect()
}

/// Reads the keys of a partitions file.
pub fn read_partitions(source: impl Read) -> Result<Vec<Vec<u8>>, Error> {
    let mut records = sequence_file::Reader::new(source)?.with_size_limit(MAX_BLOCK_BYTES);
    check_classes(records.header(), NULL_CLASS, "a HashTable partitions file")?;
    let (mut keys, mut key_codec) = (Vec::new(), SortedKeyCodec::default());
    while let Some(record) = records.next_record()? {
        keys.push(key_codec.decode_key(&record)?);
    }
    Ok(keys)
}

/// Writes `keys` as a partitions file and returns `sink`.
pub fn write_partitions<W: Write>(sink: W, keys: &[impl AsRef<[u8]>]) -> Result<W, Error> {
    let mut records = sequence_file::Writer::new(sink, BYTES_CLASS, NULL_CLASS, Compression::None)?;
    let mut key_codec = SortedKeyCodec::default();
    for key in keys {
        records.append(key_codec.encode_key(key.as_ref())?, &[])?;
    }
    Ok(records.finish()?)
}
