//! Tests of the read behaviour that differs from the emulator's. `google_conformance.rs` covers the
//! rest.

use bigtable_fake::{Cell, Options};
use tonic::Code;

use crate::client::*;
use crate::requests::*;
use crate::v2::row_filter::Filter;
use crate::v2::row_range::{EndKey, StartKey};
use crate::{rpc, v2};

#[tokio::test]
async fn read_splits_values_across_chunks_and_messages() {
    let (_fake, table, client) = start_fake(Options::default());
    client.write_successfully(build_batch(3)).await;
    table
        .put(Cell::new("r0002", "b", "", 0, vec![1; 5 << 20]))
        .unwrap();
    let read = client.read(Default::default()).await;
    let first = &read.messages[0].chunks;
    assert!(
        first
            .iter()
            .filter(|chunk| chunk.row_status.is_some())
            .count()
            > 1,
        "expected several rows in one message"
    );
    assert_eq!(first[0].value_size, 5, "expected a small value to be split");
    assert_eq!(
        first.last().unwrap().value_size,
        5 << 20,
        "expected a value to span messages"
    );
    assert_eq!((&*read.cells[2].family, &*read.cells[3].family), ("b", "a"));
    assert!(read.into_sorted_cells() == table.cells());
}

#[tokio::test]
async fn row_over_256_mib_is_readable_only_with_filter() {
    let (_fake, table, client) = start_fake(Options::default());
    table.put(Cell::new("before", "a", "", 0, "")).unwrap();
    for version in 0..3 {
        table
            .put(Cell::new(
                b"big\xff",
                "a",
                "",
                version * 1_000,
                vec![0; 86 << 20],
            ))
            .unwrap();
    }
    let read = client.read(Default::default()).await;
    assert_eq!(
        (read.code(), read.cells.len()),
        (Code::FailedPrecondition, 1)
    );
    let info: rpc::ErrorInfo = decode_detail(&read.error.unwrap(), "ErrorInfo");
    assert_eq!(
        (&*info.reason, &*info.metadata["rowKeyBase64Encoded"]),
        ("LargeRowReadError", "Ymln/w==")
    );

    let second_cell_filter = build_chain([
        Filter::CellsPerRowOffsetFilter(1),
        Filter::CellsPerRowLimitFilter(1),
    ]);
    let cells = client
        .read_filtered(second_cell_filter)
        .await
        .into_sorted_cells();
    assert_eq!(
        (cells.len(), cells[0].timestamp_micros, cells[0].value.len()),
        (1, 1_000, 86 << 20)
    );
    assert_eq!(
        client
            .read_filtered(Filter::StripValueTransformer(true))
            .await
            .into_sorted_cells()
            .len(),
        4
    );
}

#[tokio::test]
async fn regex_filter_matches_whole_qualifier_as_bytes() {
    let (_fake, table, client) = start_fake(Options::default());
    for qualifier in [&b"\n"[..], b".", b"x", b"xx", b"\xff"] {
        table.put(Cell::new("k", "a", qualifier, 0, "")).unwrap();
    }
    let cases: [(&[u8], &[u8]); 5] = [
        (b".", b".x\xff"),
        (b"\\C", b"\n.x\xff"),
        (b"\\.|x", b".x"),
        (b"\xff", b"\xff"),
        (b"\\xff", b"\xff"),
    ];
    for (pattern, expected) in cases {
        let cells = client
            .read_filtered(Filter::ColumnQualifierRegexFilter(to_bytes(pattern)))
            .await
            .into_sorted_cells();
        assert_eq!(
            cells
                .into_iter()
                .flat_map(|cell| cell.qualifier)
                .collect::<Vec<_>>(),
            expected
        );
    }
}

#[tokio::test]
async fn invalid_and_unimplemented_reads_are_rejected() {
    let (_fake, _, client) = start_fake(Options::default());
    let pass_all = || Filter::PassAllFilter(true);
    for invalid_filter in [
        build_chain([pass_all()]),
        (0..21).fold(pass_all(), |inner, _| build_chain([pass_all(), inner])),
        Filter::ColumnQualifierRegexFilter(vec![b'x'; 20_480].into()),
        Filter::FamilyNameRegexFilter("(".into()),
        Filter::CellsPerRowLimitFilter(0),
        Filter::TimestampRangeFilter(build_time_range(1, 0)),
    ] {
        assert_eq!(
            client.read_filtered(invalid_filter).await.code(),
            Code::InvalidArgument
        );
    }
    assert_eq!(
        client
            .read_filtered(Filter::RowSampleFilter(0.5))
            .await
            .code(),
        Code::Unimplemented
    );

    let start_key = Some(StartKey::StartKeyOpen("k".into()));
    let empty = v2::RowRange {
        start_key,
        end_key: Some(EndKey::EndKeyClosed("k".into())),
    };
    let rows = Some(v2::RowSet {
        row_keys: Vec::new(),
        row_ranges: vec![empty],
    });
    let read = client
        .read(v2::ReadRowsRequest {
            rows,
            ..Default::default()
        })
        .await;
    assert_eq!(read.code(), Code::InvalidArgument);
}

#[tokio::test]
async fn last_scanned_row_key_requires_feature_flag() {
    let (_fake, _, client) = start_fake(Options::default());
    client.write_successfully(build_batch(20)).await;
    let match_no_cells = || Filter::FamilyNameRegexFilter("b".into());
    assert_eq!(client.read_filtered(match_no_cells()).await.messages, []);
    let read = client
        .with_header(ALL_FEATURES)
        .read_filtered(match_no_cells())
        .await;
    assert_eq!(read.messages[0].last_scanned_row_key, "r0015");
}

#[tokio::test]
async fn sample_row_keys_returns_split_keys_and_interval_keys() {
    let (fake, _, client) = start_fake(Options {
        sample_interval_bytes: 33,
        ..Options::default()
    });
    fake.delete_table("t");
    client
        .create_table("t", &["a"], &["z", "r0001", "a"])
        .await
        .unwrap();
    client.write_successfully(build_batch(6)).await; // Each row has 11 bytes.
    let request = v2::SampleRowKeysRequest {
        table_name: TABLE.into(),
        ..Default::default()
    };
    let response = client
        .data_client()
        .sample_row_keys(client.build_request("table_name", TABLE, request))
        .await;
    let samples = collect_messages(response.unwrap()).await.unwrap();
    let samples: Vec<_> = samples
        .into_iter()
        .map(|sample| (sample.row_key, sample.offset_bytes))
        .collect();
    let expected = [("a", 0), ("r0001", 11), ("r0004", 44), ("z", 66), ("", 66)];
    assert_eq!(
        samples,
        expected.map(|(key, offset)| (to_bytes(key), offset))
    );
}
