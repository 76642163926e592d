//! The search order of Application Default Credentials. The metadata server is always a mock.

use std::fs;
use std::path::Path;

use hb2bt_credentials::Credentials;
use serde_json::json;
use tempfile::TempDir;
use test_support::{Subprocess, TokenFault, TokenServer};

use crate::{SHORT_LIFETIME_SECONDS, assert_token_is_refreshed, get_token};

const FILE_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const GCLOUD_FILE: &str = "application_default_credentials.json";

fn format_token_and_quota_project() -> String {
    let output = Credentials::from_application_default().and_then(|credentials| {
        let project = credentials.quota_project().unwrap_or("none");
        Ok(format!("{} {project}", get_token(&credentials)?))
    });
    output.unwrap_or_else(|error| error.to_string())
}

struct TestEnvironment {
    child: Subprocess,
    home: TempDir,
    metadata: TokenServer,
}

impl TestEnvironment {
    fn new(child_function: fn() -> String) -> Self {
        Self {
            child: Subprocess::new(child_function),
            home: TempDir::new().unwrap(),
            metadata: TokenServer::with_lifetime(SHORT_LIFETIME_SECONDS),
        }
    }

    /// Writes a gcloud credentials file in `directory` below the home directory, and returns its
    /// path.
    fn write_credentials(&self, directory: &str, contents: &str) -> String {
        let path = self.home.path().join(directory).join(GCLOUD_FILE);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    fn run_child(&self, variables: &[(&str, &str)]) -> String {
        let (home, host) = (self.home.path().to_str().unwrap(), self.metadata.host());
        let base_variables = [("HOME", home), ("GCE_METADATA_HOST", &host)];
        self.child
            .run_with_env([&base_variables, variables].concat())
    }
}

fn get_parent_directory(file: &str) -> &str {
    Path::new(file).parent().unwrap().to_str().unwrap()
}

#[test]
fn credential_sources_are_searched_in_order() {
    let environment = TestEnvironment::new(format_token_and_quota_project);
    assert_eq!(
        environment.run_child(&[(FILE_VARIABLE, "")]),
        "token-1 none"
    );
    let request = &environment.metadata.requests()[0];
    assert_eq!(
        request.path,
        "/computeMetadata/v1/instance/service-accounts/default/token"
    );
    assert_eq!(request.headers["metadata-flavor"], "Google");

    let server = TokenServer::start();
    let write_user_file = |directory: &str| {
        let mut file = server.authorized_user();
        file["quota_project_id"] = json!(directory);
        environment.write_credentials(directory, &file.to_string())
    };
    let (_, cloudsdk_file, explicit_file) = (
        write_user_file(".config/gcloud"),
        write_user_file("moved"),
        write_user_file("named"),
    );
    let mut variables = Vec::new();
    assert_eq!(environment.run_child(&variables), "token-1 .config/gcloud");
    variables.push(("CLOUDSDK_CONFIG", get_parent_directory(&cloudsdk_file)));
    assert_eq!(environment.run_child(&variables), "token-2 moved");
    variables.push((FILE_VARIABLE, &explicit_file));
    assert_eq!(environment.run_child(&variables), "token-3 named");
    variables.push(("GOOGLE_CLOUD_QUOTA_PROJECT", "billed"));
    assert_eq!(environment.run_child(&variables), "token-4 billed");
}

#[test]
fn invalid_file_does_not_fall_back_to_another_identity() {
    let environment = TestEnvironment::new(format_token_and_quota_project);
    let assert_rejected = |path: &str, variables: &[(&str, &str)]| {
        let output = environment.run_child(variables);
        let expected = format!("cannot use the Google credentials from {path}: ");
        assert!(output.starts_with(&expected), "{output}");
    };
    let invalid_contents = [
        "",
        "[]",
        r#"{"type":"new_kind"}"#,
        r#"{"type":"service_account"}"#,
    ];
    for contents in invalid_contents {
        assert_rejected(
            &environment.write_credentials(".config/gcloud", contents),
            &[],
        );
    }
    let link = environment.write_credentials(".config/gcloud", "");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("gone", &link).unwrap();
    assert_rejected(&link, &[]);
    fs::remove_file(&link).unwrap();

    environment.write_credentials(
        ".config/gcloud",
        &environment.metadata.authorized_user().to_string(),
    );
    for contents in invalid_contents {
        let path = environment.write_credentials("other", contents);
        assert_rejected(&path, &[(FILE_VARIABLE, &path)]);
        assert_rejected(&path, &[("CLOUDSDK_CONFIG", get_parent_directory(&path))]);
    }
    assert_rejected("/no/such/file", &[(FILE_VARIABLE, "/no/such/file")]);
    assert!(environment.metadata.requests().is_empty());
}

#[test]
fn metadata_server_tokens_are_refreshed() {
    let environment = TestEnvironment::new(|| {
        assert_token_is_refreshed(&Credentials::from_application_default().unwrap());
        "renewed".to_owned()
    });
    environment
        .metadata
        .inject_faults(&[TokenFault::Status(503)]);
    assert_eq!(environment.run_child(&[]), "renewed");
}

#[test]
fn missing_credentials_error_suggests_gcloud_login() {
    let environment = TestEnvironment::new(format_token_and_quota_project);
    environment.metadata.inject_faults(&[TokenFault::Stall]);
    let output = environment.run_child(&[]);
    assert!(
        output.starts_with("no Google credentials were found"),
        "{output}"
    );
    assert!(output.contains("gcloud auth application-default login"));
}

#[test]
fn metadata_server_that_is_starting_is_retried() {
    let environment = TestEnvironment::new(format_token_and_quota_project);
    let mut faults = vec![TokenFault::Status(503); 8];
    environment.metadata.inject_faults(&faults);
    assert_eq!(environment.run_child(&[]), "token-1 none");
    faults.push(TokenFault::Stall);
    environment.metadata.inject_faults(&faults);
    assert_eq!(
        environment.run_child(&[("KUBERNETES_SERVICE_HOST", "127.0.0.1")]),
        "token-2 none"
    );
}
