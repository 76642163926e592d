//! The rate limit that responds to throttled calls: it drops to 90% of the measured goodput, and
//! then increases gradually.
//!
//! A status code does not tell overload from a random fault, but a decrease does: below the server's
//! capacity, overload ends and random faults continue. Their ratio is then remembered as the
//! background, and only failures in excess of it cause another decrease.

use super::growth::compute_growth_factor;
use super::measurement::RoundStats;

/// The fraction of calls that may fail in a healthy cluster, for example when tablets move.
const BASE_FAILURE_RATIO: f64 = 0.005;
const MAX_BACKGROUND_RATIO: f64 = 0.4;
/// The background is estimated from few calls, so this multiple of it is tolerated.
const BACKGROUND_TOLERANCE: f64 = 2.0;
/// The time constant of the decay of `background_ratio`, after which a decrease tests it again.
const BACKGROUND_DECAY_SECONDS: f64 = 60.0;
/// `background_ratio` is reset when it predicts this many failures and none occurs.
const MAX_ABSENT_FAILURES: f64 = 6.0;
/// The number of failures above the tolerated ratio that is still attributed to chance.
const MAX_EXCESS_FAILURES: f64 = 2.0;
/// After this many consecutive decreases that do not stop the failures, the limit is removed.
const MAX_INEFFECTIVE_DECREASES: u32 = 2;
/// The limit is also removed after this many, so that no sequence of failures keeps it at the minimum.
const MAX_DECREASES: u32 = 10;
/// For this time after the first decrease, the goodput can still reflect an earlier, higher capacity.
const SETTLING_SECONDS: f64 = 0.85;
/// The time constant of `average_goodput`.
const GOODPUT_AVERAGE_SECONDS: f64 = 2.0;
/// The goodput of a round with fewer calls counts as at least `MIN_GOODPUT_FRACTION` of the average.
const MIN_RELIABLE_CALL_COUNT: u32 = 8;
const MIN_GOODPUT_FRACTION: f64 = 0.7;

#[derive(Default)]
pub(super) struct ThrottleRateLimit {
    rate: Option<f64>,
    stable_round_count: u32,
    /// Throttled calls in excess of the tolerated ratio.
    excess_failures: f64,
    /// The fraction of calls that fail regardless of the load.
    background_ratio: f64,
    /// The calls in the consecutive rounds without a failure.
    clean_call_count: f64,
    average_goodput: Option<f64>,
    /// The rate at which the last decrease estimated the server to be saturated.
    saturation_rate: f64,
    /// The goodput of the round that caused the last decrease.
    decrease_goodput: f64,
    /// The number of consecutive decreases, between which the rate stayed below `saturation_rate`.
    decrease_count: u32,
    /// The number of those that lowered the goodput and did not stop the failures.
    ineffective_decrease_count: u32,
    /// The time and the calls since the first of the consecutive decreases.
    trial_seconds: f64,
    call_count: f64,
    throttled_call_count: f64,
}

impl ThrottleRateLimit {
    pub fn rate(&self) -> f64 {
        self.rate.unwrap_or(f64::INFINITY)
    }

    pub fn end_round(&mut self, round: &RoundStats) {
        // A total outage gives no information about capacity. The retry backoff handles it.
        if round.acknowledged_bytes == 0 {
            return;
        }
        let (call_count, throttled_call_count) = (
            f64::from(round.call_count),
            f64::from(round.throttled_call_count),
        );
        let (goodput, seconds) = (round.goodput(), round.duration.as_secs_f64());
        let average_goodput = self.average_goodput.get_or_insert(goodput);
        *average_goodput =
            goodput + (*average_goodput - goodput) * (-seconds / GOODPUT_AVERAGE_SECONDS).exp();
        let min_goodput = match round.call_count {
            ..MIN_RELIABLE_CALL_COUNT => MIN_GOODPUT_FRACTION * *average_goodput,
            _ => 0.0,
        };

        let tolerated_ratio = BASE_FAILURE_RATIO + BACKGROUND_TOLERANCE * self.background_ratio;
        self.excess_failures =
            (self.excess_failures + throttled_call_count - call_count * tolerated_ratio).max(0.0);
        self.background_ratio *= (-seconds / BACKGROUND_DECAY_SECONDS).exp();
        self.clean_call_count = if round.throttled_call_count == 0 {
            self.clean_call_count + call_count
        } else {
            0.0
        };
        if self.clean_call_count * self.background_ratio > MAX_ABSENT_FAILURES {
            self.background_ratio = 0.0;
        }
        self.trial_seconds += seconds;
        self.call_count += call_count;
        self.throttled_call_count += throttled_call_count;
        if self.excess_failures > MAX_EXCESS_FAILURES {
            self.decrease_rate(goodput, min_goodput);
        } else if round.throttled_call_count == 0 || self.excess_failures == 0.0 {
            let rate = self.rate() * compute_growth_factor(0.0004, self.stable_round_count);
            self.rate = Some(rate).filter(|&rate| rate < 4.0 * self.saturation_rate.max(goodput));
            self.stable_round_count = self.stable_round_count.saturating_add(1);
        }
    }

    fn decrease_rate(&mut self, goodput: f64, min_goodput: f64) {
        (self.excess_failures, self.stable_round_count) = (0.0, 0);
        if self.rate() < self.saturation_rate {
            // A saturated server keeps its goodput when the rate decreases.
            let is_ineffective =
                goodput < 0.95 * self.decrease_goodput && self.trial_seconds > SETTLING_SECONDS;
            self.ineffective_decrease_count += u32::from(is_ineffective);
            self.decrease_count += 1;
        } else {
            (self.decrease_count, self.ineffective_decrease_count) = (1, 0);
            (
                self.trial_seconds,
                self.call_count,
                self.throttled_call_count,
            ) = (0.0, 0.0, 0.0);
        }
        if self.ineffective_decrease_count == MAX_INEFFECTIVE_DECREASES
            || self.decrease_count == MAX_DECREASES
        {
            self.background_ratio =
                (self.throttled_call_count / self.call_count).min(MAX_BACKGROUND_RATIO);
            self.rate = None;
            return;
        }
        self.decrease_goodput = goodput;
        // The limit applies to all sent bytes, including those of the calls that fail at random.
        self.saturation_rate =
            (goodput.max(min_goodput) / (1.0 - self.background_ratio)).min(self.rate());
        self.rate = Some(0.9 * self.saturation_rate);
    }
}
