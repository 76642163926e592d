//! The process-wide tokio runtime, its bridge to blocking code, and exponential backoff.
//!
//! The storage, credentials and Bigtable clients share one runtime, which starts on first use.
//! Blocking code reaches it in two ways, both of which also work inside another tokio runtime:
//!
//! - [`spawn`] runs a future on a worker thread and returns a [`Task`] to wait for.
//! - [`block_on`] polls a future on the calling thread, so the future may borrow.
//!
//! A blocked worker thread delays the I/O of every client. A task must therefore pass file I/O, TLS
//! set-up and callbacks to [`spawn_blocking`], and must not call [`Task::wait`] or [`block_on`].
//!
//! [`Backoff`] computes the delays between the attempts of a request.
//!
//! ```
//! use std::time::Duration;
//!
//! use hb2bt_runtime::Backoff;
//!
//! let task = hb2bt_runtime::spawn(async {
//!     let mut backoff = Backoff::new(Duration::from_millis(1), Duration::from_secs(10));
//!     tokio::time::sleep(backoff.next_delay()).await;
//!     backoff.retry_count()
//! })?;
//! assert_eq!(task.wait()?, 1);
//! # Ok::<(), hb2bt_runtime::Error>(())
//! ```

mod backoff;
mod error;
mod runtime;
mod task;

pub use backoff::Backoff;
pub use error::{Error, Result};
pub use runtime::{block_on, handle};
pub use task::{Task, spawn, spawn_blocking};
