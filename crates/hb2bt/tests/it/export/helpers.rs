//! Helpers that create export sources and read exported files.

use std::fs;
use std::path::{Path, PathBuf};

use hbase_formats::{Cell, export};
use hfile_parse::escape::escaped;
use test_support::{list_files, synthetic};

use crate::sandbox::Sandbox;
use crate::scan_cases::ScanCase;

/// Loads the scan case `case_id`, of the form `SNAPSHOT.INDEX`, from `testdata/`.
pub fn load_case(case_id: &str) -> ScanCase {
    let (name, number) = case_id.rsplit_once('.').unwrap();
    let mut cases = ScanCase::load_all(&test_support::testdata(""));
    cases.retain(|case| case.source.ends_with(&format!("snapshots/{name}")));
    cases.swap_remove(number.parse().unwrap())
}

/// Writes the single-region snapshot `source`, and returns its cells in `scan` format.
pub fn write_synthetic_snapshot(
    sandbox: &Sandbox,
    family_count: usize,
    row_count: usize,
    column_count: usize,
) -> String {
    let families: Vec<_> = (0..family_count)
        .map(|number| format!("f{number:03}"))
        .collect();
    let options = hfile_write::Options {
        block_size: 4096,
        ..hfile_write::Options::bulk_load()
    };
    let create_writer = |_| hfile_write::Writer::new(Vec::new(), &options).unwrap();
    let (mut writers, mut text) = (
        Vec::from_iter(families.iter().map(create_writer)),
        String::new(),
    );
    for row in (0..row_count).map(|number| format!("row{number:06}")) {
        for (family, writer) in families.iter().zip(&mut writers) {
            for column in (0..column_count).map(|number| format!("q{number:06}")) {
                let value = format!("{row} {family} {column} ").repeat(10);
                let cell = Cell {
                    row: row.as_bytes(),
                    family: family.as_bytes(),
                    qualifier: column.as_bytes(),
                    timestamp: 1000,
                    value: value.as_bytes(),
                    ..Cell::default()
                };
                writer.append(&cell).unwrap();
                text += &format!("{row}\t{family}\t{column}\t1000\t{value}\n");
            }
        }
    }
    let hfiles: Vec<_> = writers.into_iter().map(|w| w.finish().unwrap()).collect();
    let entries: Vec<_> = (families.iter().zip(&hfiles))
        .map(|(family, bytes)| synthetic::File::new(family, "0a", bytes.len() as u64))
        .collect();
    let snapshot = synthetic::Snapshot::new("source", "table");
    let snapshot = (families.iter()).fold(snapshot, |snapshot, name| snapshot.family(name, &[]));
    let paths = (snapshot.region(b"", b"", &entries)).write(&sandbox.path("source"));
    (paths.iter().zip(hfiles)).for_each(|(path, bytes)| test_support::write_file(path, bytes));
    text
}

/// Returns the sorted entry names of `directory`.
pub fn list_entry_names(directory: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries.map(|entry| name(entry).unwrap()).collect();
    names.sort();
    names
}

/// Returns the sorted files under `directory`, except those that Hadoop treats as hidden.
pub fn list_data_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = list_files(directory);
    files.retain(|file| !matches!(file.file_name().unwrap().as_encoded_bytes()[0], b'_' | b'.'));
    files
}

/// Calls `visit` on each cell of a sequence file or an HFile, in stored order.
pub fn for_each_cell(file: &Path, mut visit: impl FnMut(Cell<'_>)) {
    let bytes = fs::read(file).unwrap();
    if bytes.starts_with(b"SEQ") {
        let mut records = export::Reader::new(&bytes[..]).unwrap();
        while let Some(record) = records.next_record().unwrap() {
            record.cells().for_each(|cell| visit(cell.unwrap()));
        }
    } else {
        let hfile = hfile_parse::HFile::parse(&bytes).unwrap();
        let mut cells = hfile.cells(&bytes[..]).unwrap();
        while let Some(cell) = cells.next_cell().unwrap() {
            visit(cell);
        }
    }
}

/// Returns every stored cell, including duplicates. Files are read in name order, then a stable
/// sort by row interleaves the families and preserves the order within each.
pub fn read_exported_cells(directory: &Path) -> String {
    let (mut previous, mut lines) = (None, Vec::new());
    for file in list_data_files(directory) {
        for_each_cell(&file, |cell| {
            let parent = file.parent().unwrap();
            let is_in_order = |(last_parent, last_row): &(PathBuf, Vec<u8>)| {
                last_parent != parent || &last_row[..] <= cell.row
            };
            assert!(previous.as_ref().is_none_or(is_in_order), "{file:?}");
            previous = Some((parent.to_owned(), cell.row.to_vec()));
            let [row, family, qualifier, value] =
                [cell.row, cell.family, cell.qualifier, cell.value].map(escaped);
            let line = format!(
                "{row}\t{family}\t{qualifier}\t{}\t{value}\n",
                cell.timestamp
            );
            lines.push((cell.row.to_vec(), line));
        });
    }
    lines.sort_by(|a, b| a.0.cmp(&b.0));
    lines.into_iter().map(|(_, line)| line).collect()
}

/// Asserts that `directory` is a committed export that contains exactly `expected`.
#[track_caller]
pub fn assert_export_equals(directory: &Path, expected: &str) {
    assert!(is_complete(directory), "{:?}", list_entry_names(directory));
    let difference =
        crate::scan_cases::find_first_difference(&read_exported_cells(directory), expected);
    assert_eq!(difference, None, "{directory:?}");
    let files = list_files(directory);
    assert!(!format!("{files:?}").contains("unfinished"), "{files:?}");
}

/// Returns whether `directory` has `_SUCCESS`. Asserts that it has exactly one of `_SUCCESS` and
/// `_INCOMPLETE`.
#[track_caller]
pub fn is_complete(directory: &Path) -> bool {
    let names = list_entry_names(directory);
    let has = |prefix| names.iter().any(|name| name.starts_with(prefix));
    assert_ne!(has("_SUCCESS"), has("_INCOMPLETE"), "{names:?}");
    has("_SUCCESS")
}
