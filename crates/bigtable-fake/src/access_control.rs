//! Simulated outages, authentication, authorization and rejected row keys.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tonic::{Code, Status};

/// The settings that make the fake reject otherwise valid calls. A test can change them at run
/// time.
#[derive(Default)]
pub struct AccessControl {
    pub outage: bool,
    pub permission_denied: bool,
    pub token: Option<String>,
    pub rejected_rows: BTreeSet<Vec<u8>>,
    /// The status of each method's next calls, and the number of calls that still receive it.
    pub method_failures: BTreeMap<String, (Status, usize)>,
    /// The code that `MutateRows` reports for every entry.
    pub entry_failure: Option<Code>,
    pub rejects_rate_limit_flags: bool,
    /// The delay between the reset of the next write call and its execution.
    pub late_write_delay: Option<Duration>,
}

impl AccessControl {
    /// Returns the status that a test has scheduled for the next call of `method`, if any.
    pub fn check_method(&mut self, method: &str) -> Result<(), Status> {
        match self.method_failures.get_mut(method) {
            Some((status, remaining_count @ 1..)) => {
                *remaining_count -= 1;
                Err(status.clone())
            }
            _ => Ok(()),
        }
    }

    /// Returns an error if an outage, the bearer token in `headers` or a denied permission fails
    /// the call.
    pub fn authorize_call(&self, headers: &http::HeaderMap) -> Result<(), Status> {
        if self.outage {
            return Err(Status::unavailable(
                "simulated outage: the service is unavailable",
            ));
        }
        let bearer_token = headers
            .get("authorization")
            .and_then(|value| value.to_str().ok());
        let bearer_token = bearer_token.and_then(|value| value.strip_prefix("Bearer "));
        if self.token.is_some() && bearer_token != self.token.as_deref() {
            return Err(Status::unauthenticated(
                "the authorization header does not contain the required bearer token",
            ));
        }
        if self.permission_denied {
            return Err(Status::permission_denied(
                "simulated denial: the caller does not have the required permission",
            ));
        }
        Ok(())
    }
}
