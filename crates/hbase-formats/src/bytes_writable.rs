//! HBase's `ImmutableBytesWritable`, the key class of Export and HashTable files: a 4-byte
//! big-endian length followed by the bytes.

use hadoop_io::sequence_file::{Header, Record};

use crate::Error;

pub(crate) const BYTES_CLASS: &str = "org.apache.hadoop.hbase.io.ImmutableBytesWritable";

/// Fails unless `header` has the key class `BYTES_CLASS` and the value class `value_class`.
/// `expected` describes the file type in the error message.
pub(crate) fn check_classes(
    header: &Header,
    value_class: &str,
    expected: &'static str,
) -> Result<(), Error> {
    if header.key_class == BYTES_CLASS && header.value_class == value_class {
        return Ok(());
    }
    Err(Error::ClassMismatch {
        expected,
        key_class: header.key_class.clone(),
        value_class: header.value_class.clone(),
    })
}

/// Returns the payload of `serialized`, or `None` if the length prefix does not match it.
pub(crate) fn deserialize_bytes(serialized: &[u8]) -> Option<&[u8]> {
    let (len, bytes) = serialized.split_first_chunk()?;
    (u32::from_be_bytes(*len) as usize == bytes.len()).then_some(bytes)
}

/// Serializes `bytes` into `buffer`, replacing its contents, and returns the result.
pub(crate) fn serialize_bytes<'a>(buffer: &'a mut Vec<u8>, bytes: &[u8]) -> &'a [u8] {
    buffer.clear();
    buffer.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    buffer.extend_from_slice(bytes);
    buffer
}

/// Deserializes the key of `record` as a row key.
pub(crate) fn decode_row_key<'a>(record: &Record<'a>) -> Result<&'a [u8], Error> {
    let (offset, reason) = (
        record.offset,
        "the length prefix of a record key does not match its size",
    );
    deserialize_bytes(record.key).ok_or(Error::Corrupt { offset, reason })
}
