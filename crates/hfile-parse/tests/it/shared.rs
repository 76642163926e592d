//! Tests on the external corpus. The expected values come from its README.

use std::fs;

use hfile_parse::{BlockKind, Codec, HFile, Options, ZstdDictionary};
use test_support::{list_files, list_hfiles, shared_path};

use crate::seek::assert_seeks_equal_filtered_scans;
use crate::{OwnedCell, assert_fails, collect_cells, read_supported_files, scan_file};

/// Opens the HFiles under `data/public/{directory}` whose path contains `path_part`.
fn open_public_files(directory: &str, path_part: &str) -> Vec<(HFile, Vec<u8>)> {
    let files = read_supported_files(&shared_path("data/public").join(directory))
        .filter(|(name, _)| name.contains(path_part));
    files
        .map(|(_, bytes)| (HFile::parse(&bytes).unwrap(), bytes))
        .collect()
}

fn collect_sorted_cells(files: &[(HFile, Vec<u8>)]) -> Vec<OwnedCell> {
    let mut cells: Vec<_> = files
        .iter()
        .flat_map(|(_, bytes)| scan_file(bytes).unwrap())
        .collect();
    cells.sort_by(|a, b| a.row.cmp(&b.row));
    cells
}

fn format_cell(cell: &OwnedCell) -> String {
    format!("{} = {}", cell.key, cell.value.escape_ascii())
}

fn get_version(file: &HFile) -> (u32, u8) {
    (file.trailer().major_version, file.trailer().minor_version)
}

/// Counts a file's data, leaf index and intermediate index blocks.
fn count_blocks(file: &HFile, mut bytes: &[u8]) -> [usize; 3] {
    let (reader, mut kinds, mut offset) = (file.block_reader().unwrap(), Vec::new(), 0);
    while offset < file.trailer().offset {
        let header = reader.read_header(&mut bytes, offset).unwrap();
        kinds.push(header.kind);
        offset = header.end();
    }
    [
        BlockKind::Data,
        BlockKind::LeafIndex,
        BlockKind::IntermediateIndex,
    ]
    .map(|counted_kind| kinds.iter().filter(|&&kind| kind == counted_kind).count())
}

