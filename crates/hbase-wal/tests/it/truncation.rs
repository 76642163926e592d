//! Files that are cut, grow, shrink or are reopened at an offset.

use hbase_wal::{ErrorKind, FileState, Options};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::fixture::{
    LOG_NAMES, MemoryFile, create_reader, read_digests, read_hbase_positions, read_log,
};

#[test]
fn file_cut_at_each_byte_gives_its_complete_entries_and_continues() {
    for name in LOG_NAMES {
        let bytes = read_log(name);
        let expected = read_digests(&mut create_reader(&bytes)).unwrap();
        // The test of growth by single bytes covers every offset of this larger file.
        let step = if name == "evictions" { 37 } else { 1 };
        for length in (0..bytes.len()).step_by(step) {
            let file = MemoryFile::new(&bytes[..length]);
            let mut reader = file.create_reader(Options::default());
            let (before, after) = expected.split_at(expected.partition_point(|e| e.0 <= length));
            assert_eq!(
                read_digests(&mut reader).unwrap(),
                before,
                "{name} {length}"
            );
            assert_eq!(reader.state(), FileState::Open);
            assert_eq!(reader.offset() + reader.remaining_bytes(), length as u64);
            file.set_bytes(&bytes);
            assert_eq!(read_digests(&mut reader).unwrap(), after, "{name} {length}");
            assert_eq!(reader.state(), FileState::Closed);
        }
    }
}

#[test]
fn file_growing_by_single_bytes_gives_each_entry_at_its_last_byte() {
    for name in LOG_NAMES {
        let bytes = read_log(name);
        let file = MemoryFile::new(b"");
        let mut reader = file.create_reader(Options::default());
        let mut actual = Vec::new();
        for length in 0..=bytes.len() {
            file.set_bytes(&bytes[..length]);
            for digest in read_digests(&mut reader).unwrap() {
                assert_eq!(digest.0, length, "{name}");
                actual.push(digest);
            }
        }
        assert_eq!(actual, read_digests(&mut create_reader(&bytes)).unwrap());
    }
}

#[test]
fn reader_reopens_at_each_position_that_hbase_prints() {
    for name in LOG_NAMES {
        let bytes = read_log(name);
        let all_entries = read_digests(&mut create_reader(&bytes)).unwrap();
        for offset in read_hbase_positions(name) {
            let mut reader = create_reader(&bytes).with_start_offset(offset as u64);
            let expected = &all_entries[all_entries.partition_point(|e| e.0 <= offset)..];
            assert_eq!(read_digests(&mut reader).unwrap(), expected, "{name}");
            assert_eq!(reader.state(), FileState::Closed);
        }
    }
}

#[test]
fn invalid_start_offset_fails_on_every_call() {
    let bytes = read_log("dictionary");
    for offset in [1, read_hbase_positions("dictionary")[1] + 1, bytes.len()] {
        let mut reader = create_reader(&bytes).with_start_offset(offset as u64);
        for _ in 0..2 {
            let error = reader.next_entry().unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::InvalidOffset), "{error}");
        }
    }
}

#[test]
fn shrinking_is_an_error_only_if_it_removes_a_complete_entry() {
    for name in ["plain", "dictionary"] {
        let bytes = read_log(name);
        let end = read_hbase_positions(name)[1];
        let file = MemoryFile::new(&bytes[..end + 20]);
        let mut reader = file.create_reader(Options::default());
        assert_eq!(read_digests(&mut reader).unwrap().len(), 2);
        file.set_bytes(&bytes[..end + 5]);
        assert_eq!(read_digests(&mut reader).unwrap(), []);
        assert_eq!(reader.remaining_bytes(), 5);

        file.set_bytes(&bytes[..end - 1]);
        let reopened = file.create_reader(Options::default());
        for mut reader in [reader, reopened.with_start_offset(end as u64)] {
            let error = reader.next_entry().unwrap_err();
            assert!(
                matches!(error.kind(), ErrorKind::Shortened { .. }),
                "{error}"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn entries_do_not_depend_on_growth_or_chunk_size(
        name in select(&LOG_NAMES[..]),
        cuts in prop::collection::vec(any::<Index>(), 0..20),
        chunk_bytes in 0..300_usize,
    ) {
        let bytes = read_log(name);
        let mut lengths: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len())).collect();
        lengths.push(bytes.len());
        lengths.sort_unstable();
        let file = MemoryFile::new(b"");
        let mut reader = file.create_reader(Options { chunk_bytes, ..Options::default() });
        let mut actual = Vec::new();
        for length in lengths {
            file.set_bytes(&bytes[..length]);
            actual.extend(read_digests(&mut reader).unwrap());
        }
        prop_assert_eq!(actual, read_digests(&mut create_reader(&bytes)).unwrap());
    }
}
