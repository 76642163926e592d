//! The error type of all jobs.

use std::io;

/// The result of a job, or of one of its stages.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// The reason that a job could not finish. Each message names the location and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The job's options are invalid, or contradict each other or the source.
    #[error("{0}")]
    InvalidArgument(String),
    /// The source, the destination or the state directory is not in the state that an exact result
    /// requires.
    #[error("{0}")]
    FailedPrecondition(String),
    /// A file or directory has invalid content.
    #[error("{file}: {message}")]
    File {
        /// The file or directory.
        file: String,
        /// The fault, its position and the remedy.
        message: String,
    },
    /// A file or directory cannot be listed, read or written.
    #[error(transparent)]
    Storage(#[from] hb2bt_storage::Error),
    /// A source cannot read its cells. The value is the source's own error, such as
    /// `hbase_scan::Error`.
    #[error(transparent)]
    Source(BoxedError),
    /// A call to a remote service failed after all retries. The value is the client's own error,
    /// such as `bigtable_sink::Error`.
    #[error(transparent)]
    Service(BoxedError),
    /// A write to the caller's output stream failed.
    #[error("cannot write the output: {0}")]
    Output(#[source] io::Error),
    /// The number of cells read differs from the number accounted for, which is a bug.
    #[error("cell counts are inconsistent: {0}. This is a bug in hb2bt; do not rely on this run")]
    CountMismatch(String),
    /// [`Progress::cancel`](crate::Progress::cancel) was called.
    #[error("stopped on request")]
    Cancelled,
}

impl Error {
    /// Creates an [`Error::File`].
    pub fn from_file(file: impl ToString, message: impl ToString) -> Self {
        Self::File {
            file: file.to_string(),
            message: message.to_string(),
        }
    }

    /// Creates an [`Error::Source`].
    pub fn from_source(error: impl Into<BoxedError>) -> Self {
        Self::Source(error.into())
    }
}

impl From<snapshot_manifest::Error> for Error {
    fn from(error: snapshot_manifest::Error) -> Self {
        Self::from_source(error)
    }
}

/// Returns early with a message variant of [`Error`]: `bail!(InvalidArgument, "...", args)`.
#[macro_export]
macro_rules! bail {
    ($variant:ident, $($message:tt)*) => {
        return Err($crate::Error::$variant(format!($($message)*)))
    };
}
