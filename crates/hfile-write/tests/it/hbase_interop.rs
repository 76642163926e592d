//! Checks that real HBase reads this crate's output. HBase starts slowly, so the same run also
//! checks the output of `hbase-formats`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use hbase_formats::export::{self, Compression};
use hbase_formats::hash_table::{self, BatchSplitter, BatchWriter, Manifest};
use hfile_parse::CellBlock;
use hfile_parse::escape::escaped;
use hfile_write::{Cell, CellKind, Codec, Encoding, Options, ZstdFraming};
use serde_json::{Value, json};
use test_support::write_file;

use crate::{create_put, write_hfile};

/// A job for the Java generator, and its expected output.
struct InteropCase {
    job: Value,
    expected: String,
}

#[test]
#[ignore = "needs Java"]
fn hbase_reads_written_hfiles_exports_and_hashes() {
    let temp_directory = tempfile::tempdir().unwrap();
    let path = |name: &str| temp_directory.path().join(name);
    let mut cases = [
        create_format_options_case(&path("layouts")),
        create_bloom_and_delete_marker_case(&path("blooms")),
        create_import_case(&path("exports")),
        create_hash_case(&path("hashes")),
    ];
    let mut outputs = Vec::new();
    for (index, InteropCase { job, expected }) in cases.iter_mut().enumerate() {
        let fields = if job["job"] == "bulk-load" {
            &["out", "gets"][..]
        } else {
            &["out"]
        };
        for &field in fields {
            let output_path = path(&format!("{index}.{field}"));
            job[field] = json!(output_path);
            outputs.push((output_path, expected.clone()));
        }
    }
    let sync =
        json!({"job": "sync-table", "from": path("hashes"), "table": "t", "out": path("sync")});
    let jobs = cases.iter().map(|case| &case.job).chain([&sync]);
    write_file(
        &path("plan"),
        jobs.map(|job| format!("{job}\n")).collect::<String>(),
    );

    test_support::capture_stdout(test_support::build_hbase_command("run-tools").arg(path("plan")));
    for (output_path, expected) in outputs {
        let actual = fs::read_to_string(&output_path).unwrap();
        let difference = actual.lines().zip(expected.lines()).find(|(a, b)| a != b);
        assert!(
            actual == expected,
            "{output_path:?}: {:.600}",
            format!("{difference:?}")
        );
    }
    let counters = fs::read_to_string(path("sync")).unwrap();
    let batches = cases[3].expected.lines().count();
    assert!(
        counters.contains(&format!("HASHES_MATCHED\t{batches}\n")),
        "{counters}"
    );
    assert!(counters.contains("HASHES_NOT_MATCHED\t0\n"), "{counters}");
}

/// Generates sorted cells. To exercise the bloom filter's hash, the row keys have every length
/// modulo four and include bytes above 127.
fn generate_cells(family: &str) -> CellBlock {
    let large_value = b"a value that takes several chunks; ".repeat(9_000);
    let mut cells = CellBlock::default();
    for n in 0..300_usize {
        let row = [
            format!("row{n:03}").as_bytes(),
            &[0xE9; 303][..n % 4 + 299 * (n % 50 / 49)],
        ]
        .concat();
        for (qualifier, timestamp) in [("", 0), ("q", 1 << 40), ("q", n as i64), ("qq", 7)] {
            let value = match (n, qualifier) {
                (150, "qq") => &large_value[..],
                _ => &large_value[n % 7..][..n % 3 * 70],
            };
            let (family, qualifier) = (family.as_bytes(), qualifier.as_bytes());
            let tags = if n % 5 == 0 { &b"\0\x02\x40x"[..] } else { b"" };
            cells
                .push(&Cell {
                    family,
                    qualifier,
                    timestamp,
                    value,
                    tags,
                    ..create_put(&row)
                })
                .unwrap();
        }
    }
    cells
}

fn format_scan_output<'a>(cells: impl Iterator<Item = Cell<'a>>) -> String {
    let mut cells: Vec<_> = cells.collect();
    cells.sort_by_key(Cell::key);
    let format_line = |cell: Cell<'_>| {
        let [row, family, qualifier, value] =
            [cell.row, cell.family, cell.qualifier, cell.value].map(escaped);
        format!(
            "{row}\t{family}\t{qualifier}\t{}\t{value}\n",
            cell.timestamp
        )
    };
    cells.into_iter().map(format_line).collect()
}

fn create_format_options_case(input_directory: &Path) -> InteropCase {
    // Without Hadoop's native library, HBase reads no BZIP2, and ZSTD only with block framing.
    let codecs = [
        Codec::None,
        Codec::Gzip,
        Codec::Snappy,
        Codec::Lz4,
        Codec::Zstd,
    ];
    let base = Options {
        zstd_framing: ZstdFraming::Blocks,
        ..Options::bulk_load()
    };
    let mut option_sets = Vec::new();
    for encoding in [Encoding::None, Encoding::FastDiff] {
        let base = Options {
            encoding,
            ..base.clone()
        };
        option_sets.extend(codecs.map(|codec| Options {
            codec,
            block_size: 8 << 10,
            ..base.clone()
        }));
        let deep_index = Options {
            block_size: 0,
            index_block_size: 0,
            ..base
        };
        option_sets.push(Options {
            row_bloom: false,
            sequence_ids: true,
            ..deep_index
        });
    }
    let families: Vec<_> = (0..option_sets.len()).map(|n| format!("f{n}")).collect();
    let cells_by_family: Vec<_> = families
        .iter()
        .map(|family| generate_cells(family))
        .collect();
    for ((family, cells), options) in families.iter().zip(&cells_by_family).zip(&option_sets) {
        write_file(
            &input_directory.join(family).join("a1"),
            write_hfile(cells.cells(), options),
        );
    }
    let absent_rows: Vec<_> = (0..310)
        .step_by(7)
        .map(|n| format!("row{n:03}!"))
        .chain(["a".into()])
        .collect();
    InteropCase {
        job: json!({"job": "bulk-load", "from": input_directory, "families": families, "absent": absent_rows}),
        expected: format_scan_output(cells_by_family.iter().flat_map(CellBlock::cells)),
    }
}

