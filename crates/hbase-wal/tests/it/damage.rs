//! Damaged, unsupported and oversized logs.

use hbase_wal::{ErrorKind, FileState, Options};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::fixture::{
    LOG_NAMES, MemoryFile, create_reader, read_digests, read_hbase_positions, read_log,
};

fn read_error(bytes: &[u8], options: Options) -> String {
    let mut reader = MemoryFile::new(bytes).create_reader(options);
    read_digests(&mut reader).unwrap_err().to_string()
}

#[track_caller]
fn assert_error_contains(bytes: &[u8], expected: &str) {
    let message = read_error(bytes, Options::default());
    assert!(message.contains(expected), "{message}");
}

fn replace_first(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = bytes.windows(old.len()).position(|window| window == old);
    let start = start.unwrap();
    [&bytes[..start], new, &bytes[start + old.len()..]].concat()
}

/// Asserts that reading a closed file either fails with a printable error or reaches the trailer.
fn assert_error_or_trailer(bytes: &[u8]) {
    let options = Options {
        max_entry_bytes: 1 << 20,
        ..Options::default()
    };
    let mut reader = MemoryFile::new(bytes).create_reader(options);
    match read_digests(&mut reader) {
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control), "{error:?}");
            assert_eq!(
                reader.next_entry().unwrap_err().to_string(),
                error.to_string()
            );
        }
        // A value whose length grew by exactly the trailer's size gives a valid open file.
        Ok(_) if reader.offset() == bytes.len() as u64 => {}
        Ok(_) => assert_eq!(reader.state(), FileState::Closed),
    }
}

#[test]
fn unsupported_logs_are_refused() {
    let plain = read_log("plain");
    assert_error_contains(
        &read_log("encrypted"),
        "/log: at byte 0: the log is encrypted",
    );
    assert_error_contains(b"SEQ", "does not start with PWAL");
    assert_error_contains(
        &replace_first(&plain, b"WALCellCodec", b"AnotherCodec"),
        "wal.AnotherCodec, which is not supported; unset hbase.regionserver.wal.codec",
    );
    assert_error_contains(
        &replace_first(
            &read_log("value-gz"),
            b"\x30\x01\x38\x01",
            b"\x30\x01\x38\x63",
        ),
        "compression algorithm with id 99",
    );
}

#[test]
fn damage_names_file_offset_and_remedy() {
    let bytes = read_log("plain");
    let offset = read_hbase_positions("plain")[1];
    // The third entry's value "v" follows the type code of a put.
    assert_eq!(
        read_error(
            &replace_first(&bytes, b"\x04v\x00", b"\x05v\x00"),
            Options::default()
        ),
        format!(
            "/log: at byte {offset}: the log is damaged: a cell has the unknown type code 5; copy \
             the file again if it is a copy, or else take a new snapshot, which does not need this \
             log"
        )
    );
}

#[test]
fn closed_file_must_end_with_a_complete_entry_and_the_trailer() {
    let bytes = read_log("dictionary");
    let (body, trailer) = bytes.split_at(bytes.len() - 8);
    for removed_bytes in [4, 30] {
        let damaged = [&body[..body.len() - removed_bytes], trailer].concat();
        assert_error_contains(&damaged, "the log is damaged");
    }
    assert_error_contains(
        &[&bytes[..], b"x"].concat(),
        "nor a trailer that ends the file",
    );
}

#[test]
fn marker_with_a_path_as_file_name_is_damage() {
    let bytes = replace_first(&read_log("plain"), b"0d_SeqId_9_", b"../../other");
    assert_error_contains(&bytes, "invalid family or file name \"../../other\"");
}

#[test]
fn limits_bound_entries_and_dictionaries() {
    for (name, max_entry_bytes, max_dictionary_bytes, expected) in [
        (
            "plain",
            300,
            1000,
            "the stored size in bytes exceeds the limit of 300",
        ),
        (
            "evictions",
            1000,
            1000,
            "the decoded size in bytes of the entry exceeds",
        ),
        (
            "evictions",
            9000,
            100,
            "a compression dictionary exceeds the limit of 100",
        ),
    ] {
        let options = Options {
            max_entry_bytes,
            max_dictionary_bytes,
            ..Options::default()
        };
        let message = read_error(&read_log(name), options);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn huge_length_in_an_open_file_fails_before_its_bytes_arrive() {
    let bytes = read_log("plain");
    let bytes = [&bytes[..bytes.len() - 8], b"\xFF\xFF\xFF\xFF\x07"].concat();
    let error = read_digests(&mut create_reader(&bytes)).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::LimitExceeded { .. }),
        "{error}"
    );
}

#[test]
fn damage_to_each_byte_is_never_taken_for_an_open_file() {
    for name in ["plain", "dictionary", "value-snappy", "phoenix-dictionary"] {
        let mut bytes = read_log(name);
        for index in 0..bytes.len() - 8 {
            for mask in [0x04, 0xFF] {
                bytes[index] ^= mask;
                assert_error_or_trailer(&bytes);
                bytes[index] ^= mask;
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_damage_does_not_panic(
        name in select(&LOG_NAMES[..]),
        edits in prop::collection::vec(
            (any::<Index>(), 0..4_usize, prop::collection::vec(any::<u8>(), 0..4)),
            1..4,
        ),
    ) {
        let mut bytes = read_log(name);
        for (index, removed_length, inserted) in edits {
            let start = index.index(bytes.len() - 12);
            bytes.splice(start..start + removed_length, inserted);
        }
        assert_error_or_trailer(&bytes);
    }
}
