//! Combines the latency window and the two rate limits, and divides the samples into rounds.

use std::time::{Duration, Instant};

use super::latency_window::LatencyWindow;
use super::measurement::{AttemptSample, RoundStats};
use super::server_rate_limit::ServerRateLimit;
use super::throttle_rate_limit::ThrottleRateLimit;

const MIN_ROUND_DURATION: Duration = Duration::from_millis(250);
/// A longer gap between calls is attributed to the caller, and excluded from the goodput.
const MAX_IDLE_GAP: Duration = Duration::from_secs(1);
const MIN_BYTES_PER_SECOND: f64 = 4096.0;
/// Under a rate limit, requests shrink to reach this frequency, which keeps the load smooth.
pub(in crate::write) const TARGET_CALLS_PER_SECOND: f64 = 50.0;

pub(in crate::write) struct FlowController {
    window: LatencyWindow,
    throttle_rate_limit: ThrottleRateLimit,
    server_rate_limit: ServerRateLimit,
    round: RoundStats,
    round_start_time: Instant,
    last_sample_time: Instant,
}

impl FlowController {
    pub fn new(now: Instant, low_latency_max_bytes: usize, max_bytes: usize) -> Self {
        Self {
            window: LatencyWindow::new(low_latency_max_bytes, max_bytes),
            throttle_rate_limit: ThrottleRateLimit::default(),
            server_rate_limit: ServerRateLimit::default(),
            round: RoundStats::default(),
            round_start_time: now,
            last_sample_time: now,
        }
    }

    /// The number of in-flight bytes at which the next call must wait.
    pub fn window_bytes(&self) -> usize {
        self.window.bytes()
    }

    /// Whether the latency is low and no rate limit is active.
    pub fn is_latency_low(&self) -> bool {
        self.window.is_latency_low() && self.rate().is_infinite()
    }

    /// The rate limit in bytes per second, or infinity if there is none.
    pub fn rate(&self) -> f64 {
        self.throttle_rate_limit
            .rate()
            .min(self.server_rate_limit.rate())
            .max(MIN_BYTES_PER_SECOND)
    }

    /// The target size of a request.
    pub fn target_request_bytes(&self) -> usize {
        (self.window.target_request_bytes()).min((self.rate() / TARGET_CALLS_PER_SECOND) as usize)
    }

    pub fn record_sample(&mut self, start_time: Instant, now: Instant, sample: &AttemptSample) {
        let latency = now - start_time;
        let duration = (now - self.last_sample_time).min(latency + MAX_IDLE_GAP);
        self.last_sample_time = now;
        self.round.add_sample(duration, sample);
        self.server_rate_limit.record_sample(duration, sample);
        if sample.acknowledged_bytes == sample.sent_bytes {
            self.window
                .record_success(sample.acknowledged_bytes, latency);
        }
        // Only a call that started in this round reflects the previous adjustment.
        if start_time >= self.round_start_time && self.round.duration >= MIN_ROUND_DURATION {
            let round = std::mem::take(&mut self.round);
            self.round_start_time = now;
            let rate = self.rate();
            self.window.end_round(&round, rate);
            self.throttle_rate_limit.end_round(&round);
        }
    }
}
