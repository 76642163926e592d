//! Tests of `hfile-parse`, through its public interface.

mod corruption;
mod encoding_selection;
mod seek;
mod shared;
mod synthetic_files;

use std::path::Path;

use hfile_parse::{Cell, Cells, HFile, Result};

/// An owned copy of a cell.
#[derive(Clone, Debug, PartialEq, Eq)]
struct OwnedCell {
    row: Vec<u8>,
    key: String,
    value: Vec<u8>,
    tags: Vec<u8>,
    sequence_id: i64,
}

impl From<Cell<'_>> for OwnedCell {
    fn from(cell: Cell<'_>) -> Self {
        Self {
            row: cell.row.to_vec(),
            key: cell.key().to_string(),
            value: cell.value.to_vec(),
            tags: cell.tags.to_vec(),
            sequence_id: cell.sequence_id,
        }
    }
}

fn collect_cells(mut cells: Cells<&[u8]>) -> Result<Vec<OwnedCell>> {
    let mut owned_cells = Vec::new();
    while let Some(cell) = cells.next_cell()? {
        owned_cells.push(cell.into());
    }
    Ok(owned_cells)
}

fn scan_file(bytes: &[u8]) -> Result<Vec<OwnedCell>> {
    collect_cells(HFile::parse(bytes)?.cells(bytes)?)
}

/// Returns the path and contents of each HFile under `directory`, except files that need a ZSTD
/// dictionary or use an unsupported feature.
fn read_supported_files(directory: &Path) -> impl Iterator<Item = (String, Vec<u8>)> + use<> {
    let files = test_support::list_hfiles(directory).into_iter();
    let contents = files.map(|path| (path.display().to_string(), std::fs::read(path).unwrap()));
    let prefix_length = directory.display().to_string().len();
    contents.filter(move |(name, _)| {
        !["refuse-", "dictionary"]
            .iter()
            .any(|pattern| name[prefix_length..].contains(pattern))
    })
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected_text: &str) {
    let message = result.expect_err(expected_text).to_string();
    assert!(
        message.contains(expected_text),
        "no {expected_text:?} in: {message}"
    );
}
