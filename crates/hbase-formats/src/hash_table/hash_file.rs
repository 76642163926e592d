//! HashTable's hash files: MapFiles from batch start keys to digests.

use std::io::{Read, Write};

use hadoop_io::{map_file, sequence_file};

use super::Batch;
use super::sorted_keys::{MAX_BLOCK_BYTES, SortedKeyCodec};
use crate::Error;
use crate::bytes_writable::{BYTES_CLASS, check_classes, deserialize_bytes, serialize_bytes};

/// A reader for the batches in the `data` file of one hash file.
pub struct BatchReader<R> {
    records: sequence_file::Reader<R>,
    key_codec: SortedKeyCodec,
}

impl<R: Read> BatchReader<R> {
    /// Creates a reader for an entire file. The input must be positioned at offset 0.
    pub fn new(data: R) -> Result<Self, Error> {
        BatchReader::from_sequence_file(
            sequence_file::Reader::new(data)?.with_size_limit(MAX_BLOCK_BYTES),
        )
    }

    /// Wraps the SequenceFile reader `records`, such as one for a
    /// [split](sequence_file::Reader::from_split).
    pub fn from_sequence_file(records: sequence_file::Reader<R>) -> Result<Self, Error> {
        check_classes(records.header(), BYTES_CLASS, "a HashTable hash file")?;
        Ok(BatchReader {
            records,
            key_codec: SortedKeyCodec::default(),
        })
    }

    /// Returns the next batch, or `None` at the end of the file or split.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        let Some(record) = self.records.next_record()? else {
            return Ok(None);
        };
        let Some(Ok(digest)) = deserialize_bytes(record.value).map(TryInto::try_into) else {
            let reason = "a digest does not have the 16 bytes of an MD5 digest";
            return Err(Error::Corrupt {
                offset: record.offset,
                reason,
            });
        };
        Ok(Some(Batch {
            start: self.key_codec.decode_key(&record)?,
            digest,
        }))
    }
}

/// A writer for one hash file. The file is complete only after [`finish`](Self::finish).
pub struct BatchWriter<W> {
    map_file: map_file::Writer<W>,
    key_codec: SortedKeyCodec,
    value_buffer: Vec<u8>,
}

impl<W: Write> BatchWriter<W> {
    /// Creates a writer for the two files of
    /// [`build_hash_file_paths`](super::build_hash_file_paths).
    pub fn new(data: W, index: W) -> Result<Self, Error> {
        let map_file = map_file::Writer::new(data, index, BYTES_CLASS, BYTES_CLASS)?;
        Ok(BatchWriter {
            map_file,
            key_codec: SortedKeyCodec::default(),
            value_buffer: Vec::new(),
        })
    }

    /// Appends `batch`. Fails if its start key sorts before that of the previous batch.
    pub fn append(&mut self, batch: &Batch) -> Result<(), Error> {
        let value = serialize_bytes(&mut self.value_buffer, &batch.digest);
        Ok(self
            .map_file
            .append(self.key_codec.encode_key(&batch.start)?, value)?)
    }

    /// Flushes both files and returns the underlying writers as `(data, index)`.
    pub fn finish(self) -> Result<(W, W), Error> {
        Ok(self.map_file.finish()?)
    }
}
