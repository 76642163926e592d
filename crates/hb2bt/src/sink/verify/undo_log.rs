//! Collects the cells that a repair is going to delete or overwrite, before it sends anything.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use hb2bt_core::{DiffCell, Error, Location, RejectReason, Result};
use parking_lot::Mutex;

use crate::format::rejects::{FORMAT, RejectsHeader, append_line};
use crate::sink::reject_writer::OWNER_ONLY;

const BUFFER_BYTES: usize = 64 << 10;
pub(super) const DELETED: RejectReason = RejectReason::new("deleted_by_repair");
pub(super) const OVERWRITTEN: RejectReason = RejectReason::new("overwritten_by_repair");

/// Two unnamed temporary files, shared by all tasks.
pub(crate) struct UndoLog {
    lines: Mutex<LineFile>,
    /// The hashes of each task's cells, and the length of the file.
    hashes: Mutex<(File, u64)>,
}

struct LineFile {
    file: File,
    buffer: Vec<u8>,
    cell_count: u64,
}

/// Identifies a cell by its key and value, within one process.
pub(super) fn hash_cell(cell: &DiffCell<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (
        cell.row,
        cell.family,
        cell.qualifier,
        cell.micros,
        cell.value,
    )
        .hash(&mut hasher);
    hasher.finish()
}

impl UndoLog {
    pub fn new() -> Result<Self> {
        let create_file = || tempfile::tempfile().map_err(to_temporary_file_error);
        let lines = LineFile {
            file: create_file()?,
            buffer: Vec::new(),
            cell_count: 0,
        };
        Ok(Self {
            lines: Mutex::new(lines),
            hashes: Mutex::new((create_file()?, 0)),
        })
    }

    pub(super) fn add_cell(
        &self,
        cell: &DiffCell<'_>,
        table_id: &str,
        reason: RejectReason,
    ) -> Result<()> {
        let LineFile {
            file,
            buffer,
            cell_count,
        } = &mut *self.lines.lock();
        *cell_count += 1;
        let flush = |buffer: &mut Vec<u8>| match buffer.len() < BUFFER_BYTES {
            true => Ok(()),
            false => file.write_all(buffer).map(|()| buffer.clear()),
        };
        append_line(&cell.to_source_cell(), table_id, reason, buffer, flush)
            .map_err(to_temporary_file_error)
    }

    /// Stores the hashes of one task's cells, and returns their byte range for `load_hashes`.
    pub(super) fn store_hashes(&self, hashes: &[u64]) -> Result<Range<u64>> {
        let bytes: Vec<_> = hashes.iter().flat_map(|hash| hash.to_ne_bytes()).collect();
        let (file, length) = &mut *self.hashes.lock();
        file.write_all_at(&bytes, *length)
            .map_err(to_temporary_file_error)?;
        *length += bytes.len() as u64;
        Ok(*length - bytes.len() as u64..*length)
    }

    pub(super) fn load_hashes(&self, byte_range: &Range<u64>) -> Result<HashSet<u64>> {
        let mut bytes = vec![0; (byte_range.end - byte_range.start) as usize];
        (self
            .hashes
            .lock()
            .0
            .read_exact_at(&mut bytes, byte_range.start))
        .map_err(to_temporary_file_error)?;
        Ok(bytes
            .as_chunks()
            .0
            .iter()
            .map(|&hash| u64::from_ne_bytes(hash))
            .collect())
    }

    /// Writes the undo file, which has the format of a rejects file. Returns false, and writes
    /// nothing, if there are no cells.
    pub fn save(&self, location: &Location, job_fingerprint: &str) -> Result<bool> {
        let lines = &mut *self.lines.lock();
        if lines.cell_count == 0 {
            return Ok(false);
        }
        let header = FORMAT.encode(&RejectsHeader {
            job_fingerprint: job_fingerprint.to_owned(),
            cell_count: lines.cell_count,
            is_undo: true,
        });
        lines.file.rewind().map_err(to_temporary_file_error)?;
        let mut output = location.create(OWNER_ONLY)?;
        (output.write_all(header.as_bytes()))
            .and_then(|()| io::copy(&mut lines.file, &mut output))
            .and_then(|_| output.write_all(&lines.buffer))
            .map_err(Error::Output)?;
        output.commit()?;
        Ok(true)
    }
}

fn to_temporary_file_error(error: io::Error) -> Error {
    let message = format!(
        "cannot keep the repair's undo cells in a temporary file: {error}; set TMPDIR to a directory with free space"
    );
    Error::from_file(std::env::temp_dir().display(), message)
}
