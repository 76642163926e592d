//! Rate limits and channel pool growth. No assertion fails because the machine is slow.

use std::time::{Duration, Instant};

use bigtable_fake::{Capacity, CapacityUnit, Cell, Fault, Options};
use bigtable_sink::{Rate, Writer, WriterOptions};

use crate::fixture::*;

fn generate_rows(row_count: usize) -> Vec<Cell> {
    (0..row_count)
        .map(|row| Cell::new(format_row_key(row), "a", "q", 0, [1; 1000]))
        .collect()
}

#[test]
fn max_rate_is_never_exceeded() {
    for rate in [Rate::RowsPerSecond(1000), Rate::BytesPerSecond(1_000_000)] {
        let (fixture, cells, start_time) = (Fixture::new(), generate_rows(500), Instant::now());
        let options = WriterOptions {
            max_rate: Some(rate),
            flow_control: false,
            ..Default::default()
        };
        let writer = Writer::new(&fixture.client, options);
        let mut batcher = writer.batcher(&fixture.table);
        add_cells(&mut batcher, &cells).unwrap();
        batcher.finish(drop).unwrap();
        wait_until(|| {
            let entry_count = fixture.fake.counters().entry_count;
            assert!(u128::from(entry_count) <= start_time.elapsed().as_millis());
            entry_count == 500
        });
        assert_eq!(writer.stats().bytes_per_second_limit, None);
    }
}

#[test]
fn throttling_or_rate_limit_info_activates_rate_limit() {
    let base_capacity = Capacity::new(500.0, CapacityUnit::Rows);
    let throttling = Capacity {
        max_queue_delay: Duration::from_millis(20),
        ..base_capacity
    };
    let rate_limiting = Capacity {
        max_queue_delay: Duration::from_secs(600),
        rate_limit_period: Some(Duration::from_millis(200)),
        ..base_capacity
    };
    for capacity in [throttling, rate_limiting] {
        let options = Options {
            capacity: Some(capacity),
            count_only: true,
            ..Options::default()
        };
        let (fixture, cells) = (Fixture::with_options(options, |_| {}), generate_rows(50));
        let writer = fixture.create_writer(64 * MIB);
        let mut batcher = writer.batcher(&fixture.table);
        wait_until(|| {
            add_cells(&mut batcher, &cells).unwrap();
            writer.stats().bytes_per_second_limit.is_some()
        });
    }
}

#[test]
fn channel_pool_grows_with_concurrent_calls() {
    let fixture = Fixture::new();
    fixture.store_cells(&generate_rows(1));
    let mut readers: Vec<_> = (0..120)
        .map(|_| fixture.table.read(Default::default()))
        .collect();
    for reader in &mut readers {
        reader.next_row().unwrap().unwrap();
    }
    // 120 calls at 16 per channel need 8 connections. A slow machine adds one for the probe.
    assert!((8..=9).contains(&fixture.fake.counters().connection_count));
}

#[test]
fn channel_pool_grows_with_request_bytes() {
    let fixture = Fixture::new();
    fixture.fake.inject_faults([Fault::Stall; 8]);
    let writer = Writer::new(
        &fixture.client,
        WriterOptions {
            flow_control: false,
            ..Default::default()
        },
    );
    let mut batcher = writer.batcher(&fixture.table);
    add_cells(&mut batcher, &generate_rows(8000)).unwrap();
    batcher.finish(drop).unwrap();
    wait_until(|| fixture.fake.counters().write_call_count >= 8);
    assert!(fixture.fake.counters().connection_count >= 8);
}

#[test]
fn set_max_rate_applies_to_waiting_calls() {
    let fixture = Fixture::new();
    let writer = fixture.create_writer(16 * MIB);
    let mut batcher = writer.batcher(&fixture.table);
    add_cells(&mut batcher, &generate_rows(20)).unwrap();
    // At this rate, the first row would wait for over 1,000 seconds.
    writer.set_max_rate(Some(Rate::BytesPerSecond(1)));
    batcher.finish(drop).unwrap();
    std::thread::sleep(Duration::from_millis(200));
    let stats = writer.stats();
    assert_eq!(
        (stats.call_count, stats.max_rate),
        (0, Some(Rate::BytesPerSecond(1)))
    );
    writer.set_max_rate(None);
    wait_until(|| writer.stats().row_count == 20);
}

#[test]
fn stats_show_the_cause_of_a_stall() {
    let fixture = Fixture::new();
    fixture
        .fake
        .inject_faults([Fault::ExhaustedBefore, Fault::Stall]);
    let writer = fixture.create_writer(MIB);
    let mut batcher = writer.batcher(&fixture.table);
    add_cells(&mut batcher, &generate_rows(1)).unwrap();
    batcher.finish(drop).unwrap();
    wait_until(|| {
        let stats = writer.stats();
        stats.call_count == 1 && stats.oldest_call_age > Some(Duration::from_millis(200))
    });
    let stats = writer.stats();
    assert_eq!(
        (
            stats.retry_count,
            stats.throttled_call_count,
            stats.in_flight_call_count
        ),
        (1, 1, 1)
    );
    assert_eq!(stats.last_progress_time, None);
    assert!(
        stats
            .last_failure
            .unwrap()
            .message
            .contains("ResourceExhausted")
    );
}
