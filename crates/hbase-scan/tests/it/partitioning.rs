//! The partitioner divides scans into parts that are complete, disjoint and about equal in size.

use hbase_scan::partitioner::RangePartitioner;
use hbase_scan::{Partition, RowRange};

use crate::fixtures::{open_all_scans, open_scans, read_cells};

#[test]
fn parts_of_many_tables_cover_each_row_once() {
    let scans = open_all_scans();
    let mut partitions: Vec<(usize, Partition)> = Vec::new();
    for (table_index, (_, source)) in scans.iter().enumerate() {
        let regions = source.list_partitions().unwrap();
        partitions.extend(regions.into_iter().map(|region| (table_index, region)));
    }
    for part_count in [1, 3, 200] {
        let mut ranges_by_table: Vec<Vec<RowRange>> = vec![Vec::new(); scans.len()];
        for part_index in 0..part_count {
            // Each part has its own partitioner, as each shard's machine does.
            let inputs = (partitions.iter())
                .map(|(table_index, partition)| (&*scans[*table_index].1, partition));
            let part = RangePartitioner::new(inputs, part_count).get_part(part_index);
            for (partition_index, rows) in part.unwrap() {
                ranges_by_table[partitions[partition_index].0].push(rows);
            }
        }
        for ranges in ranges_by_table {
            assert!(ranges[0].start.is_empty() && ranges[ranges.len() - 1].stop.is_empty());
            let are_adjacent = |[a, b]: &[RowRange; 2]| a.stop == b.start && a.start < a.stop;
            assert!(
                ranges.array_windows().all(are_adjacent),
                "{part_count} parts: {ranges:?}"
            );
        }
    }
}

#[test]
fn region_with_multi_level_index_is_divided_evenly() {
    let (_, source) = &open_scans(&test_support::testdata("snapshots/deep-index"))[0];
    let regions = source.list_partitions().unwrap();
    let mut partitioner = RangePartitioner::new(regions.iter().map(|it| (&**source, it)), 4);
    let boundaries = partitioner.list_boundaries().unwrap();
    assert_eq!(boundaries.len(), 3);
    let (cells, _) = read_cells(&**source, &RowRange::default());
    for (index, boundary) in boundaries.iter().enumerate() {
        let count_before = cells.iter().filter(|(row, _)| row < boundary).count();
        let fraction = count_before as f64 / cells.len() as f64;
        assert!(
            (fraction - (index + 1) as f64 / 4.0).abs() < 0.04,
            "boundary {index} is after {fraction} of the cells"
        );
    }
}
