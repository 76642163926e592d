//! Reading a corrupted file returns an error or the original cells. It never panics or returns
//! different cells.

use hfile_parse::HFile;

use crate::synthetic_files::list_format_variants;
use crate::{collect_cells, read_supported_files, scan_file};

/// Returns the range of the trailer's padding, which the parser ignores.
fn find_trailer_padding(bytes: &[u8]) -> std::ops::Range<usize> {
    let end = bytes.len() - 4;
    bytes[..end].iter().rposition(|&byte| byte != 0).unwrap() + 3..end
}

/// Calls `visit` with copies of `bytes` that each have one bit flipped: one bit of each byte that a
/// checksum covers, and every bit of the other bytes.
fn for_each_bit_flip(bytes: &[u8], mut visit: impl FnMut(usize, &[u8])) {
    let file = HFile::parse(bytes).unwrap();
    let checksummed_end = if file.has_checksums() {
        file.trailer().offset as usize
    } else {
        0
    };
    let (mut corrupted, padding) = (bytes.to_vec(), find_trailer_padding(bytes));
    for offset in (0..bytes.len()).filter(|offset| !padding.contains(offset)) {
        let bits = if offset >= checksummed_end {
            0..8
        } else {
            offset % 8..offset % 8 + 1
        };
        for bit in bits {
            corrupted[offset] ^= 1 << bit;
            visit(offset, &corrupted);
            corrupted[offset] ^= 1 << bit;
        }
    }
}

fn assert_corruption_is_detected(name: &str, bytes: &[u8]) {
    let expected = scan_file(bytes).unwrap();
    let row = &expected[expected.len() / 2].row;
    let scan_from_middle =
        |bytes: &[u8]| collect_cells(HFile::parse(bytes)?.cells_in_range(bytes, row, b"")?);
    let expected_from_middle = scan_from_middle(bytes).unwrap();
    let mut error_count = 0;
    for_each_bit_flip(bytes, |offset, corrupted| {
        match scan_file(corrupted) {
            Ok(cells) => assert!(cells == expected, "{name}: byte {offset}"),
            Err(_) => error_count += 1,
        }
        if let Ok(cells) = scan_from_middle(corrupted) {
            assert!(
                cells == expected_from_middle,
                "{name}: byte {offset}, from the middle"
            );
        }
    });
    assert!(
        error_count > find_trailer_padding(bytes).start / 2,
        "{name}"
    );
    for length in 0..bytes.len() {
        assert!(
            scan_file(&bytes[..length]).is_err(),
            "{name}: truncated to {length}"
        );
    }
}

#[test]
fn detects_bit_flips_and_truncation_in_every_version() {
    for variant in list_format_variants()
        .filter(|file| file.has_checksums && file.has_sequence_ids && file.has_protobuf_file_info)
    {
        assert_corruption_is_detected(&format!("{:?}", variant.version), &variant.build().bytes);
    }
}

#[test]
fn detects_bit_flips_and_truncation_in_every_codec_and_encoding() {
    let files = Vec::from_iter(read_supported_files(&test_support::testdata("hfiles")));
    assert_eq!(files.len(), 16);
    for (name, bytes) in files {
        assert_corruption_is_detected(&name, &bytes);
    }
}

/// Without checksums, a change inside a key or value is undetectable. The cell count must still be
/// preserved, and corruption outside the data blocks must not alter any cell.
#[test]
fn bit_flip_without_checksums_alters_at_most_one_cell() {
    for variant in
        list_format_variants().filter(|file| !file.has_checksums && file.has_sequence_ids)
    {
        let built = variant.build();
        let (expected, data_end) = (
            scan_file(&built.bytes).unwrap(),
            built.block_offsets[variant.blocks.len()],
        );
        for_each_bit_flip(&built.bytes, |offset, corrupted| {
            let context = format!("{:?}: byte {offset}", variant.version);
            if let Ok(cells) = scan_file(corrupted) {
                let altered_count = cells.iter().zip(&expected).filter(|(a, b)| a != b).count();
                assert!(
                    cells.len() == expected.len()
                        && altered_count <= usize::from(offset < data_end),
                    "{context}"
                );
            }
            if let Ok(cells) = HFile::parse(corrupted)
                .and_then(|file| collect_cells(file.cells_in_range(corrupted, b"c", b"f")?))
            {
                assert!(
                    offset < data_end || cells == expected[1..5],
                    "{context}, in a range"
                );
            }
        });
    }
}
