//! Tests that each fault has its documented effect and does not corrupt stored data.

use std::time::Duration;

use bigtable_fake::{Fault, Faults, Options};
use tonic::Code;

use crate::client::*;
use crate::requests::*;
use crate::rpc;

#[tokio::test]
async fn failed_write_is_applied_completely_or_not_at_all() {
    let (fake, table, client) = start_fake(Options::default());
    for (fault, expected, row_count) in [
        (Fault::UnavailableBefore, Code::Unavailable, 0),
        (Fault::UnavailableAfter, Code::Unavailable, 9),
        (Fault::DeadlineBefore, Code::DeadlineExceeded, 0),
        (Fault::DeadlineAfter, Code::DeadlineExceeded, 9),
        (Fault::ExhaustedBefore, Code::ResourceExhausted, 0),
        (Fault::ExhaustedAfter, Code::ResourceExhausted, 9),
    ] {
        table.clear();
        fake.inject_faults([fault]);
        assert_eq!(
            (
                to_code(client.write(build_batch(9)).await),
                table.row_count()
            ),
            (expected, row_count)
        );
        assert_eq!(fake.counters().fault_counts[&fault], 1);
    }
}

#[tokio::test]
async fn faults_apply_to_admin_calls_unless_excluded() {
    let (fake, _, client) = start_fake(Options::default());
    fake.inject_faults([Fault::UnavailableAfter]);
    assert_eq!(
        to_code(client.create_table("u", &[], &[]).await),
        Code::Unavailable
    );
    fake.set_faults(Faults {
        exclude_admin_calls: true,
        ..Faults::all(1.0)
    });
    assert_eq!(
        to_code(client.create_table("u", &[], &[]).await),
        Code::AlreadyExists
    );
}

#[tokio::test]
async fn entry_faults_fail_or_omit_results() {
    let (fake, table, client) = start_fake(Options::default());
    for fault in [Fault::FailedEntries, Fault::OmittedEntries] {
        table.clear();
        fake.inject_faults([fault]);
        let codes = client.write(build_batch(200)).await.unwrap();
        let stored: Vec<_> = table
            .cells()
            .into_iter()
            .map(|cell| to_bytes(cell.row))
            .collect();
        let acknowledged = build_batch(200)
            .into_iter()
            .zip(&codes)
            .filter(|(_, code)| **code == Some(Code::Ok));
        let acknowledged: Vec<_> = acknowledged.map(|(entry, _)| entry.row_key).collect();
        assert!(acknowledged.iter().all(|key| stored.contains(key)));
        assert!(acknowledged.len() < stored.len() && stored.len() < 200);
        assert_eq!(codes.contains(&None), fault == Fault::OmittedEntries);
    }
}

#[tokio::test]
async fn retry_before_retry_info_delay_is_counted() {
    let (fake, _, client_without_flags) = start_fake(Options::default());
    fake.inject_faults([Fault::RetryInfo]);
    assert_eq!(
        client_without_flags
            .write(build_batch(1))
            .await
            .unwrap_err()
            .details(),
        b"",
        "expected no RetryInfo without the feature flag"
    );

    let client = client_without_flags.with_header(ALL_FEATURES);
    for (retry_delay, expected_early_count) in [
        (Duration::from_millis(5), 0),
        (Duration::from_secs(3_600), 1),
    ] {
        fake.set_faults(Faults {
            retry_delay,
            ..Faults::default()
        });
        fake.inject_faults([Fault::RetryInfo]);
        let info: rpc::RetryInfo = decode_detail(
            &client.write(build_batch(1)).await.unwrap_err(),
            "RetryInfo",
        );
        assert_eq!(info.retry_delay, retry_delay.try_into().ok());
        tokio::time::sleep(Duration::from_millis(5)).await;
        client.write_successfully(build_batch(1)).await;
        assert_eq!(fake.counters().early_retry_count, expected_early_count);
    }
    assert_eq!(fake.counters().hinted_retry_count, 2);
}

#[tokio::test]
async fn retry_without_latest_routing_cookie_is_counted() {
    const COOKIE_HEADER: &str = "x-goog-cbt-cookie-routing";
    let (fake, _, client) = start_fake(Options::default());
    let client = client.with_header(ALL_FEATURES);
    fake.inject_faults([Fault::RoutingCookie; 2]);
    let error = client.write(build_batch(1)).await.unwrap_err();
    let client_with_cookie = client.with_header((
        COOKIE_HEADER,
        error
            .metadata()
            .get(COOKIE_HEADER)
            .unwrap()
            .to_str()
            .unwrap(),
    ));
    client_with_cookie.write(build_batch(1)).await.unwrap_err();
    assert_eq!(fake.counters().missing_cookie_retry_count, 0);
    client_with_cookie.write_successfully(build_batch(1)).await;
    assert_eq!(fake.counters().missing_cookie_retry_count, 1);
}

