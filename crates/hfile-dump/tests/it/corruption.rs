//! Corrupted and truncated files.

use test_support::hfile_builder::{EncodedHFile, HFileBuilder};

use crate::run_on_bytes;

const OFFSET_IN_HEADER: usize = 2;
const OFFSET_IN_PAYLOAD: usize = 40;

fn build_example_file() -> EncodedHFile {
    HFileBuilder::from_rows("ab cd ef gh").build()
}

fn corrupt_blocks(blocks: &[usize], offset_in_block: usize) -> Vec<u8> {
    let EncodedHFile {
        mut bytes,
        block_offsets: offsets,
        ..
    } = build_example_file();
    for &block in blocks {
        bytes[offsets[block] + offset_in_block] ^= 1;
    }
    bytes
}

#[test]
fn reports_lost_key_range_and_prints_remaining_cells() {
    for (blocks, rows_before_damage, readable_rows, expected_text) in [
        (
            &[0][..],
            "",
            "cdefgh",
            "between the start of the file and c/f:q/1000/Put",
        ),
        (
            &[1, 2],
            "ab",
            "abgh",
            "between b/f:q/1000/Put and g/f:q/1000/Put",
        ),
        (
            &[1, 3],
            "ab",
            "abef",
            "between b/f:q/1000/Put and e/f:q/1000/Put",
        ),
        (
            &[3],
            "abcdef",
            "abcdef",
            "between f/f:q/1000/Put and the end of the file",
        ),
    ] {
        for offset_in_block in [OFFSET_IN_HEADER, OFFSET_IN_PAYLOAD] {
            let bytes = corrupt_blocks(blocks, offset_in_block);
            let stopped = run_on_bytes(&bytes, "-p");
            stopped.assert_status_and_stderr(2, expected_text);
            assert_eq!(stopped.rows(), rows_before_damage);

            let salvaged = run_on_bytes(&bytes, "-p --skip-damaged");
            salvaged.assert_status_and_stderr(1, expected_text);
            assert_eq!(salvaged.rows(), readable_rows);
            for &block in blocks {
                salvaged.assert_status_and_stderr(
                    1,
                    &format!(
                        "block at byte {} is damaged",
                        build_example_file().block_offsets[block]
                    ),
                );
            }
        }
    }
}

#[test]
fn check_reports_damaged_block_and_lost_rows_as_json() {
    let run = run_on_bytes(&corrupt_blocks(&[1], OFFSET_IN_PAYLOAD), "--check --json");
    let (problems, offsets) = (
        run.parse_records("problem"),
        build_example_file().block_offsets,
    );
    assert_eq!((run.status, problems.len()), (1, 2));
    assert_eq!(
        [&problems[0]["offset"], &problems[0]["size"]],
        [offsets[1], offsets[2] - offsets[1]]
    );
    assert_eq!(
        [&problems[1]["firstRow"], &problems[1]["lastRow"]],
        ["b", "e"]
    );
    assert_eq!(run.parse_records("check")[0]["cells"], 6);
}

#[test]
fn prints_layout_and_other_rows_despite_damaged_block() {
    let bytes = corrupt_blocks(&[1], OFFSET_IN_HEADER);
    let layout = run_on_bytes(&bytes, "--layout --json");
    let kinds = Vec::from_iter(
        layout
            .parse_records("block")
            .iter()
            .map(|block| block["blockType"].clone()),
    );
    assert_eq!(
        (layout.status, &kinds[..3]),
        (1, &["DATA".into(), "DAMAGED".into(), "DATA".into()][..])
    );
    assert_eq!(
        run_on_bytes(&bytes, "-h --json")
            .parse_records("header")
            .len(),
        3
    );
    run_on_bytes(&bytes, "-w h").assert_success();
    run_on_bytes(&bytes, "-w d").assert_status_and_stderr(2, "cells are lost");
}

#[test]
fn prints_all_cells_despite_damaged_root_index() {
    for offset_in_block in [OFFSET_IN_HEADER, OFFSET_IN_PAYLOAD] {
        let bytes = corrupt_blocks(&[4], offset_in_block);
        run_on_bytes(&bytes, "-p").assert_status_and_stderr(2, "--skip-damaged");
        let salvaged = run_on_bytes(&bytes, "-p --skip-damaged");
        salvaged.assert_status_and_stderr(1, "it contains no cells");
        assert_eq!(salvaged.rows(), "abcdefgh");
    }
}

#[test]
fn check_detects_bit_flip_in_any_block() {
    let EncodedHFile {
        bytes,
        block_offsets: offsets,
        ..
    } = build_example_file();
    let directory = tempfile::tempdir().unwrap();
    let blocks_end = bytes.len() - 4096;
    for offset in 0..blocks_end {
        let mut corrupted = bytes.clone();
        corrupted[offset] ^= 1 << (offset % 8);
        std::fs::write(directory.path().join(offset.to_string()), corrupted).unwrap();
    }
    let run = crate::run_in_directory(directory.path(), "--check --json .");
    let check_records = run.parse_records("check");
    assert_eq!(
        check_records.len() + run.parse_records("error").len(),
        blocks_end
    );
    assert!(check_records.iter().all(|record| record["problems"] != 0));
    // Only damage to the file info is fatal, and each change loses at most the cells of its own
    // block.
    assert!(check_records.len() >= offsets[6]);
    assert!(
        check_records
            .iter()
            .all(|record| record["cells"].as_u64() >= Some(6))
    );
}

#[test]
fn error_names_truncation_or_unsupported_feature() {
    let bytes = build_example_file().bytes;
    for length in [0, 100, bytes.len() - 1] {
        run_on_bytes(&bytes[..length], "-p")
            .assert_status_and_stderr(2, "truncated or is not an HFile");
    }
    let valid = || HFileBuilder::from_rows("a");
    for (file, expected_text) in [
        (
            HFileBuilder {
                version: (1, 0),
                ..valid()
            },
            "HFile version 1",
        ),
        (
            HFileBuilder {
                is_encrypted: true,
                ..valid()
            },
            "encrypted",
        ),
        (
            HFileBuilder {
                extra_file_info: vec![("DATA_BLOCK_ENCODING", b"PREFIX_TREE".into())],
                ..valid()
            },
            "PREFIX_TREE",
        ),
    ] {
        crate::run_on_hfile(&file, "-p --skip-damaged").assert_status_and_stderr(2, expected_text);
    }
}
