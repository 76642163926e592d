//! The inputs of flow control: one sample per attempt, and their totals per round.

use std::time::Duration;

use super::rate_limit_info::RateLimitInfo;

/// The measurements of one `MutateRows` attempt.
pub(in crate::write) struct AttemptSample {
    pub sent_bytes: usize,
    pub acknowledged_bytes: usize,
    pub is_throttled: bool,
    pub rate_limit_info: Option<RateLimitInfo>,
}

/// The totals of the calls that ended in one interval of at least one round trip.
#[derive(Default)]
pub(super) struct RoundStats {
    pub duration: Duration,
    pub acknowledged_bytes: usize,
    pub call_count: u32,
    pub throttled_call_count: u32,
}

impl RoundStats {
    pub fn add_sample(&mut self, duration: Duration, sample: &AttemptSample) {
        self.duration += duration;
        self.acknowledged_bytes += sample.acknowledged_bytes;
        self.call_count += 1;
        self.throttled_call_count += u32::from(sample.is_throttled);
    }

    /// The acknowledged bytes per second.
    pub fn goodput(&self) -> f64 {
        self.acknowledged_bytes as f64 / self.duration.as_secs_f64()
    }
}