#[tokio::test]
async fn transport_faults_reset_stream_or_close_connection() {
    let (fake, _, client) = start_fake(Options::default());
    fake.inject_faults([Fault::ResetStream]);
    let error = format!("{:?}", client.write(build_batch(1)).await.unwrap_err());
    assert!(
        error.contains("Reset(") && error.contains("INTERNAL_ERROR"),
        "{error}"
    );
    client.write_successfully(build_batch(1)).await;
    assert_eq!(fake.counters().connection_count, 1);

    for (fault, succeeds) in [(Fault::GoAway, true), (Fault::Disconnect, false)] {
        let connection_count = fake.counters().connection_count;
        fake.inject_faults([fault]);
        assert_eq!(
            client.write(build_batch(1)).await.is_ok(),
            succeeds,
            "{fault:?}"
        );
        // The client detects the closed connection asynchronously.
        let mut attempts = 0..1_000;
        while client.write(build_batch(1)).await.is_err()
            || fake.counters().connection_count == connection_count
        {
            attempts
                .next()
                .expect("the client did not reconnect in 1,000 attempts");
        }
    }
}

#[tokio::test]
async fn stall_lasts_until_cancellation_or_stall_duration() {
    let (fake, _, client) = start_fake(Options::default());
    fake.inject_faults([Fault::Stall]);
    let mut stalled = Box::pin(client.write(build_batch(1)));
    while fake.counters().fault_counts.is_empty() {
        assert!(
            tokio::time::timeout(Duration::from_millis(50), &mut stalled)
                .await
                .is_err()
        );
    }
    client.write_successfully(build_batch(1)).await;
    drop(stalled);
    fake.set_faults(Faults {
        stall_duration: Duration::from_millis(1),
        ..Faults::only(1.0, [Fault::Stall])
    });
    assert_eq!(
        to_code(client.write(build_batch(1)).await),
        Code::DeadlineExceeded
    );
}

#[tokio::test]
async fn read_faults_truncate_or_reset_row() {
    let (fake, table, client) = start_fake(Options::default());
    for row_count in [1, 2, 10, 100] {
        client.write_successfully(build_batch(row_count)).await;
        fake.inject_faults([Fault::BrokenRead, Fault::ResetRow]);
        let broken = client.read(Default::default()).await;
        assert_eq!(
            (broken.code(), broken.ended_mid_row),
            (Code::Unavailable, true)
        );
        assert!(table.cells().starts_with(&broken.cells));
        let reset = client.read(Default::default()).await;
        assert_eq!(
            (reset.reset_count, reset.into_sorted_cells()),
            (1, table.cells())
        );
    }
}

#[tokio::test]
async fn same_seed_injects_same_faults() {
    let collect_codes = async |seed| {
        let faults = Faults::only(0.2, [Fault::UnavailableBefore, Fault::DeadlineAfter]);
        let (_fake, _, client) = start_fake(Options {
            faults,
            seed,
            ..Options::default()
        });
        let mut codes = Vec::new();
        for _ in 0..200 {
            codes.push(to_code(client.write(build_batch(1)).await));
        }
        codes
    };
    let codes = collect_codes(1).await;
    assert!((20..60).contains(&codes.iter().filter(|code| **code != Code::Ok).count()));
    assert_eq!(codes, collect_codes(1).await);
    assert_ne!(codes, collect_codes(2).await);
}

#[tokio::test]
async fn successful_calls_are_correct_under_all_faults() {
    let faults = Faults {
        stall_duration: Duration::from_millis(1),
        ..Faults::all(0.7)
    };
    let (fake, table, client) = start_fake(Options {
        faults,
        seed: 3,
        ..Options::default()
    });
    let client = client.with_header(ALL_FEATURES);
    for _ in 0..200 {
        table.clear();
        if client
            .write(build_batch(5))
            .await
            .is_ok_and(|codes| codes == [Some(Code::Ok); 5])
        {
            assert_eq!(table.row_count(), 5);
        }
        let read = client.read(Default::default()).await;
        assert!(table.cells().starts_with(&read.cells));
        if read.error.is_none() {
            assert_eq!(read.into_sorted_cells(), table.cells());
        }
    }
    assert_eq!(
        fake.counters().fault_counts.len(),
        Faults::all(1.0).kinds.len()
    );
}
