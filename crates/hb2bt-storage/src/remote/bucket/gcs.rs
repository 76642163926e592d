//! Builds the client for the XML API of Google Cloud Storage.

use std::sync::Arc;

use hb2bt_credentials::Credentials;
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder};
use object_store::{CredentialProvider, HeaderMap, HeaderValue};

use super::backend::open_bucket_backend;
use super::client::{create_client_options, create_no_retry_config};
use crate::Settings;
use crate::backend::Backend;
use crate::error::{BackendResult, ErrorKind};
use crate::url::Url;

pub(crate) fn open_gcs_backend(url: &Url) -> BackendResult<Box<dyn Backend>> {
    open_bucket_backend(url, build_store)
}

fn build_store(bucket: &str, settings: &Settings) -> BackendResult<GoogleCloudStorage> {
    let mut builder = GoogleCloudStorageBuilder::new();
    let mut options = create_client_options();
    let mut credentials = settings.google_credentials.clone();
    if let Some(host) = settings.get("STORAGE_EMULATOR_HOST") {
        let scheme = if host.contains("://") { "" } else { "http://" };
        builder = builder.with_base_url(&format!("{scheme}{}", host.trim_end_matches('/')));
        options = options.with_allow_http(true);
    } else if credentials.is_none() {
        credentials = Some(Credentials::from_application_default().map_err(ErrorKind::other)?);
    }
    if let Some(project) = credentials.as_ref().and_then(Credentials::quota_project) {
        let project = HeaderValue::from_str(project).map_err(|_| {
            ErrorKind::other(format!(
                "the quota project {project:?} is not a valid project ID"
            ))
        })?;
        let mut headers = HeaderMap::new();
        headers.insert("x-goog-user-project", project);
        options = options.with_default_headers(headers);
    }
    let store = builder
        .with_bucket_name(bucket)
        .with_client_options(options)
        .with_retry(create_no_retry_config())
        // Bulk deletes use the JSON API, which emulators of the XML API do not implement.
        .with_disable_bulk_delete(true)
        // Without a provider, `object_store` would search for credentials itself.
        .with_credentials(Arc::new(TokenProvider(credentials)))
        .build()?;
    Ok(store)
}

#[derive(Debug)]
struct TokenProvider(Option<Credentials>);

#[async_trait::async_trait]
impl CredentialProvider for TokenProvider {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let wrap_error = |cause| object_store::Error::Generic {
            store: "GCS",
            source: Box::new(cause),
        };
        let bearer = match &self.0 {
            Some(credentials) => credentials
                .token()
                .await
                .map_err(wrap_error)?
                .secret()
                .to_owned(),
            // Some emulators reject a request without a token, but none validates the token.
            None => "emulator".to_owned(),
        };
        Ok(Arc::new(GcpCredential { bearer }))
    }
}
