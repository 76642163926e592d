//! The wall clock, injected so that tests can control time.

use std::time::{SystemTime, UNIX_EPOCH};

/// Supplies the current time, which decides what a garbage-collection rule may have deleted.
pub trait Clock: Send + Sync {
    /// The current time in epoch milliseconds.
    fn now_millis(&self) -> i64;
}

/// The operating system's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now_millis(&self) -> i64 {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
        elapsed.unwrap_or_default().as_millis() as i64
    }
}
