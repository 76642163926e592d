//! Requests for one object key or key prefix.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};

use super::client::BucketClient;
use super::error::map_missing_bucket;
use crate::error::{BackendResult, ErrorKind, ignore_not_found};
use crate::remote::download::{FileVersion, RangeResponse, RemoteFile};
use crate::remote::retry::RetryPolicy;

/// A path in a bucket. The object need not exist.
#[derive(Clone)]
pub(super) struct Object {
    pub bucket: Arc<BucketClient>,
    pub path: Path,
}

impl Object {
    pub async fn head_object(&self) -> BackendResult<Option<ObjectMeta>> {
        if self.path.is_root() {
            return Ok(None);
        }
        let BucketClient {
            store,
            retry_policy,
        } = &*self.bucket;
        ignore_not_found(
            retry_policy
                .call(|| async { Ok(Some(store.head(&self.path).await?)) })
                .await,
        )
    }

    /// Lists one page of the keys below this path.
    async fn list_page(&self, options: PaginatedListOptions) -> BackendResult<PaginatedListResult> {
        let BucketClient {
            store,
            retry_policy,
        } = &*self.bucket;
        let prefix = (!self.path.is_root()).then(|| format!("{}/", self.path));
        let attempt = || async {
            Ok(store
                .list_paginated(prefix.as_deref(), options.clone())
                .await?)
        };
        retry_policy.call(attempt).await.map_err(map_missing_bucket)
    }

    /// Lists the objects below this path and, unless `recursive`, its subdirectories.
    pub async fn list_objects(
        &self,
        recursive: bool,
    ) -> BackendResult<(Vec<ObjectMeta>, BTreeSet<Path>)> {
        let (mut objects, mut directories) = (Vec::new(), BTreeSet::new());
        let mut options = PaginatedListOptions {
            delimiter: (!recursive).then(|| "/".into()),
            ..Default::default()
        };
        loop {
            let page = self.list_page(options.clone()).await?;
            objects.extend(page.result.objects);
            directories.extend(page.result.common_prefixes);
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                return Ok((objects, directories));
            }
        }
    }

    pub async fn is_directory(&self) -> BackendResult<bool> {
        let mut options = PaginatedListOptions {
            max_keys: Some(1),
            ..Default::default()
        };
        loop {
            let page = self.list_page(options.clone()).await?;
            if self.path.is_root() || !page.result.objects.is_empty() {
                return Ok(true);
            }
            // An empty page is not necessarily the last.
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                return Ok(false);
            }
        }
    }

    pub async fn delete(&self, path: Path) -> BackendResult<()> {
        let BucketClient {
            store,
            retry_policy,
        } = &*self.bucket;
        ignore_not_found(
            retry_policy
                .call(|| async { Ok(store.delete(&path).await?) })
                .await,
        )
    }

    /// Fails for the bucket root: a request without a key would list, create or delete the bucket.
    pub fn require_object_key(&self) -> BackendResult<()> {
        if self.path.is_root() {
            return Err(ErrorKind::other(
                "URL is a bucket root; specify a file in the bucket",
            ));
        }
        Ok(())
    }
}

impl RemoteFile for Object {
    fn retry_policy(&self) -> &RetryPolicy {
        &self.bucket.retry_policy
    }

    fn request_range(&self, range: Range<u64>) -> BoxFuture<'_, BackendResult<RangeResponse>> {
        let get_version = |object: &ObjectMeta| FileVersion {
            size: object.size,
            tag: object.e_tag.clone().unwrap_or_default(),
        };
        Box::pin(async move {
            self.require_object_key()?;
            let store = &self.bucket.store;
            let mut get_error = None;
            if !range.is_empty() {
                let options = GetOptions::new().with_range(Some(range.clone()));
                match store
                    .get_opts(&self.path, options)
                    .await
                    .map_err(ErrorKind::from)
                {
                    Ok(response) => {
                        let version = get_version(&response.meta);
                        let body = response.into_stream().err_into().boxed();
                        return Ok(RangeResponse { version, body });
                    }
                    // Stores reject a range that starts after the end of the object with differing
                    // errors. The HEAD request below distinguishes that case from other failures.
                    Err(error @ ErrorKind::Other(_)) => get_error = Some(error),
                    Err(error) => return Err(error),
                }
            }
            let head = store.head(&self.path).await.map_err(ErrorKind::from);
            match (head, get_error) {
                (Ok(object), Some(get_error)) if object.size > range.start => Err(get_error),
                (Err(ErrorKind::Other(_)), Some(get_error)) => Err(get_error),
                (head, _) => Ok(RangeResponse {
                    version: get_version(&head?),
                    body: stream::empty().boxed(),
                }),
            }
        })
    }
}
