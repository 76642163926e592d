//! The public writer, which owns the memory limit and rate limiter that its batchers share.

use std::sync::{Arc, Weak};

use super::batcher::Batcher;
use super::options::{Rate, WriterOptions};
use super::state::{WriterHandle, WriterState};
use super::stats::WriterStats;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::table::Table;

/// Sends the batches of any number of threads and tables, under one memory limit and one rate
/// limit.
///
/// The first permanent failure stops the writer, and every later call returns that error. Dropping
/// the writer and all its batchers abandons the requests in flight, so call [`flush`](Self::flush)
/// first.
pub struct Writer(Arc<WriterHandle>);

/// A reference to a [`Writer`] that does not keep it running, for a thread that monitors it.
#[derive(Clone)]
pub struct WeakWriter(Weak<WriterHandle>);

impl WeakWriter {
    /// Returns the writer, unless it and all its batchers were dropped.
    pub fn upgrade(&self) -> Option<Writer> {
        self.0.upgrade().map(Writer)
    }
}

impl Writer {
    /// Creates a writer, which stops when the cancellation token of `client` is cancelled.
    pub fn new(client: &Client, options: WriterOptions) -> Self {
        Self(Arc::new(WriterHandle(Arc::new(WriterState::new(
            client, &options,
        )))))
    }

    /// Creates a batcher for `table`. Use one per thread, preferably for a contiguous range of row
    /// keys.
    pub fn batcher(&self, table: &Table) -> Batcher {
        Batcher::new(self.0.clone(), table)
    }

    /// Creates a reference that does not keep this writer running.
    pub fn downgrade(&self) -> WeakWriter {
        WeakWriter(Arc::downgrade(&self.0))
    }

    /// A snapshot of the counters.
    pub fn stats(&self) -> WriterStats {
        self.0.stats()
    }

    /// Replaces [`WriterOptions::max_rate`]. It applies at once, also to the calls that are waiting.
    pub fn set_max_rate(&self, max_rate: Option<Rate>) {
        self.0.rate_limiter.set_max_rate(max_rate);
    }

    /// Whether the server's latency is so low that more batchers than cores would not increase
    /// throughput. It is always false without flow control, which measures the latency.
    pub fn is_latency_low(&self) -> bool {
        self.0.rate_limiter.is_latency_low()
    }

    /// Blocks until all requests in flight and all callbacks of finished batchers have completed.
    /// Calling it from such a callback deadlocks.
    pub fn flush(&self) -> Result<()> {
        self.0.wait_until_idle()
    }

    /// Like [`flush`](Self::flush), but also waits until the server can no longer apply an abandoned
    /// call, which is one that ended without the server's status. That takes up to the call's
    /// timeout. Call it between writes that must be applied in order.
    pub fn flush_and_expire_calls(&self) -> Result<()> {
        self.flush()?;
        if let Some(expiry_time) = *self.0.abandoned_call_expiry_time.lock() {
            let expiry = async move {
                tokio::time::sleep_until(expiry_time.into()).await;
                Ok(())
            };
            self.0.acquire_empty_permit()?.spawn_task(expiry, None);
        }
        self.flush()
    }

    /// Stops the writer. Blocked calls and all later calls return [`Error::Cancelled`].
    pub fn abort(&self) {
        self.0.record_error(Error::Cancelled);
    }
}
