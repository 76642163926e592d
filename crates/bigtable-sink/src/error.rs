//! The public error types. Each variant corresponds to one remedy.

use std::time::Duration;

use crate::limits::LimitViolation;

/// The result of a Bigtable operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A permanent failure, or a transient failure that outlasted the retries. Control characters in
/// the server's messages are escaped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A configuration value or an argument is invalid. No request was sent.
    #[error("{0}")]
    InvalidArgument(String),
    /// The credentials cannot be loaded or exchanged for an access token.
    #[error(transparent)]
    Credentials(#[from] hb2bt_credentials::Error),
    /// The server has not responded to any call of this client.
    #[error("cannot reach Bigtable at {url}: {cause}; check the address and the network")]
    Unreachable {
        /// The server's URL.
        url: String,
        /// The last connection failure.
        cause: String,
    },
    /// Transient failures continued for [`Config::retry_timeout`](crate::Config::retry_timeout)
    /// without progress.
    #[error(
        "retry timeout expired for {table} after {attempt_count} attempts in {elapsed:.0?} without \
         progress: {cause}; check the instance's health and load, then try again"
    )]
    RetriesExhausted {
        /// The table's resource name.
        table: String,
        /// The number of consecutive failed attempts.
        attempt_count: u32,
        /// The time since the first of those attempts failed.
        elapsed: Duration,
        /// The failure of the last attempt.
        cause: String,
    },
    /// The instance, table, column family or app profile does not exist.
    #[error(
        "cannot access {table}: {cause}; check that the instance, the table, its column families \
         and the app profile exist"
    )]
    NotFound {
        /// The table's resource name.
        table: String,
        /// The server's message and status code.
        cause: String,
    },
    /// The authenticated principal lacks an IAM permission.
    #[error(
        "cannot access {table}: {cause}; check the project id, and grant the principal \
         roles/bigtable.user (roles/bigtable.admin to create or modify tables); a Compute \
         Engine VM also needs the access scopes bigtable.data and bigtable.admin.table, or \
         cloud-platform"
    )]
    PermissionDenied {
        /// The table's resource name.
        table: String,
        /// The server's message and status code.
        cause: String,
    },
    /// The request has no access token, or the server rejects the token.
    #[error(
        "cannot access {table}: {cause}; use an https endpoint, and run `gcloud auth \
         application-default login` or set GOOGLE_APPLICATION_CREDENTIALS"
    )]
    Unauthenticated {
        /// The table's resource name.
        table: String,
        /// The server's message and status code.
        cause: String,
    },
    /// The server rejects the request with any other permanent status.
    #[error(
        "Bigtable rejected a request for {table}: {cause}; check the endpoint, the resource names \
         and the app profile"
    )]
    Rejected {
        /// The table's resource name.
        table: String,
        /// The server's message and status code.
        cause: String,
    },
    /// The state of the table does not allow the operation. Nothing was changed.
    #[error("{0}")]
    FailedPrecondition(String),
    /// The response violates the gRPC or Bigtable protocol.
    #[error(
        "malformed response for {table}: {cause}; check that the endpoint is a Bigtable server"
    )]
    Protocol {
        /// The table's resource name.
        table: String,
        /// The protocol violation.
        cause: String,
    },
    /// A row exceeds the server's read limit even when it is read one cell at a time. The next
    /// [`RowReader::next_row`](crate::RowReader::next_row) continues after that row.
    #[error("row \"{}\" is too large to read, even one cell at a time", key.escape_ascii())]
    RowTooLarge {
        /// The row key.
        key: Vec<u8>,
    },
    /// I/O failed on the temporary file to which a wide row is spilled.
    #[error(
        "cannot spill a wide row to a temporary file: {0}; set TMPDIR to a directory with free \
         space"
    )]
    TempFile(String),
    /// The I/O runtime cannot start, or a task or callback panicked.
    #[error("internal error in the Bigtable client: {0}")]
    Internal(String),
    /// The client's cancellation token was cancelled, or the writer was aborted or dropped.
    #[error("the Bigtable operation was cancelled")]
    Cancelled,
}

impl From<hb2bt_runtime::Error> for Error {
    fn from(error: hb2bt_runtime::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

/// The reason why a [`Batcher`](crate::Batcher) did not accept a row key or a mutation.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CellError {
    /// The row key or mutation exceeds a Bigtable limit and was skipped. The batcher stays usable.
    #[error(transparent)]
    LimitViolation(#[from] LimitViolation),
    /// The writer has failed permanently.
    #[error(transparent)]
    WriterFailed(#[from] Error),
}
