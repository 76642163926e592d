//! Fuzzes the payload of one data block, with every encoding and cell layout.
#![no_main]

use std::sync::LazyLock;

use hb2bt_fuzz::block_flags::{COMPRESSED_TAGS, ENCODED, SEQUENCE_IDS, TAGS};
use hfile_parse::{CellBlock, HFile, KeyBoundary};
use test_support::hfile_builder;

/// One HFile for each combination of flags, which provides the block reader. Each file is larger
/// than any input, because the reader rejects a block that extends into the trailer.
static FILES_BY_FLAGS: LazyLock<[HFile; 16]> = LazyLock::new(|| {
    std::array::from_fn(|flags| {
        let has_flag = |flag| flags as u8 & flag != 0;
        let mut file = hfile_builder::HFileBuilder::from_rows("a");
        file.blocks[0][0].value = vec![0; 1 << 20];
        file.has_checksums = false;
        file.has_sequence_ids = has_flag(SEQUENCE_IDS);
        file.version = if has_flag(TAGS) { (3, 3) } else { (2, 3) };
        file.extra_file_info = vec![(
            "hfile.TAGS_COMPRESSED",
            vec![has_flag(COMPRESSED_TAGS).into()],
        )];
        HFile::parse(&file.build().bytes).unwrap()
    })
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&flags, payload)) = input.split_first() else {
        return;
    };
    let magic: &[u8] = if flags & ENCODED == 0 {
        b"DATABLK*"
    } else {
        b"DATABLKE"
    };
    let [size, checksummed_size] =
        [0, 33].map(|header_size| (header_size + payload.len() as u32).to_be_bytes());
    let block_bytes = [
        magic,
        &size,
        &size,
        &[0xFF; 8],
        &[0; 5],
        &checksummed_size,
        payload,
    ]
    .concat();

    let mut reader = FILES_BY_FLAGS[usize::from(flags % 16)]
        .block_reader()
        .unwrap();
    let header = reader.read_header(&mut &block_bytes[..], 0).unwrap();
    let mut block = CellBlock::default();
    if reader
        .read_cells(&mut &block_bytes[..], &header, &mut block)
        .is_ok()
    {
        check_key_boundaries(&block);
    }
});

/// Asserts that the key boundaries and the sort order that the decoder computed match a
/// field-by-field comparison of the keys.
fn check_key_boundaries(block: &CellBlock) {
    let mut first_unsorted_index = None;
    for (previous_index, (previous, next)) in block.cells().zip(block.cells().skip(1)).enumerate() {
        match KeyBoundary::between(&previous.key(), &next.key()) {
            Some(boundary) => assert_eq!(block.headers()[previous_index + 1].boundary, boundary),
            None => first_unsorted_index = first_unsorted_index.or(Some(previous_index + 1)),
        }
    }
    assert_eq!(block.first_unsorted_index(), first_unsorted_index);
    block
        .cells()
        .for_each(|cell| hb2bt_fuzz::assert_tags_complete(&cell));
}
