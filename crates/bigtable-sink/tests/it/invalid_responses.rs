//! HTTP/2 responses that are not valid gRPC, from a scripted loopback server.

use bigtable_sink::{Error, KeySample, Result};

use crate::scripted_server::{Headers, ScriptedResponse, run_with_responses};

/// One `SampleRowKeysResponse` whose `row_key` is `k`, followed by status OK.
const VALID_RESPONSE: ScriptedResponse = ScriptedResponse {
    http_status: 200,
    headers: &[("content-type", "application/grpc")],
    body: b"\0\0\0\0\x03\x0a\x01k",
    trailers: &[("grpc-status", "0")],
};

const HTML_RESPONSE: ScriptedResponse = ScriptedResponse {
    http_status: 200,
    headers: &[("content-type", "text/html")],
    body: b"<html></html>",
    trailers: &[],
};

/// Calls `SampleRowKeys` on a server that sends `first_response` once and then `VALID_RESPONSE`.
/// Returns the result and the number of attempts.
fn sample_row_keys(first_response: ScriptedResponse) -> (Result<Vec<KeySample>>, usize) {
    run_with_responses([first_response, VALID_RESPONSE], |table| {
        table.sample_row_keys()
    })
}

#[test]
fn html_page_fails_without_retry() {
    for (http_status, expected) in [
        (200, "expected application/grpc"),
        (400, "HTTP status 400"),
        (401, "gcloud auth"),
        (403, "roles/bigtable.user"),
        (404, "HTTP status 404"),
    ] {
        let (result, attempt_count) = sample_row_keys(ScriptedResponse {
            http_status,
            ..HTML_RESPONSE
        });
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(attempt_count, 1, "{message}");
    }
}

#[test]
fn gateway_error_and_truncated_response_are_retried() {
    for response in [
        ScriptedResponse {
            http_status: 502,
            ..HTML_RESPONSE
        },
        ScriptedResponse {
            trailers: &[],
            ..VALID_RESPONSE
        },
        ScriptedResponse {
            body: b"\0\0\0\0\x03\x0a",
            ..VALID_RESPONSE
        },
    ] {
        let (result, attempt_count) = sample_row_keys(response);
        let keys: Vec<_> = result
            .unwrap()
            .into_iter()
            .map(|sample| sample.key)
            .collect();
        assert_eq!((keys, attempt_count), (vec![b"k".to_vec()], 2));
    }
}

#[test]
fn status_details_that_are_not_base64_are_ignored() {
    const NOT_FOUND: Headers = &[("grpc-status", "5"), ("grpc-status-details-bin", "!")];
    for response in [
        ScriptedResponse {
            headers: NOT_FOUND,
            ..VALID_RESPONSE
        },
        ScriptedResponse {
            trailers: NOT_FOUND,
            ..VALID_RESPONSE
        },
    ] {
        let (result, _) = sample_row_keys(response);
        assert!(matches!(result, Err(Error::NotFound { .. })), "{result:?}");
    }
}
