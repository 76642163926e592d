//! The in-flight window that responds to latency: it keeps the server busy without a standing
//! queue.

use std::time::Duration;

use super::growth::compute_growth_factor;
use super::measurement::RoundStats;

const INITIAL_WINDOW_BYTES: f64 = 256.0 * 1024.0;
const MIN_WINDOW_BYTES: f64 = 16.0 * 1024.0;
/// A call is slow if it exceeds twice the minimum latency for its size by this much.
const MAX_QUEUE_DELAY: Duration = Duration::from_millis(100);
/// A call of any size is slow if it exceeds twice the minimum latency of all sizes by this much.
const MAX_SIZE_DEPENDENT_DELAY: Duration = Duration::from_secs(1);
/// At or below this latency, a window larger than `low_latency_max_bytes` adds no throughput.
const LOW_LATENCY_THRESHOLD: Duration = Duration::from_millis(25);

pub(super) struct LatencyWindow {
    bytes: f64,
    low_latency_max_bytes: f64,
    max_bytes: f64,
    /// The minimum latency for each request size class, indexed by log2 of the size.
    min_latency_by_size: [Duration; 32],
    /// During slow start, which ends with the first slow round, the window doubles per round trip.
    is_slow_start: bool,
    is_latency_low: bool,
    stable_round_count: u32,
    /// The minimum latency in the current round.
    round_min_latency: Option<Duration>,
    /// Whether any call of this round was within its latency threshold.
    has_fast_call: bool,
}

impl LatencyWindow {
    pub fn new(low_latency_max_bytes: usize, max_bytes: usize) -> Self {
        Self {
            bytes: INITIAL_WINDOW_BYTES,
            low_latency_max_bytes: low_latency_max_bytes as f64,
            max_bytes: (max_bytes as f64).max(INITIAL_WINDOW_BYTES),
            min_latency_by_size: [Duration::MAX; 32],
            is_slow_start: true,
            is_latency_low: true,
            stable_round_count: 0,
            round_min_latency: None,
            has_fast_call: false,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    pub fn is_latency_low(&self) -> bool {
        self.is_latency_low
    }

    /// The target request size. Large requests cost the least CPU. At higher latency, many small
    /// requests are distributed better and reveal a queue sooner.
    pub fn target_request_bytes(&self) -> usize {
        self.bytes() / if self.is_latency_low { 4 } else { 16 }
    }

    /// Records a fully acknowledged call of `bytes`.
    pub fn record_success(&mut self, bytes: usize, latency: Duration) {
        let size_class = bytes.max(1).ilog2() as usize;
        // This latency bounds that of smaller requests. Doubling the size at most doubles it.
        for (other_class, class_latency) in self.min_latency_by_size.iter_mut().enumerate() {
            *class_latency =
                (*class_latency).min(latency * (1 << other_class.saturating_sub(size_class)));
        }
        let threshold = (self.min_latency_by_size[size_class] * 2 + MAX_QUEUE_DELAY)
            .min(self.min_latency_by_size[0] * 2 + MAX_SIZE_DEPENDENT_DELAY);
        let is_fast = latency <= threshold;
        self.has_fast_call |= is_fast;
        let round_min_latency = self
            .round_min_latency
            .map_or(latency, |previous| previous.min(latency));
        (self.round_min_latency, self.is_latency_low) = (
            Some(round_min_latency),
            round_min_latency <= LOW_LATENCY_THRESHOLD,
        );
        if self.is_slow_start && is_fast {
            self.grow_to(self.bytes + bytes as f64);
        }
    }

    /// Shrinks the window only if every call of the round was slow. A hot tablet slows some calls,
    /// whereas a queue slows all of them. `rate` is the rate limit in bytes per second.
    pub fn end_round(&mut self, round: &RoundStats, rate: f64) {
        let has_fast_call = std::mem::take(&mut self.has_fast_call);
        let Some(round_min_latency) = self.round_min_latency.take() else {
            return;
        };
        if has_fast_call {
            self.grow_to(self.bytes * compute_growth_factor(0.05, self.stable_round_count));
            self.stable_round_count = self.stable_round_count.saturating_add(1);
            // A window that the rate limit cannot fill would cause a burst when the limit is removed.
            let usable_bytes = 2.0 * rate * (round_min_latency + MAX_QUEUE_DELAY).as_secs_f64();
            self.bytes = self.bytes.min(usable_bytes.max(MIN_WINDOW_BYTES));
        } else if self.bytes > MIN_WINDOW_BYTES {
            let in_flight_bytes = round.goodput() * round_min_latency.as_secs_f64();
            self.bytes = (0.75 * self.bytes.min(in_flight_bytes)).max(MIN_WINDOW_BYTES);
            (self.is_slow_start, self.stable_round_count) = (false, 0);
        } else {
            // The window is minimal, so the server itself has become slower. Measure it again.
            (self.min_latency_by_size, self.is_slow_start) = ([Duration::MAX; 32], true);
        }
    }

    fn grow_to(&mut self, target_bytes: f64) {
        let useful_bytes = if self.is_latency_low {
            self.low_latency_max_bytes
        } else {
            f64::INFINITY
        };
        self.bytes = self
            .bytes
            .max(target_bytes.min(useful_bytes).min(self.max_bytes));
    }
}
