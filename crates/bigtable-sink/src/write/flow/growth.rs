//! The growth curve that the latency window and the throttle rate limit share.

/// Returns the factor by which a limit grows in one round. The step starts at `initial_step` after
/// a decrease, and grows with each stable round until the factor is 2.
pub(super) fn compute_growth_factor(initial_step: f64, stable_round_count: u32) -> f64 {
    1.0 + (initial_step * 1.25_f64.powf(stable_round_count.into())).min(1.0)
}
