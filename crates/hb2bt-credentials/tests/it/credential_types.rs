//! Each type of credentials file sends the requests that AIP-4111, 4113 and 4117 specify.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::*;
use hb2bt_credentials::Credentials;
use serde_json::{Value, json};
use test_support::{HttpRequest, Subprocess, TokenServer};

use crate::{SHORT_LIFETIME_SECONDS, assert_token_is_refreshed, get_token};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const ACCOUNT: &str = "loader@example.iam.gserviceaccount.com";

fn load_credentials(server: &TokenServer, file: &Value) -> Credentials {
    Credentials::from_file(server.write_file(file)).unwrap()
}

fn get_body(request: &HttpRequest) -> &str {
    str::from_utf8(&request.body).unwrap()
}

fn build_service_account_file(private_key: &str) -> Value {
    json!({
        "type": "service_account",
        "project_id": "example",
        "private_key_id": "key-1",
        "private_key": private_key,
        "client_email": ACCOUNT,
    })
}

fn build_external_account_file(server: &TokenServer) -> Value {
    json!({
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/q",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": server.url("/v1/token"),
        "credential_source": {"file": server.write_file(&"external-token")},
    })
}

fn build_impersonation_url(server: &TokenServer) -> String {
    server.url(&format!(
        "/v1/projects/-/serviceAccounts/{ACCOUNT}:generateAccessToken"
    ))
}

fn build_impersonated_file(server: &TokenServer) -> Value {
    json!({
        "type": "impersonated_service_account",
        "service_account_impersonation_url": build_impersonation_url(server),
        "source_credentials": server.authorized_user(),
    })
}

fn build_workforce_user_file(server: &TokenServer) -> Value {
    let mut file = server.authorized_user();
    file["type"] = json!("external_account_authorized_user");
    file["token_url"] = json!(server.url("/v1/oauthtoken"));
    file.as_object_mut().unwrap().remove("token_uri");
    file
}

#[test]
fn service_account_creates_self_signed_jwt() {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let der = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n");
    let jwt = get_token(&load_credentials(
        &TokenServer::start(),
        &build_service_account_file(&pem),
    ))
    .unwrap();

    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key())
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!(claims["iss"], ACCOUNT);
    assert_eq!(claims["scope"], SCOPE);
}

#[test]
fn malformed_private_key_is_not_echoed_in_error() {
    let single_line_pem = "-----BEGIN PRIVATE KEY----- MIIEvQ -----END PRIVATE KEY----- x\n";
    let credentials = load_credentials(
        &TokenServer::start(),
        &build_service_account_file(single_line_pem),
    );
    let error = get_token(&credentials).unwrap_err();
    assert!(
        error
            .to_string()
            .contains(": field private_key is not a valid PEM key; "),
        "{error}"
    );
    assert!(!error.is_transient());
}

#[test]
fn authorized_user_exchanges_refresh_token_once() {
    let server = TokenServer::start();
    let credentials = load_credentials(&server, &server.authorized_user());
    assert_eq!(get_token(&credentials).unwrap(), "token-1");
    assert_eq!(get_token(&credentials.clone()).unwrap(), "token-1");
    let [request] = &server.requests()[..] else {
        panic!("{:?}", server.requests())
    };
    assert!(get_body(request).contains(TokenServer::REFRESH_TOKEN));
}

#[test]
fn external_account_exchanges_subject_token() {
    let server = TokenServer::start();
    let credentials = load_credentials(&server, &build_external_account_file(&server));
    assert_eq!(get_token(&credentials).unwrap(), "token-1");
    assert!(get_body(&server.requests()[0]).contains("subject_token=external-token"));
}

#[test]
fn subject_token_is_read_from_url_executable_or_aws_keys() {
    let child =
        Subprocess::new(|| get_token(&Credentials::from_application_default().unwrap()).unwrap());
    let (server, provider) = (TokenServer::start(), TokenServer::start());
    let executable_output = server.write_file(&json!({
        "version": 1,
        "success": true,
        "token_type": "urn:ietf:params:oauth:token-type:jwt",
        "id_token": "printed-token",
    }));
    let url = json!({
        "url": provider.url("/token"),
        "format": {"type": "json", "subject_token_field_name": "access_token"},
    });
    let executable =
        json!({"executable": {"command": format!("/bin/cat {}", executable_output.display())}});
    let aws =
        json!({"environment_id": "aws1", "regional_cred_verification_url": provider.url("/")});
    for (source, expected_body) in [
        (url, "subject_token=token-1"),
        (executable, "subject_token=printed-token"),
        (aws, "AWS4-HMAC-SHA256"),
    ] {
        let mut file = build_external_account_file(&server);
        file["credential_source"] = source;
        let path = server.write_file(&file);
        let access_token = child.run_with_env([
            ("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap()),
            ("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "fake"),
            ("AWS_SECRET_ACCESS_KEY", "fake"),
        ]);
        let requests = server.requests();
        assert_eq!(access_token, format!("token-{}", requests.len()));
        assert!(
            get_body(requests.last().unwrap()).contains(expected_body),
            "{expected_body}"
        );
    }
}

#[test]
fn impersonation_returns_service_account_token() {
    let build_federated_file = |server: &TokenServer| {
        let mut file = build_external_account_file(server);
        file["service_account_impersonation_url"] = json!(build_impersonation_url(server));
        file
    };
    for file in [build_impersonated_file, build_federated_file] {
        let server = TokenServer::start();
        assert_eq!(
            get_token(&load_credentials(&server, &file(&server))).unwrap(),
            "token-2"
        );
        let request = &server.requests()[1];
        assert!(request.path.contains(ACCOUNT));
        assert_eq!(request.headers["authorization"], "Bearer token-1");
        assert!(get_body(request).contains(SCOPE));
    }
}

#[test]
fn tokens_are_refreshed_before_expiry() {
    std::thread::scope(|scope| {
        for file in [
            TokenServer::authorized_user,
            build_external_account_file,
            build_impersonated_file,
            build_workforce_user_file,
        ] {
            scope.spawn(move || {
                let server = TokenServer::with_lifetime(SHORT_LIFETIME_SECONDS);
                assert_token_is_refreshed(&load_credentials(&server, &file(&server)));
            });
        }
    });
}
