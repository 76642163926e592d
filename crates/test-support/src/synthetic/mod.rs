//! Builds synthetic snapshot metadata, for sizes and edge cases that real HBase is slow to produce.
//!
//! This module has its own protobuf encoder, so it shares no code with the parser under test.

mod backup;
mod protobuf;
mod snapshot;

pub use backup::encode_backup_manifest;
pub use protobuf::Message;
pub use snapshot::{File, RegionState, Snapshot, encode_region_name, encode_split_key};
