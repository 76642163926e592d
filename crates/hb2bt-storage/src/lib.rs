//! Blocking list, stat, ranged read and atomic write, on local disks, GCS, S3 and HDFS.
//!
//! A [`Location`] identifies a file or a directory. It creates a [`RangeReader`] to scan a byte
//! range of a large file, and an [`AtomicFileWriter`] to write a file that becomes visible only on
//! commit.
//!
//! The features `gcs`, `s3` and `hdfs` (`remote` for all three) add those URL schemes, with retries
//! and read-ahead. Their I/O runs on the runtime of `hb2bt-runtime`, so calls work inside a
//! caller's async runtime or without one. The clients are configured by the standard environment
//! variables, or by `Settings`. Without these features, the crate has no async runtime and no
//! network stack.
//!
//! ```
//! use hb2bt_storage::{Location, WriteOptions};
//!
//! # let temp_directory = tempfile::tempdir()?;
//! let directory = Location::from(temp_directory.path());
//! let file = directory.join("greetings/en");
//! file.write(b"hello, world", WriteOptions::default())?;
//!
//! assert_eq!(directory.list()?[0].name, "greetings");
//! let mut reader = file.reader(0..12, 1 << 20);
//! assert_eq!(reader.read_at(7, 5)?, b"world");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod checksum_file;
mod entry;
mod error;
mod local;
mod location;
mod operations;
mod reader;
#[cfg(feature = "_network")]
mod remote;
#[cfg(feature = "_network")]
mod settings;
mod url;
mod write_guard;
mod write_options;
mod writer;

pub use checksum_file::{ChecksumFile, VerifiedReader};
pub use entry::Entry;
pub use error::{Error, Result};
pub use location::Location;
pub use reader::RangeReader;
#[cfg(feature = "_network")]
pub use settings::Settings;
pub use write_options::WriteOptions;
pub use writer::AtomicFileWriter;
