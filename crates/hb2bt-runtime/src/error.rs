//! The error type of the runtime.

use std::io;

use tokio::task::JoinError;

/// The result of starting the runtime or of waiting for a task.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the runtime itself, as opposed to an error that a task returns.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system denied a resource that the runtime needs.
    #[error("cannot start the I/O runtime: {0}; check the limits on open files and threads")]
    Start(&'static io::Error),
    /// The task panicked.
    #[error("an I/O task panicked")]
    TaskPanicked,
}

impl From<JoinError> for Error {
    /// Only a panic causes this error: a task is cancelled only after its handle is dropped, and
    /// the runtime never shuts down. The panic hook has already reported the message.
    fn from(_: JoinError) -> Self {
        Self::TaskPanicked
    }
}
