//! The file header, which selects the cell codec and the compression.

use hadoop_io::Codec;
use hfile_parse::escape::escaped;
use prost::Message;

use super::input::{Input, ParseError, ParseResult};
use crate::error::ErrorKind;

/// The first bytes of every log file.
pub const MAGIC: &[u8; 4] = b"PWAL";

const MAX_HEADER_BYTES: usize = 64 << 10;
const DEFAULT_CELL_CODEC: &str = "org.apache.hadoop.hbase.regionserver.wal.WALCellCodec";
const PHOENIX_CELL_CODEC: &str = "org.apache.hadoop.hbase.regionserver.wal.IndexedWALEditCodec";

/// HBase's `WALHeader`.
#[derive(Message)]
struct HeaderMessage {
    #[prost(bool, tag = "1")]
    has_compression: bool,
    #[prost(bytes = "vec", optional, tag = "2")]
    encryption_key: Option<Vec<u8>>,
    #[prost(bool, tag = "3")]
    has_tag_compression: bool,
    #[prost(string, tag = "4")]
    writer_class: String,
    #[prost(string, optional, tag = "5")]
    cell_codec_class: Option<String>,
    #[prost(bool, tag = "6")]
    has_value_compression: bool,
    #[prost(uint32, optional, tag = "7")]
    value_codec_id: Option<u32>,
}

/// The settings with which a log file was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The simple name of the Java class that wrote the file.
    pub writer_class: String,
    /// The full name of the Java class that serialized the cells.
    pub cell_codec_class: String,
    /// Whether names, rows, families and qualifiers are compressed with dictionaries.
    pub has_dictionaries: bool,
    /// Whether tags are compressed with a dictionary.
    pub has_tag_dictionary: bool,
    /// The codec that compresses each value, if any.
    pub value_codec: Option<Codec>,
}

impl Header {
    /// Whether the cell codec is Apache Phoenix's `IndexedWALEditCodec`.
    pub fn is_phoenix(&self) -> bool {
        self.cell_codec_class == PHOENIX_CELL_CODEC
    }

    /// Parses the start of a file. Returns the header and its size, including the magic number.
    pub(super) fn parse(bytes: &[u8]) -> ParseResult<(Self, usize)> {
        if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            return Err(ErrorKind::NotALog.into());
        }
        let mut input = Input::new(bytes, MAX_HEADER_BYTES);
        input.read_bytes(MAGIC.len())?;
        let message = HeaderMessage::decode(input.read_delimited()?)
            .map_err(|_| ParseError::damaged("the header is not a valid protobuf message"))?;
        if message.encryption_key.is_some() {
            return Err(ErrorKind::Encrypted.into());
        }
        let cell_codec_class = message
            .cell_codec_class
            .unwrap_or_else(|| DEFAULT_CELL_CODEC.to_owned());
        if ![DEFAULT_CELL_CODEC, PHOENIX_CELL_CODEC].contains(&&*cell_codec_class) {
            return Err(ErrorKind::Unsupported {
                feature: format!("the cell codec {}", escaped(cell_codec_class.as_bytes())),
                setting: "hbase.regionserver.wal.codec",
            }
            .into());
        }
        // HBase ignores the flags for tags and values unless dictionaries are enabled.
        let has_dictionaries = message.has_compression;
        let value_codec = match message.value_codec_id {
            _ if !(has_dictionaries && message.has_value_compression) => None,
            None => Some(Codec::Gzip),
            Some(id) => Some(
                Codec::from_hbase_id(id).ok_or_else(|| ErrorKind::Unsupported {
                    feature: format!("the compression algorithm with id {id}"),
                    setting: "hbase.regionserver.wal.value.compression.type",
                })?,
            ),
        };
        let header = Self {
            writer_class: message.writer_class,
            cell_codec_class,
            has_dictionaries,
            has_tag_dictionary: has_dictionaries && message.has_tag_compression,
            value_codec,
        };
        Ok((header, input.position()))
    }
}
