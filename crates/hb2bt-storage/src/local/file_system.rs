//! Path resolution, file type checks and durable directory updates.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::error::{BackendResult, ErrorKind};

pub(super) fn require_regular_file(metadata: &Metadata) -> BackendResult<()> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(ErrorKind::IsDirectory)
    } else {
        Err(ErrorKind::other(
            "path is a pipe, socket or device; specify a regular file",
        ))
    }
}

/// Like [`fs::canonicalize`], but the trailing components of `path` need not exist.
pub(crate) fn canonicalize_path(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(component);
        match fs::canonicalize(&resolved) {
            Ok(real) => resolved = real,
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(resolved)
}

/// Like [`fs::create_dir_all`], but syncs each new directory entry to disk.
pub(super) fn create_directories(directory: &Path) -> BackendResult<()> {
    let missing = directory.ancestors().take_while(|path| !path.is_dir());
    for path in missing.collect::<Vec<_>>().into_iter().rev() {
        match fs::create_dir(path) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause.into()),
            Err(_) if !path.is_dir() => {
                let path = path.display();
                return Err(ErrorKind::other(format!(
                    "{path} is not a directory; choose another output location"
                )));
            }
            _ => sync_parent_directory(path)?,
        }
    }
    Ok(())
}

pub(super) fn sync_parent_directory(path: &Path) -> io::Result<()> {
    match File::open(path.parent().unwrap_or(path))?.sync_all() {
        // Some network file systems cannot sync a directory.
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}
