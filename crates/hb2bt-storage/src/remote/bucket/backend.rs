//! Implements [`Backend`] for a path in a bucket.

use std::ops::Range;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::client::{BucketClient, Store};
use super::object::Object;
use super::upload::Upload;
use crate::backend::{Backend, BackendReader, BackendWriter};
use crate::error::{BackendResult, ErrorKind};
use crate::remote::download::Download;
use crate::remote::read_ahead::ReadAheadReader;
use crate::remote::retry::RetryPolicy;
use crate::remote::task::spawn_and_wait;
use crate::url::Url;
use crate::{Entry, Settings, WriteOptions};

/// Hadoop's older connectors mark the directory `x` with an empty object named `x_$folder$`.
const DIRECTORY_MARKER_SUFFIX: &str = "_$folder$";
const MAX_CONCURRENT_DELETES: usize = 16;
/// S3's limit on the size of an object that one request copies.
const MAX_COPY_BYTES: u64 = 5_000_000_000;

/// Returns the backend of `url`. `build_store` runs only on the first use of the bucket.
pub(super) fn open_bucket_backend<S: Store>(
    url: &Url,
    build_store: impl FnOnce(&str, &Settings) -> BackendResult<S>,
) -> BackendResult<Box<dyn Backend>> {
    let settings = url.settings.resolve();
    let bucket = settings.get_or_create_client(url.scheme.as_str(), &url.authority, || {
        Ok(BucketClient {
            store: Box::new(build_store(&url.authority, settings)?),
            retry_policy: RetryPolicy::new(settings)?,
        })
    })?;
    // `Path::from` would percent-encode some characters.
    let path = Path::parse(&url.key).map_err(ErrorKind::other)?;
    Ok(Box::new(Object { bucket, path }))
}

fn get_file_name(path: &Path) -> &str {
    path.filename().unwrap_or_default()
}

fn convert_object_meta(object: &ObjectMeta) -> Entry {
    let etag = object.e_tag.as_deref().map(|etag| etag.trim_matches('"'));
    Entry {
        etag: etag.filter(|etag| !etag.is_empty()).map(str::to_owned),
        ..Entry::new_file(
            get_file_name(&object.location),
            object.size,
            object.last_modified.into(),
        )
    }
}

impl Backend for Object {
    fn list(&self) -> BackendResult<Vec<Entry>> {
        let this = self.clone();
        let (objects, directories) = spawn_and_wait(async move { this.list_objects(false).await })?;
        // The usual directory marker is `x/`. It is listed in `x` itself, without its slash.
        let is_marker = |object: &ObjectMeta| {
            let path = &object.location;
            let is_directory_name = directories.contains(path)
                || get_file_name(path).ends_with(DIRECTORY_MARKER_SUFFIX);
            *path == self.path || (object.size == 0 && is_directory_name)
        };
        let files = objects.iter().filter(|object| !is_marker(object));
        let directories = directories
            .iter()
            .map(|path| Entry::new_directory(get_file_name(path)));
        Ok(files.map(convert_object_meta).chain(directories).collect())
    }

    fn stat(&self) -> BackendResult<Entry> {
        let this = self.clone();
        spawn_and_wait(async move {
            let metadata = this.head_object().await?;
            if metadata.as_ref().is_none_or(|object| object.size == 0)
                && this.is_directory().await?
            {
                return Ok(Entry::new_directory(get_file_name(&this.path)));
            }
            metadata
                .as_ref()
                .map(convert_object_meta)
                .ok_or(ErrorKind::NotFound)
        })
    }

    fn read(&self, max_bytes: u64) -> BackendResult<Vec<u8>> {
        Download::new(self.clone()).read_all(max_bytes)
    }

    fn open_reader(&self, range: Range<u64>, buffer_bytes: usize) -> Box<dyn BackendReader> {
        Box::new(ReadAheadReader::start(
            Download::new(self.clone()),
            range,
            buffer_bytes,
        ))
    }

    fn create(&self, options: WriteOptions) -> BackendResult<Box<dyn BackendWriter>> {
        Ok(Box::new(Upload::start(self.clone(), options)?))
    }

    fn remove(&self) -> BackendResult<()> {
        self.require_object_key()?;
        let this = self.clone();
        spawn_and_wait(async move { this.delete(this.path.clone()).await })
    }

    fn remove_empty_directory(&self) -> BackendResult<()> {
        Ok(())
    }

    fn rename_descendant(&self, from: &str, to: &str) -> BackendResult<bool> {
        let [source, target] = [from, to].map(|relative| {
            let path = Path::parse(format!("{}/{relative}", self.path));
            let bucket = self.bucket.clone();
            path.map(|path| Object { bucket, path })
                .map_err(ErrorKind::other)
        });
        let (source, target) = (source?, target?);
        spawn_and_wait(async move {
            let size = source.head_object().await?.ok_or(ErrorKind::NotFound)?.size;
            if size > MAX_COPY_BYTES {
                return Ok(false);
            }
            let BucketClient {
                store,
                retry_policy,
            } = &*source.bucket;
            let attempt = || async { Ok(store.copy(&source.path, &target.path).await?) };
            retry_policy.call_with_body(size as usize, attempt).await?;
            // A store that ignores the copy header creates an empty object.
            if target.head_object().await?.map(|it| it.size) != Some(size) {
                return Ok(false);
            }
            source.delete(source.path.clone()).await.map(|()| true)
        })
    }

    fn remove_all(&self) -> BackendResult<()> {
        let this = self.clone();
        spawn_and_wait(async move {
            let (objects, _) = this.list_objects(true).await?;
            stream::iter(objects)
                .map(|object| this.delete(object.location))
                .buffer_unordered(MAX_CONCURRENT_DELETES)
                .try_collect::<()>()
                .await
        })?;
        self.remove()
    }
}
