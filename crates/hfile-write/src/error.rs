//! Errors from writing an HFile.

use std::io;

use crate::{Codec, CodecError};

/// An error from a [`Writer`](crate::Writer) or its options. Keys are in HBase's text form.
///
/// After `OutOfOrder` or `InvalidCell` the writer is unchanged and remains usable. After any other
/// error the file cannot be completed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A write to the sink failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The codec cannot compress, is not enabled in this build, or failed.
    #[error(transparent)]
    Codec(#[from] CodecError),
    /// The writer has no HFile codec id for this codec.
    #[error("HFiles cannot be compressed with {0}: choose none, gz, snappy, lz4, bzip2 or zstd")]
    UnsupportedCodec(Codec),
    /// The name is not that of an encoding that this crate can write.
    #[error("cannot write the block encoding {0:?}: valid values are none and fast_diff")]
    UnknownEncoding(String),
    /// A cell sorts before the previously appended cell.
    #[error(
        "the cell {key} must come before {previous}: sort by row, family and qualifier, \
         then newest first, with delete markers before puts and higher sequence ids first"
    )]
    OutOfOrder {
        /// Key of the rejected cell.
        key: String,
        /// Key of the previously appended cell.
        previous: String,
    },
    /// A cell violates a limit of the format or of the file.
    #[error("cannot write the cell {key}: {reason}")]
    InvalidCell {
        /// Key of the rejected cell.
        key: String,
        /// The violated limit.
        reason: &'static str,
    },
    /// The writer was used after its sink or its codec had failed.
    #[error("the file is incomplete, because an earlier write failed")]
    Poisoned,
}
