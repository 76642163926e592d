//! Tests on synthetic files that `test-support` builds from the format's specification.

use hfile_parse::HFile;
use test_support::hfile_builder::{self, Put};

use crate::{assert_fails, scan_file};

/// Returns builders of the same cells in every format version and layout.
pub fn list_format_variants() -> impl Iterator<Item = hfile_builder::HFileBuilder> {
    let versions = [(2, 0), (2, 1), (2, 2), (2, 3), (3, 0), (3, 3)];
    versions.into_iter().flat_map(|version| {
        (0..8).map(move |option_bits| hfile_builder::HFileBuilder {
            version,
            has_protobuf_file_info: option_bits & 1 != 0,
            has_sequence_ids: option_bits & 2 != 0,
            has_checksums: option_bits & 4 != 0 && version != (2, 0),
            ..hfile_builder::HFileBuilder::from_rows("bc dee f")
        })
    })
}

#[test]
fn reads_same_cells_in_every_version_and_layout() {
    for variant in list_format_variants() {
        let bytes = variant.build().bytes;
        let file = HFile::parse(&bytes).unwrap();
        let trailer = file.trailer();
        assert_eq!(
            (trailer.major_version as u8, trailer.minor_version),
            variant.version
        );
        assert_eq!(
            (&*trailer.comparator, file.has_checksums()),
            (variant.comparator, variant.has_checksums)
        );

        let cells = scan_file(&bytes).unwrap();
        assert_eq!(cells.len(), 6);
        for (cell, row) in cells.into_iter().zip("bcdeef".chars()) {
            assert_eq!(cell.key, format!("{row}/f:q/1000/Put"));
            assert_eq!(cell.value, format!("v-{row}").as_bytes());
            assert_eq!(
                cell.sequence_id,
                if variant.has_sequence_ids { 256 } else { 0 }
            );
        }
        crate::seek::assert_seeks_equal_filtered_scans("synthetic", &bytes, 6);
    }
}

#[test]
fn reads_empty_file() {
    for variant in list_format_variants() {
        let bytes = hfile_builder::HFileBuilder {
            blocks: Vec::new(),
            ..variant
        }
        .build()
        .bytes;
        assert_eq!(scan_file(&bytes).unwrap(), []);
        let file = HFile::parse(&bytes).unwrap();
        assert_eq!(
            crate::collect_cells(file.cells_in_range(&bytes[..], b"a", b"z").unwrap()).unwrap(),
            []
        );
        assert_eq!(
            file.index_reader()
                .unwrap()
                .read_mid_key(&mut &bytes[..])
                .unwrap(),
            None
        );
    }
}

fn scan_modified_file(
    modify: impl FnOnce(&mut hfile_builder::HFileBuilder),
) -> hfile_parse::Result<Vec<crate::OwnedCell>> {
    let mut file = hfile_builder::HFileBuilder::from_rows("ab cd");
    modify(&mut file);
    scan_file(&file.build().bytes)
}

#[test]
fn error_names_unsupported_feature() {
    assert_fails(
        scan_modified_file(|file| file.version = (1, 0)),
        "HFile version 1",
    );
    assert_fails(
        scan_modified_file(|file| file.version = (4, 0)),
        "HFile version 4",
    );
    assert_fails(
        scan_modified_file(|file| file.is_encrypted = true),
        "encrypted",
    );
    let with_info =
        |key| scan_modified_file(|file| file.extra_file_info.push((key, b"PREFIX_TREE".into())));
    assert_fails(with_info("DATA_BLOCK_ENCODING"), "PREFIX_TREE");
    assert_fails(with_info("INDEX_BLOCK_ENCODING"), "encoded block index");
    let use_raw_keys = |file: &mut hfile_builder::HFileBuilder| {
        file.comparator = "org.apache.hadoop.hbase.util.Bytes$ByteArrayComparator";
        file.index_keys.push(vec![0, 0, 0, 1]);
    };
    assert_fails(scan_modified_file(use_raw_keys), "keys are raw bytes");
}

#[test]
fn rejects_unsorted_cells_and_malformed_tags() {
    assert_fails(
        scan_modified_file(|file| file.blocks[0].reverse()),
        "a/f:q/1000/Put is out of order",
    );
    assert_fails(
        scan_modified_file(|file| file.blocks[0].push(Put::new("x"))),
        "c/f:q/1000/Put is out of order",
    );
    assert_fails(
        scan_modified_file(|file| file.blocks[1][0].tags = vec![0, 9, 8]),
        "cell 1 of the block is malformed",
    );
}

#[test]
fn accepts_any_row_order_with_custom_comparator() {
    let file = hfile_builder::HFileBuilder {
        comparator: "org.example.Reversed",
        ..hfile_builder::HFileBuilder::from_rows("dc ba")
    };
    let bytes = file.build().bytes;
    assert_eq!(scan_file(&bytes).unwrap().len(), 4);
    crate::seek::assert_seeks_equal_filtered_scans("reversed", &bytes, 4);
}

#[test]
fn reads_cells_that_name_several_families_as_one_store() {
    let mut file = hfile_builder::HFileBuilder::from_rows("aab bc");
    file.blocks[0][0].family = "g";
    file.blocks[0][2].family = "g";
    let bytes = file.build().bytes;
    assert_eq!(scan_file(&bytes).unwrap().len(), 5);

    let hfile = hfile_parse::HFile::parse(&bytes).unwrap();
    let blocks = hfile.data_blocks(&bytes[..], hfile.full_block_range());
    let mut block = hfile_parse::CellBlock::default();
    assert!(blocks.unwrap().next_block(&mut block).unwrap());
    assert_eq!(
        block.headers()[1].boundary,
        hfile_parse::KeyBoundary::Version
    );
}

#[test]
fn reads_row_only_metadata_keys_with_custom_comparator() {
    let mut file = hfile_builder::HFileBuilder {
        index_keys: vec![b"\0\x01a".into(), b"\0\x01c".into()],
        extra_file_info: vec![("hfile.LASTKEY", b"\0\x01d".into())],
        ..hfile_builder::HFileBuilder::from_rows("ab cd")
    };
    assert_fails(
        scan_file(&file.build().bytes),
        "the block index is malformed",
    );
    file.comparator = "org.apache.hudi.io.storage.HoodieHBaseKVComparator";
    assert_eq!(scan_file(&file.build().bytes).unwrap().len(), 4);
    file.extra_file_info = vec![("hfile.LASTKEY", b"\0\x01c".into())];
    assert_fails(scan_file(&file.build().bytes), "differs from hfile.LASTKEY");
}
