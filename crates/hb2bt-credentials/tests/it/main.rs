//! Tests of the credentials against a mock token server on loopback.

mod credential_types;
mod faults;
mod search_order;

use std::time::{Duration, Instant};

use hb2bt_credentials::{Credentials, Result};

/// Requests a token on a new runtime, which is dropped before the function returns.
fn get_token(credentials: &Credentials) -> Result<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let token = runtime.unwrap().block_on(credentials.token())?;
    Ok(token.secret().to_owned())
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "condition is still false after 60 s"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A token lifetime that triggers a refresh after one or two seconds.
const SHORT_LIFETIME_SECONDS: u64 = 242;

fn assert_token_is_refreshed(credentials: &Credentials) {
    let first = get_token(credentials).unwrap();
    wait_until(|| get_token(credentials).unwrap() != first);
}
