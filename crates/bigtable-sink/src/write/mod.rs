//! The write path.
//!
//! A [`Batcher`] encodes cells into a `Batch` on the caller's thread. `WriterState` admits each
//! full batch within the memory limit. `BatchSender` then sends it from a task of its own, at the
//! rate that `RateLimiter` allows.

mod attempt_result;
mod batch;
mod batch_sender;
mod batcher;
mod buffer_pool;
mod encode;
mod flow;
mod options;
mod outcome;
mod rate_limiter;
mod state;
mod stats;
mod wide_row;
mod writer;

pub use batcher::Batcher;
pub use options::{Rate, WriterOptions};
pub use outcome::{Mutation, RejectedRow, WriteOutcome};
pub use stats::{TransientFailure, WriterStats};
pub use wide_row::RolledBackRow;
pub use writer::{WeakWriter, Writer};
