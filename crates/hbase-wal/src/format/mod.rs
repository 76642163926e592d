//! The format of a log file. `varint` is protobuf's encoding, and fixed-width integers are
//! big-endian.
//!
//! ```text
//! file     "PWAL" | varint length | WALHeader | entry* | [trailer]
//! entry    varint length | WALKey | cell*          the key has the number of cells
//! trailer  00 00 00 00 "LAWP"
//! ```
//!
//! `header.rs` and `entry_key.rs` describe the two protobuf messages, `cell_codec.rs` the cells,
//! `dictionary.rs` their compression, and `marker.rs` the entries that record events.
//!
//! A file has no checksums and no synchronization markers, so decoding must start at an entry
//! boundary. The writer appends the trailer when it closes the file. An open file, or the file of a
//! crashed server, has no trailer and can end at any byte. No key is empty, so a zero byte at an
//! entry boundary starts the trailer.

mod cell_codec;
mod decoder;
mod dictionary;
mod entry;
mod entry_key;
mod header;
mod input;
mod marker;

pub(crate) use decoder::TRAILER;
pub use decoder::{DecodeStatus, Decoder};
pub use entry::Entry;
pub use header::{Header, MAGIC};
pub use marker::{
    AssignmentId, BulkLoad, Compaction, Flush, FlushAction, Marker, RegionEvent, StoreFiles,
};
