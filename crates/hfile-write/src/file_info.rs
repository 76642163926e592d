//! Collects cell statistics and serializes the file info block.
//!
//! These values must be exact: HBase uses them to skip a file, and its family delete markers,
//! during a read.

use hfile_parse::Key;
use prost::Message;

use crate::data_block::key_len;
use crate::{Cell, CellKind, Encoding, Options};

const TRUE: [u8; 1] = [0xFF];
const FALSE: [u8; 1] = [0];
const WRITER_NAME: &str = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"));

/// HBase's `FileInfoProto`.
#[derive(Message)]
struct FileInfoProto {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<BytesPairProto>,
}

#[derive(Message)]
struct BytesPairProto {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(bytes, required, tag = "2")]
    value: Vec<u8>,
}

/// Statistics of the appended cells, which the file info records.
pub(crate) struct CellStatistics {
    pub cell_count: u64,
    key_bytes: u64,
    value_bytes: u64,
    max_tags_len: usize,
    max_sequence_id: i64,
    family_marker_count: u64,
    min_put_timestamp: i64,
    min_timestamp: i64,
    max_timestamp: i64,
}

impl CellStatistics {
    pub fn new() -> Self {
        CellStatistics {
            cell_count: 0,
            key_bytes: 0,
            value_bytes: 0,
            max_tags_len: 0,
            max_sequence_id: 0,
            family_marker_count: 0,
            min_put_timestamp: i64::MAX,
            min_timestamp: i64::MAX,
            max_timestamp: i64::MIN,
        }
    }

    #[inline]
    pub fn add_cell(&mut self, cell: &Cell<'_>) {
        use CellKind::{DeleteColumn, DeleteFamily, DeleteFamilyVersion, Put};

        self.cell_count += 1;
        self.key_bytes += key_len(&cell.key()) as u64;
        self.value_bytes += cell.value.len() as u64;
        self.max_tags_len = self.max_tags_len.max(cell.tags.len());
        self.max_sequence_id = self.max_sequence_id.max(cell.sequence_id);
        self.min_timestamp = self.min_timestamp.min(cell.timestamp);
        self.max_timestamp = self.max_timestamp.max(cell.timestamp);
        if cell.kind == Put {
            self.min_put_timestamp = self.min_put_timestamp.min(cell.timestamp);
            return;
        }
        self.family_marker_count +=
            u64::from(matches!(cell.kind, DeleteFamily | DeleteFamilyVersion));
        // These markers mask all older versions, so a read of any earlier time range must include
        // the file.
        if matches!(cell.kind, DeleteColumn | DeleteFamily) {
            self.min_timestamp = self.min_timestamp.min(0);
        }
    }

    /// Serializes the payload of the file info block. `last_key` is empty if the file has no cells.
    pub fn serialize_file_info(&self, options: &Options, last_key: &[u8]) -> Vec<u8> {
        let mut pairs = Vec::new();
        let mut add_entry = |key: &str, value: &[u8]| {
            pairs.push(BytesPairProto {
                key: key.to_owned(),
                value: value.to_vec(),
            });
        };
        let average = |total: u64| ((total / self.cell_count.max(1)) as u32).to_be_bytes();
        add_entry("hfile.AVG_KEY_LEN", &average(self.key_bytes));
        add_entry("hfile.AVG_VALUE_LEN", &average(self.value_bytes));
        add_entry(
            "hfile.MAX_TAGS_LEN",
            &(self.max_tags_len as u32).to_be_bytes(),
        );
        add_entry("hfile.TAGS_COMPRESSED", &FALSE);
        add_entry(
            "DELETE_FAMILY_COUNT",
            &self.family_marker_count.to_be_bytes(),
        );
        add_entry("EARLIEST_PUT_TS", &self.min_put_timestamp.to_be_bytes());
        if let Some(last) = Key::parse(last_key) {
            add_entry("hfile.LASTKEY", last_key);
            add_entry(
                "TIMERANGE",
                [self.min_timestamp, self.max_timestamp]
                    .map(i64::to_be_bytes)
                    .as_flattened(),
            );
            if options.row_bloom {
                add_entry("BLOOM_FILTER_TYPE", b"ROW");
                add_entry("LAST_BLOOM_KEY", last.row);
            }
        }
        if options.encoding != Encoding::None {
            add_entry(
                "DATA_BLOCK_ENCODING",
                options.encoding.to_string().as_bytes(),
            );
        }
        if options.sequence_ids {
            add_entry("KEY_VALUE_VERSION", &1_u32.to_be_bytes());
            add_entry("MAX_MEMSTORE_TS_KEY", &self.max_sequence_id.to_be_bytes());
        }
        if let Some(time) = options.bulk_load_time {
            add_entry("hfile.CREATE_TIME_TS", &time.to_be_bytes());
            add_entry("BULKLOAD_TIMESTAMP", &time.to_be_bytes());
            add_entry("BULKLOAD_SOURCE_TASK", WRITER_NAME.as_bytes());
            add_entry("MAJOR_COMPACTION_KEY", &TRUE);
            add_entry("EXCLUDE_FROM_MINOR_COMPACTION", &FALSE);
        }
        [
            &b"PBUF"[..],
            &FileInfoProto { pairs }.encode_length_delimited_to_vec(),
        ]
        .concat()
    }
}
