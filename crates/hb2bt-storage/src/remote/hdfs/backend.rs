//! Implements [`Backend`] for an HDFS path.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use hdfs_native::client::FileStatus;

use super::cluster::ClusterClient;
use super::path::HdfsPath;
use super::reader::create_download;
use super::writer::HdfsWriter;
use crate::backend::{Backend, BackendReader, BackendWriter};
use crate::error::BackendResult;
use crate::remote::read_ahead::ReadAheadReader;
use crate::url::Url;
use crate::{Entry, WriteOptions};

pub(crate) fn open_hdfs_backend(url: &Url) -> BackendResult<Box<dyn Backend>> {
    let settings = url.settings.resolve();
    let cluster = settings.get_or_create_client(url.scheme.as_str(), &url.authority, || {
        ClusterClient::new(&url.authority, settings)
    })?;
    let path = format!("/{}", url.key);
    Ok(Box::new(HdfsPath { cluster, path }))
}

fn convert_file_status(status: &FileStatus) -> Entry {
    let name = status.path.rsplit('/').next().unwrap_or_default();
    if status.isdir {
        return Entry::new_directory(name);
    }
    let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(status.modification_time);
    Entry::new_file(name, status.length as u64, modified)
}

impl Backend for HdfsPath {
    fn list(&self) -> BackendResult<Vec<Entry>> {
        let children =
            self.call(|client, path| async move { client.list_status(&path, false).await })?;
        // Listing a file returns the file itself.
        let children = children.iter().filter(|child| child.path != self.path);
        Ok(children.map(convert_file_status).collect())
    }

    fn stat(&self) -> BackendResult<Entry> {
        Ok(convert_file_status(&self.get_status()?))
    }

    fn read(&self, max_bytes: u64) -> BackendResult<Vec<u8>> {
        create_download(self).read_all(max_bytes)
    }

    fn open_reader(&self, range: Range<u64>, buffer_bytes: usize) -> Box<dyn BackendReader> {
        Box::new(ReadAheadReader::start(
            create_download(self),
            range,
            buffer_bytes,
        ))
    }

    fn create(&self, options: WriteOptions) -> BackendResult<Box<dyn BackendWriter>> {
        Ok(Box::new(HdfsWriter::create(self.clone(), options)?))
    }

    fn remove(&self) -> BackendResult<()> {
        self.delete(false)
    }

    fn remove_empty_directory(&self) -> BackendResult<()> {
        self.delete(false)
    }

    fn rename_descendant(&self, from: &str, to: &str) -> BackendResult<bool> {
        let [from, to] = [from, to].map(|it| format!("{}/{it}", self.path.trim_end_matches('/')));
        self.call(move |client, _| {
            let (from, to) = (from.clone(), to.clone());
            async move {
                let (directory, _) = to.rsplit_once('/').unwrap_or_default();
                client.mkdirs(&format!("{directory}/"), 0o777, true).await?;
                client.rename(&from, &to, true).await
            }
        })?;
        Ok(true)
    }

    fn remove_all(&self) -> BackendResult<()> {
        self.delete(true)
    }
}
