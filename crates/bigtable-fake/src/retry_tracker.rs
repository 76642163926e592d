//! Tracks the retry hints returned to clients, so that the fake can count retries that ignore them.
//!
//! A request is identified as a retry if its method and bytes equal those of a failed request.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;

use crate::method::Method;

pub const COOKIE_HEADER: &str = "x-goog-cbt-cookie-routing";

/// Maximum number of tracked requests, which bounds memory use when clients do not retry.
const MAX_TRACKED_REQUESTS: usize = 256;

/// An instruction for the retry of a failed request.
pub enum RetryHint {
    /// The retry must send this routing cookie.
    RoutingCookie(u64),
    /// The retry must not arrive before this time.
    NotBefore(Instant),
}

#[derive(Default)]
pub struct RetryTracker(VecDeque<(Method, Bytes, RetryHint)>);

impl RetryTracker {
    pub fn record_hint(&mut self, method: Method, request: Bytes, hint: RetryHint) {
        if self.0.len() == MAX_TRACKED_REQUESTS {
            self.0.pop_front();
        }
        self.0.push_back((method, request, hint));
    }

    /// Removes and returns the hint that `request` received, or returns `None` if it is not a
    /// retry.
    pub fn take_hint(&mut self, method: Method, request: &Bytes) -> Option<RetryHint> {
        let index = self
            .0
            .iter()
            .position(|failed| failed.0 == method && failed.1 == request)?;
        self.0.remove(index).map(|(_, _, hint)| hint)
    }
}
