//! Builds the client for Amazon S3 and S3-compatible stores.

use object_store::aws::{AmazonS3, AmazonS3Builder};

use super::backend::open_bucket_backend;
use super::client::{create_client_options, create_no_retry_config};
use crate::Settings;
use crate::backend::Backend;
use crate::error::{BackendResult, ErrorKind};
use crate::url::Url;

/// If none of these is set, `object_store` uses the role of the EC2 instance.
const IDENTITY_VARIABLES: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
];

pub(crate) fn open_s3_backend(url: &Url) -> BackendResult<Box<dyn Backend>> {
    open_bucket_backend(url, build_store)
}

fn build_store(bucket: &str, settings: &Settings) -> BackendResult<AmazonS3> {
    let endpoint = settings
        .get("AWS_ENDPOINT_URL_S3")
        .or(settings.get("AWS_ENDPOINT_URL"));
    if endpoint.is_some_and(|url| !url.contains("://")) {
        return Err(ErrorKind::other(
            "AWS_ENDPOINT_URL must start with https:// or http://",
        ));
    }
    let is_plain_http = endpoint.is_some_and(|url| url.starts_with("http://"));
    let has_explicit_identity = IDENTITY_VARIABLES
        .iter()
        .any(|name| settings.get(name).is_some());
    if !has_explicit_identity && settings.get("AWS_PROFILE").is_some() {
        return Err(ErrorKind::other(
            "AWS_PROFILE is set, but profiles are not read; \
             run `eval \"$(aws configure export-credentials --format env)\"` first",
        ));
    }
    let mut builder = AmazonS3Builder::new()
        .with_client_options(create_client_options().with_allow_http(is_plain_http))
        .with_retry(create_no_retry_config())
        .with_disable_bulk_delete(true)
        // The instance role's credentials must not be sent to an emulator or over plain HTTP.
        .with_skip_signature(is_plain_http && !has_explicit_identity);
    for (name, value) in settings.variables.iter() {
        if name.starts_with("AWS_")
            && let Ok(key) = name.to_ascii_lowercase().parse()
        {
            builder = builder.with_config(key, value);
        }
    }
    Ok(builder.with_bucket_name(bucket).build()?)
}
