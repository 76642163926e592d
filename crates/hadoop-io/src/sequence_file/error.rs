//! Errors from reading and writing SequenceFiles.

use std::io;

use crate::CodecError;

/// A SequenceFile error and its file offset.
#[derive(Debug, thiserror::Error)]
#[error("at byte {offset}: {kind}")]
pub struct Error {
    /// Start offset of the header, record or block that caused the error.
    pub offset: u64,
    /// The kind of error.
    pub kind: ErrorKind,
}

/// The kinds of SequenceFile error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The underlying reader or writer failed.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The file does not start with the SequenceFile magic bytes.
    #[error("not a SequenceFile: missing magic bytes \"SEQ\"")]
    NotSequenceFile,
    /// The format version is not 6, the version that Hadoop has written since 2007.
    #[error("unsupported SequenceFile version {0}, expected 6: rewrite the file with Hadoop")]
    UnsupportedVersion(u8),
    /// The codec class in the header is unknown.
    #[error("unknown compression codec {0:?}: rewrite the file with a built-in Hadoop codec")]
    UnknownCodec(String),
    /// The file ends inside the header, a record or a block.
    #[error(
        "the file is truncated at byte {file_len}, inside a header, record or block: copy the \
         file again"
    )]
    Truncated {
        /// Length of the file in bytes.
        file_len: u64,
    },
    /// The data violates the SequenceFile format.
    #[error("the file is corrupt: {0}")]
    Corrupt(&'static str),
    /// A record or a block buffer exceeds the size limit.
    #[error("a record or block exceeds the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// Compression or decompression failed.
    #[error("{0}")]
    Codec(#[from] CodecError),
}

impl ErrorKind {
    pub(crate) fn at_offset(self, offset: u64) -> Error {
        Error { offset, kind: self }
    }
}
