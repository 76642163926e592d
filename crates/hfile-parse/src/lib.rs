//! Parses Apache HBase's HFiles, versions 2 and 3, into cells.
//!
//! [`HFile`] holds a file's metadata. The crate performs no I/O: each read takes a
//! [`ByteSource`], which byte slices implement. [`Cells`] returns one borrowed [`Cell`] at a time,
//! and [`DataBlocks`] decodes one [`CellBlock`] at a time. Checksums are always verified.
//!
//! ```
//! use hfile_parse::{HFile, escape::escaped};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("0a1b2c3d");
//! # std::fs::write(&path, test_support::hfile_builder::HFileBuilder::from_rows("ab").build().bytes)?;
//! let bytes = std::fs::read(path)?;
//! let file = HFile::parse(&bytes)?;
//! let mut cells = file.cells(&bytes[..])?;
//! while let Some(cell) = cells.next_cell()? {
//!     println!("{} = {}", cell.key(), escaped(cell.value));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The crate returns cells as stored, including delete markers and the cells that they mask. The
//! `hbase-scan` crate merges a store's files into the cells that an HBase scan returns.
//!
//! The Snappy and GZ codecs are enabled by default. The features `lz4`, `lzo`, `zstd`, `bzip2`,
//! `lzma` and `brotli` add the other codecs in pure Rust; `zstd-native` is faster and needs a C
//! compiler.
//!
//! Each part of the file format is described in the source of the module that parses it. Start with
//! `src/file.rs`, which shows the layout of a whole file.

mod block_header;
mod block_reader;
mod bloom;
mod byte_source;
mod cell;
mod cell_block;
mod compare;
mod data_blocks;
mod encoding;
mod error;
pub mod escape;
mod field_reader;
mod file;
mod file_info;
mod index;
mod key;
mod key_offsets;
mod options;
mod tag;
mod trailer;

pub use block_header::{BlockHeader, BlockKind, Checksum, MAX_BLOCK_BYTES, MAX_EXPANDED_BYTES};
pub use block_reader::BlockReader;
pub use bloom::BloomFilterMetadata;
pub use byte_source::ByteSource;
pub use cell::Cell;
pub use cell_block::{CellBlock, CellHeader};
pub use compare::{are_bytes_equal, compare_bytes};
pub use data_blocks::{BlockRange, Cells, DataBlocks};
pub use error::{Error, ErrorKind, Result};
pub use file::HFile;
pub use file_info::FileInfo;
pub use hadoop_io::{Codec, CodecError, ZstdDictionary};
pub use index::{IndexBlock, IndexEntry, IndexReader};
pub use key::{CellKind, Key, KeyBoundary};
pub use options::Options;
pub use tag::Tag;
pub use trailer::Trailer;
