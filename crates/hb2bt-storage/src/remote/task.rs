//! Runs fallible storage operations on the process-wide runtime.

use crate::error::{BackendResult, ErrorKind};

impl From<hb2bt_runtime::Error> for ErrorKind {
    fn from(error: hb2bt_runtime::Error) -> Self {
        Self::other(error)
    }
}

/// Runs `operation` on a worker thread, and blocks until it ends.
pub(super) fn spawn_and_wait<T: Send + 'static>(
    operation: impl Future<Output = BackendResult<T>> + Send + 'static,
) -> BackendResult<T> {
    hb2bt_runtime::spawn(operation)?.wait()?
}
