//! Serializes and deserializes the keys of HashTable's files, and validates their order.

use hadoop_io::sequence_file::Record;
use hfile_parse::escape::escaped;

use crate::Error;
use crate::bytes_writable::{decode_row_key, deserialize_bytes, serialize_bytes};

/// The size limit of a record or block. A record is one row key and at most one digest.
pub(super) const MAX_BLOCK_BYTES: usize = 64 << 20;

/// Converts keys to and from `ImmutableBytesWritable`, and rejects a key that sorts before the
/// previous one.
#[derive(Default)]
pub(super) struct SortedKeyCodec {
    previous_serialized_key: Vec<u8>,
}

impl SortedKeyCodec {
    const OUT_OF_ORDER_REASON: &str = "the keys are out of order";

    /// Stores `key` as the previous key and returns it serialized, or `None` if it is out of order.
    fn advance_to(&mut self, key: &[u8]) -> Option<&[u8]> {
        let is_in_order = deserialize_bytes(&self.previous_serialized_key) <= Some(key);
        is_in_order.then(|| serialize_bytes(&mut self.previous_serialized_key, key))
    }

    pub fn decode_key(&mut self, record: &Record<'_>) -> Result<Vec<u8>, Error> {
        let (key, offset) = (decode_row_key(record)?, record.offset);
        self.advance_to(key).ok_or(Error::Corrupt {
            offset,
            reason: SortedKeyCodec::OUT_OF_ORDER_REASON,
        })?;
        Ok(key.to_vec())
    }

    pub fn encode_key(&mut self, key: &[u8]) -> Result<&[u8], Error> {
        let create_error = || Error::InvalidInput {
            subject: format!("the key {}", escaped(key)),
            reason: SortedKeyCodec::OUT_OF_ORDER_REASON,
        };
        self.advance_to(key).ok_or_else(create_error)
    }
}