#[test]
#[ignore = "needs the shared corpus"]
fn reads_google_snapshots() {
    let common_end_cells = [
        "00/cf:a/1617828990/Put = value0",
        "99/cf:a/1617828990/Put = value99",
    ];
    for (directory, path_part, format, counts, end_cells) in [
        (
            "google-e2e",
            "/test-table/",
            ((3, 3), Codec::None),
            (20, 200),
            common_end_cells,
        ),
        (
            "google-e2e",
            "/test-snappy-table/",
            ((3, 3), Codec::Snappy),
            (20, 200),
            common_end_cells,
        ),
        (
            "google-snappy-renamed",
            "",
            ((3, 3), Codec::Snappy),
            (1, 100),
            common_end_cells,
        ),
        (
            "google-hbase1-snapshot",
            "",
            ((3, 0), Codec::None),
            (9, 100),
            [
                "1/cf:a/1607574567345/Put = value1",
                "99/cf:a/1607574567887/Put = value99",
            ],
        ),
        (
            "google-hbase1-hashtable",
            "",
            ((3, 0), Codec::None),
            (9, 100),
            [
                "1/cf:a/1609291279317/Put = value1",
                "99/cf:a/1609291281209/Put = value99",
            ],
        ),
    ] {
        let files = open_public_files(directory, path_part);
        assert!(
            files
                .iter()
                .all(|(file, _)| (get_version(file), file.trailer().codec) == format)
        );
        let cells = collect_sorted_cells(&files);
        assert_eq!((files.len(), cells.len()), counts);
        assert_eq!(
            [&cells[0], cells.last().unwrap()].map(format_cell),
            end_cells
        );
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn reads_version_2_0_files() {
    let table = open_public_files("hbase/rootdir-0.92", "/TestTable/");
    let cells = collect_sorted_cells(&table);
    assert_eq!((table.len(), cells.len()), (16, 663));
    assert_eq!(
        [&cells[0], &cells[662]].map(format_cell),
        [
            "row1/f1:c1/1344395649324/Put = 1",
            "row99/f1:c1/1344395649849/Put = 99"
        ]
    );
    let meta = open_public_files("hbase/rootdir-0.92", "/-META-/");
    assert_eq!((meta.len(), collect_sorted_cells(&meta).len()), (2, 77));
    assert!(
        meta.iter()
            .all(|(file, _)| !file.trailer().has_default_comparator())
    );

    let list_delete_markers = |cells: Vec<OwnedCell>| {
        Vec::from_iter(
            cells
                .into_iter()
                .map(|cell| cell.key)
                .filter(|key| !key.ends_with("/Put")),
        )
    };
    let acl = collect_sorted_cells(&open_public_files(
        "hbase/rootdir-0.94-snapshots",
        "/_acl_/",
    ));
    assert_eq!((acl.len(), list_delete_markers(acl).len()), (21, 6));
    for (table, marker) in [
        ("data", "/DeleteColumn"),
        ("foo", "/DeleteFamily"),
        ("ns1.foo", "/DeleteFamily"),
        ("ns.two.foo", "/DeleteFamily"),
    ] {
        let directories = [format!("snapshots/{table}/"), format!(".archive/{table}/")];
        let files = directories
            .map(|path_part| open_public_files("hbase/rootdir-0.94-snapshots", &path_part))
            .concat();
        assert!(
            files
                .iter()
                .all(|(file, _)| get_version(file) == (2, 0) && !file.has_checksums())
        );
        let markers = list_delete_markers(collect_sorted_cells(&files));
        assert!(
            markers
                .iter()
                .any(|key| key.starts_with("10/f:") && key.ends_with(marker)),
            "{markers:?}"
        );
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn reads_keys_of_small_hudi_files() {
    let key = |row| format!("{row}//LATEST_TIMESTAMP/Put");
    let records = Vec::from_iter((0..50).map(|number| key(format!("key{number:02}"))));
    let partitions = Vec::from_iter((18..22).map(|day| key(format!("part=2020/03/{day}"))));
    for (path_part, codec, expected) in [
        ("simple", Codec::Gzip, &records),
        ("complex", Codec::Gzip, &records),
        ("partitions", Codec::None, &partitions),
    ] {
        let files = open_public_files("hudi", path_part);
        assert_eq!(
            Vec::from_iter(files.iter().map(|(file, _)| get_version(file))),
            [(3, 0), (3, 3), (3, 0)]
        );
        for (file, bytes) in files {
            assert_eq!(file.trailer().codec, codec);
            assert!(
                scan_file(&bytes)
                    .unwrap()
                    .iter()
                    .map(|cell| &cell.key)
                    .eq(expected)
            );
        }
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn reads_cells_and_blocks_of_large_hudi_files() {
    let long_prefix = format!("{}-", "a".repeat(100));
    for (name, count, blocks, key_prefix, key_suffix) in [
        ("16KB_NONE_5000", 5_000, [18, 0, 0], "", ""),
        ("64KB_NONE_5000", 5_000, [5, 0, 0], "", ""),
        ("16KB_GZ_20000", 20_000, [72, 0, 0], "", ""),
        ("512KB_GZ_20000", 20_000, [3, 0, 0], "", ""),
        ("no_entry", 0, [0, 0, 0], "", ""),
        ("fake_first_key", 20_000, [86, 0, 0], "", "-abcdefghij"),
        ("large_keys", 20_000, [2_858, 4, 0], &long_prefix, ""),
        ("deep_index", 10_000, [1_429, 103, 7], &long_prefix, ""),
    ] {
        let (file, bytes) = open_public_files("hudi-rs", &format!("_{name}.hfile")).remove(0);
        assert_eq!(count_blocks(&file, &bytes), blocks, "{name}");
        let expected = (0..count).map(|n| {
            (
                format!("hudi-key-{key_prefix}{n:09}{key_suffix}").into(),
                format!("hudi-value-{n:09}").into(),
            )
        });
        assert!(
            scan_file(&bytes)
                .unwrap()
                .into_iter()
                .map(|cell| (cell.row, cell.value))
                .eq(expected),
            "{name}"
        );
    }
    let (file, bytes) = open_public_files("hudi-rs", "non_unique").remove(0);
    let cells = scan_file(&bytes).unwrap();
    assert_eq!(
        (cells.len(), cells.chunk_by(|a, b| a.key == b.key).count()),
        (4_200, 200)
    );
    assert_eq!(count_blocks(&file, &bytes), [16, 0, 0]);
    assert_eq!(
        [&cells[0].value[..], &cells[4_199].value],
        [&b"hudi-value-000000000"[..], b"hudi-value-000000199_19"]
    );
}

#[test]
#[ignore = "needs the shared corpus"]
fn rejects_version_1_encrypted_and_prefix_tree_files() {
    let mut version_1_paths = list_files(&shared_path("data/public/hbase/rootdir-0.90/TestTable"));
    version_1_paths
        .retain(|path| path.parent().unwrap().ends_with("info") && path.extension().is_none());
    assert_eq!(version_1_paths.len(), 14);
    version_1_paths.extend(
        [
            "hbase/8e8ab58dcf39412da19833fcd8f687ac",
            "quiver/pairs.hfile",
        ]
        .map(|name| shared_path("data/public").join(name)),
    );
    for path in version_1_paths {
        assert_fails(scan_file(&fs::read(path).unwrap()), "HFile version 1");
    }
    assert_fails(
        scan_file(&read_first_hfile("refuse-encrypted")),
        "encrypted",
    );
    assert_fails(
        scan_file(&read_first_hfile("refuse-prefix-tree")),
        "PREFIX_TREE",
    );
}

fn read_first_hfile(case: &str) -> Vec<u8> {
    fs::read(&list_hfiles(&shared_path("data/hbase").join(case))[0]).unwrap()
}

#[test]
#[ignore = "needs the shared corpus"]
fn requires_and_uses_zstd_dictionary() {
    let bytes = read_first_hfile("needs-dictionary");
    assert_fails(scan_file(&bytes), "ZSTD dictionary");
    let dictionary = fs::read(shared_path("data/hbase/needs-dictionary/zstd.dict")).unwrap();
    let options = Options {
        zstd_dictionary: Some(ZstdDictionary::new(dictionary).unwrap()),
    };
    let file = HFile::open(&mut &bytes[..], bytes.len() as u64, &options).unwrap();
    let cells = collect_cells(file.cells(&bytes[..]).unwrap()).unwrap();
    assert_eq!(cells.len() as u64, file.trailer().entry_count);
}

#[test]
#[ignore = "needs the shared corpus"]
fn seek_equals_filtered_scan() {
    let cases = [
        "hbase/index-deep",
        "hbase/checksum-none",
        "hbase/binary",
        "hbase/hbase1-v2",
        "public/hbase",
        "public/hudi",
    ];
    let files = cases
        .into_iter()
        .flat_map(|case| read_supported_files(&shared_path("data").join(case)));
    let deep = read_supported_files(&shared_path("data/public/hudi-rs"))
        .filter(|(name, _)| name.contains("deep") || name.contains("unique"));
    let checked_files = files
        .chain(deep)
        .map(|(name, bytes)| assert_seeks_equal_filtered_scans(&name, &bytes, 10));
    assert!(checked_files.count() > 60);
}
