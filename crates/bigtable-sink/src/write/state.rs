//! The state that one writer's threads and tasks share: memory accounting, statistics and the first
//! error.

use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use futures_util::FutureExt;
use parking_lot::{Condvar, FairMutex, Mutex};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::buffer_pool::BufferPool;
use super::options::WriterOptions;
use super::rate_limiter::RateLimiter;
use super::stats::WriterStats;
use crate::client::Client;
use crate::error::{Error, Result};

/// Holds the longest row key and qualifier.
const MIN_BUFFER_BYTES: usize = 32 << 10;
const MAX_BUFFER_BYTES: usize = 1 << 20;

/// Half of `max_memory_bytes` is for batches in flight, a quarter for chunks of incomplete wide
/// rows, and a quarter for the buffers that batchers are filling. No budget waits for another, so
/// they cannot deadlock.
pub(super) struct WriterState {
    cancellation: CancellationToken,
    pub rate_limiter: RateLimiter,
    pub buffer_pool: BufferPool,
    pub stats: Mutex<WriterStats>,
    /// The time until which the server may still apply an abandoned call.
    pub abandoned_call_expiry_time: Mutex<Option<Instant>>,
    pub batcher_count: AtomicUsize,
    max_memory_bytes: usize,
    reserved_bytes: AtomicUsize,
    in_flight: Mutex<InFlightStats>,
    in_flight_changed: Condvar,
    /// Locked while a batcher waits for a permit, so that small batches cannot starve a large one.
    permit_queue: FairMutex<()>,
    first_error: watch::Sender<Option<Error>>,
    has_failed: AtomicBool,
}

#[derive(Default)]
struct InFlightStats {
    /// Total capacity of the buffers in flight.
    buffer_bytes: usize,
    /// Total size of the encoded entries in those buffers.
    request_bytes: usize,
    task_count: usize,
}

impl WriterState {
    pub fn new(client: &Client, options: &WriterOptions) -> Self {
        Self {
            cancellation: client.cancellation.clone(),
            rate_limiter: RateLimiter::new(options),
            buffer_pool: BufferPool::default(),
            stats: Mutex::default(),
            abandoned_call_expiry_time: Mutex::default(),
            batcher_count: AtomicUsize::new(0),
            max_memory_bytes: options.max_memory_bytes,
            reserved_bytes: AtomicUsize::new(0),
            in_flight: Mutex::default(),
            in_flight_changed: Condvar::new(),
            permit_queue: FairMutex::new(()),
            first_error: watch::Sender::new(None),
            has_failed: AtomicBool::new(false),
        }
    }

    pub fn stats(&self) -> WriterStats {
        let limit = self
            .rate_limiter
            .flow_control_rate()
            .map(|rate| rate as u64);
        let (in_flight_call_count, oldest_call_age) = self.rate_limiter.measure_in_flight_calls();
        WriterStats {
            bytes_per_second_limit: limit,
            max_rate: self.rate_limiter.max_rate(),
            in_flight_call_count,
            oldest_call_age,
            ..self.stats.lock().clone()
        }
    }

    pub fn record_abandoned_call(&self, expiry_time: Option<Instant>) {
        let mut latest_time = self.abandoned_call_expiry_time.lock();
        *latest_time = expiry_time.max(*latest_time);
    }

