//! Opens the snapshots of the test data, and reads their cells as text.

use std::path::Path;
use std::sync::Arc;

use hbase_scan::{Cell, Location, RowRange, ScanStats, Selection, Snapshot, Source, Table};

/// A cell's row key, and the whole cell as text.
pub type FormattedCell = (Vec<u8>, String);

/// A snapshot's name and a scan of all its cells.
pub type NamedScan = (String, Arc<dyn Source>);

/// Opens every snapshot under the HBase root `directory`.
pub fn open_scans(directory: &Path) -> Vec<NamedScan> {
    let root = Location::from(directory);
    let selection = Selection {
        as_of: 4_102_444_800_000,
        ..Selection::everything()
    };
    let open_scan = |name: String| -> NamedScan {
        let table = Table::from_snapshot(Snapshot::open(&root, &name).unwrap(), Default::default());
        (name, Arc::new(table.scan(&selection).unwrap()))
    };
    let names = snapshot_manifest::list_snapshots(&root).unwrap();
    names.into_iter().map(open_scan).collect()
}

/// Opens every snapshot in `testdata/`.
pub fn open_all_scans() -> Vec<NamedScan> {
    let cases = test_support::testdata("snapshots").read_dir().unwrap();
    let scans: Vec<_> = cases
        .flat_map(|case| open_scans(&case.unwrap().path()))
        .collect();
    assert!(scans.len() > 20);
    scans
}

/// Opens the snapshots of the external corpus that have distinct file or region layouts.
pub fn open_corpus_scans() -> Vec<NamedScan> {
    let cases = [
        "basic",
        "index-deep",
        "binary",
        "hbase1-v2",
        "clone-then-split",
        "merge",
        "mob",
        "random-03",
        "random-21",
    ];
    let open_case = |case: &str| {
        let mut scans = open_scans(&test_support::shared_path("data/hbase").join(case));
        assert_eq!(scans.len(), 1, "snapshot count of {case}");
        scans.remove(0)
    };
    cases.into_iter().map(open_case).collect()
}

pub fn format_cell(cell: Cell<'_>) -> FormattedCell {
    let text = format!("{} {}", cell.key(), cell.value.escape_ascii());
    (cell.row.to_vec(), text)
}

/// Reads the cells of `rows`, and asserts that the stream's stats count them.
pub fn read_cells(source: &dyn Source, rows: &RowRange) -> (Vec<FormattedCell>, ScanStats) {
    let mut stream = source.read_rows(rows).unwrap();
    let mut cells = Vec::new();
    while let Some(batch) = stream.next_batch().unwrap() {
        cells.extend(batch.cells().map(format_cell));
    }
    assert_eq!(stream.stats().visible_count(), cells.len() as u64);
    (cells, stream.stats())
}
