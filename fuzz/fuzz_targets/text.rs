//! Fuzzes delimited text. The input is a flags byte, the separator, a line that lists the columns,
//! and the file contents.
#![no_main]

use hb2bt_fuzz::assert_printable;
use hbase_formats::text::{Error, Options, Reader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((options, file)) = parse_options(input) {
        let _ = check_splits(file, options).map_err(assert_printable);
    }
});

fn parse_options(input: &[u8]) -> Option<(Options, &[u8])> {
    let (&[flags, separator], rest) = input.split_first_chunk()?;
    let (columns, file) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
    let columns = str::from_utf8(columns).ok()?.parse();
    let decode_optional_bool = |bits: u8| (bits & 2 != 0).then_some(bits & 1 != 0);
    let options = Options {
        separator,
        quoted: decode_optional_bool(flags),
        header: decode_optional_bool(flags >> 2),
        skip_empty_columns: flags & 16 != 0,
        ..Options::new(columns.map_err(assert_printable).ok()?, 1)
    };
    Some((options, file))
}

/// A line's offset and its cell values. The values are `None` for a malformed line.
type ParsedLine = (u64, Option<Vec<Vec<u8>>>);

fn read_lines(mut reader: Reader<&[u8]>) -> Result<Vec<ParsedLine>, Error> {
    let mut lines = Vec::new();
    loop {
        match reader.next_line() {
            Ok(None) => return Ok(lines),
            Ok(Some(line)) => {
                assert!(
                    line.cells()
                        .is_sorted_by_key(|cell| (cell.family, cell.qualifier))
                );
                line.cells()
                    .for_each(|cell| hb2bt_fuzz::assert_tags_complete(&cell));
                let values = line.cells().map(|cell| [cell.row, cell.value].concat());
                lines.push((line.offset, Some(values.collect())));
            }
            Err(error) if error.is_bad_line() => {
                lines.push((error.offset, None));
                assert_printable(error);
            }
            Err(error) => return Err(error),
        }
    }
}

/// Asserts that contiguous splits of `file` together return each line exactly once.
fn check_splits(file: &[u8], options: Options) -> Result<(), Error> {
    let reader = Reader::new(file, options)?;
    let layout = reader.layout().clone();
    let expected = read_lines(reader)?;
    let mut actual = Vec::new();
    for &[start, end] in [0, file.len() / 3, file.len() * 2 / 3, file.len()].array_windows() {
        let split = Reader::from_split(&layout, &file[start..], start as u64..end as u64);
        actual.extend(split.and_then(read_lines).unwrap());
    }
    assert_eq!(actual, expected);
    Ok(())
}
