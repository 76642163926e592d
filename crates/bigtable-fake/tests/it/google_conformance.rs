//! Conformance tests that use Google's emulator and Google's Python client as oracles.

use bigtable_fake::{Fake, Fault, Faults, Options};
use fastrand::Rng;
use test_support::{Emulator, read_back_tables};

use crate::client::*;
use crate::requests::*;
use crate::v2;
use crate::v2::column_range::{EndQualifier, StartQualifier};
use crate::v2::mutation::{DeleteFromFamily, DeleteFromRow, Mutation};
use crate::v2::row_filter::Filter;
use crate::v2::row_range::{EndKey, StartKey};

const FAMILIES: [&str; 3] = ["a", "ab", "c"];
const QUALIFIERS: [&[u8]; 5] = [b"", b"\0", b"q", b"qq", b"r"];
const KEYS: [&[u8]; 9] = [
    b"\0",
    b"a",
    b"a\0",
    b"a\0\0",
    b"aa",
    b"b",
    b"c",
    b"\xff",
    b"\xff\xff",
];

fn choose_item<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn generate_time_range(rng: &mut Rng) -> v2::TimestampRange {
    let start = rng.i64(0..4);
    build_time_range(
        start * 1_000,
        choose_item(rng, &[0, start + 1, start + 2]) * 1_000,
    )
}

fn generate_mutation(rng: &mut Rng) -> Mutation {
    let (family, qualifier) = (choose_item(rng, &FAMILIES), choose_item(rng, &QUALIFIERS));
    match rng.u8(..60) {
        0 => Mutation::DeleteFromRow(DeleteFromRow {}),
        1 => Mutation::DeleteFromFamily(DeleteFromFamily {
            family_name: family.into(),
        }),
        2..12 => delete_from_column(family, qualifier, generate_time_range(rng)),
        _ => set_cell(
            family,
            qualifier,
            rng.i64(0..5) * 1_000,
            &rng.u64(..).to_le_bytes()[..rng.usize(..8)],
        ),
    }
}

/// Generates a filter whose result does not depend on the order of families.
fn generate_filter(rng: &mut Rng) -> Filter {
    let (low, high) = (
        to_bytes(choose_item(rng, &QUALIFIERS[..3])),
        to_bytes(choose_item(rng, &QUALIFIERS[2..])),
    );
    match rng.u8(..7) {
        0 => Filter::PassAllFilter(true),
        1 => Filter::FamilyNameRegexFilter(choose_item(rng, &["a", "a.*", "ab|c"]).into()),
        2 => {
            Filter::ColumnQualifierRegexFilter(choose_item(rng, &["q", "q*", ".", "[q-r]+"]).into())
        }
        3 => Filter::TimestampRangeFilter(generate_time_range(rng)),
        4 => Filter::CellsPerColumnLimitFilter(rng.i32(1..3)),
        5 => Filter::StripValueTransformer(true),
        _ => Filter::ColumnRangeFilter(v2::ColumnRange {
            family_name: choose_item(rng, &FAMILIES).into(),
            start_qualifier: match rng.u8(..3) {
                0 => None,
                1 => Some(StartQualifier::StartQualifierOpen(low)),
                _ => Some(StartQualifier::StartQualifierClosed(low)),
            },
            end_qualifier: match rng.u8(..3) {
                0 => None,
                1 => Some(EndQualifier::EndQualifierOpen(high)),
                _ => Some(EndQualifier::EndQualifierClosed(high)),
            },
        }),
    }
}

fn generate_row_range(rng: &mut Rng) -> v2::RowRange {
    let split_index = rng.usize(1..KEYS.len());
    let (low, high) = (
        to_bytes(choose_item(rng, &KEYS[..split_index])),
        to_bytes(choose_item(rng, &KEYS[split_index..])),
    );
    v2::RowRange {
        start_key: match rng.u8(..5) {
            0 => None,
            1 | 2 => Some(StartKey::StartKeyOpen(low)),
            _ => Some(StartKey::StartKeyClosed(low)),
        },
        end_key: match rng.u8(..5) {
            0 => None,
            1 | 2 => Some(EndKey::EndKeyOpen(high)),
            _ => Some(EndKey::EndKeyClosed(high)),
        },
    }
}

