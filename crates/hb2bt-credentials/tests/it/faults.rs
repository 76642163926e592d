//! Retries and error reporting when the token server fails.

use hb2bt_credentials::Credentials;
use test_support::TokenFault::{Status, TruncatedBody};
use test_support::TokenServer;

use crate::{SHORT_LIFETIME_SECONDS, get_token, wait_until};

fn load_user_credentials(server: &TokenServer) -> Credentials {
    Credentials::from_file(server.write_credentials_file()).unwrap()
}

#[test]
fn transient_faults_are_retried() {
    let server = TokenServer::start();
    server.inject_faults(&[Status(503), TruncatedBody, Status(429)]);
    assert_eq!(
        get_token(&load_user_credentials(&server)).unwrap(),
        "token-1"
    );
}

#[test]
fn persistent_fault_is_classified_and_not_cached() {
    for (fault, is_transient) in [
        (Status(503), true),
        (TruncatedBody, true),
        (Status(400), false),
    ] {
        let server = TokenServer::start();
        let credentials = load_user_credentials(&server);
        server.inject_faults(&[fault; 100]);
        let error = get_token(&credentials).unwrap_err();
        assert_eq!(error.is_transient(), is_transient, "{error}");
        assert_eq!(
            error.to_string().contains("invalid_grant"),
            matches!(fault, Status(_)),
            "{error}"
        );

        server.inject_faults(&[]);
        assert_eq!(get_token(&credentials).unwrap(), "token-1");
    }
}

#[test]
fn cached_token_remains_valid_after_failed_refresh() {
    let server = TokenServer::with_lifetime(SHORT_LIFETIME_SECONDS);
    let credentials = load_user_credentials(&server);
    get_token(&credentials).unwrap();
    server.inject_faults(&[Status(503); 100]);
    let request_count = server.requests().len();
    wait_until(|| server.requests().len() > request_count);
    assert!(get_token(&credentials).unwrap().starts_with("token-"));
}

#[test]
fn errors_and_debug_output_contain_no_secret() {
    let server = TokenServer::start();
    let credentials = load_user_credentials(&server);
    server.inject_faults(&[Status(400); 100]);
    let error = get_token(&credentials).unwrap_err();
    server.inject_faults(&[]);
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let token = runtime.unwrap().block_on(credentials.token()).unwrap();
    let path_error = Credentials::from_file(server.authorized_user().to_string()).unwrap_err();

    let output = format!("{error} {error:?} {credentials:?} {token:?} {path_error} {path_error:?}");
    assert!(!output.contains("fake-refresh"), "{output}");
    assert!(!output.contains(token.secret()), "{output}");
}
