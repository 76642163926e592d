//! Reads: query filters, stream failures and paging of large rows.

use std::time::Duration;

use bigtable_fake::{Cell, Fault, Faults, Options};
use bigtable_sink::{Error, ReadQuery};
use fastrand::Rng;

use crate::fixture::*;

fn generate_query(random: &mut Rng, row_count: usize) -> ReadQuery {
    let timestamps = [i64::MIN, 0, 1, 2000, 2001, 3000, i64::MAX];
    let mut generate_bound = || {
        if random.bool() {
            format_row_key(random.usize(..row_count))
        } else {
            Vec::new()
        }
    };
    let (start, end) = (generate_bound(), generate_bound());
    let names = FAMILIES.into_iter().chain(["a|axb"]);
    let families = names.filter(|_| random.bool()).map(String::from).collect();
    let time_range = timestamps[random.usize(..5)]..timestamps[random.usize(1..7)];
    ReadQuery {
        max_page_bytes: None,
        start_key: start,
        end_key: end,
        families: random.bool().then_some(families),
        time_range: random.bool().then_some(time_range),
        max_versions: random
            .choice([None, None, None, Some(0), Some(1), Some(2), Some(u32::MAX)])
            .unwrap(),
        rows_limit: random.bool().then(|| random.u64(..row_count as u64)),
        strip_values: random.u8(..4) == 0,
    }
}

fn select_expected_cells(cells: &[Cell], query: &ReadQuery) -> Vec<Cell> {
    let is_selected = |cell: &&Cell| {
        cell.row >= query.start_key
            && (query.end_key.is_empty() || cell.row < query.end_key)
            && (query.families.as_ref()).is_none_or(|names| names.contains(&cell.family))
            && (query.time_range.as_ref())
                .is_none_or(|timestamps| timestamps.contains(&cell.timestamp_micros))
    };
    let cells: Vec<_> = cells.iter().filter(is_selected).cloned().collect();
    let rows = cells.chunk_by(|left, right| left.row == right.row);
    rows.take(query.rows_limit.map_or(usize::MAX, |limit| limit as usize))
        .flat_map(|row| {
            row.chunk_by(|left, right| {
                (&left.family, &left.qualifier) == (&right.family, &right.qualifier)
            })
        })
        .flat_map(|column| {
            column
                .iter()
                .take(query.max_versions.unwrap_or(u32::MAX) as usize)
        })
        .map(|cell| Cell {
            value: if query.strip_values {
                Vec::new()
            } else {
                cell.value.clone()
            },
            ..cell.clone()
        })
        .collect()
}

fn check_random_queries(
    options: Options,
    cells: &[Cell],
    row_count: usize,
    query_count: usize,
) -> Fixture {
    let (fixture, mut random) = (Fixture::with_options(options, |_| {}), Rng::with_seed(5));
    fixture.store_cells(cells);
    assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), cells);
    for _ in 0..query_count {
        let query = generate_query(&mut random, row_count);
        assert!(
            read_cells(&fixture.table, query.clone()) == select_expected_cells(cells, &query),
            "{query:?}"
        );
    }
    fixture
}

#[test]
fn random_queries_match_model_under_faults() {
    let faults = Faults {
        stall_duration: Duration::from_millis(10),
        retry_delay: Duration::from_millis(1),
        ..Faults::all(0.4)
    };
    let options = Options {
        faults,
        ..Options::default()
    };
    let fixture = check_random_queries(options, &generate_cells(1, 200), 200, 200);
    let faults = fixture.fake.counters().fault_counts;
    assert!(faults.contains_key(&Fault::BrokenRead) && faults.contains_key(&Fault::ResetRow));
}

#[test]
fn oversized_rows_are_read_in_sorted_pages() {
    let mut cells = Vec::new();
    for row in 0..6 {
        let columns = if [0, 2, 3, 5].contains(&row) {
            20_u8
        } else {
            1
        };
        for family in FAMILIES {
            for column in 0..columns {
                let version = |timestamp_micros| {
                    Cell::new(
                        format_row_key(row),
                        family,
                        [column],
                        timestamp_micros,
                        [column; 200],
                    )
                };
                cells.extend([3000, 2000, 0].map(version));
            }
        }
    }
    let faults = Faults::only(0.1, [Fault::BrokenRead, Fault::ResetRow]);
    let options = Options {
        max_row_bytes: 8000,
        faults,
        ..Options::default()
    };
    check_random_queries(options, &cells, 6, 15);
}

#[test]
fn concurrent_write_causes_no_duplicates_across_pages() {
    let fixture = Fixture::new();
    let cell = |column: u8| Cell::new("r", "a", [column], 0, vec![0; MIB / 10]);
    fixture.store_cells(&(1..100).map(cell).collect::<Vec<_>>());
    let mut reader = fixture.table.read(ReadQuery {
        max_page_bytes: Some(MIB),
        ..ReadQuery::default()
    });
    let mut columns = Vec::new();
    while let Some(page) = reader.next_row().unwrap() {
        assert!(page.cells().len() <= 20);
        columns.extend(page.cells().map(|cell| cell.qualifier[0]));
        fixture.store_cells(&[cell(0)]);
    }
    assert_eq!(columns, (1..100).collect::<Vec<_>>());
}

#[test]
fn unreadable_row_is_reported_and_skipped() {
    let fixture = Fixture::with_options(
        Options {
            max_row_bytes: 100,
            ..Options::default()
        },
        |_| {},
    );
    fixture.store_cells(&[
        Cell::new("a", "a", "", 0, ""),
        Cell::new(b"b\xff", "a", "", 0, [0; 200]),
        Cell::new("c", "a", [0; 200], 0, ""),
        Cell::new("d", "a", "", 0, ""),
    ]);
    let mut reader = fixture.table.read(ReadQuery::default());
    assert_eq!(reader.next_row().unwrap().unwrap().key(), b"a");
    for expected in [&b"b\xff"[..], b"c"] {
        assert!(matches!(reader.next_row(), Err(Error::RowTooLarge { key }) if key == expected));
    }
    assert_eq!(reader.next_row().unwrap().unwrap().key(), b"d");
    assert!(reader.next_row().unwrap().is_none());
}

#[test]
fn missing_table_fails_every_next_row_call() {
    let fixture = Fixture::new();
    let mut reader = fixture.client.table("missing").read(ReadQuery::default());
    for _ in 0..2 {
        assert!(matches!(reader.next_row(), Err(Error::NotFound { .. })));
    }
}

#[test]
fn idle_reader_applies_backpressure() {
    let fixture = Fixture::new();
    let cells: Vec<_> = (0..40)
        .map(|row| Cell::new(format_row_key(row), "a", "", 0, vec![0; MIB]))
        .collect();
    fixture.store_cells(&cells);
    let mut idle_reader = fixture.table.read(ReadQuery::default());
    idle_reader.next_row().unwrap();
    assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), &cells);
    assert!(fixture.fake.counters().rows_read < 50);
}
