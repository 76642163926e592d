//! Hadoop's SequenceFile: a header followed by key-value records, optionally compressed.
//!
//! Sync markers separate groups of records, so a reader can start at any offset. A group belongs to
//! the split that contains the first byte of its sync marker. Splits that partition a file
//! therefore yield each record exactly once.
//!
//! ```
//! use hadoop_io::Codec;
//! use hadoop_io::sequence_file::{Compression, Header, Reader, Writer};
//!
//! let compression = Compression::Block(Codec::Snappy);
//! let mut writer = Writer::new(Vec::new(), "my.Key", "my.Value", compression)?;
//! writer.append(b"key", b"value")?;
//! let file = writer.finish()?;
//!
//! let header = Header::read(&file[..])?;
//! let mut values = Vec::new();
//! for range in [0..50, 50..file.len() as u64] {
//!     let mut reader = Reader::from_split(&header, &file[range.start as usize..], range)?;
//!     while let Some(record) = reader.next_record()? {
//!         values.push(record.value.to_vec());
//!     }
//! }
//! assert_eq!(values, [b"value"]);
//! # Ok::<(), hadoop_io::sequence_file::Error>(())
//! ```
//!
//! The format has no footer and no checksum. Truncation exactly at a record or block boundary is
//! undetectable; truncation at any other offset is an error.

mod block;
mod error;
mod header;
mod input_buffer;
mod reader;
mod size_limit;
mod writer;

pub use error::{Error, ErrorKind};
pub use header::{Compression, Header};
pub use reader::{Reader, Record};
pub use writer::Writer;

/// The value in a record's length field that indicates that 16 sync bytes follow.
const SYNC_ESCAPE: [u8; 4] = [0xFF; 4];
/// Length of a sync marker: `SYNC_ESCAPE` and the 16 sync bytes.
const SYNC_MARKER_LEN: usize = 20;
