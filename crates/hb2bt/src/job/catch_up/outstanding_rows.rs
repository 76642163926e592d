//! The rows that had rejected cells before a catch-up. The catch-up reads them even if their files
//! are unchanged, so that those cells stay outstanding until they are loaded.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{Checkpoint, Location, Result, RowRange, RowSet};
use serde::{Deserialize, Serialize};

use crate::format::rejects::{build_line_error, for_each_staged_line};
use crate::sink::reject_writer::OWNER_ONLY;

const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-outstanding-rows",
    version: 1,
};
const FILE_NAME: &str = "outstanding-rows.json";

#[derive(Serialize, Deserialize)]
struct OutstandingRowsFile {
    rows: RowSet,
}

/// Reads the row keys within `rows` from staged rejects files. Returns `None` if a file is missing.
pub(super) fn read_staged_rows(
    files: impl Iterator<Item = Location>,
    rows: &RowRange,
) -> Result<Option<RowSet>> {
    let mut keys = RowSet::default();
    for file in files {
        let Some(entry) = file.stat()? else {
            return Ok(None);
        };
        for_each_staged_line(file.reader(0..entry.size, 1 << 20), |line, offset| {
            let key = line.with_cell(|cell| RowRange::inclusive(cell.row, cell.row));
            let key = key.map_err(|cause| build_line_error(&file, offset, cause))?;
            if rows.contains(&key.start) {
                keys.insert(key);
            }
            Ok(())
        })?;
    }
    Ok(Some(keys))
}

/// Stores `rows` beside the staged rejects of `checkpoint`, for a resumed run.
pub(super) fn save_outstanding_rows(checkpoint: &Checkpoint, rows: &RowSet) -> Result<()> {
    if let Some(directory) = checkpoint.staging_directory() {
        let content = FORMAT.encode(&OutstandingRowsFile { rows: rows.clone() });
        directory
            .join(FILE_NAME)
            .write(content.as_bytes(), OWNER_ONLY)?;
    }
    Ok(())
}

pub(super) fn load_outstanding_rows(checkpoint: &Checkpoint) -> Result<Option<RowSet>> {
    let Some(directory) = checkpoint.staging_directory() else {
        return Ok(None);
    };
    Ok(FORMAT
        .load(&directory.join(FILE_NAME))?
        .map(|file: OutstandingRowsFile| file.rows))
}
