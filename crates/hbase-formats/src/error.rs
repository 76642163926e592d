//! Errors from reading and writing Export and HashTable files.

use hadoop_io::sequence_file;

/// An error from reading or writing an Export or HashTable file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The underlying SequenceFile could not be read or written.
    #[error(transparent)]
    SequenceFile(#[from] sequence_file::Error),
    /// The SequenceFile is valid, but its key or value class belongs to another format.
    #[error(
        "not {expected}: the SequenceFile has key class {key_class:?} and value class \
         {value_class:?}"
    )]
    ClassMismatch {
        /// Description of the expected file type.
        expected: &'static str,
        /// The key class in the file's header.
        key_class: String,
        /// The value class in the file's header.
        value_class: String,
    },
    /// A record violates its format.
    #[error("at byte {offset}: the file is corrupt: {reason}")]
    Corrupt {
        /// File offset of the record, or of the block that contains it.
        offset: u64,
        /// Description of the corruption.
        reason: &'static str,
    },
    /// The caller passed a cell or key that HBase could not read back unchanged.
    #[error("cannot write {subject}: {reason}")]
    InvalidInput {
        /// The invalid cell or key, escaped.
        subject: String,
        /// The constraint that the cell or key violates.
        reason: &'static str,
    },
    /// HashTable's manifest is malformed.
    #[error("invalid HashTable manifest: {0}")]
    InvalidManifest(String),
    /// The manifest specifies a hash algorithm other than MD5.
    #[error(
        "unsupported hash algorithm {0:?}, only MD5 is supported: run HashTable without \
         --hashAlgorithm"
    )]
    UnsupportedDigest(String),
}
