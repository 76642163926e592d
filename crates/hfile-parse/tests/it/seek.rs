//! A row range read through the index returns the same cells as a filtered full scan.

use hfile_parse::HFile;

use crate::{collect_cells, read_supported_files, scan_file};

/// Tests row ranges bounded by about `sample_count` rows each from the root index and the cells.
pub fn assert_seeks_equal_filtered_scans(name: &str, bytes: &[u8], sample_count: usize) {
    let (file, all_cells) = (HFile::parse(bytes).unwrap(), scan_file(bytes).unwrap());
    let index_rows: Vec<_> = file
        .root_index()
        .entries()
        .map(|entry| entry.key.row)
        .collect();
    let cell_rows: Vec<_> = all_cells.iter().map(|cell| &cell.row[..]).collect();
    let mut bounds = vec![vec![0], vec![0xFF; 3]];
    for rows in [index_rows, cell_rows] {
        for &row in rows
            .iter()
            .rev()
            .step_by(rows.len().div_ceil(sample_count).max(1))
        {
            bounds.extend([row.to_vec(), [row, &[0]].concat()]);
        }
    }
    bounds.sort();
    bounds.dedup();

    let (unbounded, middle) = (&Vec::new(), &bounds[bounds.len() / 2]);
    let adjacent_bounds = bounds.array_windows().map(|[start, stop]| (start, stop));
    for (start, stop) in adjacent_bounds.chain([
        (unbounded, middle),
        (middle, unbounded),
        (middle, middle),
        (middle, &bounds[0]),
    ]) {
        let expected = all_cells
            .iter()
            .filter(|cell| cell.row >= *start && (stop.is_empty() || cell.row < *stop));
        let actual = collect_cells(file.cells_in_range(bytes, start, stop).unwrap()).unwrap();
        assert!(actual.iter().eq(expected), "{name}: {start:?} to {stop:?}");
    }
}

#[test]
fn seek_equals_filtered_scan_in_hbase_files() {
    for directory in ["hfiles", "snapshots/deep-index", "snapshots/demo"] {
        let files = Vec::from_iter(read_supported_files(&test_support::testdata(directory)));
        assert!(!files.is_empty());
        for (name, bytes) in files {
            assert_seeks_equal_filtered_scans(&name, &bytes, 16);
        }
    }
}
