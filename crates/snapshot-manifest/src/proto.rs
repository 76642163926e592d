//! The subset of HBase's `Snapshot.proto`, `Backup.proto`, `HBase.proto` and `FS.proto` that a
//! reader requires.

use bytes::{Buf, Bytes};
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use crate::parse_error::{ParseError, bail_parse};

/// The magic bytes that precede a protobuf message in a standalone file.
pub const MAGIC: &[u8] = b"PBUF";

pub fn decode<M: Message + Default>(bytes: impl Buf) -> Result<M, ParseError> {
    check_field_count(bytes.chunk())?;
    M::decode(bytes).map_err(convert_decode_error)
}

/// Fails if a large `message` consists of nearly empty fields. HBase writes no such message, and
/// decoding it would take up to 40 times its size in memory.
fn check_field_count(mut message: &[u8]) -> Result<(), ParseError> {
    const MAX_UNCHECKED_BYTES: usize = 64 << 10;
    const MIN_MEAN_FIELD_BYTES: usize = 8;

    let length = message.len();
    let mut field_count = 0;
    while length > MAX_UNCHECKED_BYTES && !message.is_empty() {
        let (tag, wire_type) = decode_key(&mut message).map_err(convert_decode_error)?;
        skip_field(wire_type, tag, &mut message, DecodeContext::default())
            .map_err(convert_decode_error)?;
        field_count += 1;
        let max_count = (length - message.len() + MAX_UNCHECKED_BYTES) / MIN_MEAN_FIELD_BYTES;
        if field_count > max_count {
            bail_parse!("corrupt protobuf message (it has {field_count} nearly empty fields)");
        }
    }
    Ok(())
}

/// Decodes a message and rejects unknown or duplicate fields, which protobuf would ignore. A file
/// list has no checksum, so one flipped bit could otherwise drop files silently.
pub fn decode_strictly<M: Message + Default>(bytes: Bytes) -> Result<M, ParseError> {
    let length = bytes.len();
    let message: M = decode(bytes)?;
    if message.encoded_len() != length {
        bail_parse!("a region's file list is corrupt, or has a field that HBase 2 does not define");
    }
    Ok(message)
}

pub fn convert_decode_error(error: prost::DecodeError) -> ParseError {
    ParseError(format!("corrupt or truncated protobuf message ({error})"))
}

pub fn strip_magic(bytes: &[u8]) -> Result<&[u8], ParseError> {
    match bytes.strip_prefix(MAGIC) {
        Some(message) => Ok(message),
        None => bail_parse!("missing magic bytes PBUF, which HBase 0.96 and later write"),
    }
}

#[derive(Message)]
pub struct SnapshotDescription {
    #[prost(string, tag = "2")]
    pub table: String,
    #[prost(int64, tag = "3")]
    pub creation_time: i64,
    #[prost(int32, optional, tag = "4")]
    pub kind: Option<i32>,
    #[prost(int32, tag = "5")]
    pub version: i32,
}

#[derive(Message)]
pub struct DataManifest {
    /// A serialized [`TableSchema`].
    #[prost(bytes = "bytes", tag = "1")]
    pub schema: Bytes,
    /// Serialized [`RegionManifest`]s, kept as slices of the file so that they are decoded one at a
    /// time.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub regions: Vec<Bytes>,
}

#[derive(Message)]
pub struct RegionManifest {
    #[prost(int32, optional, tag = "1")]
    pub version: Option<i32>,
    /// A serialized [`RegionInfo`].
    #[prost(bytes = "bytes", required, tag = "2")]
    pub info: Bytes,
    /// Serialized [`FamilyFiles`] messages.
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub families: Vec<Bytes>,
}

#[derive(Message)]
pub struct FamilyFiles {
    #[prost(string, tag = "1")]
    pub family: String,
    /// Serialized [`StoreFile`] messages.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub files: Vec<Bytes>,
}

#[derive(Message)]
pub struct StoreFile {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub reference: Option<Reference>,
    #[prost(uint64, optional, tag = "3")]
    pub size: Option<u64>,
}

#[derive(Message)]
pub struct Reference {
    #[prost(bytes, tag = "1")]
    pub split_key: Vec<u8>,
    #[prost(int32, optional, tag = "2")]
    pub range: Option<i32>,
}

#[derive(Message)]
pub struct RegionInfo {
    /// The region id. HBase uses a signed Java `long`, although the message declares `uint64`.
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(message, optional, tag = "2")]
    pub table: Option<TableName>,
    #[prost(bytes, tag = "3")]
    pub start: Vec<u8>,
    #[prost(bytes, tag = "4")]
    pub end: Vec<u8>,
    #[prost(bool, tag = "5")]
    pub offline: bool,
    #[prost(bool, tag = "6")]
    pub split: bool,
    #[prost(int32, tag = "7")]
    pub replica: i32,
}

#[derive(Message)]
pub struct TableName {
    #[prost(string, required, tag = "1")]
    pub namespace: String,
    #[prost(string, required, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub struct TableSchema {
    #[prost(message, optional, tag = "1")]
    pub table: Option<TableName>,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Pair>,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilySchema>,
    #[prost(message, repeated, tag = "4")]
    pub configuration: Vec<Pair>,
}

#[derive(Message)]
pub struct FamilySchema {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Pair>,
    #[prost(message, repeated, tag = "3")]
    pub configuration: Vec<Pair>,
}

/// `BytesBytesPair` or `NameStringPair`, which have the same wire format.
#[derive(Message)]
pub struct Pair {
    #[prost(bytes, required, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub struct BackupImage {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(int32, optional, tag = "2")]
    pub kind: Option<i32>,
    #[prost(message, repeated, tag = "4")]
    pub tables: Vec<TableName>,
    #[prost(int64, tag = "5")]
    pub start_millis: i64,
    #[prost(message, repeated, tag = "7")]
    pub ancestors: Vec<BackupImage>,
}