fn create_bloom_and_delete_marker_case(input_directory: &Path) -> InteropCase {
    let rows: Vec<_> = (0..110_000_u32).map(|n| (2 * n).to_be_bytes()).collect();
    // Gets are slow, so most rows contain only a delete marker. The first bloom chunk has 109,306
    // rows.
    let cells = rows.iter().enumerate().map(|(n, row)| match n {
        ..10 | 109_300..109_310 => create_put(row),
        _ if n % 1000 == 999 => create_put(row),
        _ => Cell {
            kind: CellKind::Delete,
            value: b"",
            ..create_put(row)
        },
    });
    write_file(
        &input_directory.join("f/a1"),
        write_hfile(cells.clone(), &Options::bulk_load()),
    );

    let marker = |index: usize, kind, qualifier, timestamp| Cell {
        kind,
        qualifier,
        timestamp,
        value: b"",
        ..create_put(&rows[index])
    };
    let markers = [
        marker(0, CellKind::Delete, &b"q"[..], 5),
        marker(1, CellKind::DeleteColumn, b"q", 9),
        marker(2, CellKind::DeleteFamilyVersion, b"", 5),
        marker(3, CellKind::DeleteFamily, b"", 9),
        marker(4, CellKind::DeleteFamily, b"", 4),
    ];
    write_file(
        &input_directory.join("f/a2"),
        write_hfile(markers, &Options::bulk_load()),
    );
    InteropCase {
        job: json!({"job": "bulk-load", "from": input_directory, "families": ["f"], "absent": [r"\x00\x00\x00\x09"]}),
        expected: format_scan_output(cells.skip(4).filter(|cell| cell.kind == CellKind::Put)),
    }
}

fn create_import_case(input_directory: &Path) -> InteropCase {
    let compressions = [
        Compression::None,
        Compression::Record(Codec::Gzip),
        Compression::Block(Codec::Snappy),
    ];
    let all_cells = generate_cells("f");
    let cells: Vec<_> = all_cells
        .cells()
        .map(|cell| Cell { tags: b"", ..cell })
        .collect();
    let masked_cells = [
        Cell {
            kind: CellKind::DeleteFamily,
            qualifier: b"",
            value: b"",
            ..create_put(b"z")
        },
        create_put(b"z"),
    ];
    // The part boundaries fall inside rows.
    for ((part, cells), compression) in cells.chunks(401).enumerate().zip(compressions) {
        let file = create_file(input_directory.join(format!("part-m-{part:05}")));
        let mut writer = export::Writer::new(file, compression).unwrap();
        for cell in cells.iter().chain(&masked_cells) {
            writer.append(cell).unwrap();
        }
        writer.finish().unwrap();
    }
    InteropCase {
        job: json!({"job": "import", "from": input_directory, "families": ["f"], "table": "t"}),
        expected: format_scan_output(all_cells.cells()),
    }
}

/// Writes two hash files for the table of `create_import_case`, each long enough to have a second
/// index entry.
fn create_hash_case(input_directory: &Path) -> InteropCase {
    let (all_cells, split) = (generate_cells("f"), &b"row150"[..]);
    let manifest = Manifest {
        hash_files: 2,
        versions: u32::MAX,
        ignore_timestamps: Some(false),
        ..Manifest::new("t")
    };
    write_file(
        &input_directory.join(hash_table::MANIFEST_FILE_NAME),
        manifest.to_bytes().unwrap(),
    );
    hash_table::write_partitions(
        create_file(input_directory.join(hash_table::PARTITIONS_FILE_NAME)),
        &[split],
    )
    .unwrap();
    let mut expected = String::new();
    for (index, start) in [b"", split].into_iter().enumerate() {
        let mut splitter = BatchSplitter::new(start, 1, false);
        let cells = all_cells
            .cells()
            .filter(|cell| usize::from(cell.row >= split) == index);
        let mut batches: Vec<_> = cells.filter_map(|cell| splitter.add(&cell)).collect();
        batches.push(splitter.finish());
        let [data, index] = hash_table::build_hash_file_paths(index)
            .map(|path| create_file(input_directory.join(path)));
        let mut writer = BatchWriter::new(data, index).unwrap();
        for batch in &batches {
            writer.append(batch).unwrap();
            expected += &format!("{}\t{}\n", escaped(&batch.start), hex::encode(batch.digest));
        }
        writer.finish().unwrap();
    }
    InteropCase {
        job: json!({"job": "read-hashes", "from": input_directory}),
        expected,
    }
}

fn create_file(path: PathBuf) -> File {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::create(path).unwrap()
}
