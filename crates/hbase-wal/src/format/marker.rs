//! Markers: entries that record a change to a region's files or assignment.
//!
//! A marker is a cell of the family `METAFAMILY`. Its qualifier selects the type, and its value is
//! a protobuf message: HBase's `FlushDescriptor`, `CompactionDescriptor`, `RegionEventDescriptor` or
//! `BulkLoadDescriptor`. The structs below declare only the fields that the entry's key lacks.

use hfile_parse::Cell;
use hfile_parse::escape::escaped;
use prost::Message;

use super::entry_key::is_file_name;
use super::input::{ParseError, ParseResult};

pub(super) const MARKER_FAMILY: &[u8] = b"METAFAMILY";
/// Enough for a region with 200,000 store files.
const MAX_MARKER_BYTES: usize = 8 << 20;

/// An event in a region. Each file name is one path component, relative to the store's directory.
#[derive(Clone, Debug, PartialEq)]
pub enum Marker {
    /// One step of a memstore flush.
    Flush(Flush),
    /// A committed compaction of one store, either minor or major.
    Compaction(Compaction),
    /// The region opened on this stream's server. The event lists every family and every live file.
    RegionOpen(RegionEvent),
    /// The region closed.
    RegionClose(RegionEvent),
    /// Files were added to the region.
    BulkLoad(BulkLoad),
    /// A replication heartbeat. Its entry has an arbitrary region and an unrelated sequence id.
    Replication,
}

/// Files of one store.
#[derive(Clone, PartialEq, Message)]
pub struct StoreFiles {
    /// The column family.
    #[prost(bytes = "vec", tag = "1")]
    pub family: Vec<u8>,
    /// The file names.
    #[prost(string, repeated, tag = "3")]
    pub files: Vec<String>,
}

/// The step that a [`Flush`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushAction {
    /// The memstore snapshot was taken.
    Start,
    /// The output files became live.
    Commit,
    /// The flush failed after its start.
    Abort,
    /// A flush was requested, but there was nothing to flush.
    CannotFlush,
}

/// One step of a memstore flush.
#[derive(Clone, Debug, PartialEq)]
pub struct Flush {
    /// The step.
    pub action: FlushAction,
    /// The output files contain the stores' edits with lower sequence ids.
    pub flush_sequence_id: i64,
    /// The flushed stores. They list files only for [`FlushAction::Commit`].
    pub stores: Vec<StoreFiles>,
}

#[derive(Message)]
struct FlushMessage {
    #[prost(int32, tag = "1")]
    action: i32,
    #[prost(int64, tag = "4")]
    flush_sequence_id: i64,
    #[prost(message, repeated, tag = "5")]
    stores: Vec<StoreFiles>,
}

/// A compaction, which replaces files of one store.
#[derive(Clone, PartialEq, Message)]
pub struct Compaction {
    /// The column family.
    #[prost(bytes = "vec", tag = "3")]
    pub family: Vec<u8>,
    /// The names of the removed files.
    #[prost(string, repeated, tag = "4")]
    pub input_files: Vec<String>,
    /// The names of the added files.
    #[prost(string, repeated, tag = "5")]
    pub output_files: Vec<String>,
}

/// A bulk load into one region.
#[derive(Clone, PartialEq, Message)]
pub struct BulkLoad {
    /// The added files.
    #[prost(message, repeated, tag = "3")]
    pub stores: Vec<StoreFiles>,
    /// The sequence id of the files' cells, or -1 if the load assigned none.
    #[prost(int64, tag = "4")]
    pub load_sequence_id: i64,
}

/// The opening or closing of a region.
#[derive(Clone, Debug, PartialEq)]
pub struct RegionEvent {
    /// The region's id, which is higher than the ids of the regions that it replaced.
    pub region_id: u64,
    /// The region's first row key.
    pub start_key: Vec<u8>,
    /// The sequence id with which the region opened or closed.
    pub event_sequence_id: i64,
    /// The region's stores.
    pub stores: Vec<StoreFiles>,
}

#[derive(Message)]
struct RegionEventMessage {
    #[prost(int32, tag = "1")]
    event_type: i32,
    #[prost(int64, tag = "4")]
    event_sequence_id: i64,
    #[prost(message, repeated, tag = "5")]
    stores: Vec<StoreFiles>,
    #[prost(bytes = "vec", tag = "7")]
    region_name: Vec<u8>,
}

/// Orders the periods for which a row was assigned to a region on a server. All edits of a row in
/// one assignment precede those in an assignment with a greater id, across moves, crashes, splits
/// and merges. Sequence ids and write times alone do not give that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssignmentId {
    /// See [`RegionEvent::region_id`].
    pub region_id: u64,
    /// The sequence id with which the region opened.
    pub open_sequence_id: i64,
}

