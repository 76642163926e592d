//! Tests that decompression bombs and absurd lengths are errors within a limited address space.

use std::fs::{self, File};

use hadoop_io::sequence_file::Compression;
use hadoop_io::{Codec, vlong};
use hfile_write::{Cell, Options, Writer};
use test_support::write_file;

use crate::sandbox::{CommandOutput, Sandbox, testdata};

const COLUMNS: &str = "HBASE_ROW_KEY,d:v";
const BOMB_BYTES: usize = 1_000_000_000;

fn run_limited(sandbox: &Sandbox, argv: &[&str]) -> CommandOutput {
    sandbox.run_with_address_limit(1_000_000, argv)
}

/// Builds a ZSTD frame of run-length blocks (RFC 8878) that expands to about [`BOMB_BYTES`] of `byte`.
fn build_zstd_bomb(byte: u8) -> Vec<u8> {
    let (header, block, last_block) = (
        [0x28, 0xB5, 0x2F, 0xFD, 0, 0x38],
        [2, 0, 0x10, byte],
        [3, 0, 0x10, byte],
    );
    [&header[..], &block.repeat(BOMB_BYTES >> 17), &last_block].concat()
}

/// Writes `prefix` to the file `name`, and extends it to [`BOMB_BYTES`] with a hole.
fn write_sparse_file(sandbox: &Sandbox, name: &str, prefix: &[u8]) {
    write_file(&sandbox.path(name), prefix);
    let file = File::options().write(true).open(sandbox.path(name));
    file.unwrap().set_len(BOMB_BYTES as u64).unwrap();
}

fn build_export_header(compression: Compression) -> Vec<u8> {
    hbase_formats::export::Writer::new(Vec::new(), compression)
        .unwrap()
        .finish()
        .unwrap()
}

#[test]
fn export_file_bombs_fail() {
    let (sandbox, bomb) = (Sandbox::new(), build_zstd_bomb(0));
    let mut block_file = build_export_header(Compression::Block(Codec::Zstd));
    let sync_bytes = block_file[block_file.len() - 16..].to_vec();
    block_file.extend([&[0xFF; 4], &sync_bytes[..], &[1]].concat());
    for _ in 0..4 {
        vlong::write(&mut block_file, bomb.len() as i64);
        block_file.extend(&bomb);
    }
    write_file(&sandbox.path("block"), block_file);
    let build_record_start = |compression, len: usize| {
        [
            &build_export_header(compression)[..],
            &(len as u32).to_be_bytes(),
            &[0; 4],
        ]
        .concat()
    };
    write_file(
        &sandbox.path("record"),
        [
            build_record_start(Compression::Record(Codec::Zstd), bomb.len()),
            bomb,
        ]
        .concat(),
    );
    write_sparse_file(
        &sandbox,
        "plain",
        &build_record_start(Compression::None, BOMB_BYTES - 1000),
    );
    for name in ["block", "record", "plain"] {
        run_limited(&sandbox, &["count", name, "--memory", "64MiB"]).assert_error_contains(&[
            name,
            "exceeds the limit",
            "--memory",
        ]);
    }
}

#[test]
fn text_bombs_fail() {
    let sandbox = Sandbox::new();
    for (byte, flag, message) in [
        (b'\t', "--unquoted", "1048576 fields"),
        (b'\t', "--quoted", "1048576 fields"),
        (b'\n', "--unquoted", "blank lines"),
        (b'a', "--unquoted", "the line exceeds the limit of 256 MiB"),
    ] {
        // Threads that each meet a long line must not all hold one.
        for name in ["in/a.zst", "in/b.zst", "in/c.zst"] {
            write_file(&sandbox.path(name), build_zstd_bomb(byte));
        }
        let thread_count = if byte == b'a' { "3" } else { "1" };
        run_limited(
            &sandbox,
            &[
                "count",
                "in",
                "--columns",
                COLUMNS,
                "--threads",
                thread_count,
                flag,
            ],
        )
        .assert_error_contains(&["a.zst", message]);
    }
}

