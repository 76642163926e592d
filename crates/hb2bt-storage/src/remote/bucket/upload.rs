//! Uploads an object, with a single PUT if it is small and as a multipart upload otherwise.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use bytes::Bytes;
use hb2bt_runtime::Task;
use object_store::multipart::PartId;
use object_store::{MultipartId, PutMode, PutPayload};

use super::client::BucketClient;
use super::error::{convert_completion_error, map_missing_bucket};
use super::object::Object;
use crate::WriteOptions;
use crate::backend::BackendWriter;
use crate::error::{BackendResult, ErrorKind};
use crate::remote::download::Download;
use crate::remote::task::spawn_and_wait;

/// The minimum part size of S3 and GCS.
const MIN_PART_BYTES: usize = 5 << 20;
/// An object has at most 10,000 parts, so the part size grows by `MIN_PART_BYTES` after this many
/// parts. The maximum object size is then 2 TB.
const PARTS_PER_SIZE_STEP: usize = 125;
const MAX_PENDING_PARTS: usize = 2;
/// Completing an upload can take minutes, so it gets the timeout of a request body of this size.
const COMPLETION_EQUIVALENT_BYTES: usize = 8 << 20;
const ABORT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Upload {
    object: Object,
    overwrite: bool,
    size: u64,
    buffer: Vec<u8>,
    /// `Some` while a multipart upload is neither completed nor aborted.
    multipart_id: Option<MultipartId>,
    uploaded_parts: Vec<PartId>,
    pending_parts: VecDeque<Task<BackendResult<PartId>>>,
}

impl Upload {
    pub fn start(object: Object, options: WriteOptions) -> BackendResult<Self> {
        object.require_object_key()?;
        let target = object.clone();
        if !options.overwrite
            && spawn_and_wait(async move { target.head_object().await })?.is_some()
        {
            return Err(ErrorKind::AlreadyExists);
        }
        Ok(Self {
            object,
            overwrite: options.overwrite,
            size: 0,
            buffer: Vec::new(),
            multipart_id: None,
            uploaded_parts: Vec::new(),
            pending_parts: VecDeque::new(),
        })
    }

    fn next_part_index(&self) -> usize {
        self.uploaded_parts.len() + self.pending_parts.len()
    }

    fn part_bytes(&self) -> usize {
        MIN_PART_BYTES * (1 + self.next_part_index() / PARTS_PER_SIZE_STEP)
    }

    fn send_part(&mut self) -> BackendResult<()> {
        let multipart_id = match &self.multipart_id {
            Some(multipart_id) => multipart_id.clone(),
            None => self
                .multipart_id
                .insert(self.create_multipart_upload()?)
                .clone(),
        };
        self.wait_for_parts(MAX_PENDING_PARTS - 1)?;
        let (Object { bucket, path }, index) = (self.object.clone(), self.next_part_index());
        let part = PutPayload::from(mem::take(&mut self.buffer));
        self.pending_parts
            .push_back(hb2bt_runtime::spawn(async move {
                let attempt = || async {
                    Ok(bucket
                        .store
                        .put_part(&path, &multipart_id, index, part.clone())
                        .await?)
                };
                bucket
                    .retry_policy
                    .call_with_body(part.content_length(), attempt)
                    .await
            })?);
        Ok(())
    }

    fn create_multipart_upload(&self) -> BackendResult<MultipartId> {
        let Object { bucket, path } = self.object.clone();
        spawn_and_wait(async move {
            let attempt = || async { Ok(bucket.store.create_multipart(&path).await?) };
            bucket
                .retry_policy
                .call(attempt)
                .await
                .map_err(map_missing_bucket)
        })
    }

    fn wait_for_parts(&mut self, max_pending_count: usize) -> BackendResult<()> {
        let excess_count = self.pending_parts.len().saturating_sub(max_pending_count);
        for part in self.pending_parts.drain(..excess_count) {
            self.uploaded_parts
                .push(part.wait()?.map_err(map_missing_upload)?);
        }
        Ok(())
    }

