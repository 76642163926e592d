//! The files of HBase's Export and Import: SequenceFiles of row keys and serialized `Result`s.
//!
//! The reader supports the protobuf serialization and the `KeyValue` serialization of HBase 0.94. A
//! row may span several consecutive records. A raw export contains delete markers and the cells
//! that they mask.

mod cells;
mod reader;
mod writer;

pub use cells::Cells;
pub use hadoop_io::sequence_file::{Compression, Header};
pub use reader::{Reader, Record};
pub use writer::Writer;

const RESULT_CLASS: &str = "org.apache.hadoop.hbase.client.Result";

/// The protobuf key byte (field number and wire type) of each field of the `Result` and `Cell`
/// messages in HBase's `Client.proto` and `Cell.proto`.
mod field_key {
    const fn encode_varint_key(field_number: u8) -> u8 {
        field_number << 3
    }

    const fn encode_delimited_key(field_number: u8) -> u8 {
        field_number << 3 | 2
    }

    pub const CELL: u8 = encode_delimited_key(1);
    pub const CELL_COUNT: u8 = encode_varint_key(2);
    pub const STALE: u8 = encode_varint_key(4);
    pub const PARTIAL: u8 = encode_varint_key(5);
    pub const METRICS: u8 = encode_delimited_key(6);

    pub const ROW: u8 = encode_delimited_key(1);
    pub const FAMILY: u8 = encode_delimited_key(2);
    pub const QUALIFIER: u8 = encode_delimited_key(3);
    pub const TIMESTAMP: u8 = encode_varint_key(4);
    pub const KIND: u8 = encode_varint_key(5);
    pub const VALUE: u8 = encode_delimited_key(6);
    pub const TAGS: u8 = encode_delimited_key(7);
}
