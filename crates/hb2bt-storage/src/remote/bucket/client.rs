//! The client of one bucket, and the options that GCS and S3 share.

use std::time::Duration;

use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};

use crate::remote::retry::RetryPolicy;

pub(super) trait Store: ObjectStore + PaginatedListStore + MultipartStore {}

impl<T: ObjectStore + PaginatedListStore + MultipartStore> Store for T {}

pub(super) struct BucketClient {
    pub store: Box<dyn Store>,
    pub retry_policy: RetryPolicy,
}

/// Disables the request timeout, because [`RetryPolicy`] applies its own.
pub(super) fn create_client_options() -> ClientOptions {
    ClientOptions::new()
        .with_timeout_disabled()
        .with_pool_max_idle_per_host(128)
        // S3 closes a connection that has been idle for about 20 seconds.
        .with_pool_idle_timeout(Duration::from_secs(15))
}

pub(super) fn create_no_retry_config() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}
