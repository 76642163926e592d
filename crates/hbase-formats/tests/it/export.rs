//! Tests of the Export file reader and writer.

use std::fs;
use std::path::Path;

use hadoop_io::{Codec, sequence_file};
use hbase_formats::export::{Compression, Header, Reader, Writer};
use hbase_formats::{Cell, CellKind, Error};
use hfile_parse::CellBlock;
use proptest::prelude::*;
use test_support::{list_files, testdata};

use crate::{assert_fails, collect_cells, create_proptest_config, read_reference_scan};

fn read_part_files(directory: &Path) -> impl Iterator<Item = Vec<u8>> + use<> {
    let files = list_files(directory)
        .into_iter()
        .filter(|path| !path.ends_with("_SUCCESS"));
    files.map(|path| fs::read(path).unwrap())
}

/// Appends the cells of `reader` to `cells` and returns the number of records.
fn append_cells(mut reader: Reader<&[u8]>, cells: &mut CellBlock) -> Result<usize, Error> {
    let mut record_count = 0;
    while let Some(record) = reader.next_record()? {
        for cell in record.cells() {
            cells.push(&cell?).unwrap();
        }
        record_count += 1;
    }
    Ok(record_count)
}

pub fn read_cells(file: &[u8]) -> Result<CellBlock, Error> {
    let mut cells = CellBlock::default();
    append_cells(Reader::new(file)?, &mut cells)?;
    Ok(cells)
}

fn read_in_splits(file: &[u8], split_len: usize, cells: &mut CellBlock) {
    let header = Header::read(file).unwrap();
    for start in (0..file.len()).step_by(split_len) {
        let range = start as u64..(start + split_len) as u64;
        let records = sequence_file::Reader::from_split(&header, &file[start..], range).unwrap();
        append_cells(Reader::from_sequence_file(records).unwrap(), cells).unwrap();
    }
}

pub fn read_export_directory(directory: &Path) -> CellBlock {
    let mut cells = CellBlock::default();
    read_part_files(directory).for_each(|file| read_in_splits(&file, 1000, &mut cells));
    cells
}

fn write_cells<'a>(cells: impl IntoIterator<Item = Cell<'a>>, compression: Compression) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), compression).unwrap();
    cells
        .into_iter()
        .for_each(|cell| writer.append(&cell).unwrap());
    writer.finish().unwrap()
}

fn build_put(row: &[u8]) -> Cell<'_> {
    Cell {
        row,
        family: b"f",
        ..Cell::default()
    }
}

/// Returns the puts of `raw_cells` that no delete marker masks.
pub fn filter_visible_cells(raw_cells: &CellBlock) -> Vec<Cell<'_>> {
    let masks = |marker: &Cell<'_>, put: &Cell<'_>| {
        let same_column = marker.qualifier == put.qualifier;
        (marker.row, marker.family) == (put.row, put.family)
            && match marker.kind {
                CellKind::Put => false,
                CellKind::Delete => same_column && put.timestamp == marker.timestamp,
                CellKind::DeleteColumn => same_column && put.timestamp <= marker.timestamp,
                CellKind::DeleteFamilyVersion => put.timestamp == marker.timestamp,
                CellKind::DeleteFamily => put.timestamp <= marker.timestamp,
            }
    };
    let (mut puts, markers): (Vec<_>, Vec<_>) = raw_cells
        .cells()
        .partition(|cell| cell.kind == CellKind::Put);
    puts.retain(|put| !markers.iter().any(|marker| masks(marker, put)));
    puts
}

#[test]
fn export_cells_match_hbase_import() {
    for name in ["plain", "block", "raw-batched"] {
        let cells = read_export_directory(&testdata("tools/export").join(name));
        let expected =
            read_reference_scan(&testdata(&format!("expected/tools-export-{name}.0.tsv.gz")));
        assert_eq!(
            filter_visible_cells(&cells),
            collect_cells(&expected),
            "{name}"
        );
        assert_eq!(
            cells.cells().len() > expected.cells().len(),
            name == "raw-batched"
        );
    }
}

#[test]
fn writer_output_matches_hbase_export() {
    let header_len = write_cells([], Compression::None).len();
    for expected in read_part_files(&testdata("tools/export/plain")) {
        let actual = write_cells(read_cells(&expected).unwrap().cells(), Compression::None);
        // The header ends with 16 random sync bytes.
        assert_eq!(actual[..header_len - 16], expected[..header_len - 16]);
        assert_eq!(actual[header_len..], expected[header_len..]);
    }
}

#[test]
fn detects_hbase_0_94_serialization() {
    let key = [&b"\0\x01r\x01fq"[..], &7_i64.to_be_bytes(), &[12]].concat();
    let cell = [&b"\0\0\0\x18\0\0\0\x0F\0\0\0\x01"[..], &key, b"v"].concat();
    let expected = Cell {
        qualifier: b"q",
        timestamp: 7,
        kind: CellKind::DeleteColumn,
        value: b"v",
        ..build_put(b"r")
    };
    let value = [&b"\0\0\0\x38"[..], &cell, &cell].concat();
    assert_eq!(
        collect_cells(&read_cells(&build_single_record_file(&value)).unwrap()),
        [expected; 2]
    );
    assert_fails(
        read_cells(&build_single_record_file(&value[..59])),
        "length prefix of a record value does not match",
    );
}

