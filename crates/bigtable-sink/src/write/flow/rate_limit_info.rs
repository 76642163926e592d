//! The server's request to scale the write rate.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The range to which Google's own client clamps the factor.
pub(super) const FACTOR_RANGE: RangeInclusive<f64> = 0.7..=1.3;
const MAX_PERIOD: Duration = Duration::from_secs(60);

/// A validated `google.bigtable.v2.RateLimitInfo`.
#[derive(Clone, Copy, Debug)]
pub(in crate::write) struct RateLimitInfo {
    pub factor: f64,
    pub period: Duration,
}

impl RateLimitInfo {
    pub fn new(factor: f64, period: Duration) -> Option<Self> {
        (factor > 0.0 && !period.is_zero()).then(|| Self {
            factor: factor.clamp(*FACTOR_RANGE.start(), *FACTOR_RANGE.end()),
            period: period.min(MAX_PERIOD),
        })
    }
}
