//! Tests of the SequenceFile and MapFile readers and writers.

use std::io::Read;

use hadoop_io::sequence_file::{Compression, ErrorKind, Header, Reader};
use hadoop_io::{Codec, map_file};
use proptest::prelude::*;

use crate::{
    BYTES_CLASS, collect_records, generate_records, read_in_splits, read_records, write_records,
};

const COMPRESSION_TYPES: [Compression; 3] = [
    Compression::None,
    Compression::Record(Codec::Snappy),
    Compression::Block(Codec::Snappy),
];

/// Returns `(offset, sync_marker_offset)` for each record of `file`.
fn read_offsets(file: &[u8]) -> Vec<(usize, usize)> {
    let mut reader = Reader::new(file).unwrap();
    let mut offsets = Vec::new();
    while let Some(record) = reader.next_record().unwrap() {
        offsets.push((record.offset as usize, record.sync_marker_offset as usize));
    }
    offsets
}

#[test]
fn splits_at_any_offset_yield_each_record_once() {
    let records = generate_records([50_000; 22]);
    for compression in COMPRESSION_TYPES {
        let file = write_records(&records, compression);
        let marker_offsets = read_offsets(&file)
            .into_iter()
            .map(|(_, marker_offset)| marker_offset)
            .filter(|&offset| offset > 0);
        let mut split_offsets: Vec<usize> = (0..150).collect();
        split_offsets.extend(marker_offsets.flat_map(|offset| offset - 2..offset + 22));
        assert!(split_offsets.len() > 150, "{compression:?} has no marker");
        split_offsets.sort();
        assert!(
            read_in_splits(&file, &split_offsets).unwrap() == records,
            "{compression:?}"
        );
    }
}

#[test]
fn split_at_sync_marker_offset_yields_its_record_group() {
    let records = generate_records([60_000; 5]);
    let file = write_records(&records, Compression::None);
    let header = Header::read(&file[..]).unwrap();
    let (offset, marker_offset) = read_offsets(&file)[2];
    assert_eq!(offset, marker_offset + 20);
    let reader = Reader::from_split(
        &header,
        &file[marker_offset..],
        marker_offset as u64..marker_offset as u64 + 1,
    )
    .unwrap();
    assert!(collect_records(reader).unwrap() == records[2..4]);
}

#[test]
fn finds_sync_marker_across_short_reads() {
    struct ShortReader<'a>(&'a [u8]);
    impl Read for ShortReader<'_> {
        fn read(&mut self, output: &mut [u8]) -> std::io::Result<usize> {
            (&mut self.0).take(7).read(output)
        }
    }
    let records = generate_records([10, 20]);
    let file = write_records(&records, Compression::Block(Codec::Zlib));
    let header = Header::read(ShortReader(&file)).unwrap();
    for start in 1..30 {
        let reader =
            Reader::from_split(&header, ShortReader(&file[start..]), start as u64..u64::MAX);
        assert_eq!(collect_records(reader.unwrap()).unwrap(), records);
    }
}

#[test]
fn truncation_error_reports_offset() {
    let records = generate_records([0, 300, 5]);
    for compression in COMPRESSION_TYPES {
        let file = write_records(&records, compression);
        let starts: Vec<usize> = read_offsets(&file)
            .into_iter()
            .map(|(offset, _)| offset)
            .collect();
        for len in 0..file.len() {
            let result = read_in_splits(&file[..len], &[len / 2]);
            if let Some(record_count) = starts.iter().position(|&start| start == len) {
                assert_eq!(result.unwrap(), records[..record_count]);
                continue;
            }
            let error = result.unwrap_err();
            let start = starts.iter().rfind(|&&start| start < len).unwrap_or(&0);
            assert_eq!(
                error.offset, *start as u64,
                "{compression:?} truncated at {len}"
            );
            assert!(
                matches!(error.kind, ErrorKind::Truncated { file_len } if file_len == len as u64)
            );
        }
    }
}

#[test]
fn truncated_or_corrupt_sync_marker_fails_a_split() {
    let file = write_records(&generate_records([110_000, 1]), Compression::None);
    let (_, marker_offset) = read_offsets(&file)[1];
    for index in marker_offset..marker_offset + 20 {
        assert!(
            read_in_splits(&file[..=index], &[marker_offset - 5]).is_err(),
            "truncated after {index}"
        );
        let mut corrupted = file.clone();
        corrupted[index] ^= 1;
        assert!(
            read_in_splits(&corrupted, &[marker_offset - 5]).is_err(),
            "flip at {index}"
        );
    }
}

#[test]
fn corrupt_checksummed_block_never_yields_incorrect_records() {
    let records = generate_records([0, 300, 5]);
    let file = write_records(&records, Compression::Block(Codec::Zlib));
    for (index, mask) in (0..file.len()).flat_map(|i| [(i, 0x01), (i, 0x80), (i, 0xFF)]) {
        let mut corrupted = file.clone();
        corrupted[index] ^= mask;
        if let Ok(actual) = read_records(&corrupted) {
            assert_eq!(actual, records, "flip at {index}");
        }
    }
}

#[test]
fn rejects_records_above_size_limit() {
    for compression in COMPRESSION_TYPES {
        let file = write_records(&generate_records([5000]), compression);
        let error =
            collect_records(Reader::new(&file[..]).unwrap().with_size_limit(4000)).unwrap_err();
        assert!(
            error.to_string().ends_with("the limit of 4000 bytes"),
            "{error}"
        );
    }
}

#[test]
fn reports_unsupported_format_version_and_codec() {
    let read_error_kind = |file: &[u8]| read_records(file).unwrap_err().kind;
    assert!(matches!(
        read_error_kind(b"row\tvalue\n"),
        ErrorKind::NotSequenceFile
    ));
    assert!(matches!(
        read_error_kind(b"SEQ\x07"),
        ErrorKind::UnsupportedVersion(7)
    ));
    let lzop = b"SEQ\x06\x01k\x01v\x01\x00\x0Ba.LzopCodec";
    assert!(
        matches!(read_error_kind(lzop), ErrorKind::UnknownCodec(class) if class == "a.LzopCodec")
    );
}

#[test]
fn map_file_indexes_every_128th_record() {
    let records = generate_records([1000; 300]);
    let mut writer = map_file::Writer::new(vec![], vec![], BYTES_CLASS, BYTES_CLASS).unwrap();
    for (key, value) in &records {
        writer.append(key, value).unwrap();
    }
    let (data, index) = writer.finish().unwrap();
    let header = Header::read(&data[..]).unwrap();
    let index = map_file::read_index(&index[..]).unwrap();
    assert_eq!(index.len(), 3);
    for (entry, record_index) in index.iter().zip([0, 128, 256]) {
        assert_eq!(entry.key, records[record_index].0);
        let reader =
            Reader::from_offset(&header, &data[entry.offset as usize..], entry.offset).unwrap();
        assert!(collect_records(reader).unwrap() == records[record_index..]);
    }
}

proptest! {
    #![proptest_config(crate::create_proptest_config())]

    #[test]
    fn arbitrary_records_round_trip(
        records in prop::collection::vec(any::<(Vec<u8>, Vec<u8>)>(), 0..8),
        compression in prop::sample::select(&COMPRESSION_TYPES),
        split_point: prop::sample::Index,
    ) {
        let file = write_records(&records, compression);
        prop_assert_eq!(read_in_splits(&file, &[split_point.index(file.len())]).unwrap(), records);
    }
}
