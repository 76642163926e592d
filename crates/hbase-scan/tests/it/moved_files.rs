//! A running cluster can move a store file to its archive at any time.

use std::fs;

use hbase_scan::RowRange;
use test_support::{list_files, testdata, write_file};

use crate::fixtures::{open_scans, read_cells};

#[test]
fn scan_follows_files_that_are_archived_after_opening() {
    for case in ["demo", "deep-index", "split", "mob"] {
        let export_directory = testdata("snapshots").join(case);
        let root_directory = tempfile::tempdir().unwrap();
        let root = root_directory.path();
        for file in list_files(&export_directory) {
            let path = file.strip_prefix(&export_directory).unwrap();
            let live_path = root.join(path.strip_prefix("archive").unwrap_or(path));
            write_file(&live_path, fs::read(&file).unwrap());
        }
        let (_, live_source) = &open_scans(root)[0];
        for region in live_source.list_partitions().unwrap() {
            live_source.check_files(&region.rows).unwrap();
        }
        fs::create_dir(root.join("archive")).unwrap();
        fs::rename(root.join("data"), root.join("archive/data")).unwrap();

        let (_, exported_source) = &open_scans(&export_directory)[0];
        for rows in [RowRange::new(&b"row"[..], []), RowRange::default()] {
            let expected = read_cells(&**exported_source, &rows);
            assert!(read_cells(&**live_source, &rows) == expected, "{case}");
        }
    }
}
