//! Writes a temporary HDFS file, and renames it on commit.

use std::mem;
use std::time::Duration;

use hdfs_native::file::FileWriter;

use super::path::HdfsPath;
use crate::WriteOptions;
use crate::backend::BackendWriter;
use crate::entry::TEMPORARY_PREFIX;
use crate::error::{BackendResult, ErrorKind};
use crate::remote::task::spawn_and_wait;

const BUFFER_BYTES: usize = 1 << 20;
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct HdfsWriter {
    target: HdfsPath,
    overwrite: bool,
    /// `None` once the file has been renamed to `target`.
    temporary_path: Option<String>,
    /// `None` while a task owns the writer, and after a failed write.
    writer: Option<FileWriter>,
    buffer: Vec<u8>,
}

impl HdfsWriter {
    pub fn create(target: HdfsPath, options: WriteOptions) -> BackendResult<Self> {
        match target.get_status() {
            Ok(existing) if existing.isdir => return Err(ErrorKind::IsDirectory),
            Ok(_) if !options.overwrite => return Err(ErrorKind::AlreadyExists),
            Ok(_) | Err(ErrorKind::NotFound) => {}
            Err(error) => return Err(error),
        }
        let (directory, _) = target.path.rsplit_once('/').unwrap_or_default();
        let temporary_path = HdfsPath {
            path: format!("{directory}/{TEMPORARY_PREFIX}{:x}", fastrand::u128(..)),
            ..target.clone()
        };
        let create_options = hdfs_native::WriteOptions::default()
            // A retry may find the file of an attempt whose response was lost.
            .overwrite(true)
            .permission(if options.private { 0o600 } else { 0o666 });
        let writer = temporary_path.call(move |client, path| {
            let create_options = create_options.clone();
            async move { client.create(&path, create_options).await }
        })?;
        Ok(Self {
            target,
            overwrite: options.overwrite,
            temporary_path: Some(temporary_path.path),
            writer: Some(writer),
            buffer: Vec::new(),
        })
    }

    /// Sends `buffer` and, if `is_last`, syncs and closes the file. The call is not retried,
    /// because `hdfs-native` recovers from a DataNode failure itself.
    fn flush_buffer(&mut self, is_last: bool) -> BackendResult<()> {
        let mut writer = self.writer.take().ok_or(ErrorKind::PreviousWriteFailed)?;
        let (cluster, bytes) = (self.target.cluster.clone(), mem::take(&mut self.buffer));
        self.writer = Some(spawn_and_wait(async move {
            let operation = async {
                writer.write_bytes(bytes.into()).await?;
                if is_last {
                    writer.hsync().await?;
                    writer.close().await?;
                }
                Ok(())
            };
            // The client keeps several buffers in flight and may have to resend them.
            cluster
                .retry_policy
                .call_once(8 * BUFFER_BYTES, operation)
                .await?;
            Ok(writer)
        })?);
        Ok(())
    }
}

impl BackendWriter for HdfsWriter {
    fn write(&mut self, bytes: &[u8]) -> BackendResult<()> {
        for chunk in bytes.chunks(BUFFER_BYTES) {
            self.buffer.extend_from_slice(chunk);
            if self.buffer.len() >= BUFFER_BYTES {
                self.flush_buffer(false)?;
            }
        }
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> BackendResult<()> {
        self.flush_buffer(true)?;
        let (temporary_path, overwrite) = (
            self.temporary_path.clone().unwrap_or_default(),
            self.overwrite,
        );
        self.target.call(move |client, path| {
            let temporary_path = temporary_path.clone();
            async move { client.rename(&temporary_path, &path, overwrite).await }
        })?;
        self.temporary_path = None;
        Ok(())
    }
}

impl Drop for HdfsWriter {
    fn drop(&mut self) {
        let Some(temporary_path) = self.temporary_path.take() else {
            return;
        };
        let (cluster, writer) = (self.target.cluster.clone(), self.writer.take());
        drop(spawn_and_wait(async move {
            drop(writer);
            let deletion = cluster.get_client().await?.delete(&temporary_path, false);
            Ok(tokio::time::timeout(CLEANUP_TIMEOUT, deletion).await)
        }));
    }
}
