//! Lists log files, and reads them while HBase appends to them and moves them.

mod duplicate_filter;
mod file_reader;
mod log_file;
mod stream_reader;
mod wal_root;

pub use file_reader::{FileReader, FileState};
pub use log_file::{LogDirectory, LogFile};
pub use stream_reader::{StreamPosition, StreamReader, StreamState};
pub use wal_root::{Stream, WalRoot};
