//! Flow control: limits on the bytes in flight and on the write rate.
//!
//! Three independent controls each respond to one signal: `LatencyWindow` to latency,
//! `ThrottleRateLimit` to throttled calls, and `ServerRateLimit` to the server's `RateLimitInfo`.
//! None of them reads a clock or sleeps, so they are tested in simulated time.

mod controller;
mod growth;
#[cfg(test)]
mod job_simulation;
mod latency_window;
mod measurement;
mod rate_limit_info;
mod server_rate_limit;
#[cfg(test)]
mod simulation;
mod throttle_rate_limit;

pub(super) use controller::{FlowController, TARGET_CALLS_PER_SECOND};
pub(super) use measurement::AttemptSample;
pub(super) use rate_limit_info::RateLimitInfo;
