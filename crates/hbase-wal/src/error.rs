//! The error type.

use std::io;

use hadoop_io::CodecError;
use hfile_parse::escape::escaped;

/// The result of reading a log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read a log. The message names the file, the offset, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{}: at byte {offset}: {kind}", escaped(.path.as_bytes()))]
pub struct Error {
    path: String,
    offset: u64,
    kind: ErrorKind,
}

impl Error {
    /// The path or URL of the file.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The offset of the header, entry or trailer that could not be read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// The cause of an [`Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file does not start with [`MAGIC`](crate::MAGIC).
    #[error(
        "the file does not start with PWAL, so it is not a write-ahead log of HBase 0.96 or later; \
         check the path"
    )]
    NotALog,
    /// The cells are encrypted.
    #[error(
        "the log is encrypted; set hbase.regionserver.wal.encryption to false, restart the region \
         servers and take a new snapshot"
    )]
    Encrypted,
    /// The header names an unknown cell codec or compression algorithm.
    #[error(
        "the log uses {feature}, which is not supported; unset {setting}, restart the region \
         servers and take a new snapshot"
    )]
    Unsupported {
        /// The cell codec or algorithm.
        feature: String,
        /// The HBase setting that selects it.
        setting: &'static str,
    },
    /// The bytes are not a valid header, entry or trailer.
    #[error(
        "the log is damaged: {0}; copy the file again if it is a copy, or else take a new snapshot, \
         which does not need this log"
    )]
    Damaged(String),
    /// A size exceeds its limit.
    #[error(
        "{quantity} exceeds the limit of {limit}, so the log is probably damaged; copy the file \
         again if it is a copy, or else take a new snapshot, which does not need this log"
    )]
    LimitExceeded {
        /// What is limited, with its unit.
        quantity: &'static str,
        /// The maximum.
        limit: usize,
    },
    /// The values need a codec or a ZSTD dictionary that is not available.
    #[error("{0}")]
    Codec(CodecError),
    /// The requested start offset is inside the header, an entry or the trailer.
    #[error(
        "no entry starts at this offset; pass the start or end offset of an entry of this file"
    )]
    InvalidOffset,
    /// The file ends before an offset that was already read or stored. HDFS's lease recovery can
    /// remove the unacknowledged entries of a failed writer.
    #[error(
        "the file now has only {file_size} bytes, so entries that were read earlier no longer \
         exist; copy the file again if it is a copy, or else repair the rows of those entries"
    )]
    Shortened {
        /// The current size of the file.
        file_size: u64,
    },
    /// The file is in none of the directories to which HBase moves it.
    #[error(
        "the log does not exist; check the path, or if HBase deleted the log, retain logs with a \
         disabled replication peer and take a new snapshot"
    )]
    NotFound,
    /// The storage failed.
    #[error("{0}")]
    Io(io::Error),
}

impl ErrorKind {
    pub(crate) fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }

    pub(crate) fn with_position(self, path: impl ToString, offset: u64) -> Error {
        Error {
            path: path.to_string(),
            offset,
            kind: self,
        }
    }
}

impl From<CodecError> for ErrorKind {
    fn from(error: CodecError) -> Self {
        match error {
            CodecError::Corrupt { .. } => Self::damaged(error),
            _ => Self::Codec(error),
        }
    }
}
