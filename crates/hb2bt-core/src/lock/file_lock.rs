//! A lock file on a local disk, which the kernel unlocks when its process exits.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// A locked file. It is empty while its process is still checking for conflicts.
pub(super) struct FileLock {
    file: File,
    path: PathBuf,
    /// The ancestors of `path` that are removed on release if they are empty, innermost first.
    created_directories: Vec<PathBuf>,
}

impl FileLock {
    /// Creates and locks `path`, and creates its missing directories.
    pub fn create(path: &Path) -> io::Result<Self> {
        const MAX_ATTEMPTS: usize = 100;
        let directory = path.parent().unwrap_or(path);
        let missing_ancestors = (directory.ancestors().skip(1)).take_while(|it| !it.exists());
        let created_directories = [directory].into_iter().chain(missing_ancestors);
        let created_directories = created_directories.map(Path::to_owned).collect();
        let mut attempt_count = 0;
        let file = loop {
            attempt_count += 1;
            match fs::create_dir_all(directory).and_then(|()| File::create_new(path)) {
                // Another process released its lock, and removed the empty directory.
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
                        && attempt_count < MAX_ATTEMPTS => {}
                result => break result?,
            }
        };
        let lock = Self {
            file,
            path: path.to_owned(),
            created_directories,
        };
        lock.file.lock()?;
        Ok(lock)
    }

    /// Stores `content`, which tells other processes that the lock is acquired.
    pub fn confirm(&mut self, content: &str) -> io::Result<()> {
        self.file.write_all(content.as_bytes())
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if fs::remove_file(&self.path).is_ok() {
            (self.created_directories.iter())
                .try_for_each(fs::remove_dir)
                .ok();
        }
    }
}

/// Returns whether a process has locked `path`. If none has, removes the file.
pub(super) fn check_locked_or_remove(path: &Path) -> io::Result<bool> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        result => result?,
    };
    match file.try_lock_shared() {
        Ok(()) => {
            // An unlocked file excludes nobody, so a failed removal is harmless.
            fs::remove_file(path).ok();
            Ok(false)
        }
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
