//! The rate limit that follows the server's `RateLimitInfo`: once per period, it scales the rate by
//! the server's factor.

use std::time::Duration;

use super::measurement::{AttemptSample, RoundStats};
use super::rate_limit_info::{FACTOR_RANGE, RateLimitInfo};

/// The first adjustment follows a measurement of this duration, or of the server's period if that
/// is shorter.
const INITIAL_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ServerRateLimit {
    rate: Option<f64>,
    /// The period of the last `RateLimitInfo` that was applied.
    period: Option<Duration>,
    /// The calls since the last adjustment.
    period_stats: RoundStats,
}

impl ServerRateLimit {
    pub fn rate(&self) -> f64 {
        self.rate.unwrap_or(f64::INFINITY)
    }

    pub fn record_sample(&mut self, duration: Duration, sample: &AttemptSample) {
        self.period_stats.add_sample(duration, sample);
        let period = sample
            .rate_limit_info
            .map(|rate_limit_info| rate_limit_info.period);
        let initial_period = period.map_or(INITIAL_PERIOD, |period| period.min(INITIAL_PERIOD));
        if sample.acknowledged_bytes == 0
            || self.period_stats.duration < self.period.unwrap_or(initial_period)
        {
            return;
        }
        let goodput = std::mem::take(&mut self.period_stats).goodput();
        self.period = period;
        self.rate = sample
            .rate_limit_info
            .and_then(|RateLimitInfo { factor, .. }| match self.rate {
                _ if factor < 1.0 => Some(factor * goodput.min(self.rate())),
                Some(rate) if rate < 2.0 * goodput => Some(factor * rate),
                // The maximum factor signals spare capacity, so a limit that is not binding is
                // removed.
                _ if factor >= *FACTOR_RANGE.end() => None,
                rate => rate.or(Some(factor * goodput)),
            });
    }
}
