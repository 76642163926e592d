//! Tests of the reader for ImportTsv's text format.

use hbase_formats::Cell;
use hbase_formats::text::{Columns, Error, Options, Reader, find_line_number};
use hfile_parse::CellBlock;
use proptest::prelude::*;
use test_support::testdata;

use crate::{assert_fails, collect_cells, create_proptest_config, read_reference_scan};

fn create_options(columns: &str) -> Options {
    Options::new(columns.parse().unwrap(), 5)
}

fn create_tsv_options() -> Options {
    create_options("HBASE_ROW_KEY,d:name,d:note")
}

fn create_csv_options() -> Options {
    Options {
        separator: b',',
        quoted: Some(true),
        ..create_tsv_options()
    }
}

fn append_cells(mut reader: Reader<&[u8]>, cells: &mut CellBlock) -> Result<(), Error> {
    while let Some(line) = reader.next_line()? {
        line.cells().for_each(|cell| cells.push(&cell).unwrap());
    }
    Ok(())
}

fn read_cells(text: &[u8], options: Options) -> Result<CellBlock, Error> {
    let mut cells = CellBlock::default();
    append_cells(Reader::new(text, options)?, &mut cells)?;
    Ok(cells)
}

/// Parses `text` and formats its cells as space-separated `row/qualifier=value`.
fn format_cells(text: &str, options: Options) -> String {
    let cells = read_cells(text.as_bytes(), options).unwrap();
    let cells = cells
        .cells()
        .map(|cell| [cell.row, b"/", cell.qualifier, b"=", cell.value].concat());
    String::from_utf8(cells.collect::<Vec<_>>().join(&b' ')).unwrap()
}

pub fn assert_parsed_cells_eq(input: &[u8], timestamp: i64, expected: &CellBlock) {
    let options = Options {
        timestamp,
        ..create_options("HBASE_ROW_KEY,d:name,d:note,e")
    };
    let cells = read_cells(input, options).unwrap();
    let mut cells = collect_cells(&cells);
    cells.sort_by_key(Cell::key);
    assert_eq!(cells, collect_cells(expected));
}

#[test]
fn cells_match_import_tsv_for_any_line_terminator() {
    let original = std::fs::read_to_string(testdata("tools/importtsv/input.tsv")).unwrap();
    let expected = read_reference_scan(&testdata("expected/tools-importtsv-hfiles.0.tsv.gz"));
    for text in [
        original.replace('\n', "\r\n"),
        original.replace('\n', "\r"),
        original.replace('\n', "\n\n\t\t\t\n  \n"),
        original.trim_end().to_owned(),
        format!("\u{FEFF}\n{original}"),
        original,
    ] {
        assert_parsed_cells_eq(text.as_bytes(), 1_700_000_000_000, &expected);
    }
}

#[test]
fn parses_empty_missing_and_quoted_fields() {
    assert_eq!(
        format_cells("a\t\tx\nb\t\"y\"\n", create_tsv_options()),
        "a/name= a/note=x b/name=\"y\""
    );
    assert_eq!(
        format_cells(
            "a\t\tx\n",
            Options {
                skip_empty_columns: true,
                ..create_tsv_options()
            }
        ),
        "a/note=x"
    );
    assert_eq!(
        format_cells("\"a\",\"x,\"\"\r\ny\"", create_csv_options()),
        "a/name=x,\"\r\ny"
    );
    assert_eq!(
        format_cells(
            "\"a\"\tx",
            Options {
                quoted: Some(false),
                ..create_tsv_options()
            }
        ),
        "\"a\"/name=x"
    );
    assert_eq!(format_cells("", create_tsv_options()), "");
    assert_eq!(format_cells("a\t\n", create_tsv_options()), "a/name=");
    let import_tsv_options = Options {
        header: Some(false),
        quoted: Some(false),
        ..create_tsv_options()
    };
    assert_eq!(
        format_cells("a\t\t\nb\t\"", import_tsv_options),
        "a/name= a/note= b/name=\""
    );
    let text = "id\tname\na\tx";
    assert_eq!(
        format_cells(
            text,
            Options {
                header: Some(true),
                ..create_tsv_options()
            }
        ),
        "a/name=x"
    );
    assert_eq!(
        format_cells(
            text,
            Options {
                header: Some(false),
                ..create_tsv_options()
            }
        ),
        "id/name=name a/name=x"
    );
}

#[test]
fn special_columns_set_timestamps_and_tags() {
    let columns =
        "f:q, HBASE_TS_KEY,hbase_row_key,HBASE_CELL_TTL,HBASE_CELL_VISIBILITY,HBASE_ATTRIBUTES_KEY";
    let cells = read_cells(
        b"v\t7\ta\t258\tx|y\tk=>v\nv\t8\tb\t\0\0\0\0\0\0\x01\x02\t\t\n",
        create_options(columns),
    )
    .unwrap();
    let ttl = b"\0\x09\x08\0\0\0\0\0\0\x01\x02";
    let tags = &[&b"\0\x04\x07x|y"[..], ttl].concat();
    let first = Cell {
        row: b"a",
        family: b"f",
        qualifier: b"q",
        timestamp: 7,
        value: b"v",
        tags,
        ..Cell::default()
    };
    assert_eq!(
        collect_cells(&cells),
        [
            first,
            Cell {
                row: b"b",
                timestamp: 8,
                tags: ttl,
                ..first
            }
        ]
    );
}

