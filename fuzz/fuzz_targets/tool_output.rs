//! Fuzzes the output of Export and HashTable: a SequenceFile with the records of either tool, or a
//! HashTable manifest.
#![no_main]

use std::ops::Range;

use hadoop_io::map_file;
use hadoop_io::sequence_file::{Error, Reader};
use hb2bt_fuzz::assert_printable;
use hbase_formats::export;
use hbase_formats::hash_table::{BatchReader, Manifest, read_partitions};

/// A few compressed bytes can expand to the readers' default size limit, which is too slow for
/// fuzzing, so this target sets a lower limit.
const MAX_DECOMPRESSED_BYTES: usize = 1 << 18;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if !file.starts_with(b"SEQ") {
        return check_manifest(file);
    }
    match check_splits(file) {
        Ok(()) => {
            let _ = read_export(file).map_err(assert_printable);
            let _ = read_batches(file).map_err(assert_printable);
            let _ = read_partitions(file).map_err(assert_printable);
            let _ = map_file::read_index(file).map_err(assert_printable);
        }
        Err(error) => assert_printable(error),
    }
});

#[derive(PartialEq)]
struct Record {
    sync_marker_offset: u64,
    key: Vec<u8>,
    value: Vec<u8>,
}

fn read_records(reader: Reader<&[u8]>) -> Result<Vec<Record>, Error> {
    let (mut reader, mut records) = (reader.with_size_limit(MAX_DECOMPRESSED_BYTES), Vec::new());
    while let Some(record) = reader.next_record()? {
        records.push(Record {
            sync_marker_offset: record.sync_marker_offset,
            key: record.key.to_vec(),
            value: record.value.to_vec(),
        });
    }
    Ok(records)
}

/// Asserts that contiguous splits of `file` together return each record exactly once.
fn check_splits(file: &[u8]) -> Result<(), Error> {
    let reader = Reader::new(file)?;
    let (header, header_end) = (reader.header().clone(), reader.position() as usize);
    let read_split = |range: Range<usize>| {
        let offsets = range.start as u64..range.end as u64;
        read_records(Reader::from_split(&header, &file[range.start..], offsets)?)
    };
    let split_offsets = [0, file.len() / 3, file.len() * 2 / 3, file.len()];
    let split_records = split_offsets
        .array_windows()
        .map(|&[start, end]| read_split(start..end));
    let split_records: Result<Vec<_>, _> = split_records.collect();
    let expected = read_records(reader)?;

    // The format assumes that its random sync marker never occurs inside a record, so the assertion
    // applies only to files that satisfy this assumption.
    let sync_marker = [&[0xFF; 4], &file[header_end - 16..header_end]].concat();
    let is_sync_point = |offset| {
        expected
            .iter()
            .any(|record| record.sync_marker_offset == offset)
    };
    let mut windows = (0..).zip(file.windows(sync_marker.len()));
    if windows.all(|(offset, bytes)| bytes != sync_marker || is_sync_point(offset)) {
        assert!(split_records.unwrap().iter().flatten().eq(&expected));
    }
    Ok(())
}

fn read_export(file: &[u8]) -> Result<(), hbase_formats::Error> {
    let mut reader = export::Reader::new(file)?;
    while let Some(record) = reader.next_record()? {
        for cell in record.cells() {
            let cell = cell?;
            assert_eq!(cell.row, record.row);
            hb2bt_fuzz::assert_tags_complete(&cell);
        }
    }
    Ok(())
}

fn read_batches(file: &[u8]) -> Result<(), hbase_formats::Error> {
    let (mut reader, mut previous_start) = (BatchReader::new(file)?, Vec::new());
    while let Some(batch) = reader.next_batch()? {
        assert!(previous_start <= batch.start);
        previous_start = batch.start;
    }
    Ok(())
}

fn check_manifest(file: &[u8]) {
    match Manifest::parse(file) {
        Ok(manifest) => assert!(manifest.hash_files > 0),
        Err(error) => assert_printable(error),
    }
}
