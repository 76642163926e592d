//! The public error type, and the error kinds that backends return.

use std::fmt::Display;
use std::io;

/// The result of a storage call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The result of a backend call, before the location is added to the error.
pub(crate) type BackendResult<T> = Result<T, ErrorKind>;

/// A failed storage call. Its message names the location, the cause and any remedy.
///
/// [`io::Read`] and [`io::Write`] calls wrap it in an [`io::Error`] with the same message.
#[derive(Debug, thiserror::Error)]
#[error("{}", escape_control_characters(&format!("{location}: {kind}")))]
pub struct Error {
    location: String,
    kind: ErrorKind,
}

impl Error {
    /// Whether the file does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound)
    }

    /// Whether a write failed because the file already exists.
    pub fn is_already_exists(&self) -> bool {
        matches!(self.kind, ErrorKind::AlreadyExists)
    }

    /// Whether the file ends before the end of the requested byte range.
    pub fn is_unexpected_eof(&self) -> bool {
        matches!(self.kind, ErrorKind::UnexpectedEof { .. })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let io_kind = match &error.kind {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::AlreadyExists => io::ErrorKind::AlreadyExists,
            ErrorKind::UnexpectedEof { .. } => io::ErrorKind::UnexpectedEof,
            ErrorKind::StorageFull(cause) | ErrorKind::PermissionDenied(cause) => cause.kind(),
            _ => io::ErrorKind::Other,
        };
        io::Error::new(io_kind, error)
    }
}

/// The cause of an [`Error`], without the location.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ErrorKind {
    #[error("no such file; check the path, and that any copy of its directory is complete")]
    NotFound,
    #[error("file already exists; remove it or choose another name")]
    AlreadyExists,
    #[error("path is a directory; specify a file")]
    IsDirectory,
    #[error("file was discarded after a failed write")]
    PreviousWriteFailed,
    #[error(
        "unexpected end of file before byte {required_size}; if the file is a copy, copy it again"
    )]
    UnexpectedEof { required_size: u64 },
    #[error("the file changed while it was being read; retry when no process writes to it")]
    ConcurrentModification,
    #[error("file is too large to read into memory (limit: {max_bytes} bytes); check the path")]
    TooLarge { max_bytes: u64 },
    #[error("{0}; free some space or choose another output location")]
    StorageFull(io::Error),
    #[error("{0}; check the permissions of the file and of its parent directories")]
    PermissionDenied(io::Error),
    /// A failure that a retry may resolve.
    #[cfg(feature = "_network")]
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Other(String),
}

impl ErrorKind {
    pub(crate) fn with_location(self, location: &impl Display) -> Error {
        Error {
            location: location.to_string(),
            kind: self,
        }
    }

    pub(crate) fn other(message: impl Display) -> Self {
        Self::Other(message.to_string())
    }
}

/// Converts [`ErrorKind::NotFound`] to the default value, for calls that tolerate a missing file.
pub(crate) fn ignore_not_found<T: Default>(result: BackendResult<T>) -> BackendResult<T> {
    match result {
        Err(ErrorKind::NotFound) => Ok(T::default()),
        other => other,
    }
}

impl From<io::Error> for ErrorKind {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::NotFound,
            io::ErrorKind::AlreadyExists => Self::AlreadyExists,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::StorageFull(cause),
            io::ErrorKind::PermissionDenied => Self::PermissionDenied(cause),
            _ => Self::other(cause),
        }
    }
}

/// Escapes control characters, so that a file name or a server's response cannot send escape
/// sequences to a terminal.
pub(crate) fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