fn generate_read_request(rng: &mut Rng) -> v2::ReadRowsRequest {
    let family = |name: &str| Filter::FamilyNameRegexFilter(name.into());
    let kind = match rng.u8(..4) {
        0 => generate_filter(rng),
        1 => build_chain([generate_filter(rng), generate_filter(rng)]),
        2 => build_interleave([
            build_chain([family("c"), generate_filter(rng)]),
            family("a"),
            family("a|ab"),
        ]),
        _ => build_chain([
            family(choose_item(rng, &FAMILIES)),
            Filter::CellsPerRowOffsetFilter(rng.i32(0..4)),
            Filter::CellsPerRowLimitFilter(rng.i32(1..5)),
        ]),
    };
    let row_keys = (0..rng.u8(..3))
        .map(|_| to_bytes(choose_item(rng, &KEYS)))
        .collect();
    let row_ranges = (0..rng.u8(..3)).map(|_| generate_row_range(rng)).collect();
    v2::ReadRowsRequest {
        rows: Some(v2::RowSet {
            row_keys,
            row_ranges,
        }),
        filter: Some(wrap_filter(kind)),
        rows_limit: choose_item(rng, &[0, 0, 1, 3]),
        ..Default::default()
    }
}

#[tokio::test]
#[ignore = "needs Google's emulator"]
async fn random_writes_and_reads_match_emulator() {
    let (fake, emulator) = (Fake::start(Options::default()).unwrap(), Emulator::start());
    let (fake_client, emulator_client) =
        (Client::new(fake.address()), Client::new(emulator.address()));
    fake_client.create_table("t", &FAMILIES, &[]).await.unwrap();
    emulator_client
        .create_table("t", &FAMILIES, &[])
        .await
        .unwrap();
    let rng = &mut Rng::with_seed(1);
    let mut compared_cell_count = 0;
    for step in 0..500 {
        // Use one entry per row, because the order of entries is unspecified.
        let keys = rng.choose_multiple(KEYS, 3);
        let mut generate_entry = |key| build_entry(key, (0..4).map(|_| generate_mutation(rng)));
        let entries: Vec<_> = keys.into_iter().map(&mut generate_entry).collect();
        fake_client.write_successfully(entries.clone()).await;
        emulator_client.write_successfully(entries).await;
        let request = generate_read_request(rng);
        let expected = emulator_client
            .read(request.clone())
            .await
            .into_sorted_cells();
        assert_eq!(
            fake_client.read(request.clone()).await.into_sorted_cells(),
            expected,
            "step {step}: {request:?}"
        );
        compared_cell_count += expected.len();
    }
    assert!(compared_cell_count > 5_000, "{compared_cell_count}");
    assert_eq!(
        fake.table("t").unwrap().cells(),
        emulator_client
            .read(Default::default())
            .await
            .into_sorted_cells()
    );
}

#[tokio::test]
#[ignore = "needs Google's emulator and Python client"]
async fn python_client_reads_same_cells_from_fake_and_emulator() {
    let (fake, emulator) = (Fake::start(Options::default()).unwrap(), Emulator::start());
    let large_value = "v".repeat(5_000_000);
    for client in [Client::new(fake.address()), Client::new(emulator.address())] {
        client.create_table("t", &["a", "b"], &[]).await.unwrap();
        client.create_table("empty", &["a"], &[]).await.unwrap();
        let escaped_cells = [
            set_cell("b", "", 0, ""),
            set_cell("a", "\t\\", 1_000, "old"),
            set_cell("a", "\t\\", 2_000, b"\x7f~ "),
        ];
        client
            .write_successfully(vec![
                build_entry(b"\0k\xff", escaped_cells),
                build_entry("large", [set_cell("a", "q", 0, &large_value)]),
            ])
            .await;
    }
    let escaped_cells = "\\x00k\\xFF\ta\t\\x09\\x5C\t2\t\\x7F~ \n\\x00k\\xFF\ta\t\\x09\\x5C\t1\told\n\\x00k\\xFF\tb\t\t0\t\n";
    let expected = [
        format!("{escaped_cells}large\ta\tq\t0\t{large_value}\n"),
        String::new(),
    ];
    assert!(emulator.read_back_tables("p", "i", &["t", "empty"]) == expected);
    assert!(fake.table("t").unwrap().to_tsv() == expected[0]);

    fake.inject_faults([Fault::BrokenRead, Fault::UnavailableAfter, Fault::GoAway]);
    fake.set_faults(Faults::only(1.0, [Fault::ResetRow]));
    let tables = read_back_tables(&fake.address().to_string(), "p", "i", &["t", "empty", "t"]);
    assert!(tables[..2] == expected);
    assert_eq!(fake.counters().fault_counts.len(), 4);
}
