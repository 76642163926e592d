//! Tests of the limits and errors of writes, as `bigtable.proto` and `data.proto` specify them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bigtable_fake::{Cell, GcRule, Options};
use tonic::Code;

use crate::client::*;
use crate::requests::*;
use crate::v2;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn cell_at_all_size_limits_is_accepted() {
    let (_fake, table, client) = start_fake(Options::default());
    let (key, qualifier, value) = ([b'k'; 4_096], [b'q'; 16_384], vec![7; 100 * MIB]);
    let max_timestamp = 9_223_372_036_854_775_000;
    client
        .write_successfully(vec![build_entry(
            key,
            [set_cell("a", qualifier, max_timestamp, &value)],
        )])
        .await;
    assert!(table.cells() == [Cell::new(key, "a", qualifier, max_timestamp, &value)]);
}

#[tokio::test]
async fn invalid_entry_fails_whole_request() {
    let (fake, table, client) = start_fake(Options::default());
    fake.set_rejected_rows(["rejected"]);
    let build_valid_mutation = || set_cell("a", "q", 0, "v");
    let invalid_entries = [
        ("empty", build_entry("", [build_valid_mutation()])),
        ("4097", build_entry([b'k'; 4_097], [build_valid_mutation()])),
        (
            "16385",
            build_entry(
                "k",
                [build_valid_mutation(), set_cell("a", [0; 16_385], 0, "")],
            ),
        ),
        (
            "104857601",
            build_entry("k", [set_cell("a", "", 0, vec![0; 100 * MIB + 1])]),
        ),
        (
            "bytes in an entry",
            build_entry("k", vec![set_cell("a", "", 0, vec![0; 70 * MIB]); 3]),
        ),
        (
            "1500",
            build_entry("k", [build_valid_mutation(), set_cell("a", "q", 1_500, "")]),
        ),
        ("-1000", build_entry("k", [set_cell("a", "q", -1_000, "")])),
        (
            "9223372036854775807",
            build_entry("k", [set_cell("a", "q", i64::MAX, "")]),
        ),
        ("must have at least one mutation", build_entry("k", [])),
        (
            "must not be empty",
            build_entry(
                "k",
                [delete_from_column("a", "q", build_time_range(1_000, 1_000))],
            ),
        ),
        (
            "1001",
            build_entry(
                "k",
                [delete_from_column("a", "q", build_time_range(1_000, 1_001))],
            ),
        ),
        (
            "always rejected",
            build_entry("rejected", [build_valid_mutation()]),
        ),
    ];
    let case_count = invalid_entries.len() as u64;
    for (reason, invalid_entry) in invalid_entries {
        let error = client
            .write(vec![
                build_entry("valid", [build_valid_mutation()]),
                invalid_entry,
            ])
            .await
            .unwrap_err();
        assert_eq!(error.code(), Code::InvalidArgument, "{error}");
        assert!(error.message().contains(reason), "{error}");
    }
    assert_eq!(fake.counters().invalid_call_count, case_count);
    assert_eq!(
        to_code(client.write(Vec::new()).await),
        Code::InvalidArgument
    );
    assert_eq!(table.cells(), []);
}

#[tokio::test]
async fn missing_family_fails_every_entry() {
    let (_fake, table, client) = start_fake(Options::default());
    let mut entries = build_batch(2);
    entries.push(build_entry(
        "k",
        [set_cell("a", "q", 0, "v"), set_cell("missing", "q", 0, "v")],
    ));
    assert_eq!(
        client.write(entries).await.unwrap(),
        [Some(Code::NotFound); 3]
    );
    assert_eq!(table.cells(), []);
}

#[tokio::test]
async fn mutation_limit_applies_per_request_not_per_row() {
    let (_fake, table, client) = start_fake(Options::default());
    let build_wide_entry = |from: u32, to: u32| {
        build_entry(
            "wide",
            (from..to).map(|n| set_cell("a", n.to_be_bytes(), 0, "")),
        )
    };
    let oversized_request = vec![
        build_wide_entry(0, 50_000),
        build_wide_entry(50_000, 100_001),
    ];
    assert_eq!(
        to_code(client.write(oversized_request).await),
        Code::InvalidArgument
    );
    client
        .write_successfully(vec![build_wide_entry(1, 100_001)])
        .await;
    client
        .write_successfully(vec![build_wide_entry(0, 1)])
        .await;
    assert_eq!((table.row_count(), table.cell_count()), (1, 100_001));
}

