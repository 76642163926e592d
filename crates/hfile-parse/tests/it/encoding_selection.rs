//! Each block is decoded according to its own magic and encoding id, regardless of
//! `DATA_BLOCK_ENCODING` in the file info.

use hfile_parse::HFile;
use test_support::{hfile_builder, testdata};

use crate::scan_file;

const ENCODING_KEY: &str = "DATA_BLOCK_ENCODING";

#[test]
fn reads_unencoded_blocks_when_file_info_names_an_encoding() {
    let plain = hfile_builder::HFileBuilder::from_rows("ab cd");
    for encoding in ["PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"] {
        let mut file = plain.clone();
        file.extra_file_info.push((ENCODING_KEY, encoding.into()));
        let cells = scan_file(&file.build().bytes).unwrap();
        assert_eq!(cells, scan_file(&plain.build().bytes).unwrap());
    }
}

#[test]
fn reads_encoded_blocks_when_file_info_names_no_encoding() {
    for name in ["prefix", "diff-tags", "fast-diff-tags", "row-index-v1"] {
        let intact = std::fs::read(testdata("hfiles").join(name)).unwrap();
        let file = HFile::parse(&intact).unwrap();
        let (reader, offset) = (
            file.block_reader().unwrap(),
            file.trailer().file_info_offset,
        );
        let header = reader.read_header(&mut &intact[..], offset).unwrap();

        let mut bytes = intact.clone();
        let (info, checksums) = bytes[offset as usize..].split_at_mut(header.checksummed_size);
        let mut windows = info.windows(ENCODING_KEY.len());
        info[windows
            .position(|window| window == ENCODING_KEY.as_bytes())
            .unwrap()] = b'X';
        checksums[..4].copy_from_slice(&crc_fast::crc32_iscsi(info).to_be_bytes());

        assert_eq!(HFile::parse(&bytes).unwrap().info().get(ENCODING_KEY), None);
        assert_eq!(
            scan_file(&bytes).unwrap(),
            scan_file(&intact).unwrap(),
            "{name}"
        );
    }
}
