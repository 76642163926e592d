//! The kinds of fault, and the configuration of random fault injection.

use std::time::Duration;

use clap::ValueEnum;

/// A kind of fault that can be injected into a call.
///
/// When a fault ends a call after execution, a read has sent some of its rows, and a write has been
/// applied completely but has reported only some of its results or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Fault {
    /// Fail with UNAVAILABLE before executing the call
    UnavailableBefore,
    /// Fail with UNAVAILABLE after executing the call
    UnavailableAfter,
    /// Fail with DEADLINE_EXCEEDED before executing the call
    DeadlineBefore,
    /// Fail with DEADLINE_EXCEEDED after executing the call
    DeadlineAfter,
    /// Fail with RESOURCE_EXHAUSTED before executing the call
    ExhaustedBefore,
    /// Fail with RESOURCE_EXHAUSTED after executing the call
    ExhaustedAfter,
    /// Return a transient error for some MutateRows entries, which may have been applied
    FailedEntries,
    /// Omit the results of some MutateRows entries, which may have been applied
    OmittedEntries,
    /// Fail with a RetryInfo delay, if the client sets that feature flag
    RetryInfo,
    /// Fail with UNAVAILABLE and a routing cookie, if the client sets that feature flag
    RoutingCookie,
    /// Send a graceful GOAWAY: open calls finish, and new calls need a new connection
    GoAway,
    /// Send GOAWAY and abort all calls on the connection, before or after executing the call
    Disconnect,
    /// Send RST_STREAM, before or after executing the call
    ResetStream,
    /// Send the response headers and then no data, before or after executing the call
    Stall,
    /// Fail a ReadRows call with UNAVAILABLE in the middle of a row
    BrokenRead,
    /// Send part of a row, then a reset_row chunk, then the complete row
    ResetRow,
}

/// The configuration of random fault injection. The default injects no faults.
#[derive(Clone, Debug, PartialEq)]
pub struct Faults {
    /// The probability, from 0 to 1, that a fault is injected into a call.
    pub probability: f64,
    /// The kinds of fault to select from. A call gets only a kind that applies to its method.
    pub kinds: Vec<Fault>,
    /// Whether table admin calls are exempt from faults, including those queued by
    /// [`Fake::inject_faults`](crate::Fake::inject_faults).
    pub exclude_admin_calls: bool,
    /// The retry delay that [`Fault::RetryInfo`] returns. The default is 50 ms.
    pub retry_delay: Duration,
    /// How long a [`Fault::Stall`] lasts unless the client cancels the call. The call then fails
    /// with DEADLINE_EXCEEDED. The default is ten minutes.
    pub stall_duration: Duration,
}

impl Default for Faults {
    fn default() -> Self {
        Self::only(0.0, [])
    }
}

impl Faults {
    /// Injects any kind of fault into each call with `probability`.
    pub fn all(probability: f64) -> Self {
        Self::only(probability, Fault::value_variants().iter().copied())
    }

    /// Injects one of `kinds` into each call with `probability`.
    pub fn only(probability: f64, kinds: impl IntoIterator<Item = Fault>) -> Self {
        Self {
            probability,
            kinds: kinds.into_iter().collect(),
            exclude_admin_calls: false,
            retry_delay: Duration::from_millis(50),
            stall_duration: Duration::from_secs(600),
        }
    }
}
