//! Rewrites the cells of files that HBase wrote, and compares the output with those files byte for
//! byte.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use hfile_parse::{BlockKind, CellBlock, HFile};
use hfile_write::{Encoding, Options};
use test_support::{list_hfiles, testdata};

use crate::{read_all_cells, read_payloads, write_hfile};

#[test]
fn reproduces_import_tsv_file_up_to_file_info() {
    let paths = list_hfiles(&testdata("tools/importtsv"));
    assert_eq!(paths.len(), 4);
    for path in paths {
        let expected = fs::read(path).unwrap();
        // HBase stores a sequence id of 0 with each cell.
        let options = Options {
            sequence_ids: true,
            ..Options::bulk_load()
        };
        let actual = write_hfile(read_all_cells(&expected).cells(), &options);
        let [expected_file, actual_file] =
            [&expected, &actual].map(|bytes| HFile::parse(bytes).unwrap());
        let end = expected_file.trailer().file_info_offset as usize;
        assert_eq!(actual[..end], expected[..end]);
        for key in [
            "MAJOR_COMPACTION_KEY",
            "EXCLUDE_FROM_MINOR_COMPACTION",
            "MAX_SEQ_ID_KEY",
        ] {
            assert_eq!(
                actual_file.info().get(key),
                expected_file.info().get(key),
                "{key}"
            );
        }
        assert!(actual_file.info().get_i64("BULKLOAD_TIMESTAMP") > Some(1_700_000_000_000));
    }
}

#[test]
fn statistics_blooms_and_blocks_match_test_data() {
    let compared_features = compare_files_under(&testdata("snapshots"));
    assert!(
        compared_features.is_superset(&["NONE".into(), "bloom".into()].into()),
        "{compared_features:?}"
    );
}

mod shared {
    #[test]
    #[ignore = "needs the shared data"]
    fn statistics_blooms_and_blocks_match_shared_corpus() {
        let cases = [
            "basic",
            "binary",
            "deletes",
            "tags",
            "mob",
            "importtsv",
            "random-00",
        ];
        let directories =
            cases.map(|case| test_support::shared_path(&format!("data/hbase/{case}")));
        let compared_features = directories
            .iter()
            .flat_map(|case| super::compare_files_under(case));
        assert_eq!(compared_features.collect::<super::BTreeSet<_>>().len(), 3);
    }
}

/// Compares each file under `directory` with its rewritten copy. Returns the features that were
/// compared: `bloom` and the names of the encodings.
fn compare_files_under(directory: &Path) -> BTreeSet<String> {
    let mut compared_features = BTreeSet::new();
    for path in list_hfiles(directory) {
        let expected = fs::read(&path).unwrap();
        let file = HFile::parse(&expected).unwrap();
        let info = file.info();
        if file.trailer().entry_count == 0 {
            continue;
        }
        let actual = write_hfile(read_all_cells(&expected).cells(), &Options::bulk_load());
        let actual_file = HFile::parse(&actual).unwrap();
        let mut keys = vec!["hfile.LASTKEY", "hfile.AVG_KEY_LEN", "hfile.AVG_VALUE_LEN"];
        keys.extend(["TIMERANGE", "EARLIEST_PUT_TS", "DELETE_FAMILY_COUNT"]);
        if info.get("BLOOM_FILTER_TYPE") == Some(b"ROW") {
            keys.extend(["BLOOM_FILTER_TYPE", "LAST_BLOOM_KEY"]);
            // HBase's second bloom filter, for family delete markers, has chunks of the same block
            // kind.
            let read_chunks = |bytes| read_payloads(bytes, |kind| kind == BlockKind::BloomChunk);
            assert!(
                read_chunks(&expected).contains(&read_chunks(&actual)[0]),
                "{path:?}"
            );
            let read_bloom_parameters = |bytes| {
                read_payloads(bytes, |kind| kind == BlockKind::GeneralBloomMeta)[0][..41].to_vec()
            };
            assert_eq!(
                read_bloom_parameters(&actual),
                read_bloom_parameters(&expected),
                "{path:?}"
            );
            compared_features.insert("bloom".to_owned());
        }
        for key in keys.into_iter().filter(|key| info.get(key).is_some()) {
            assert_eq!(
                actual_file.info().get(key),
                info.get(key),
                "{key} of {path:?}"
            );
        }
        compared_features
            .extend(compare_data_blocks(&expected, &path).map(|encoding| encoding.to_string()));
    }
    compared_features
}

/// Compares the data block payloads and returns the file's encoding. Returns `None` if this crate
/// cannot write the file's cell layout.
fn compare_data_blocks(expected: &[u8], path: &Path) -> Option<Encoding> {
    let file = HFile::parse(expected).unwrap();
    let info = file.info();
    let name = info.get("DATA_BLOCK_ENCODING").unwrap_or(b"NONE");
    let encoding = str::from_utf8(name).unwrap().parse().ok()?;
    info.get("hfile.MAX_TAGS_LEN")
        .filter(|_| !info.get_bool("hfile.TAGS_COMPRESSED"))?;
    let options = Options {
        encoding,
        block_size: usize::MAX,
        sequence_ids: info.get_i64("KEY_VALUE_VERSION") == Some(1),
        ..Options::bulk_load()
    };
    let mut blocks = file.data_blocks(expected, file.full_block_range()).unwrap();
    let mut block = CellBlock::default();
    for payload in read_payloads(expected, BlockKind::is_data) {
        assert!(blocks.next_block(&mut block).unwrap());
        let actual = write_hfile(block.cells(), &options);
        assert!(
            read_payloads(&actual, BlockKind::is_data) == [payload],
            "{path:?}"
        );
    }
    Some(encoding)
}
