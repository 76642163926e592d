//! NameNode calls for one HDFS path.

use std::sync::Arc;

use hdfs_native::client::FileStatus;
use hdfs_native::{Client, HdfsError};

use super::cluster::ClusterClient;
use crate::error::BackendResult;
use crate::remote::task::spawn_and_wait;

/// A path in a cluster. The file or directory need not exist.
#[derive(Clone)]
pub(super) struct HdfsPath {
    pub cluster: Arc<ClusterClient>,
    pub path: String,
}

impl HdfsPath {
    /// Runs an idempotent NameNode call with retries, and blocks until it ends.
    pub fn call<T, F>(
        &self,
        attempt: impl Fn(Client, String) -> F + Send + Sync + 'static,
    ) -> BackendResult<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, HdfsError>> + Send,
    {
        let Self { cluster, path } = self.clone();
        spawn_and_wait(async move {
            let attempt =
                || async { Ok(attempt(cluster.get_client().await?.clone(), path.clone()).await?) };
            cluster.retry_policy.call(attempt).await
        })
    }

    pub fn get_status(&self) -> BackendResult<FileStatus> {
        self.call(|client, path| async move { client.get_file_info(&path).await })
    }

    pub fn delete(&self, recursive: bool) -> BackendResult<()> {
        self.call(
            move |client, path| async move { client.delete(&path, recursive).await.map(drop) },
        )
    }
}
