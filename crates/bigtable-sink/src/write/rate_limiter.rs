//! Delays `MutateRows` calls to enforce the in-flight window, the flow control rate and `max_rate`.

use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout_at;

use super::flow::{AttemptSample, FlowController, TARGET_CALLS_PER_SECOND};
use super::options::{Rate, WriterOptions};

/// Substantially more rows per request would only increase its latency.
const MAX_ROWS_PER_REQUEST: usize = 4000;
/// In-flight bytes per core that saturate a low-latency server and still fit in the CPU cache.
const LOW_LATENCY_WINDOW_BYTES_PER_CORE: usize = 2 << 20;
/// The number of outstanding mutations above which Google's front end rejects calls.
const MAX_IN_FLIGHT_MUTATIONS: usize = 300_000;
/// Maximum timer lateness for which later calls compensate.
const TIMER_SLACK: Duration = Duration::from_millis(20);

/// A batch is sent when it reaches either limit.
#[derive(Clone, Copy)]
pub(super) struct BatchLimits {
    pub max_bytes: usize,
    pub max_rows: usize,
}

#[derive(Clone, Copy)]
pub(super) struct RequestSize {
    pub bytes: usize,
    pub row_count: usize,
    pub mutation_count: usize,
}

#[derive(Default)]
struct InFlightCalls {
    bytes: usize,
    mutation_count: usize,
    /// The start time of each call, in ascending order.
    start_times: Vec<Instant>,
}

pub(super) struct RateLimiter {
    max_rate: watch::Sender<Option<Rate>>,
    /// `None` if flow control is disabled.
    flow_controller: Option<Mutex<FlowController>>,
    in_flight: Mutex<InFlightCalls>,
    permit_released: Notify,
    /// The scheduled start of the previous call. Calls acquire this lock in FIFO order.
    last_start_time: tokio::sync::Mutex<Instant>,
}

impl RateLimiter {
    pub fn new(options: &WriterOptions) -> Self {
        let now = Instant::now();
        let core_count = available_parallelism().map_or(2, |core_count| core_count.get().max(2));
        let create_controller = || {
            FlowController::new(
                now,
                core_count * LOW_LATENCY_WINDOW_BYTES_PER_CORE,
                options.max_memory_bytes,
            )
        };
        Self {
            max_rate: watch::Sender::new(options.max_rate),
            flow_controller: options.flow_control.then(create_controller).map(Mutex::new),
            in_flight: Mutex::default(),
            permit_released: Notify::new(),
            last_start_time: tokio::sync::Mutex::new(now),
        }
    }

    pub fn max_rate(&self) -> Option<Rate> {
        *self.max_rate.borrow()
    }

    pub fn set_max_rate(&self, max_rate: Option<Rate>) {
        self.max_rate.send_replace(max_rate);
    }

    pub fn has_flow_control(&self) -> bool {
        self.flow_controller.is_some()
    }

    fn query_controller<T>(&self, query: fn(&FlowController) -> T) -> Option<T> {
        self.flow_controller
            .as_ref()
            .map(|flow_controller| query(&flow_controller.lock()))
    }

    /// The limit that flow control sets, in bytes per second, if any.
    pub fn flow_control_rate(&self) -> Option<f64> {
        self.query_controller(FlowController::rate)
            .filter(|rate| rate.is_finite())
    }

    pub fn is_latency_low(&self) -> bool {
        self.query_controller(FlowController::is_latency_low) == Some(true)
    }

    pub fn window_bytes(&self) -> usize {
        self.query_controller(FlowController::window_bytes)
            .unwrap_or(usize::MAX)
    }

    /// Returns the current limits in bytes per second and rows per second.
    fn compute_rates(&self) -> (f64, f64) {
        let byte_rate = self.flow_control_rate().unwrap_or(f64::INFINITY);
        match self.max_rate() {
            Some(Rate::BytesPerSecond(max_rate)) => {
                (byte_rate.min(max_rate.max(1) as f64), f64::INFINITY)
            }
            Some(Rate::RowsPerSecond(max_rate)) => (byte_rate, max_rate.max(1) as f64),
            None => (byte_rate, f64::INFINITY),
        }
    }

    pub fn compute_batch_limits(&self) -> BatchLimits {
        let (byte_rate, row_rate) = self.compute_rates();
        let to_call_limit = |rate: f64| (rate / TARGET_CALLS_PER_SECOND).ceil() as usize;
        BatchLimits {
            max_bytes: to_call_limit(byte_rate).min(
                self.query_controller(FlowController::target_request_bytes)
                    .unwrap_or(usize::MAX),
            ),
            max_rows: to_call_limit(row_rate).min(MAX_ROWS_PER_REQUEST),
        }
    }

    /// Waits until a request of `size` may start. The request's interval elapses before it is sent,
    /// so the rate is never exceeded.
    pub async fn acquire_permit(&self, size: RequestSize) -> RequestPermit<'_> {
        let mut last_start_time = self.last_start_time.lock().await;
        while !self.has_capacity(size) {
            self.permit_released.notified().await;
        }
        let mut max_rate = self.max_rate.subscribe();
        loop {
            let (byte_rate, row_rate) = self.compute_rates();
            let interval = Duration::from_secs_f64(
                (size.bytes as f64 / byte_rate).max(size.row_count as f64 / row_rate),
            );
            let now = Instant::now();
            let start_time =
                (*last_start_time + interval).max(now.checked_sub(TIMER_SLACK).unwrap_or(now));
            // A change of `max_rate` ends the wait, and the interval is computed again.
            if start_time <= now
                || timeout_at(start_time.into(), max_rate.changed())
                    .await
                    .is_err()
            {
                *last_start_time = start_time;
                break;
            }
        }
        let start_time = Instant::now();
        let mut in_flight = self.in_flight.lock();
        in_flight.bytes += size.bytes;
        in_flight.mutation_count += size.mutation_count;
        in_flight.start_times.push(start_time);
        RequestPermit {
            rate_limiter: self,
            size,
            start_time,
        }
    }

    fn has_capacity(&self, size: RequestSize) -> bool {
        let window_bytes = self.window_bytes();
        let in_flight = self.in_flight.lock();
        in_flight.bytes < window_bytes
            && in_flight.mutation_count + size.mutation_count <= MAX_IN_FLIGHT_MUTATIONS
    }

    /// Returns the number of calls in flight, and the age of the oldest.
    pub fn measure_in_flight_calls(&self) -> (usize, Option<Duration>) {
        let start_times = &self.in_flight.lock().start_times;
        (start_times.len(), start_times.first().map(Instant::elapsed))
    }
}

/// The permit for one call. Its size counts against the limits until it is dropped.
pub(super) struct RequestPermit<'a> {
    rate_limiter: &'a RateLimiter,
    size: RequestSize,
    start_time: Instant,
}

impl RequestPermit<'_> {
    pub fn record_sample(self, sample: &AttemptSample) {
        if let Some(flow_controller) = &self.rate_limiter.flow_controller {
            flow_controller
                .lock()
                .record_sample(self.start_time, Instant::now(), sample);
        }
    }
}

impl Drop for RequestPermit<'_> {
    fn drop(&mut self) {
        let mut in_flight = self.rate_limiter.in_flight.lock();
        in_flight.bytes -= self.size.bytes;
        in_flight.mutation_count -= self.size.mutation_count;
        let index = in_flight
            .start_times
            .partition_point(|&time| time < self.start_time);
        in_flight.start_times.remove(index);
        self.rate_limiter.permit_released.notify_one();
    }
}
