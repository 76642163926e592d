//! Downloads byte ranges of one version of a file, and resumes after a broken or idle response.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::sync::Semaphore;

use super::retry::RetryPolicy;
use super::task::spawn_and_wait;
use crate::error::{BackendResult, ErrorKind};

/// Limits concurrent downloads. Each uses a socket, and the process must work with a limit of 1,024
/// file descriptors.
static DOWNLOAD_PERMITS: Semaphore = Semaphore::const_new(256);

/// A remote file that supports ranged reads.
pub(super) trait RemoteFile: Send + Sync + 'static {
    fn retry_policy(&self) -> &RetryPolicy;

    /// Makes one request for the part of `range` that lies within the file, which may be empty.
    fn request_range(&self, range: Range<u64>) -> BoxFuture<'_, BackendResult<RangeResponse>>;

    /// Discards cached metadata of the file after a failed attempt.
    fn invalidate_cache(&self) {}
}

pub(super) struct RangeResponse {
    pub version: FileVersion,
    pub body: BoxStream<'static, BackendResult<Bytes>>,
}

#[derive(Clone, PartialEq)]
pub(super) struct FileVersion {
    pub size: u64,
    /// The ETag or modification time, which changes when the file is replaced.
    pub tag: String,
}

/// The buffers of a response body, in the order received.
pub(super) type BufferQueue = VecDeque<Bytes>;

/// Validates the file size before the response body is read.
type SizeCheck<'a> = &'a (dyn Fn(u64) -> BackendResult<()> + Sync);

pub(super) struct Download {
    file: Box<dyn RemoteFile>,
    initial_version: OnceLock<FileVersion>,
}

impl Download {
    pub fn new(file: impl RemoteFile) -> Arc<Self> {
        Arc::new(Self {
            file: Box::new(file),
            initial_version: OnceLock::new(),
        })
    }

    /// The file size, once the first response has arrived.
    pub fn size(&self) -> Option<u64> {
        self.initial_version.get().map(|version| version.size)
    }

    pub fn read_all(self: Arc<Self>, max_bytes: u64) -> BackendResult<Vec<u8>> {
        self.read_checked(0..max_bytes, move |size| {
            (size <= max_bytes)
                .then_some(())
                .ok_or(ErrorKind::TooLarge { max_bytes })
        })
    }

    pub fn read_exact(self: Arc<Self>, range: Range<u64>) -> BackendResult<Vec<u8>> {
        let required_size = range.end;
        self.read_checked(range, move |size| {
            (size >= required_size)
                .then_some(())
                .ok_or(ErrorKind::UnexpectedEof { required_size })
        })
    }

    fn read_checked(
        self: Arc<Self>,
        range: Range<u64>,
        check_size: impl Fn(u64) -> BackendResult<()> + Send + Sync + 'static,
    ) -> BackendResult<Vec<u8>> {
        let buffers = spawn_and_wait(async move { self.fetch_range(range, &check_size).await })?;
        let mut bytes = Vec::with_capacity(buffers.iter().map(Bytes::len).sum());
        for received in buffers {
            bytes.extend_from_slice(&received);
        }
        Ok(bytes)
    }

    /// Downloads the part of `range` that lies within the file, with retries.
    pub async fn fetch_range(
        &self,
        mut range: Range<u64>,
        check_size: SizeCheck<'_>,
    ) -> BackendResult<BufferQueue> {
        let _permit = DOWNLOAD_PERMITS.acquire().await;
        let mut buffers = BufferQueue::new();
        let mut retry_state = self.file.retry_policy().start_request();
        loop {
            let start = range.start;
            let Err(error) = self
                .try_fetch_range(&mut range, check_size, &mut buffers)
                .await
            else {
                return Ok(buffers);
            };
            self.file.invalidate_cache();
            if range.start > start {
                retry_state = self.file.retry_policy().start_request();
            }
            retry_state.sleep_before_retry(error).await?;
        }
    }

    /// Makes one attempt. Appends the received bytes to `buffers` and advances `remaining.start`,
    /// so that the next attempt resumes there.
    async fn try_fetch_range(
        &self,
        remaining: &mut Range<u64>,
        check_size: SizeCheck<'_>,
        buffers: &mut BufferQueue,
    ) -> BackendResult<()> {
        let retry_policy = self.file.retry_policy();
        let RangeResponse { version, mut body } = retry_policy
            .call_once(0, self.file.request_range(remaining.clone()))
            .await?;
        if *self.initial_version.get_or_init(|| version.clone()) != version {
            return Err(ErrorKind::ConcurrentModification);
        }
        check_size(version.size)?;
        let end = remaining.end.min(version.size).max(remaining.start);
        while let Some(received) = retry_policy.call_once(0, body.try_next()).await? {
            if received.len() as u64 > end - remaining.start {
                return Err(ErrorKind::other(
                    "the response is longer than the requested byte range",
                ));
            }
            remaining.start += received.len() as u64;
            buffers.push_back(received);
        }
        if remaining.start < end {
            return Err(ErrorKind::Transient(
                "the response ended before the requested byte range did".to_owned(),
            ));
        }
        Ok(())
    }
}
