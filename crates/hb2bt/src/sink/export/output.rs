//! The destination and the scheduling requirements that both export sinks share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hb2bt_core::{Location, Result, SinkRequirements};
use hb2bt_storage::AtomicFileWriter;

use super::file_names::FileNamer;

/// The directory that an export sink writes to, and the number of files committed there.
pub(crate) struct ExportOutput<'a> {
    pub(super) directory: &'a Location,
    pub(super) file_namer: &'a FileNamer<'a>,
    max_writers: usize,
    file_count: AtomicU64,
}

impl<'a> ExportOutput<'a> {
    pub fn new(directory: &'a Location, file_namer: &'a FileNamer<'a>, max_writers: usize) -> Self {
        Self {
            directory,
            file_namer,
            max_writers,
            file_count: AtomicU64::new(0),
        }
    }

    /// The number of files committed so far.
    pub fn file_count(&self) -> u64 {
        self.file_count.load(Relaxed)
    }

    pub(super) fn commit_file(&self, file: AtomicFileWriter) -> Result<()> {
        file.commit()?;
        self.file_count.fetch_add(1, Relaxed);
        Ok(())
    }

    pub(super) fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            is_remote: self.directory.is_remote(),
            needs_sorted_input: true,
            keeps_partitions: true,
            max_writers: Some(self.max_writers),
            ..SinkRequirements::default()
        }
    }
}