#[test]
fn hfile_bomb_fails() {
    let sandbox = Sandbox::new();
    let mut writer = Writer::new(
        Vec::new(),
        &Options {
            codec: Codec::Zstd,
            ..Options::bulk_load()
        },
    )
    .unwrap();
    writer
        .append(&Cell {
            row: b"r",
            family: b"f",
            ..Cell::default()
        })
        .unwrap();
    let mut file = writer.finish().unwrap();
    // Set the first block's payload size, and replace its only checksum with a CRC-32.
    file[12..16].copy_from_slice(&(BOMB_BYTES as u32).to_be_bytes());
    file[24] = 1;
    let end = u32::from_be_bytes(file[29..33].try_into().unwrap()) as usize;
    let checksum = crc32fast::hash(&file[..end]);
    file[end..end + 4].copy_from_slice(&checksum.to_be_bytes());
    write_file(&sandbox.path("hfile"), file);
    run_limited(&sandbox, &["count", "hfile"])
        .assert_error_contains(&["hfile", "the limit is 320 MiB"]);
}

#[test]
fn oversized_rejects_line_fails() {
    let sandbox = Sandbox::new();
    let header = r#"{"format":"hb2bt-rejects","version":1,"job":"j","cells":1}"#;
    for (start, message) in [
        (r#"{"row":""#, "64 MiB"),
        (r#"{"value":""#, "not a valid JSON string"),
    ] {
        write_sparse_file(&sandbox, "rejects", format!("{header}\n{start}").as_bytes());
        run_limited(&sandbox, &["count", "rejects"]).assert_error_contains(&["line 2", message]);
    }
}

#[test]
fn oversized_snapshot_metadata_fails() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_directory(testdata("snapshots/demo"), "root");
    let entry = fs::read_dir(root.join(".hbase-snapshot"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let name = entry.file_name().into_string().unwrap();
    let count = || run_limited(&sandbox, &["count", "root", "--snapshot", &name]);
    write_file(
        &entry.path().join("data.manifest"),
        b"\x12\0".repeat(32 << 20),
    );
    count().assert_error_contains(&["data.manifest", "nearly empty fields"]);
    for file in ["data.manifest", ".snapshotinfo"] {
        write_sparse_file(
            &sandbox,
            &format!("root/.hbase-snapshot/{name}/{file}"),
            b"",
        );
        count().assert_error_contains(&[file, "too large"]);
    }
}

#[test]
fn oversized_auxiliary_files_fail() {
    let (sandbox, source) = (Sandbox::new(), testdata("hfiles/none"));
    sandbox.copy_directory(testdata("tools/hashtable/default"), "hashes");
    write_sparse_file(&sandbox, "hashes/manifest", b"");
    write_sparse_file(&sandbox, "sparse", b"");
    write_sparse_file(&sandbox, "reports/a.json", br#"{"format":"hb2bt-report","#);
    write_file(&sandbox.path("keys"), "k\n".repeat(2 << 20));
    for (argv, message) in [
        (&["verify", "hashes", "bigtable://p/i/t"][..], "too large"),
        (
            &[
                "export", &source, "out", "--format", "hfile", "--splits", "sparse",
            ],
            "too large",
        ),
        (
            &[
                "export", &source, "out", "--format", "hfile", "--splits", "keys",
            ],
            "list fewer keys",
        ),
        (
            &["count", &source, "--zstd-dictionary", "sparse"],
            "too large",
        ),
        (&["report", "reports"], "too large"),
    ] {
        run_limited(&sandbox, argv).assert_error_contains(&[message]);
    }
}

#[test]
fn failed_allocation_exits_with_error() {
    let sandbox = Sandbox::new();
    write_file(
        &sandbox.path("record"),
        [
            &build_export_header(Compression::Record(Codec::Zstd))[..],
            &(build_zstd_bomb(0).len() as u32).to_be_bytes(),
            &[0; 4],
            &build_zstd_bomb(0),
        ]
        .concat(),
    );
    sandbox
        .run_with_address_limit(400_000, &["count", "record", "--memory", "1GiB"])
        .assert_error_contains(&["out of memory", "--memory"]);
}

#[test]
fn import_with_many_threads_fits_in_limited_address_space() {
    let fake = bigtable_fake::Fake::start(Default::default()).unwrap();
    let sandbox = Sandbox::with_bigtable(fake.address());
    let text: String = (0..50_000)
        .map(|row| format!("{row:09}\t{row:0100}\n"))
        .collect();
    write_file(&sandbox.path("in.tsv"), text);
    let argv = [
        "import",
        "in.tsv",
        "bigtable://p/i/t",
        "--columns",
        COLUMNS,
        "--threads",
        "16",
        "--json",
    ];
    assert_eq!(
        sandbox.run_with_address_limit(500_000, &argv).parse_json(0)["written"],
        50_000
    );
}
