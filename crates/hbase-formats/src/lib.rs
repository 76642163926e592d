//! Readers and writers for the file formats of HBase's MapReduce tools, in terms of [`Cell`]s.
//!
//! - [`export`]: the SequenceFiles that Export writes and Import reads.
//! - [`hash_table`]: HashTable's manifest, partitions and digests.
//! - [`text`]: the delimited text that ImportTsv reads.
//!
//! The crate operates on readers and writers, and never opens a file. An error reports the offset
//! in the file, and the caller adds the file name. Codecs other than Snappy and GZ are cargo
//! features of `hadoop-io`.
//!
//! ```
//! use hbase_formats::{export, text};
//!
//! let options = text::Options::new("HBASE_ROW_KEY,d:name".parse()?, 1_700_000_000_000);
//! let mut lines = text::Reader::new(&b"user1\tAda\n"[..], options)?;
//! let mut writer = export::Writer::new(Vec::new(), export::Compression::None)?;
//! while let Some(line) = lines.next_line()? {
//!     for cell in line.cells() {
//!         writer.append(&cell)?;
//!     }
//! }
//! let file = writer.finish()?;
//!
//! let mut reader = export::Reader::new(&file[..])?;
//! let record = reader.next_record()?.expect("one record");
//! let cell = record.cells().next().expect("one cell")?;
//! assert_eq!(cell.key().to_string(), "user1/d:name/1700000000000/Put");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bytes_writable;
mod error;
pub mod export;
pub mod hash_table;
pub mod text;

pub use error::Error;
pub use hfile_parse::{Cell, CellKind};

/// Maximum row key length, which HBase stores in a Java `short`.
const MAX_ROW_LEN: usize = i16::MAX as usize;
/// Maximum family name length, which HBase stores in a Java `byte`.
const MAX_FAMILY_LEN: usize = i8::MAX as usize;