    /// The size of a batcher's next buffer. It is a power of two, so that it rarely changes and
    /// pooled buffers can be reused.
    pub fn compute_buffer_size(&self) -> usize {
        let bytes_per_batcher = self.max_memory_bytes / 4 / self.batcher_count.load(Relaxed).max(4);
        1 << bytes_per_batcher
            .clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES)
            .ilog2()
    }

    /// Stops the writer with `error`, unless it has already failed. Returns the first error.
    pub fn record_error(&self, error: Error) -> Error {
        let mut stored_error = error.clone();
        (self.first_error).send_modify(|slot| stored_error = slot.get_or_insert(error).clone());
        self.has_failed.store(true, Relaxed);
        // Taking the lock ensures that no waiter is between its check and its wait.
        let _in_flight_guard = self.in_flight.lock();
        self.in_flight_changed.notify_all();
        stored_error
    }

    #[inline(always)]
    pub fn check_error(&self) -> Result<()> {
        if self.has_failed.load(Relaxed) {
            return self.get_first_error();
        }
        Ok(())
    }

    #[cold]
    fn get_first_error(&self) -> Result<()> {
        self.first_error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Reserves `bytes` for a chunk of a wide row. Returns `None` if that budget is exhausted.
    pub fn try_reserve_memory(self: &Arc<Self>, bytes: usize) -> Option<MemoryReservation> {
        let add_bytes =
            |total: usize| Some(total + bytes).filter(|&total| total <= self.max_memory_bytes / 4);
        self.reserved_bytes
            .try_update(Relaxed, Relaxed, add_bytes)
            .ok()?;
        Some(MemoryReservation(self.clone(), bytes))
    }

    /// Blocks until a batch with `request_bytes` of entries in a buffer of `buffer_bytes` may be in
    /// flight. A batch that exceeds the whole budget is admitted when no other is in flight.
    /// Admission also stops at twice the flow control window, because queued batches would only be
    /// evicted from the CPU cache.
    pub fn acquire_permit(
        self: &Arc<Self>,
        buffer_bytes: usize,
        request_bytes: usize,
    ) -> Result<InFlightPermit> {
        let _queue_guard = self.permit_queue.lock();
        let mut in_flight = self.in_flight.lock();
        loop {
            self.check_error()?;
            let has_capacity = in_flight.buffer_bytes == 0
                || in_flight.buffer_bytes + buffer_bytes <= self.max_memory_bytes / 2;
            if has_capacity && in_flight.request_bytes / 2 < self.rate_limiter.window_bytes() {
                return Ok(self.create_permit(&mut in_flight, buffer_bytes, request_bytes));
            }
            self.in_flight_changed.wait(&mut in_flight);
        }
    }

    /// Returns a permit for a task that sends no request.
    pub fn acquire_empty_permit(self: &Arc<Self>) -> Result<InFlightPermit> {
        self.check_error()?;
        Ok(self.create_permit(&mut self.in_flight.lock(), 0, 0))
    }

    fn create_permit(
        self: &Arc<Self>,
        in_flight: &mut InFlightStats,
        buffer_bytes: usize,
        request_bytes: usize,
    ) -> InFlightPermit {
        in_flight.buffer_bytes += buffer_bytes;
        in_flight.request_bytes += request_bytes;
        in_flight.task_count += 1;
        InFlightPermit {
            state: self.clone(),
            buffer_bytes,
            request_bytes,
        }
    }

    /// Blocks until no task remains. After an error, tasks stop immediately, but a running callback
    /// completes first.
    pub fn wait_until_idle(&self) -> Result<()> {
        let mut in_flight = self.in_flight.lock();
        while in_flight.task_count > 0 {
            self.in_flight_changed.wait(&mut in_flight);
        }
        self.check_error()
    }
}

/// The bytes reserved for one chunk of a wide row, which are released on drop.
pub(super) struct MemoryReservation(Arc<WriterState>, usize);

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.0.reserved_bytes.fetch_sub(self.1, Relaxed);
    }
}

/// Counts one task and its batch as in flight until it is dropped.
pub(super) struct InFlightPermit {
    state: Arc<WriterState>,
    buffer_bytes: usize,
    request_bytes: usize,
}

impl InFlightPermit {
    /// Runs `future` in the background until it completes, the writer fails or the client is
    /// cancelled. An error or a panic fails the writer. After a success, `on_success` runs on a
    /// thread that may block.
    pub fn spawn_task(
        self,
        future: impl Future<Output = Result<()>> + Send + 'static,
        on_success: Option<Box<dyn FnOnce() + Send>>,
    ) {
        let runtime = match hb2bt_runtime::handle() {
            Ok(runtime) => runtime,
            Err(error) => return drop(self.state.record_error(error.into())),
        };
        runtime.spawn(async move {
            // Capture the whole permit, so that it is released only when the task ends.
            let permit = self;
            let state = &permit.state;
            let mut first_error = state.first_error.subscribe();
            let future = state.cancellation.run_until_cancelled(future);
            let future = future.map(|result| result.unwrap_or(Err(Error::Cancelled)));
            // `result` is `None` after a panic.
            let mut result = tokio::select! {
                biased;
                _ = first_error.wait_for(Option::is_some) => return,
                result = AssertUnwindSafe(future).catch_unwind() => result.ok(),
            };
            if let (Some(Ok(())), Some(on_success)) = (&result, on_success) {
                result = tokio::task::spawn_blocking(on_success).await.ok().map(Ok);
            }
            let to_panic_error = || Err(Error::Internal("a task or callback panicked".to_owned()));
            if let Err(error) = result.unwrap_or_else(to_panic_error) {
                state.record_error(error);
            }
        });
    }
}

impl Drop for InFlightPermit {
    fn drop(&mut self) {
        let mut in_flight = self.state.in_flight.lock();
        in_flight.buffer_bytes -= self.buffer_bytes;
        in_flight.request_bytes -= self.request_bytes;
        in_flight.task_count -= 1;
        self.state.in_flight_changed.notify_all();
    }
}

/// The handle that a writer and its batchers share. Dropping it stops the writer's tasks.
pub(super) struct WriterHandle(pub Arc<WriterState>);

impl Deref for WriterHandle {
    type Target = Arc<WriterState>;

    fn deref(&self) -> &Arc<WriterState> {
        &self.0
    }
}

impl Drop for WriterHandle {
    fn drop(&mut self) {
        self.0.record_error(Error::Cancelled);
    }
}
