//! Tests of the write queue and `RateLimitInfo`. No assertion depends on the speed of the machine.

use std::time::{Duration, Instant};

use bigtable_fake::{Capacity, CapacityUnit, Options};
use tonic::Code;

use crate::client::*;
use crate::requests::*;

#[tokio::test]
async fn write_latency_is_at_least_service_time() {
    let (fake, _, client) = start_fake(Options::default());
    for (units_per_second, unit) in [
        (100.0, CapacityUnit::Rows),
        (100.0, CapacityUnit::Cells),
        (1_100.0, CapacityUnit::Bytes),
    ] {
        fake.set_capacity(Some(Capacity::new(units_per_second, unit)));
        let start_time = Instant::now();
        client.write_successfully(build_batch(5)).await;
        assert!(start_time.elapsed() >= Duration::from_millis(49));
    }
}

#[tokio::test]
async fn full_queue_throttles_writes_until_capacity_is_removed() {
    let capacity = Some(Capacity::new(0.001, CapacityUnit::Rows));
    let (fake, table, client) = start_fake(Options {
        capacity,
        ..Options::default()
    });
    let mut queued = Box::pin(client.write(build_batch(1)));
    while table.row_count() == 0 {
        assert!(
            tokio::time::timeout(Duration::from_millis(5), &mut queued)
                .await
                .is_err()
        );
    }
    assert_eq!(
        to_code(client.write(build_batch(2)).await),
        Code::ResourceExhausted
    );
    assert_eq!(
        (fake.counters().throttled_call_count, table.row_count()),
        (1, 1)
    );
    fake.set_capacity(None);
    client.write_successfully(build_batch(2)).await;
}

#[tokio::test]
async fn rate_limit_info_requires_feature_flag() {
    let period = Duration::from_secs(3_600);
    let build_capacity = |units_per_second| {
        Some(Capacity {
            rate_limit_period: Some(period),
            ..Capacity::new(units_per_second, CapacityUnit::Rows)
        })
    };
    let (fake, _, client_without_flags) = start_fake(Options {
        capacity: build_capacity(1e6),
        ..Options::default()
    });
    let fetch_rate_limit = async |client: &Client, entries| {
        client.mutate_rows(entries).await.unwrap()[0].rate_limit_info
    };
    assert_eq!(
        fetch_rate_limit(&client_without_flags, build_batch(1)).await,
        None
    );
    let client = client_without_flags.with_header(ALL_FEATURES);
    let idle = fetch_rate_limit(&client, build_batch(1)).await.unwrap();
    assert_eq!((idle.factor, idle.period), (1.3, period.try_into().ok()));

    // 1 MB in the last hour exceeds a capacity of 100 bytes per second.
    let build_byte_capacity = |units_per_second| {
        build_capacity(units_per_second).map(|capacity| Capacity {
            unit: CapacityUnit::Bytes,
            ..capacity
        })
    };
    fake.set_capacity(build_byte_capacity(1e9));
    client
        .write_successfully(vec![build_entry(
            "k",
            [set_cell("a", "", 0, vec![0; 1_000_000])],
        )])
        .await;
    fake.set_capacity(build_byte_capacity(100.0));
    assert_eq!(
        fetch_rate_limit(&client, build_batch(1))
            .await
            .unwrap()
            .factor,
        0.7
    );
}
