//! Reads and tails the write-ahead logs of Apache HBase 1.4 and 2.x.
//!
//! A region server appends to a *stream* of log files. Each [`Entry`] is one atomic batch of cells
//! of one region, or a [`Marker`] that records a flush, a compaction, a bulk load or a region's
//! opening or closing. The crate has three layers, and none of them writes to the source:
//!
//! - [`Decoder`] converts the bytes of one file to entries, and performs no I/O.
//! - [`FileReader`] reads one file, and continues when the file grows or moves.
//! - [`WalRoot`] lists the streams, and [`StreamReader`] reads the files of one stream in order.
//!
//! ```
//! use hbase_wal::{Options, StreamReader, WalRoot};
//!
//! # let directory = tempfile::tempdir()?;
//! # let log = std::fs::read(test_support::testdata("logs/dictionary.wal"))?;
//! # test_support::write_file(&directory.path().join("oldWALs/host%2C16020%2C1.2"), log);
//! let root = WalRoot::new(directory.path().into());
//! for stream in root.list_streams()? {
//!     let mut reader = StreamReader::new(&stream, Options::default());
//!     while let Some(entry) = reader.next_entry()? {
//!         for cell in entry.data_cells() {
//!             println!("{} {}", entry.table, cell.key());
//!         }
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Streams have no order relative to each other. To order the edits of a row across streams, sort
//! them by the [`AssignmentId`] of the region's preceding [`Marker::RegionOpen`].
//!
//! Compressed values can use GZ and SNAPPY by default, and the other codecs with the feature
//! `all-codecs`. `src/format/mod.rs` describes the file format.

mod chunk_source;
mod error;
mod format;
mod options;
mod tail;

pub use chunk_source::{Chunk, ChunkSource, StorageSource};
pub use error::{Error, ErrorKind, Result};
pub use format::{
    AssignmentId, BulkLoad, Compaction, DecodeStatus, Decoder, Entry, Flush, FlushAction, Header,
    MAGIC, Marker, RegionEvent, StoreFiles,
};
pub use options::Options;
pub use tail::{
    FileReader, FileState, LogDirectory, LogFile, Stream, StreamPosition, StreamReader,
    StreamState, WalRoot,
};