impl RegionEvent {
    /// The id of the assignment that a [`Marker::RegionOpen`] starts.
    pub fn assignment_id(&self) -> AssignmentId {
        AssignmentId {
            region_id: self.region_id,
            open_sequence_id: self.event_sequence_id,
        }
    }
}

impl Marker {
    /// Parses a cell of [`MARKER_FAMILY`]. Returns `None` for an unknown qualifier, such as that of
    /// a coprocessor's cell.
    pub(super) fn parse(cell: &Cell<'_>) -> ParseResult<Option<Self>> {
        let marker = match cell.qualifier {
            b"HBASE::FLUSH" => Self::Flush(parse_flush(decode_message(cell)?)?),
            b"HBASE::COMPACTION" => {
                let compaction: Compaction = decode_message(cell)?;
                validate_names(&compaction.family, &compaction.input_files)?;
                validate_names(&compaction.family, &compaction.output_files)?;
                Self::Compaction(compaction)
            }
            b"HBASE::BULK_LOAD" => {
                let bulk_load: BulkLoad = decode_message(cell)?;
                validate_stores(&bulk_load.stores)?;
                Self::BulkLoad(bulk_load)
            }
            b"HBASE::REPLICATION_MARKER" => Self::Replication,
            // HBase 2 appends the event's type to the qualifier.
            qualifier if qualifier.starts_with(b"HBASE::REGION_EVENT") => {
                parse_region_event(decode_message(cell)?)?
            }
            _ => return Ok(None),
        };
        Ok(Some(marker))
    }
}

fn decode_message<T: Message + Default>(cell: &Cell<'_>) -> ParseResult<T> {
    if cell.value.len() > MAX_MARKER_BYTES {
        let quantity = "the size in bytes of a marker";
        return Err(ParseError::limit_exceeded(quantity, MAX_MARKER_BYTES));
    }
    T::decode(cell.value).map_err(|_| {
        let qualifier = escaped(cell.qualifier);
        ParseError::damaged(format!(
            "the marker {qualifier} is not a valid protobuf message"
        ))
    })
}

fn parse_flush(message: FlushMessage) -> ParseResult<Flush> {
    validate_stores(&message.stores)?;
    Ok(Flush {
        action: match message.action {
            0 => FlushAction::Start,
            1 => FlushAction::Commit,
            2 => FlushAction::Abort,
            3 => FlushAction::CannotFlush,
            action => {
                let reason = format!("a flush marker has the unknown action {action}");
                return Err(ParseError::damaged(reason));
            }
        },
        flush_sequence_id: message.flush_sequence_id,
        stores: message.stores,
    })
}

fn parse_region_event(message: RegionEventMessage) -> ParseResult<Marker> {
    validate_stores(&message.stores)?;
    let (start_key, region_id) = parse_region_name(&message.region_name)
        .ok_or_else(|| ParseError::damaged("a region event has a malformed region name"))?;
    let event = RegionEvent {
        region_id,
        start_key: start_key.to_vec(),
        event_sequence_id: message.event_sequence_id,
        stores: message.stores,
    };
    match message.event_type {
        0 => Ok(Marker::RegionOpen(event)),
        1 => Ok(Marker::RegionClose(event)),
        event_type => Err(ParseError::damaged(format!(
            "a region event has the unknown type {event_type}"
        ))),
    }
}

/// Returns the start key and the id in `TABLE,START_KEY,ID[_REPLICA][.HASH.]`. Only the start key
/// can contain commas.
fn parse_region_name(name: &[u8]) -> Option<(&[u8], u64)> {
    let key_start = name.iter().position(|&byte| byte == b',')? + 1;
    let key_end = name.iter().rposition(|&byte| byte == b',')?;
    let suffix = str::from_utf8(&name[key_end + 1..]).ok()?;
    let region_id = suffix.split(['.', '_']).next()?.parse().ok()?;
    Some((name.get(key_start..key_end)?, region_id))
}

fn validate_stores(stores: &[StoreFiles]) -> ParseResult<()> {
    (stores.iter()).try_for_each(|store| validate_names(&store.family, &store.files))
}

/// Rejects names with which a caller would build a path outside the store's directory.
fn validate_names(family: &[u8], files: &[String]) -> ParseResult<()> {
    let family = String::from_utf8_lossy(family);
    let mut names = files.iter().map(String::as_str).chain([&*family]);
    match names.find(|name| !is_file_name(name)) {
        None => Ok(()),
        Some(name) => Err(ParseError::damaged(format!(
            "a marker has the invalid family or file name \"{}\"",
            escaped(&name.as_bytes()[..name.len().min(100)])
        ))),
    }
}
