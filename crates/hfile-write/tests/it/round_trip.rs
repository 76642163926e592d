//! Reads written files back with `hfile-parse`, which is itself tested on files from HBase.

use std::cmp::Reverse;

use hfile_parse::{BlockKind, CellBlock, HFile};
use hfile_write::{Cell, CellKind, Codec, Encoding, Options, Writer};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{create_put, read_all_cells, read_payloads, read_rows, write_hfile};

const CODECS: [Codec; 6] = [
    Codec::None,
    Codec::Gzip,
    Codec::Snappy,
    Codec::Lz4,
    Codec::Bzip2,
    Codec::Zstd,
];

/// Generates byte strings that are often equal or prefixes of each other, with lengths around the
/// points where a varint or length field gains a byte.
fn bytes_strategy() -> impl Strategy<Value = Vec<u8>> {
    let tail = prop::collection::vec(select(vec![0, 1, 0xFF]), 1..3);
    (select(vec![0, 0, 0, 126, 255]), tail).prop_map(|(len, tail)| [vec![1; len], tail].concat())
}

prop_compose! {
    fn cell_strategy()(
        row in bytes_strategy(),
        qualifier in prop_oneof![Just(Vec::new()), bytes_strategy()],
        timestamp in select(vec![i64::MIN, -1, 0, 1, 256, 1 << 40, i64::MAX]),
        code in select(vec![4, 4, 4, 8, 10, 12, 14]),
        value in prop_oneof![Just(Vec::new()), bytes_strategy()],
        tags in select(vec![&b""[..], b"", b"\0\x02\x07a\0\x01\x40"]),
        sequence_id in select(vec![0, 1, 127, 128, i64::MAX]),
    ) -> CellBlock {
        let (family, kind) = (b"family", CellKind::from_code(code).unwrap());
        let (row, qualifier, value) = (&row[..], &qualifier[..], &value[..]);
        let mut block = CellBlock::default();
        block.push(&Cell { row, family, qualifier, timestamp, kind, value, tags, sequence_id }).unwrap();
        block
    }
}

prop_compose! {
    fn options_strategy()(
        base in select(vec![Options::bulk_load(), Options::sorted_run()]),
        codec in select(vec![Codec::None, Codec::Snappy]),
        encoding in select(vec![Encoding::None, Encoding::FastDiff]),
        block_size in select(vec![0, 300, 1 << 16]),
        index_block_size in select(vec![0, 1 << 17]),
        [row_bloom, sequence_ids] in any::<[bool; 2]>(),
    ) -> Options {
        Options { codec, encoding, block_size, index_block_size, row_bloom, sequence_ids, ..base }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arbitrary_cells_round_trip_in_full_and_by_row_range(
        owned in prop::collection::vec(cell_strategy(), 0..400),
        options in options_strategy(),
        [start, stop] in [bytes_strategy(), bytes_strategy()],
    ) {
        let mut cells: Vec<_> = owned.iter().flat_map(CellBlock::cells).collect();
        cells.sort_by_key(|cell| (cell.key(), Reverse(cell.sequence_id)));
        let bytes = write_hfile(cells.iter().copied(), &options);

        cells.iter_mut().for_each(|cell| cell.sequence_id *= i64::from(options.sequence_ids));
        prop_assert!(read_all_cells(&bytes).cells().eq(cells.iter().copied()));
        cells.retain(|cell| (&start[..]..&stop[..]).contains(&cell.row));
        prop_assert!(read_rows(&bytes, &start, &stop).cells().eq(cells));
    }
}

#[test]
fn every_codec_round_trips_empty_file_and_multi_chunk_value() {
    let value: Vec<u8> = (0..300_000_u64).map(|n| (n * n / 1000) as u8).collect();
    let cells = [
        create_put(b"a"),
        Cell {
            value: &value,
            ..create_put(b"b")
        },
        create_put(b"c"),
    ];
    for codec in CODECS {
        let options = Options {
            codec,
            ..Options::bulk_load()
        };
        assert_eq!(read_all_cells(&write_hfile([], &options)).cells().len(), 0);
        let bytes = write_hfile(cells, &options);
        assert_eq!(HFile::parse(&bytes).unwrap().trailer().codec, codec);
        assert!(read_all_cells(&bytes).cells().eq(cells), "{codec}");
    }
}

#[test]
fn index_of_each_depth_locates_rows_and_mid_key() {
    let options = Options {
        block_size: 0,
        index_block_size: 0,
        ..Options::bulk_load()
    };
    for (row_count, level_count) in [
        (15, 1),
        (16, 2),
        (17, 2),
        (256, 2),
        (257, 3),
        (4096, 3),
        (4097, 4),
    ] {
        let rows: Vec<_> = (0..row_count)
            .map(|n| format!("{n:04}, and a long tail"))
            .collect();
        let bytes = write_hfile(rows.iter().map(|row| create_put(row.as_bytes())), &options);
        let file = HFile::parse(&bytes).unwrap();
        assert_eq!(
            file.trailer().index_levels,
            level_count,
            "{row_count} blocks"
        );
        for pair in rows.windows(2).step_by(row_count / 10) {
            let actual = read_rows(&bytes, pair[0].as_bytes(), pair[1].as_bytes());
            assert!(actual.cells().eq([create_put(pair[0].as_bytes())]));
        }
        let mid_key = file
            .index_reader()
            .unwrap()
            .read_mid_key(&mut &bytes[..])
            .unwrap()
            .unwrap();
        let row = hfile_parse::Key::parse(&mid_key).unwrap().row;
        let middle = &rows[(row_count - 1) / 2].as_bytes()[..4];
        assert!(
            row.len() <= 4 && middle.starts_with(row),
            "{row_count} blocks"
        );
    }
}

#[test]
fn equal_keys_share_block_only_in_bulk_load_files() {
    let cells = [
        create_put(b"a"),
        create_put(b"b"),
        create_put(b"b"),
        create_put(b"b"),
        create_put(b"c"),
    ];
    for (base, block_count) in [(Options::bulk_load(), 3), (Options::sorted_run(), 5)] {
        let bytes = write_hfile(
            cells,
            &Options {
                block_size: 1,
                ..base
            },
        );
        assert_eq!(read_payloads(&bytes, BlockKind::is_data).len(), block_count);
        assert_eq!(read_rows(&bytes, b"b", b"c").cells().len(), 3);
    }
}

#[test]
fn writes_data_leaf_and_bloom_blocks_before_finish() {
    let options = Options {
        index_block_size: 0,
        ..Options::bulk_load()
    };
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, &options).unwrap();
    for row in 0..110_000_u32 {
        writer.append(&create_put(&row.to_be_bytes())).unwrap();
    }
    let (cells, bytes_written) = (writer.cell_count(), writer.bytes_written() as usize);
    writer.finish().unwrap();
    assert_eq!(cells, 110_000);
    assert!(bytes.len() - bytes_written < options.block_size);
    for magic in [b"IDXLEAF2", b"BLMFBLK2"] {
        assert!(
            bytes[..bytes_written]
                .array_windows()
                .any(|window| window == magic)
        );
    }
}
