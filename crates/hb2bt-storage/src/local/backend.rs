//! Implements [`Backend`] for a local path.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::file_system::{
    canonicalize_path, create_directories, require_regular_file, sync_parent_directory,
};
use super::reader::LocalReader;
use super::writer::LocalWriter;
use crate::backend::{Backend, BackendReader, BackendWriter};
use crate::error::{BackendResult, ErrorKind};
use crate::{Entry, WriteOptions};

pub(crate) struct LocalBackend(pub Arc<Path>);

impl Backend for LocalBackend {
    fn list(&self) -> BackendResult<Vec<Entry>> {
        let mut entries = Vec::new();
        for child in fs::read_dir(&self.0)? {
            entries.extend(stat_child(&child?)?);
        }
        Ok(entries)
    }

    fn stat(&self) -> BackendResult<Entry> {
        let metadata = fs::metadata(&self.0)?;
        if !metadata.is_dir() {
            // A pipe reports size 0, and would be mistaken for a source with no cells.
            require_regular_file(&metadata)?;
        }
        let name = self.0.file_name().and_then(OsStr::to_str);
        convert_metadata(name.unwrap_or_default(), &metadata)
    }

    fn read(&self, max_bytes: u64) -> BackendResult<Vec<u8>> {
        let file = File::open(&self.0)?;
        let size = file.metadata()?.len();
        if size <= max_bytes {
            let mut bytes = Vec::with_capacity(size as usize);
            if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 <= max_bytes {
                return Ok(bytes);
            }
        }
        Err(ErrorKind::TooLarge { max_bytes })
    }

    fn open_reader(&self, _: Range<u64>, _: usize) -> Box<dyn BackendReader> {
        Box::new(LocalReader::new(self.0.clone()))
    }

    fn create(&self, options: WriteOptions) -> BackendResult<Box<dyn BackendWriter>> {
        Ok(Box::new(LocalWriter::create(&self.0, options)?))
    }

    fn remove(&self) -> BackendResult<()> {
        fs::remove_file(&self.0)?;
        self.sync_removal()
    }

    fn remove_empty_directory(&self) -> BackendResult<()> {
        Ok(fs::remove_dir(&self.0)?)
    }

    fn rename_descendant(&self, from: &str, to: &str) -> BackendResult<bool> {
        let target = canonicalize_path(&self.0.join(to))?;
        create_directories(target.parent().unwrap_or(&target))?;
        match fs::rename(self.0.join(from), &target) {
            Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => return Ok(false),
            result => result?,
        }
        sync_parent_directory(&target)?;
        Ok(true)
    }

    fn remove_all(&self) -> BackendResult<()> {
        if !fs::symlink_metadata(&self.0)?.is_dir() {
            return self.remove();
        }
        fs::remove_dir_all(&self.0)?;
        self.sync_removal()
    }
}

impl LocalBackend {
    /// Makes the removal durable. A checkpoint that reappeared after a power failure would mark
    /// work as complete that has since been undone.
    fn sync_removal(&self) -> BackendResult<()> {
        Ok(sync_parent_directory(&canonicalize_path(&self.0)?)?)
    }
}

/// Returns the metadata of `child`, or `None` if it was removed after the directory was read.
fn stat_child(child: &DirEntry) -> BackendResult<Option<Entry>> {
    let name = child.file_name().into_string().map_err(|name| {
        ErrorKind::other(format!(
            "file name {name:?} in this directory is not UTF-8; rename the file"
        ))
    })?;
    let is_link = child.file_type().is_ok_and(|kind| kind.is_symlink());
    match fs::metadata(child.path()) {
        Ok(metadata) => convert_metadata(&name, &metadata).map(Some),
        Err(cause) if is_link => Err(ErrorKind::other(format!(
            "cannot follow symbolic link {name}: {cause}; restore its target or remove the link"
        ))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause.into()),
    }
}

fn convert_metadata(name: &str, metadata: &Metadata) -> BackendResult<Entry> {
    if metadata.is_dir() {
        return Ok(Entry::new_directory(name));
    }
    Ok(Entry::new_file(name, metadata.len(), metadata.modified()?))
}
