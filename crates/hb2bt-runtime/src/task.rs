//! Background tasks that any thread can wait for.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::task::JoinHandle;

use crate::error::{Error, Result};
use crate::runtime::{handle, poll_to_completion};

/// Starts `future` on a worker thread of the process-wide runtime.
pub fn spawn<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> Result<Task<T>> {
    Ok(Task(handle()?.spawn(future)))
}

/// Starts `function` on a thread that may block. Once started, it cannot be aborted.
pub fn spawn_blocking<T: Send + 'static>(
    function: impl FnOnce() -> T + Send + 'static,
) -> Result<Task<T>> {
    Ok(Task(handle()?.spawn_blocking(function)))
}

/// A running task. Blocking code calls [`wait`](Self::wait), and async code awaits it.
#[derive(Debug)]
#[must_use = "dropping a task aborts it"]
pub struct Task<T>(JoinHandle<T>);

impl<T> Task<T> {
    /// Blocks until the task ends, and returns its output. This works inside another runtime too.
    pub fn wait(self) -> Result<T> {
        poll_to_completion(self)
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map_err(Error::from)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
