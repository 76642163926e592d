//! Parses the file info block, a map from byte strings to byte strings.
//!
//! The payload has one of two formats, the second in files of old HBase versions:
//!
//! ```text
//! protobuf  "PBUF" | varint length | FileInfoProto
//! Writable  u32 entry count | per entry: vlong length, key | u8 class id | vlong length, value
//! ```

use std::collections::BTreeMap;

use prost::Message;

use crate::Key;
use crate::encoding::CellLayout;
use crate::field_reader::FieldReader;

const PROTOBUF_MAGIC: &[u8] = b"PBUF";

/// The metadata that the writer recorded, such as `MAX_SEQ_ID_KEY` and `BULKLOAD_TIMESTAMP`.
#[derive(Clone, Debug)]
pub struct FileInfo(BTreeMap<Vec<u8>, Vec<u8>>);

#[derive(Message)]
struct FileInfoProto {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<BytesPairProto>,
}

#[derive(Message)]
struct BytesPairProto {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    value: Vec<u8>,
}

#[derive(Message)]
struct TimeRangeProto {
    #[prost(uint64, tag = "1")]
    from: u64,
    #[prost(uint64, tag = "2")]
    to: u64,
}

#[derive(Message)]
struct CompactionEventProto {
    #[prost(bytes, repeated, tag = "1")]
    compacted_files: Vec<Vec<u8>>,
}

impl FileInfo {
    pub(crate) fn parse(payload: &[u8]) -> Option<Self> {
        if let Some(message) = payload.strip_prefix(PROTOBUF_MAGIC) {
            let pairs = FileInfoProto::decode_length_delimited(message).ok()?.pairs;
            return Some(Self(
                pairs
                    .into_iter()
                    .map(|pair| (pair.key, pair.value))
                    .collect(),
            ));
        }
        let mut fields = FieldReader(payload);
        let pairs = (0..fields.read_u32()?).map(|_| {
            let (key, _class, value) = (
                fields.read_length_prefixed()?,
                fields.read_u8()?,
                fields.read_length_prefixed()?,
            );
            Some((key.to_vec(), value.to_vec()))
        });
        pairs.collect::<Option<_>>().map(Self)
    }

    /// Iterates over the entries in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (&key[..], &value[..]))
    }

    /// Returns the raw value for `key`.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.0.get(key.as_bytes()).map(Vec::as_slice)
    }

    /// Returns the value for `key`, decoded as a Java `int` or `long`.
    pub fn get_i64(&self, key: &str) -> Option<i64> {
        let value = self.get(key)?;
        let long = value.try_into().map(i64::from_be_bytes);
        long.or_else(|_| value.try_into().map(|int| i32::from_be_bytes(int).into()))
            .ok()
    }

    /// Returns the value for `key`, decoded as a boolean; `false` if it is absent.
    pub fn get_bool(&self, key: &str) -> bool {
        matches!(self.get(key), Some([1..=255]))
    }

    /// The key of the file's last cell. In a file of Hudi's own writer, only its row is set.
    pub fn last_key(&self) -> Option<Key<'_>> {
        Key::parse_metadata(self.get("hfile.LASTKEY")?)
    }

    /// The minimum and maximum timestamp, both inclusive. A `DeleteColumn` or `DeleteFamily` marker
    /// lowers the minimum to 0.
    pub fn time_range(&self) -> Option<(i64, i64)> {
        let value = self.get("TIMERANGE")?;
        let (from, to) = match value.strip_prefix(PROTOBUF_MAGIC) {
            Some(message) => TimeRangeProto::decode(message)
                .map(|range| (range.from, range.to))
                .ok()?,
            None => {
                let mut fields = FieldReader(value);
                (fields.read_u64()?, fields.read_u64()?)
            }
        };
        Some((from as i64, to as i64))
    }

    /// The names of the files that were compacted into this one.
    pub fn compacted_files(&self) -> Vec<Vec<u8>> {
        let event = self.get("COMPACTION_EVENT_KEY");
        event
            .and_then(|value| {
                CompactionEventProto::decode(value.strip_prefix(PROTOBUF_MAGIC)?).ok()
            })
            .map_or_else(Vec::new, |event| event.compacted_files)
    }

    pub(crate) fn cell_layout(&self, major_version: u32) -> CellLayout {
        let has_tags = major_version >= 3 && self.get("hfile.MAX_TAGS_LEN").is_some();
        CellLayout {
            has_tags,
            has_compressed_tags: has_tags && self.get_bool("hfile.TAGS_COMPRESSED"),
            has_sequence_id: self.get_i64("KEY_VALUE_VERSION") == Some(1),
        }
    }
}
