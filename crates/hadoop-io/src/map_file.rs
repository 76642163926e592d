//! Hadoop's MapFile: a directory with a SequenceFile of sorted records and a sparse index of them.
//!
//! To read all records, read [`DATA_FILE_NAME`] as a SequenceFile. To seek to a key, search the
//! entries from [`read_index`] and pass the offset to [`Reader::from_offset`]. The Java key class
//! defines the sort order, so the caller is responsible for sorting and searching.

use std::io::{Read, Write};

use crate::Codec;
use crate::sequence_file::{self, Compression, Error, ErrorKind, Reader};

/// Name of the data file, which contains the records.
pub const DATA_FILE_NAME: &str = "data";
/// Name of the index file.
pub const INDEX_FILE_NAME: &str = "index";

const OFFSET_CLASS: &str = "org.apache.hadoop.io.LongWritable";
/// Number of records per index entry. This is Hadoop's default.
const INDEX_INTERVAL: u64 = 128;

/// A record's key and its seek offset in the data file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    /// The serialized key.
    pub key: Vec<u8>,
    /// Offset of the record, or of the sync marker that precedes it.
    pub offset: u64,
}

/// Reads all entries of an index file.
pub fn read_index(source: impl Read) -> Result<Vec<IndexEntry>, Error> {
    let mut reader = Reader::new(source)?;
    let mut entries = Vec::new();
    while let Some(record) = reader.next_record()? {
        let Ok(offset) = record.value.try_into().map(u64::from_be_bytes) else {
            return Err(
                ErrorKind::Corrupt("the value of an index entry is not an 8-byte offset")
                    .at_offset(record.offset),
            );
        };
        entries.push(IndexEntry {
            key: record.key.to_vec(),
            offset,
        });
    }
    Ok(entries)
}

/// Writes the data file, uncompressed, and the index file of a MapFile.
pub struct Writer<W> {
    data: sequence_file::Writer<W>,
    index: sequence_file::Writer<W>,
    record_count: u64,
}

impl<W: Write> Writer<W> {
    /// Creates a writer for keys of the Java class `key_class` and values of `value_class`.
    /// Compressing the index requires the `gzip` feature.
    pub fn new(data: W, index: W, key_class: &str, value_class: &str) -> Result<Self, Error> {
        let index_compression = Compression::Block(Codec::Zlib);
        Ok(Writer {
            data: sequence_file::Writer::new(data, key_class, value_class, Compression::None)?,
            index: sequence_file::Writer::new(index, key_class, OFFSET_CLASS, index_compression)?,
            record_count: 0,
        })
    }

    /// Appends a record. `key` must not sort before the previous key.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        if self.record_count.is_multiple_of(INDEX_INTERVAL) {
            self.index
                .append(key, &self.data.position().to_be_bytes())?;
        }
        self.record_count += 1;
        self.data.append(key, value)
    }

    /// Flushes both files and returns the underlying writers as `(data, index)`.
    pub fn finish(self) -> Result<(W, W), Error> {
        Ok((self.data.finish()?, self.index.finish()?))
    }
}
