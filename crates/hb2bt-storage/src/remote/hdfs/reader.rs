//! Ranged reads of an HDFS file.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs_native::file::FileReader;

use super::path::HdfsPath;
use crate::error::{BackendResult, ErrorKind};
use crate::remote::download::{Download, FileVersion, RangeResponse, RemoteFile};
use crate::remote::retry::RetryPolicy;

pub(super) fn create_download(path: &HdfsPath) -> Arc<Download> {
    Download::new(HdfsFile {
        path: path.clone(),
        cache: Mutex::default(),
    })
}

type OpenFileCache = tokio::sync::OnceCell<(FileVersion, FileReader)>;

/// Caches the file's block locations, and requests them again after a failure, because blocks move
/// and block tokens expire.
struct HdfsFile {
    path: HdfsPath,
    cache: Mutex<Arc<OpenFileCache>>,
}

impl HdfsFile {
    fn lock_cache(&self) -> MutexGuard<'_, Arc<OpenFileCache>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn open(&self) -> BackendResult<(FileVersion, FileReader)> {
        let HdfsPath { cluster, path } = &self.path;
        let client = cluster.get_client().await?;
        let status_before_open = client.get_file_info(path).await?;
        if status_before_open.isdir {
            return Err(ErrorKind::IsDirectory);
        }
        let reader = client.read(path).await?;
        // `FileReader` does not expose the modification time, so it is read before and after
        // opening.
        if client.get_file_info(path).await?.modification_time
            != status_before_open.modification_time
        {
            return Err(ErrorKind::Transient(
                "the file was replaced while it was being opened".to_owned(),
            ));
        }
        let version = FileVersion {
            size: reader.file_length() as u64,
            tag: status_before_open.modification_time.to_string(),
        };
        Ok((version, reader))
    }
}

impl RemoteFile for HdfsFile {
    fn retry_policy(&self) -> &RetryPolicy {
        &self.path.cluster.retry_policy
    }

    fn request_range(&self, range: Range<u64>) -> BoxFuture<'_, BackendResult<RangeResponse>> {
        Box::pin(async move {
            let cache = self.lock_cache().clone();
            let (version, reader) = cache.get_or_try_init(|| self.open()).await?;
            let body = match range.end.min(version.size).saturating_sub(range.start) {
                0 => stream::empty().boxed(),
                len => reader
                    .read_range_stream(range.start as usize, len as usize)
                    .err_into()
                    .boxed(),
            };
            let version = version.clone();
            Ok(RangeResponse { version, body })
        })
    }

    fn invalidate_cache(&self) {
        *self.lock_cache() = Arc::default();
    }
}
