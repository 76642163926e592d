//! Administration, writes and reads against Google's emulator, verified with Google's Python
//! client.

use std::collections::BTreeMap;

use bigtable_fake::Cell;
use bigtable_sink::{Client, Error, GcRule, ReadQuery, Writer, WriterOptions};
use test_support::Emulator;

use crate::admin::build_nested_rule;
use crate::fixture::*;

#[test]
#[ignore = "needs Google's emulator and Python client"]
fn cells_round_trip_through_emulator() {
    let emulator = Emulator::start();
    let client = Client::connect(build_config(emulator.address())).unwrap();
    let table = client.table("t");
    assert_eq!(table.get_families().unwrap(), None);
    let mut families = BTreeMap::from(FAMILIES.map(|name| (name.to_owned(), GcRule::KeepAll)));
    assert!(table.create(&families, &[format_row_key(100)]).unwrap());
    assert!(!table.create(&families, &[]).unwrap());
    assert!(
        table
            .add_family("with_rule", &GcRule::MaxVersions(1))
            .unwrap()
    );
    assert!(!table.add_family("with_rule", &GcRule::KeepAll).unwrap());
    table
        .set_gc_rule("with_rule", &build_nested_rule())
        .unwrap();
    families.insert("with_rule".into(), build_nested_rule());
    assert_eq!(table.get_families().unwrap(), Some(families));

    let mut cells = generate_cells(1, 500);
    cells.push(Cell::new(
        "z",
        "a",
        "large",
        1_700_000_000_000_000,
        vec![b'v'; 3 * MIB],
    ));
    let writer = Writer::new(&client, WriterOptions::default());
    let mut batcher = writer.batcher(&table);
    add_cells(&mut batcher, &cells).unwrap();
    batcher.set_cell("axb", b"deleted", 1000, b"").unwrap();
    batcher.delete_family("axb").unwrap();
    batcher.set_cell("a", b"deleted", 1000, b"").unwrap();
    batcher.delete_cell("a", b"deleted", 1000).unwrap();
    assert_eq!(batcher.flush().unwrap().rejected_rows, []);

    let expected_lines: String = cells.iter().map(|cell| format!("{cell}\n")).collect();
    assert!(emulator.read_back_tables("p", "i", &["t"]) == [expected_lines]);
    assert_cells_equal(&read_cells(&table, ReadQuery::default()), &cells);
    assert!(!table.get_schema().unwrap().unwrap().is_replicated());
    table.wait_for_consistency(None).unwrap();
    assert!(!table.sample_row_keys().unwrap().is_empty());
    let query = ReadQuery {
        start_key: format_row_key(10),
        end_key: format_row_key(400),
        families: Some(vec!["a".into(), "a.b".into()]),
        time_range: Some(1..2001),
        max_versions: Some(1),
        ..ReadQuery::default()
    };
    cells.retain(|cell| {
        (format_row_key(10)..format_row_key(400)).contains(&cell.row)
            && cell.family != "axb"
            && cell.timestamp_micros == 2000
    });
    assert_cells_equal(&read_cells(&table, query), &cells);

    let mut batcher = writer.batcher(&table);
    add_cells(&mut batcher, &[Cell::new("r", "missing", "", 0, "")]).unwrap();
    assert!(matches!(batcher.flush(), Err(Error::NotFound { .. })));
}
