//! A scan of a row range returns the same cells as that range of a full scan.

use hbase_scan::{RowRange, ScanStats};

use crate::fixtures::{NamedScan, open_all_scans, read_cells};

fn assert_range_scan_equals_filtered_scan((name, source): &NamedScan) {
    let (all_cells, _) = read_cells(&**source, &RowRange::default());
    let mut random = fastrand::Rng::with_seed(1);
    let mut generate_key = || {
        let cell = random.choice(&all_cells);
        let mut key = cell.map(|(row, _)| row.clone()).unwrap_or_default();
        match random.u8(..4) {
            0 => key.push(0),
            1 => drop(key.pop()),
            _ => {}
        }
        key
    };
    for _ in 0..12 {
        let rows = RowRange::new(generate_key(), generate_key());
        let mut expected = all_cells.clone();
        expected.retain(|(row, _)| rows.contains(row));
        assert!(read_cells(&**source, &rows).0 == expected, "{name}, {rows}");
    }
}

fn assert_split_scan_equals_full_scan((name, source): &NamedScan) {
    let (expected_cells, expected_stats) = read_cells(&**source, &RowRange::default());
    for target_bytes in [300, 5000, u64::MAX] {
        let (mut cells, mut stats) = (Vec::new(), ScanStats::default());
        for region in source.list_partitions().unwrap() {
            for partition in source.split_partition(&region.rows, target_bytes).unwrap() {
                let (partition_cells, partition_stats) = read_cells(&**source, &partition.rows);
                cells.extend(partition_cells);
                stats += partition_stats;
            }
        }
        let context = format!("{name} in partitions of {target_bytes} bytes");
        assert!(cells == expected_cells, "{context}");
        assert_eq!(stats, expected_stats, "{context}");
    }
}

#[test]
fn range_scan_equals_filtered_scan() {
    (open_all_scans().iter()).for_each(assert_range_scan_equals_filtered_scan);
}

#[test]
fn split_scan_equals_full_scan() {
    (open_all_scans().iter()).for_each(assert_split_scan_equals_full_scan);
}

mod shared {
    use super::*;
    use crate::fixtures::open_corpus_scans;

    #[test]
    #[ignore = "needs the outside corpus"]
    fn range_and_split_scans_equal_full_scan() {
        for scan in open_corpus_scans() {
            assert_range_scan_equals_filtered_scan(&scan);
            assert_split_scan_equals_full_scan(&scan);
        }
    }
}
