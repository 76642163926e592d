//! The I/O methods of [`Location`].

use std::ops::Range;

use crate::backend::Backend;
use crate::error::{BackendResult, ErrorKind, ignore_not_found};
use crate::{AtomicFileWriter, Entry, Location, RangeReader, Result, WriteOptions};

const MAX_READ_ALL_BYTES: u64 = 256 << 20;
const COPY_CHUNK_BYTES: usize = 4 << 20;

impl Location {
    /// Lists the direct children of this directory, sorted by name. Symbolic links are followed.
    /// The list is empty if the directory does not exist.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = self.call_backend(|backend| ignore_not_found(backend.list()))?;
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Returns the metadata of this file or directory, or `None` if it does not exist.
    pub fn stat(&self) -> Result<Option<Entry>> {
        self.call_backend(|backend| ignore_not_found(backend.stat().map(Some)))
    }

    /// Reads the entire file into memory. A file over 256 MiB is an error.
    pub fn read(&self) -> Result<Vec<u8>> {
        self.read_at_most(MAX_READ_ALL_BYTES)
    }

    pub(crate) fn read_at_most(&self, max_bytes: u64) -> Result<Vec<u8>> {
        self.call_backend(|backend| backend.read(max_bytes))
    }

    /// Reads exactly the bytes in `range`. It is an error if the file ends before `range.end`.
    pub fn read_range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end {
            return Err(
                ErrorKind::other(format!("the byte range {range:?} is reversed"))
                    .with_location(self),
            );
        }
        self.call_backend(|backend| backend.open_reader(0..0, 0).read_range(range))
    }

    /// Creates a sequential reader of `range` that buffers about `buffer_bytes`.
    ///
    /// This call does not block, and the first read reports any error. For a remote file,
    /// read-ahead starts immediately.
    pub fn reader(&self, range: Range<u64>, buffer_bytes: usize) -> RangeReader {
        RangeReader::new(self.clone(), range, buffer_bytes)
    }

    /// Creates a writer whose file becomes visible at this location on
    /// [`AtomicFileWriter::commit`]. Missing parent directories are created.
    pub fn create(&self, options: WriteOptions) -> Result<AtomicFileWriter> {
        let writer = self.modify_backend(|backend| backend.create(options))?;
        Ok(AtomicFileWriter::new(self.clone(), writer))
    }

    /// Writes `bytes` as the entire file, atomically and durably.
    pub fn write(&self, bytes: &[u8], options: WriteOptions) -> Result<()> {
        let mut file = self.create(options)?;
        file.append(bytes)?;
        file.commit()
    }

    /// Fails if this local file cannot be created or, with `is_directory`, if no file can be
    /// created in this directory. The check creates missing directories but leaves no file. A
    /// remote location is not checked: its errors appear on the first write.
    pub fn check_writable(&self, is_directory: bool) -> Result<()> {
        let options = WriteOptions {
            overwrite: true,
            private: true,
        };
        match (self.is_remote(), is_directory) {
            (true, _) => Ok(()),
            (false, true) => self.join("write-check").create(options).map(drop),
            (false, false) => self.create(options).map(drop),
        }
    }

    /// Removes this file, if it exists.
    pub fn remove(&self) -> Result<()> {
        self.modify_backend(|backend| ignore_not_found(backend.remove()))
    }

    /// Removes this directory, if it exists. It is an error if a directory of a file system is not
    /// empty. A bucket has no directories to remove.
    pub fn remove_empty_directory(&self) -> Result<()> {
        self.modify_backend(|backend| ignore_not_found(backend.remove_empty_directory()))
    }

    /// Moves the file at the relative path `from` to the relative path `to`, both in this
    /// directory. The target is replaced atomically, and its missing directories are created.
    /// In a bucket the object is copied and then deleted.
    pub fn rename_descendant(&self, from: &str, to: &str) -> Result<()> {
        self.check_write_guard()?;
        let source = self.join(from);
        let is_renamed = (self.open_backend())
            .and_then(|backend| backend.rename_descendant(from, to))
            .map_err(|error| error.with_location(&source))?;
        if is_renamed {
            return Ok(());
        }
        let size = source.call_backend(|backend| backend.stat())?.size;
        let mut reader = source.reader(0..size, 2 * COPY_CHUNK_BYTES);
        let mut writer = self.join(to).create(WriteOptions {
            overwrite: true,
            private: false,
        })?;
        for offset in (0..size).step_by(COPY_CHUNK_BYTES) {
            let length = (size - offset).min(COPY_CHUNK_BYTES as u64) as usize;
            writer.append(reader.read_at(offset, length)?)?;
        }
        writer.commit()?;
        source.remove()
    }

    /// Removes this file, or this directory recursively, if it exists. Symbolic links are not
    /// followed.
    pub fn remove_all(&self) -> Result<()> {
        if self.canonicalize()?.parent().is_none() {
            return Err(
                ErrorKind::other("path is a root directory; specify a directory below it")
                    .with_location(self),
            );
        }
        self.modify_backend(|backend| ignore_not_found(backend.remove_all()))
    }

    fn modify_backend<T>(
        &self,
        operation: impl FnOnce(&dyn Backend) -> BackendResult<T>,
    ) -> Result<T> {
        self.check_write_guard()?;
        self.call_backend(operation)
    }

    fn call_backend<T>(
        &self,
        operation: impl FnOnce(&dyn Backend) -> BackendResult<T>,
    ) -> Result<T> {
        self.open_backend()
            .and_then(|backend| operation(&*backend))
            .map_err(|error| error.with_location(self))
    }
}
