//! Tests on the external corpus of files written by Hadoop and HBase.

use std::fs;

use hadoop_io::{Codec, CodecError, Decompressor, ZstdDictionary};
use test_support::{list_files, shared_path};

use crate::{prefix_with_length, read_in_splits, read_records};

/// Decompresses every block in the HFile of `case`, and returns the payloads of the data blocks.
fn decompress_data_blocks(
    case: &str,
    mut decompressor: Decompressor,
) -> Result<Vec<Vec<u8>>, CodecError> {
    let file =
        fs::read(&list_files(&shared_path(&format!("data/hbase/{case}/archive")))[0]).unwrap();
    let mut rest = &file[..];
    let mut payloads = Vec::new();
    while !rest.starts_with(b"TRABLK") {
        let read_u32 =
            |offset: usize| u32::from_be_bytes(*rest[offset..].first_chunk().unwrap()) as usize;
        let mut payload = vec![0; read_u32(12)];
        decompressor.decompress_exact(&rest[33..read_u32(29)], &mut payload)?;
        if rest.starts_with(b"DATABLK") {
            payloads.push(payload);
        }
        rest = &rest[33 + read_u32(8)..];
    }
    Ok(payloads)
}

#[test]
#[ignore = "needs the shared data"]
fn every_codec_decompresses_to_uncompressed_hfile_blocks() {
    let read_blocks = |case: &str| {
        let codec = case.split('-').next().unwrap().parse().unwrap();
        decompress_data_blocks(
            &format!("codec-{case}"),
            Decompressor::new(codec, None).unwrap(),
        )
        .unwrap()
    };
    let expected = read_blocks("none");
    assert!(
        expected.iter().any(|block| block.len() > 262_144),
        "no block has several chunks"
    );
    let cases = "brotli gz lz4 lz4-hadoop lzo snappy-aircompressor snappy-hadoop snappy-xerial \
                 zstd zstd-aircompressor zstd-bare";
    for case in cases.split(' ') {
        assert!(read_blocks(case) == expected, "{case}");
    }
}

#[test]
#[ignore = "needs the shared data"]
fn zstd_dictionary_is_selected_by_id() {
    let read_blocks = |dictionary: Option<&ZstdDictionary>| {
        decompress_data_blocks(
            "needs-dictionary",
            Decompressor::new(Codec::Zstd, dictionary).unwrap(),
        )
    };
    let dictionary_bytes = fs::read(shared_path("data/hbase/needs-dictionary/zstd.dict")).unwrap();
    let id = u32::from_le_bytes(*dictionary_bytes[4..].first_chunk().unwrap());
    assert_eq!(read_blocks(None), Err(CodecError::MissingDictionary { id }));

    let mut other_bytes = dictionary_bytes.clone();
    other_bytes[4] ^= 1;
    let mut dictionaries = ZstdDictionary::new(&other_bytes).unwrap();
    assert_eq!(
        read_blocks(Some(&dictionaries)),
        Err(CodecError::DictionaryMismatch {
            id,
            available_ids: vec![id ^ 1]
        })
    );
    dictionaries.add(&dictionary_bytes).unwrap();
    dictionaries.add(&dictionary_bytes).unwrap();
    assert!(!read_blocks(Some(&dictionaries)).unwrap().is_empty());

    *other_bytes.last_mut().unwrap() ^= 1;
    assert!(matches!(
        dictionaries.add(&other_bytes),
        Err(CodecError::InvalidDictionary(_))
    ));
}

#[test]
#[ignore = "needs the shared data"]
fn reads_expected_records_from_public_sequence_files() {
    let build_record =
        |key: &[u8], value: &[u8]| (prefix_with_length(key), prefix_with_length(value));
    let mut files = list_files(&shared_path("data/public/sequencefile"));
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "sequencefile")
    });
    assert_eq!(files.len(), 11);
    for path in files {
        let records = read_records(&fs::read(&path).unwrap()).unwrap();
        assert_eq!(
            records,
            [
                build_record(b"Alice", b"Practice"),
                build_record(b"Bob", b"Hope")
            ],
            "{path:?}"
        );
    }
    let drill_records =
        read_records(&fs::read(shared_path("data/public/drill/simple.seq")).unwrap()).unwrap();
    assert_eq!(
        drill_records,
        [
            build_record(b"key0", b"value0"),
            build_record(b"key1", b"value1")
        ]
    );
}

#[test]
#[ignore = "needs the shared data"]
fn export_records_are_independent_of_compression_and_splits() {
    let read_part = |case: &str, part_index| {
        fs::read(shared_path(&format!(
            "data/hbase/export/{case}/part-m-0000{part_index}"
        )))
        .unwrap()
    };
    for part_index in 0..4 {
        let expected = read_records(&read_part("plain", part_index)).unwrap();
        assert_eq!(expected.is_empty(), part_index == 3);
        for case in [
            "plain",
            "record-zlib",
            "block-default",
            "block-snappy",
            "block-lz4",
            "block-bzip2",
        ] {
            let file = read_part(case, part_index);
            let split_offsets: Vec<usize> = (0..file.len()).step_by(5000).collect();
            assert!(
                read_in_splits(&file, &split_offsets).unwrap() == expected,
                "{case} part {part_index}"
            );
        }
    }
}
