//! Writes sorted cells as an Apache HBase HFile, version 3.
//!
//! A [`Writer`] streams one file to any [`std::io::Write`]. It buffers one data block, one leaf
//! index block, one bloom filter chunk, and one key for each leaf and chunk already written.
//!
//! ```
//! use hfile_write::{Cell, Codec, Encoding, Options, Writer};
//!
//! let options = Options {
//!     codec: Codec::Gzip,
//!     encoding: Encoding::FastDiff,
//!     ..Options::bulk_load()
//! };
//! let mut writer = Writer::new(Vec::new(), &options)?;
//! for (row, name) in [("user1", "Ada"), ("user2", "Grace")] {
//!     writer.append(&Cell {
//!         row: row.as_bytes(),
//!         family: b"d",
//!         qualifier: b"name",
//!         timestamp: 1_700_000_000_000,
//!         value: name.as_bytes(),
//!         ..Cell::default()
//!     })?;
//! }
//! let bytes = writer.finish()?;
//! assert_eq!(hfile_parse::HFile::parse(&bytes)?.trailer().entry_count, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! HBase's `completebulkload` takes a directory with the layout `FAMILY/FILE`, which the example
//! `bulk_load` writes. Use [`Options::sorted_run`] for files that only `hfile-parse` will read.
//!
//! The Snappy and GZ codecs are always available. LZ4, ZSTD and BZIP2 are features of
//! `hfile-parse`. The tests load files of every codec into HBase 2.6, except BZIP2 and unframed
//! ZSTD, which need Hadoop's native library.
//!
//! The module documentation in the source of `hfile-parse` describes the file format.

mod block_writer;
mod bloom;
mod data_block;
mod error;
mod file_info;
mod index;
mod options;
mod prefix;
mod trailer;
mod writer;

pub use error::Error;
pub use hadoop_io::{Codec, CodecError, ZstdFraming};
pub use hfile_parse::{Cell, CellKind};
pub use options::{Encoding, Options};
pub use writer::Writer;
