//! Writes a local temporary file, and renames it on commit.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::file_system::{
    canonicalize_path, create_directories, require_regular_file, sync_parent_directory,
};
use crate::WriteOptions;
use crate::backend::BackendWriter;
use crate::entry::TEMPORARY_PREFIX;
use crate::error::{BackendResult, ErrorKind};

const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct LocalWriter {
    file: BufWriter<File>,
    temporary_path: TempPath,
    target_path: PathBuf,
    overwrite: bool,
}

impl LocalWriter {
    pub fn create(path: &Path, options: WriteOptions) -> BackendResult<Self> {
        if let Ok(existing) = fs::metadata(path) {
            require_regular_file(&existing)?;
            if !options.overwrite {
                return Err(ErrorKind::AlreadyExists);
            }
        }
        let target_path = canonicalize_path(path)?;
        let directory = target_path.parent().unwrap_or(&target_path);
        create_directories(directory)?;
        let mode = if options.private { 0o600 } else { 0o666 };
        let (file, temporary_path) = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)?
            .into_parts();
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            temporary_path,
            target_path,
            overwrite: options.overwrite,
        })
    }
}

impl BackendWriter for LocalWriter {
    fn write(&mut self, bytes: &[u8]) -> BackendResult<()> {
        Ok(self.file.write_all(bytes)?)
    }

    fn commit(mut self: Box<Self>) -> BackendResult<()> {
        self.file.flush()?;
        self.file.get_ref().sync_all()?;
        let rename_result = if self.overwrite {
            self.temporary_path.persist(&self.target_path)
        } else {
            self.temporary_path.persist_noclobber(&self.target_path)
        };
        rename_result.map_err(|failure| failure.error)?;
        Ok(sync_parent_directory(&self.target_path)?)
    }
}
