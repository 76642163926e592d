//! Rows and values at Bigtable's size limits.

use bigtable_fake::{Cell, Fault, Faults, Options};
use bigtable_sink::limits::{MAX_ROW_BYTES, MAX_VALUE_BYTES, compute_cell_bytes};
use bigtable_sink::{Batcher, CellError, Client, LimitViolation, Writer, WriterOptions};
use test_support::Subprocess;

use crate::fixture::*;

fn start_count_only_fixture() -> Fixture {
    Fixture::with_options(
        Options {
            count_only: true,
            ..Options::default()
        },
        |_| {},
    )
}

fn add_row(batcher: &mut Batcher, row: usize, cell_count: u32) {
    batcher.begin_row(&format_row_key(row)).unwrap();
    for column in 0..cell_count {
        batcher
            .set_cell("a", &column.to_be_bytes(), 0, b"")
            .unwrap();
    }
}

#[test]
fn wide_row_requests_respect_mutation_limit() {
    let fixture = start_count_only_fixture();
    let writer = fixture.create_writer(32 * MIB);
    let mut batcher = writer.batcher(&fixture.table);
    let widths = [&[99_999, 100_000, 100_001, 2_000_000][..], &[3000; 50]].concat();
    for (row, &cell_count) in widths.iter().enumerate() {
        add_row(&mut batcher, row, cell_count);
    }
    // Only mutations this short reach the mutation limit before they fill a buffer.
    batcher.begin_row(b"deletes").unwrap();
    (0..100_001).for_each(|_| batcher.delete_family("a").unwrap());
    assert_eq!(batcher.flush().unwrap().rejected_rows, []);
    let (counters, stats) = (fixture.fake.counters(), writer.stats());
    assert_eq!(
        (counters.mutation_count, counters.invalid_call_count),
        (2_550_001, 0)
    );
    assert_eq!((stats.mutation_count, stats.row_count), (2_550_001, 55));
}

#[test]
fn wide_row_delete_is_applied_before_later_chunks() {
    let faults = Faults::only(0.3, [Fault::UnavailableBefore, Fault::UnavailableAfter]);
    let fixture = Fixture::with_options(
        Options {
            faults,
            ..Options::default()
        },
        |_| {},
    );
    fixture.store_cells(&[Cell::new("r", "a", "old", 0, "")]);
    fixture.fake.inject_faults([Fault::RetryInfo]);
    let cells: Vec<_> = (0..100_u8)
        .map(|index| Cell::new("r", "a", [index], 0, [index; 10_000]))
        .collect();
    let mut batcher = fixture.create_writer(2 * MIB).batcher(&fixture.table);
    batcher.begin_row(b"r").unwrap();
    batcher.delete_family("a").unwrap();
    for cell in &cells {
        batcher
            .set_cell("a", &cell.qualifier, 0, &cell.value)
            .unwrap();
    }
    batcher.flush().unwrap();
    assert_cells_equal(&fixture.fake_table.cells(), &cells);
}

#[test]
fn row_over_256_mib_is_rolled_back_completely() {
    let fixture = Fixture::new();
    let mut batcher = fixture.create_writer(8 * MIB).batcher(&fixture.table);
    let neighbor_cells = [
        Cell::new("a", "a", "", 0, "before"),
        Cell::new("z", "a", "", 0, "after"),
    ];
    add_cells(&mut batcher, &neighbor_cells[..1]).unwrap();
    batcher.begin_row(b"huge").unwrap();
    let value = vec![0; 64 * MIB];
    let mut remaining_bytes = MAX_ROW_BYTES - 4;
    for column in 0..4 {
        let length =
            (remaining_bytes - compute_cell_bytes("a", &[column], b"")).min(value.len() as u64);
        let value = &value[..length as usize];
        batcher.set_cell("a", &[column], 0, value).unwrap();
        remaining_bytes -= compute_cell_bytes("a", &[column], value);
    }
    assert_eq!(remaining_bytes, 0);
    assert!(matches!(
        batcher.set_cell("a", b"", 0, b""),
        Err(CellError::LimitViolation(LimitViolation::Row))
    ));
    batcher.rollback_row();
    add_cells(&mut batcher, &neighbor_cells[1..]).unwrap();
    batcher.flush().unwrap();
    assert_eq!(fixture.fake_table.cells(), neighbor_cells);
}

#[cfg(target_os = "linux")]
#[test]
fn max_size_values_exceed_memory_limit_by_one_copy() {
    fn read_peak_rss_mib() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.split_once("VmHWM:").unwrap().1;
        line.split_whitespace()
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
            / 1024
    }
    let child = Subprocess::new(|| {
        let address = std::env::var("ADDRESS").unwrap().parse().unwrap();
        let client = Client::connect(build_config(address)).unwrap();
        let (table, value) = (client.table("t"), vec![7; MAX_VALUE_BYTES]);
        table.sample_row_keys().unwrap();
        let initial_peak_mib = read_peak_rss_mib();
        let options = WriterOptions {
            max_memory_bytes: 16 * MIB,
            ..WriterOptions::default()
        };
        let writer = Writer::new(&client, options);
        std::thread::scope(|scope| {
            for thread in 0..2 {
                let (mut batcher, value) = (writer.batcher(&table), &value);
                scope.spawn(move || {
                    batcher.begin_row(&[thread]).unwrap();
                    for column in 0..200 {
                        batcher
                            .set_cell("a", &[column], 0, &value[..100_000])
                            .unwrap();
                    }
                    batcher.set_cell("a", b"", 0, value).unwrap();
                    batcher.flush().unwrap();
                });
            }
        });
        (read_peak_rss_mib() - initial_peak_mib).to_string()
    });
    let fixture = start_count_only_fixture();
    let growth_mib: usize = child
        .run_with_env([("ADDRESS", fixture.fake.address().to_string())])
        .parse()
        .unwrap();
    assert!((100..=116).contains(&growth_mib), "{growth_mib} MiB");
    assert_eq!(fixture.fake.counters().mutation_count, 402);
}