#[test]
fn error_reports_line_number_and_hint() {
    let with_timestamp = || create_options("HBASE_ROW_KEY,d:name,HBASE_TS_KEY");
    let with_header = || Options {
        header: Some(true),
        ..create_tsv_options()
    };
    for (text, options, line, expected_message) in [
        (&b"a\tx\r\n\r\nb\n"[..], create_tsv_options(), 3, "no '\\t'"),
        (
            b"Sales\t\t\na\tx\ty\n",
            create_tsv_options(),
            1,
            "looks like a title",
        ),
        (
            b"id\tnote\tname\n",
            with_header(),
            1,
            "\"d:name\" as field 3",
        ),
        (
            b"id\tname\tnote\na\tx\ty\tz\n",
            with_header(),
            2,
            "has 4 fields",
        ),
        (
            b"a\tx\nb\t\"x\ny\"\tz\n",
            create_tsv_options(),
            2,
            "ends inside quotes",
        ),
        (
            b"a\tx\t\"y\nz\tz\"\n",
            create_tsv_options(),
            1,
            "ends inside quotes",
        ),
        (
            b"a\tx\nb\t\"say \"\"hi\"\"\"\n",
            create_tsv_options(),
            2,
            "is in quotes",
        ),
        (
            b"a,x\nb,\"Smith, Ann\"\n",
            Options {
                quoted: None,
                ..create_csv_options()
            },
            2,
            "is in quotes",
        ),
        (
            b"a,x\nb,\"5 inch\nc,\"x\"\n",
            create_csv_options(),
            2,
            "text after its closing quote",
        ),
        (
            b"sep=,\na,x\n",
            create_csv_options(),
            1,
            "looks like a title",
        ),
        (
            b"id\tname\na\tx\nid\tname\n",
            with_header(),
            3,
            "instead of concatenating",
        ),
        (
            b"a\tx\n\xEF\xBB\xBFb\tx\n",
            create_tsv_options(),
            2,
            "instead of concatenating",
        ),
        (b"a;x;y\n", create_tsv_options(), 1, "seems to use ';'"),
        (
            b"Customers\na\tx\n",
            create_tsv_options(),
            1,
            "if the line is a title",
        ),
        (
            b"\nID\tName\tNote\n",
            create_tsv_options(),
            2,
            "contains the column names",
        ),
        (b"\"a\"\tx\n", create_tsv_options(), 1, "in quotes"),
        (
            b"a\tx\ty\t\n",
            create_tsv_options(),
            1,
            "ends in a separator",
        ),
        (
            b"a\t\"x\tx\"\ty\n",
            create_tsv_options(),
            1,
            "seems to be quoted",
        ),
        (b"a\tx\n\tx\n", create_tsv_options(), 2, "a row key"),
        (b"a\tx\t1\nb\tx\n", with_timestamp(), 2, "needs at least 3"),
        (
            b"a\tx\t1\nb\tx\t2024-01-02\n",
            with_timestamp(),
            2,
            "\"2024-01-02\", but must be a timestamp",
        ),
        (
            b"a,\"x\ny\"\nb,\"x\n",
            create_csv_options(),
            3,
            "no closing quote",
        ),
        (b"\xFF\xFEa\0\t\0", create_tsv_options(), 1, "UTF-16"),
        (b"\x1F\x8B\x08\0", create_tsv_options(), 1, "gzip"),
    ] {
        let error = read_cells(text, options).expect_err(expected_message);
        assert_eq!(
            find_line_number(text, error.offset).unwrap(),
            line,
            "{error}"
        );
        let message = error.to_string();
        assert!(
            message.starts_with(&format!("line {line}: ")) && message.contains(expected_message),
            "{message}"
        );
    }
}

#[test]
fn reader_continues_after_bad_line() {
    let mut reader = Reader::new(&b"bad\na\tx\n"[..], create_tsv_options()).unwrap();
    assert!(reader.next_line().unwrap_err().is_bad_line());
    assert_eq!(reader.next_line().unwrap().unwrap().row, b"a");
    assert!(reader.next_line().unwrap().is_none());
}

#[test]
fn rejects_invalid_column_specifications() {
    for (columns, expected_message) in [
        ("d:a,d:b", "must include HBASE_ROW_KEY"),
        ("HBASE_ROW_KEY", "at least one"),
        ("HBASE_ROW_KEY,d,HBASE_ROW_KEY", "duplicate column"),
        ("HBASE_ROW_KEY,d,d:", "duplicate column"),
        ("HBASE_ROW_KEY,HBASE_TS", "unknown special column"),
        ("HBASE_ROW_KEY,../d:a", "invalid family name"),
        ("HBASE_ROW_KEY,d,", "invalid family name"),
    ] {
        assert_fails(columns.parse::<Columns>(), expected_message);
    }
    assert!(
        create_options("e,HBASE_ROW_KEY,d:b,d:a")
            .columns
            .families()
            .eq(["d", "e"])
    );
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn splits_of_any_size_yield_each_line_once(
        text in "\u{FEFF}?[\r\n]{0,2}(([ab]{1,3}\t[xy]{0,3}|\t| )(\n|\r\n|\r|\n\n)){0,8}(a\tx)?",
        [header, quoted] in any::<[Option<bool>; 2]>(),
        range_len in 1..12_usize,
    ) {
        let text = if header == Some(true) { format!("k\tv\n{}", text.replace('\u{FEFF}', "")) } else { text };
        let (text, options) = (text.as_bytes(), Options { header, quoted, ..create_tsv_options() });
        let first = Reader::new(text, options.clone()).unwrap();
        let mut cells = CellBlock::default();
        for start in (0..text.len()).step_by(range_len) {
            let range = start as u64..text.len().min(start + range_len) as u64;
            append_cells(Reader::from_split(first.layout(), &text[start..], range).unwrap(), &mut cells).unwrap();
        }
        let expected = read_cells(text, options).unwrap();
        prop_assert_eq!(collect_cells(&cells), collect_cells(&expected));
    }
}
