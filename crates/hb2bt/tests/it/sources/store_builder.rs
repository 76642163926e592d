//! Builds HFiles and single-region snapshots from a compact notation of cells.

use std::path::{Path, PathBuf};

use hfile_write::{Cell, CellKind, Codec, Options, Writer};
use test_support::synthetic::{File, Snapshot};
use test_support::write_file;

use crate::sandbox::shared_path;

/// Builds an HFile of `family` from sorted, whitespace-separated cells. A put is
/// `ROW/QUALIFIER/TIMESTAMP/VALUE`, and a family delete marker is `ROW/TIMESTAMP`.
pub fn build_hfile(family: &str, cells: &str) -> Vec<u8> {
    let options = Options {
        codec: Codec::None,
        block_size: 256,
        ..Options::bulk_load()
    };
    build_hfile_with(&options, family, cells)
}

pub fn build_hfile_with(options: &Options, family: &str, cells: &str) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), options).unwrap();
    for cell in cells.split_whitespace() {
        let (row, qualifier, timestamp, value, kind) = match Vec::from_iter(cell.split('/'))[..] {
            [row, qualifier, timestamp, value] => (row, qualifier, timestamp, value, CellKind::Put),
            [row, timestamp] => (row, "", timestamp, "", CellKind::DeleteFamily),
            _ => panic!("invalid cell {cell:?}"),
        };
        let cell = Cell {
            row: row.as_bytes(),
            family: family.as_bytes(),
            qualifier: qualifier.as_bytes(),
            timestamp: timestamp.parse().unwrap(),
            value: value.as_bytes(),
            kind,
            ..Cell::default()
        };
        writer.append(&cell).unwrap();
    }
    writer.finish().unwrap()
}

/// Writes `snapshot` with one region of `files`, each a family and an HFile. Returns their paths.
pub fn write_region(snapshot: Snapshot, root: &Path, files: &[(&str, &[u8])]) -> Vec<PathBuf> {
    let entries = files.iter().enumerate().map(|(index, (family, bytes))| {
        File::new(family, &format!("a_SeqId_{index}_"), bytes.len() as u64)
    });
    let paths = snapshot
        .region(b"", b"", &Vec::from_iter(entries))
        .write(root);
    for (path, (_, bytes)) in paths.iter().zip(files) {
        write_file(path, bytes);
    }
    paths
}

/// Converts the output of `scan` to space-separated `ROW/FAMILY/QUALIFIER/TIMESTAMP/VALUE`.
pub fn compact_scan(output: &str) -> String {
    output.trim_end().replace('\t', "/").replace('\n', " ")
}

/// Returns the path of `relative_path` among the external corpus's cases from real clusters.
pub fn locate_field_case(relative_path: &str) -> String {
    shared_path(&format!("data/field/{relative_path}"))
}

pub fn read_field_case(relative_path: &str) -> String {
    std::fs::read_to_string(locate_field_case(relative_path)).unwrap()
}