#[tokio::test]
async fn mutations_apply_in_order_and_entries_in_reverse() {
    let (_fake, table, client) = start_fake(Options::default());
    let write = |value| set_cell("a", "q", 1_000, value);
    let entries = vec![
        build_entry(
            "in order",
            [
                write("1"),
                delete_from_column("a", "q", build_time_range(0, 0)),
                write("2"),
            ],
        ),
        build_entry("twice", [write("first")]),
        build_entry("twice", [write("second")]),
    ];
    client.write_successfully(entries).await;
    assert_eq!(
        table.to_tsv(),
        "in order\ta\tq\t1\t2\ntwice\ta\tq\t1\tfirst\n"
    );
}

#[tokio::test]
async fn mutate_row_assigns_server_timestamp() {
    let (_fake, table, client) = start_fake(Options::default());
    let now = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_millis() as i64
            * 1_000
    };
    let write = async |family| {
        let request = v2::MutateRowRequest {
            table_name: TABLE.into(),
            row_key: "k".into(),
            mutations: build_entry("", [set_cell(family, "q", -1, "v")]).mutations,
            ..Default::default()
        };
        to_code(
            client
                .data_client()
                .mutate_row(client.build_request("table_name", TABLE, request))
                .await,
        )
    };
    let before = now();
    assert_eq!(
        (write("a").await, write("missing").await),
        (Code::Ok, Code::NotFound)
    );
    assert!((before..=now()).contains(&table.cells()[0].timestamp_micros));
}

#[tokio::test]
async fn count_only_validates_and_counts_without_storing() {
    let (fake, table, client) = start_fake(Options {
        count_only: true,
        ..Options::default()
    });
    client
        .write_successfully(vec![build_entry(
            "key",
            [set_cell("a", "q", 0, "12345"), set_cell("b", "", 0, "1")],
        )])
        .await;
    assert_eq!(
        to_code(client.write(vec![build_entry("", [])]).await),
        Code::InvalidArgument
    );
    let counters = fake.counters();
    assert_eq!(
        (
            counters.write_call_count,
            counters.entry_count,
            counters.mutation_count,
            counters.bytes_written
        ),
        (2, 1, 2, 10)
    );
    assert_eq!(table.cells(), []);
}

#[tokio::test]
async fn collect_garbage_deletes_eligible_cells() {
    let (fake, table, _) = start_fake(Options::default());
    let (max_one_version, max_age) = (
        GcRule::MaxVersions(1),
        GcRule::MaxAge(Duration::from_secs(10)),
    );
    let rules = [
        (GcRule::Never, vec![95, 90, 89, 5]),
        (GcRule::MaxVersions(3), vec![95, 90, 89]),
        (max_age.clone(), vec![95, 90]),
        (
            GcRule::Union(vec![max_one_version, max_age.clone()]),
            vec![95],
        ),
        (
            GcRule::Intersection(vec![GcRule::MaxVersions(3), max_age]),
            vec![95, 90, 89],
        ),
    ];
    for (rule, expected_seconds) in rules {
        table.set_family("a", rule).unwrap();
        for (qualifier, seconds) in ["", "q"]
            .into_iter()
            .flat_map(|q| [5, 89, 90, 95].map(|s| (q, s)))
        {
            table
                .put(Cell::new("k", "a", qualifier, seconds * 1_000_000, ""))
                .unwrap();
        }
        let collected_count = fake.collect_garbage(UNIX_EPOCH + Duration::from_secs(100));
        let remaining_seconds: Vec<_> = table
            .cells()
            .iter()
            .map(|cell| cell.timestamp_micros / 1_000_000)
            .collect();
        assert_eq!(
            (collected_count, remaining_seconds),
            (8 - 2 * expected_seconds.len(), expected_seconds.repeat(2))
        );
    }
}

#[tokio::test]
async fn direct_table_changes_are_visible_to_clients() {
    let (fake, table, client) = start_fake(Options::default());
    let cell = Cell::new("r0000", "a", "q", 0, "value");
    client.write_successfully(build_batch(2)).await;
    assert!(table.delete(&cell) && !table.delete(&cell));
    assert_eq!(table.row_count(), 1);
    assert!(table.put(Cell::new("k", "missing", "", 0, "")).is_err());
    table.clear();
    assert_eq!(
        client.read(Default::default()).await.into_sorted_cells(),
        []
    );
    assert!(fake.delete_table("t"));
    assert_eq!(to_code(client.write(build_batch(1)).await), Code::NotFound);
}
