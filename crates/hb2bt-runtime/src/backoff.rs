//! Exponential backoff with jitter.

use std::time::Duration;

/// The delays between the attempts of one request. The caller sleeps, and decides when to stop.
///
/// The upper bound of a delay starts at `initial_delay` and doubles with each retry, up to
/// `max_delay`. Each delay is uniformly distributed between half of its bound and the bound.
#[derive(Clone, Debug)]
pub struct Backoff {
    initial_delay: Duration,
    max_delay: Duration,
    retry_count: u32,
    random: fn() -> f64,
}

impl Backoff {
    /// Creates the backoff of a request that has not failed yet.
    pub const fn new(initial_delay: Duration, max_delay: Duration) -> Self {
        Self {
            initial_delay,
            max_delay,
            retry_count: 0,
            random: fastrand::f64,
        }
    }

    /// Takes the jitter from `random`, which must return values in `0.0..=1.0`.
    #[must_use]
    pub const fn with_random(self, random: fn() -> f64) -> Self {
        Self { random, ..self }
    }

    /// Replaces `initial_delay` and keeps the retry count, for errors that need longer delays.
    pub fn set_initial_delay(&mut self, initial_delay: Duration) {
        self.initial_delay = initial_delay;
    }

    /// Counts one retry, and returns the delay before it.
    pub fn next_delay(&mut self) -> Duration {
        let factor = 2_u32.saturating_pow(self.retry_count);
        self.retry_count = self.retry_count.saturating_add(1);
        let half_bound = self
            .initial_delay
            .saturating_mul(factor)
            .min(self.max_delay)
            / 2;
        half_bound + half_bound.mul_f64((self.random)())
    }

    /// The number of [`next_delay`](Self::next_delay) calls since creation or the last reset.
    pub fn retry_count(&self) -> u32 {
        self.retry_count
    }

    /// Restarts at `initial_delay`, typically because the request has made progress.
    pub fn reset(&mut self) {
        self.retry_count = 0;
    }
}