    fn put_object(&mut self) -> BackendResult<()> {
        let bytes = Bytes::from(mem::take(&mut self.buffer));
        let mode = if self.overwrite {
            PutMode::Overwrite
        } else {
            PutMode::Create
        };
        let (Object { bucket, path }, body) = (self.object.clone(), bytes.clone());
        let (result, attempt_count) = spawn_and_wait(async move {
            let BucketClient {
                store,
                retry_policy,
            } = &*bucket;
            let mut attempt_count = 0;
            let attempt = || {
                attempt_count += 1;
                async {
                    Ok(store
                        .put_opts(&path, body.clone().into(), mode.clone().into())
                        .await?)
                }
            };
            Ok((
                retry_policy.call_with_body(body.len(), attempt).await,
                attempt_count,
            ))
        })?;
        match result {
            // An earlier attempt may have succeeded although its response was lost.
            Err(ErrorKind::AlreadyExists) if attempt_count > 1 => {
                match Download::new(self.object.clone()).read_all(bytes.len() as u64) {
                    Ok(stored_bytes) if stored_bytes == bytes => Ok(()),
                    Ok(_) | Err(ErrorKind::TooLarge { .. }) => Err(ErrorKind::AlreadyExists),
                    Err(error) => Err(error),
                }
            }
            other => other.map(drop).map_err(map_missing_bucket),
        }
    }
}

fn map_missing_upload(error: ErrorKind) -> ErrorKind {
    match error {
        ErrorKind::NotFound => ErrorKind::other(
            "the multipart upload no longer exists on the server; write the file again",
        ),
        other => other,
    }
}

impl BackendWriter for Upload {
    fn write(&mut self, mut bytes: &[u8]) -> BackendResult<()> {
        self.size += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.buffer.len() == self.part_bytes() {
                self.send_part()?;
                self.buffer.reserve_exact(self.part_bytes());
            }
            let (head, tail) =
                bytes.split_at(bytes.len().min(self.part_bytes() - self.buffer.len()));
            self.buffer.extend_from_slice(head);
            bytes = tail;
        }
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> BackendResult<()> {
        let Some(multipart_id) = self.multipart_id.clone() else {
            return self.put_object();
        };
        self.send_part()?;
        self.wait_for_parts(0)?;
        let (object, parts) = (self.object.clone(), mem::take(&mut self.uploaded_parts));
        let (size, overwrite) = (self.size, self.overwrite);
        spawn_and_wait(async move {
            let BucketClient {
                store,
                retry_policy,
            } = &*object.bucket;
            let previous = object.head_object().await?;
            // GCS accepts no precondition on completion, so check again immediately before it.
            if previous.is_some() && !overwrite {
                return Err(ErrorKind::AlreadyExists);
            }
            let attempt = || async {
                let completion =
                    store.complete_multipart(&object.path, &multipart_id, parts.clone());
                completion.await.map_err(convert_completion_error)
            };
            match retry_policy
                .call_with_body(COMPLETION_EQUIVALENT_BYTES, attempt)
                .await
            {
                // An earlier attempt may have succeeded although its response was lost.
                Err(ErrorKind::NotFound) => match object.head_object().await? {
                    Some(current)
                        if current.size == size && Some(&current) != previous.as_ref() =>
                    {
                        Ok(())
                    }
                    _ => Err(map_missing_upload(ErrorKind::NotFound)),
                },
                other => other.map(drop),
            }
        })?;
        self.multipart_id = None;
        Ok(())
    }
}

impl Drop for Upload {
    /// Aborts the multipart upload, whose parts are invisible but billed. The call blocks, because
    /// the process may be about to exit.
    fn drop(&mut self) {
        self.pending_parts.clear();
        let Some(multipart_id) = self.multipart_id.take() else {
            return;
        };
        let Object { bucket, path } = self.object.clone();
        drop(spawn_and_wait(async move {
            let attempt =
                || async { Ok(bucket.store.abort_multipart(&path, &multipart_id).await?) };
            Ok(tokio::time::timeout(ABORT_TIMEOUT, bucket.retry_policy.call(attempt)).await)
        }));
    }
}
