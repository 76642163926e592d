//! Reads a local file by offset. Each read reopens the file, so the number of readers is not
//! bounded by the file descriptor limit.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::file_system::require_regular_file;
use crate::backend::{BackendReader, ReadRequest, reserve_slice};
use crate::error::{BackendResult, ErrorKind};

pub(super) struct LocalReader {
    path: Arc<Path>,
    initial_version: Option<FileVersion>,
}

/// Detects modification of a file. It omits the inode number, because FUSE mounts of buckets
/// renumber files that are not open.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    size: u64,
    modified: SystemTime,
}

impl LocalReader {
    pub fn new(path: Arc<Path>) -> Self {
        let initial_version = None;
        Self {
            path,
            initial_version,
        }
    }
}

impl BackendReader for LocalReader {
    fn read_next(
        &mut self,
        request: ReadRequest,
        buffer: &mut Vec<u8>,
        buffer_offset: usize,
    ) -> BackendResult<usize> {
        let file = File::open(&self.path)?;
        let metadata = file.metadata()?;
        require_regular_file(&metadata)?;
        let version = FileVersion {
            size: metadata.size(),
            modified: metadata.modified()?,
        };
        if *self.initial_version.get_or_insert(version) != version {
            return Err(ErrorKind::ConcurrentModification);
        }
        let required_size = request.offset + request.min_len as u64;
        if version.size < required_size {
            return Err(ErrorKind::UnexpectedEof { required_size });
        }
        let len = (version.size - request.offset).min(request.max_len as u64) as usize;
        match file.read_exact_at(reserve_slice(buffer, buffer_offset, len), request.offset) {
            Ok(()) => Ok(len),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Err(ErrorKind::ConcurrentModification)
            }
            Err(cause) => Err(cause.into()),
        }
    }

    fn read_range(&mut self, range: Range<u64>) -> BackendResult<Vec<u8>> {
        let len = (range.end - range.start) as usize;
        let request = ReadRequest {
            offset: range.start,
            min_len: len,
            max_len: len,
        };
        let mut bytes = Vec::new();
        self.read_next(request, &mut bytes, 0)?;
        Ok(bytes)
    }
}