#[test]
fn empty_result_yields_no_cells() {
    for value in [&b"\0"[..], b"\0\0\0\0", b"\x04\x10\0\x20\0"] {
        assert_eq!(
            collect_cells(&read_cells(&build_single_record_file(value)).unwrap()),
            []
        );
    }
    // A nonzero cell count refers to cells outside the message, which the file lacks.
    assert_fails(
        read_cells(&build_single_record_file(b"\x02\x10\x01")),
        "malformed",
    );
}

/// Builds an Export file with one record, which has the row key `r` and `value`.
fn build_single_record_file(value: &[u8]) -> Vec<u8> {
    let Header {
        key_class,
        value_class,
        ..
    } = Header::read(&write_cells([], Compression::None)[..]).unwrap();
    let mut writer =
        sequence_file::Writer::new(Vec::new(), &key_class, &value_class, Compression::None)
            .unwrap();
    writer.append(b"\0\0\0\x01r", value).unwrap();
    writer.finish().unwrap()
}

#[test]
fn truncation_fails_except_at_record_boundaries() {
    for (name, boundary_count) in [("plain", 19), ("block", 1)] {
        let file = fs::read(testdata(&format!("tools/export/{name}/part-m-00000"))).unwrap();
        let readable = (0..file.len()).filter(|&len| read_cells(&file[..len]).is_ok());
        assert_eq!(readable.count(), boundary_count, "{name}");
        assert_fails(read_cells(&file[..file.len() - 1]), "truncated");
    }
}

#[test]
fn bit_flip_never_drops_a_cell_silently() {
    let mut file = write_cells(
        [
            build_put(b"a"),
            Cell {
                qualifier: b"q",
                value: b"v",
                ..build_put(b"a")
            },
            build_put(b"b"),
        ],
        Compression::None,
    );
    // Use fixed sync bytes: random ones could parse as metadata after the header is corrupted.
    let sync_offset = hadoop_io::sequence_file::Reader::new(&file[..])
        .unwrap()
        .position() as usize
        - 16;
    file[sync_offset..][..16].fill(0x7F);
    for (offset, mask) in
        (0..file.len()).flat_map(|offset| (0..8).map(move |bit| (offset, 1 << bit)))
    {
        let mut corrupted = file.clone();
        corrupted[offset] ^= mask;
        if let Ok(cells) = read_cells(&corrupted) {
            assert_eq!(cells.cells().len(), 3, "byte {offset}, bit {mask}");
        }
    }
}

#[test]
fn rejects_sequence_file_with_other_classes() {
    let file = fs::read(testdata("tools/hashtable/default/partitions")).unwrap();
    assert_fails(read_cells(&file), "not an HBase Export file");
}

#[test]
fn wide_row_spans_multiple_records() {
    let value = vec![1; 400 << 10];
    let row = [Cell {
        value: &value,
        ..build_put(b"r")
    }; 5];
    let (file, mut cells) = (write_cells(row, Compression::None), CellBlock::default());
    assert_eq!(
        append_cells(Reader::new(&file[..]).unwrap(), &mut cells).unwrap(),
        3
    );
    assert!(collect_cells(&cells) == row);
}

#[test]
fn writer_rejects_cells_that_import_would_reject_or_alter() {
    let mut writer = Writer::new(Vec::new(), Compression::None).unwrap();
    for (cell, expected_message) in [
        (build_put(b""), "row keys"),
        (build_put(&[0; 32_768]), "row keys"),
        (
            Cell {
                family: b"",
                ..build_put(b"r")
            },
            "family names",
        ),
        (
            Cell {
                timestamp: i64::MAX,
                ..build_put(b"r")
            },
            "current time",
        ),
    ] {
        assert_fails(writer.append(&cell), expected_message);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..create_proptest_config() })]

    #[test]
    fn splits_of_any_size_yield_each_cell_once(
        cell_parameters in prop::collection::vec((0..3_usize, 0..40_000_usize, any::<i32>(), 0..5_usize), 0..80),
        compression in prop::sample::select(vec![
            Compression::None, Compression::Record(Codec::Snappy), Compression::Block(Codec::Snappy),
        ]),
        split_len in 5_000..300_000_usize,
    ) {
        let bytes: Vec<u8> = (0..=255).cycle().take(40_000).collect();
        let written: Vec<_> = cell_parameters.into_iter().map(|(row, len, timestamp, kind)| Cell {
            qualifier: &bytes[..len % 200],
            timestamp: i64::from(timestamp) << (len % 33),
            kind: CellKind::from_code([4, 8, 10, 12, 14][kind]).unwrap(),
            value: &bytes[..len],
            tags: if len % 2 == 0 { b"" } else { b"\0\x02\x07a" },
            ..build_put(&bytes[..=row * 100])
        }).collect();
        let mut cells = CellBlock::default();
        read_in_splits(&write_cells(written.iter().copied(), compression), split_len, &mut cells);
        prop_assert!(collect_cells(&cells) == written);
    }
}
