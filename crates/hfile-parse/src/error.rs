//! Errors from reading an HFile.

use std::{fmt, io};

use crate::CodecError;

/// The result of reading an HFile.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error at a byte offset in a file. The caller adds the file's name.
#[derive(Debug)]
pub struct Error(Box<(u64, ErrorKind)>);

/// The cause of an [`Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A read from the [`ByteSource`](crate::ByteSource) failed.
    #[error("{0}")]
    Io(io::Error),
    /// The file does not end in a trailer.
    #[error("no HFile trailer: the file is truncated or is not an HFile; copy it again")]
    NotAnHFile,
    /// The file violates the format, or its parts are inconsistent.
    #[error("the file is damaged: {0}; copy it again from the cluster")]
    Damaged(String),
    /// The file is HFile version 1.
    #[error(
        "HFile version 1 (HBase 0.90 and older) is not supported; \
         a major compaction in HBase 0.92 or 0.94 rewrites it as version 2"
    )]
    Version1,
    /// The file uses the PREFIX_TREE data block encoding.
    #[error(
        "the PREFIX_TREE encoding is not supported; in HBase 1.x, alter the family to \
         DATA_BLOCK_ENCODING => 'FAST_DIFF', run a major compaction and take a new snapshot"
    )]
    PrefixTree,
    /// The file is encrypted with a key that only its cluster has.
    #[error(
        "the file is encrypted, and only its cluster has the key; remove ENCRYPTION from the \
         family, run a major compaction and take a new snapshot, or use HBase's Export"
    )]
    Encrypted,
    /// The file uses another unsupported feature, or a size exceeds this crate's limits.
    #[error("{0} is not supported; if the file is intact, HBase's Export can export the table")]
    Unsupported(String),
    /// Decompression of a block failed, or its codec is unavailable.
    #[error("{0}")]
    Codec(CodecError),
}

impl Error {
    #[cold]
    pub(crate) fn new(offset: u64, kind: ErrorKind) -> Self {
        Self(Box::new((offset, kind)))
    }

    #[cold]
    pub(crate) fn damaged(offset: u64, description: impl Into<String>) -> Self {
        Self::new(offset, ErrorKind::Damaged(description.into()))
    }

    #[cold]
    pub(crate) fn unsupported(offset: u64, description: impl Into<String>) -> Self {
        Self::new(offset, ErrorKind::Unsupported(description.into()))
    }

    /// File offset of the block or trailer that caused the error.
    pub fn offset(&self) -> u64 {
        self.0.0
    }

    /// Whether the error is confined to the bytes of one block, so that other blocks may be readable.
    pub fn is_damage(&self) -> bool {
        matches!(
            self.kind(),
            ErrorKind::Damaged(_) | ErrorKind::Codec(CodecError::Corrupt { .. })
        )
    }

    /// The cause of the error.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at byte {}: {}", self.offset(), self.kind())
    }
}

impl std::error::Error for Error {}
