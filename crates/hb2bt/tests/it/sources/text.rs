//! Tests delimited text as a source.

use std::fs;

use fastrand::Rng;
use hadoop_io::{Codec, Compressor};
use hb2bt::{Input, InputOptions, TextOptions};
use hbase_scan::CellKind;
use test_support::write_file;

use super::read_expected_scan;
use super::reference_model::{self, Mutation};
use crate::sandbox::{CommandOutput, Sandbox, testdata};

const COLUMNS: &str = "HBASE_ROW_KEY,d:name,d:note,e";

fn scan_text(text: &str, flags: &[&str]) -> CommandOutput {
    let sandbox = Sandbox::new();
    write_file(&sandbox.path("in.txt"), text);
    let argv = [
        "scan",
        "in.txt",
        "--columns",
        COLUMNS,
        "--timestamp",
        "1700000000000",
    ];
    sandbox.run([&argv, flags].concat())
}

#[test]
fn text_source_matches_importtsv_for_all_dialects() {
    let text = fs::read_to_string(testdata("tools/importtsv/input.tsv")).unwrap();
    let quote = |line: &str| format!("\"{}\"\n", line.replace('"', "\"\"").replace('\t', "\",\""));
    for (text, flags) in [
        (text.clone(), &[][..]),
        (text.clone(), &["--separator", r"\t"]),
        (format!("\u{FEFF}{}\r\n", text.replace('\n', "\r\n")), &[]),
        (format!("id\tname\tnote\te\n{text}"), &["--header"]),
        (text.replace('\t', "\x01"), &["--separator", r"\x01"]),
        (
            text.lines().rev().map(quote).collect(),
            &["--separator", ",", "--quoted"],
        ),
    ] {
        assert_eq!(
            scan_text(&text, flags).assert_success(),
            read_expected_scan("importtsv/hfiles"),
            "{flags:?}"
        );
    }
}

#[test]
fn ambiguous_text_error_suggests_flag() {
    scan_text("id\tname\tnote\te\nr\t1\t2\t3\n", &[])
        .assert_error_contains(&["in.txt: line 1", "--header"]);
    scan_text("r,1,2,3\n", &[]).assert_error_contains(&["line 1", "','", "--separator"]);
    scan_text("\"r\"\t1\n", &[]).assert_error_contains(&["--quoted"]);
    assert!(
        scan_text("\"r\"\t1\n", &["--unquoted"])
            .assert_success()
            .starts_with("\"r\"\td")
    );
    scan_text("r\t1\n", &["--separator", "::"]).assert_error_contains(&["one byte"]);
    assert_eq!(
        scan_text("r\t\tx\n", &["--skip-empty-columns"]).assert_success(),
        "r\td\tnote\t1700000000000\tx\n"
    );
    assert!(
        scan_text("SEQ\t1\n", &[])
            .assert_success()
            .starts_with("SEQ\td")
    );
    assert_eq!(scan_text("", &[]).assert_success(), "");
}

#[test]
fn parse_error_reports_first_invalid_line_number() {
    let format_line = |number| match number {
        9000 | 14_000 => "no separator\n".to_owned(),
        _ => format!("row{number}\tsome name\n"),
    };
    let output = scan_text(
        &(1..20_000).map(format_line).collect::<String>(),
        &["--threads", "8"],
    );
    assert_eq!(output.stdout, "");
    output.assert_error_contains(&["in.txt: line 9000:"]);
}

#[test]
fn default_timestamp_is_as_of_and_is_reused_on_resume() {
    let sandbox = Sandbox::new();
    write_file(&sandbox.path("in.txt"), "r\tv\n");
    let source = ["in.txt", "--columns", "HBASE_ROW_KEY,d"];
    let text = sandbox.run([&["scan", "--as-of", "77"], &source[..]].concat());
    assert_eq!(text.assert_success(), "r\td\t\t77\tv\n");

    let fake = bigtable_fake::Fake::start(Default::default()).unwrap();
    let run = |argv: &[&str]| {
        let mut command = sandbox.build_command(argv);
        let output = command
            .env("BIGTABLE_EMULATOR_HOST", fake.address().to_string())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let table = "bigtable://project/instance/t";
    let import_and_scan = || {
        run(&[&["import"], &source[..], &[table]].concat());
        run(&["scan", table])
    };
    let first = import_and_scan();
    assert_eq!((first.lines().count(), import_and_scan()), (1, first));
}

#[test]
fn text_source_matches_reference_model() {
    for seed in 0..10 {
        let (sandbox, rng) = (Sandbox::new(), &mut Rng::with_seed(seed));
        let (mut mutations, mut files) = (Vec::new(), vec![String::new(); rng.usize(1..4)]);
        let lines = 1000 / files.len();
        for file in &mut files {
            for _ in 0..lines {
                let (row, timestamp) = (reference_model::generate_row_key(rng), rng.i64(1..7));
                *file += &format!("{timestamp}\t{row}");
                let columns = [("c", "q"), ("a", "q"), ("b", ""), ("a", "p")];
                for &(family, qualifier) in &columns[..rng.usize(1..=4)] {
                    let (row, kind, value) = (
                        row.clone(),
                        CellKind::Put,
                        reference_model::generate_value(rng),
                    );
                    *file += &format!("\t{value}");
                    mutations.push(Mutation {
                        row,
                        family,
                        qualifier,
                        timestamp,
                        kind,
                        value,
                    });
                }
                *file += ["\n", "\r\n", "\n\n"][rng.usize(..3)];
            }
        }
        for (number, text) in files.iter().enumerate() {
            write_file(&sandbox.path(&format!("in/{number}.tsv")), text);
        }
        let text = Some(TextOptions {
            quoted: Some(seed % 4 == 0),
            ..TextOptions::new("HBASE_TS_KEY,HBASE_ROW_KEY,c:q,a:q,b,a:p")
        });
        let options = InputOptions {
            text,
            ..Default::default()
        };
        let open = || Input::open_one(sandbox.path("in").to_str().unwrap(), &options).unwrap();
        reference_model::assert_matches_model(open, &mutations, seed);
    }
}

#[test]
fn job_id_depends_on_text_options_and_file_contents() {
    let sandbox = Sandbox::new();
    let get_job_id = |file: &str, flags: &[&str]| {
        let argv = [
            "count",
            file,
            "--json",
            "--as-of",
            "0",
            "--columns",
            "HBASE_ROW_KEY,d",
        ];
        let report = sandbox.run([&argv, flags].concat()).assert_success();
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        report["job"].as_str().unwrap().to_owned()
    };
    write_file(&sandbox.path("one/in.txt"), "r\tv\n");
    let first = get_job_id("one/in.txt", &[]);
    assert_ne!(get_job_id("one/in.txt", &["--timestamp", "5"]), first);
    assert_ne!(get_job_id("one/in.txt", &["--header"]), first);
    fs::rename(sandbox.path("one"), sandbox.path("moved")).unwrap();
    assert_eq!(get_job_id("moved/in.txt", &[]), first);
    write_file(&sandbox.path("moved/in.txt"), "r\tw\n");
    assert_ne!(get_job_id("moved/in.txt", &[]), first);
}

fn compress(codec: Codec, text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut compressed = Vec::new();
    Compressor::new(codec)
        .unwrap()
        .compress(text.as_ref(), &mut compressed)
        .unwrap();
    compressed
}

/// Scans a directory of `files`, each of which is a name and its content.
fn scan_files(files: &[(&str, &[u8])], flags: &[&str]) -> CommandOutput {
    let sandbox = Sandbox::new();
    for (name, content) in files {
        write_file(&sandbox.path("in").join(name), content);
    }
    sandbox.run(
        [
            &[
                "scan",
                "in",
                "--columns",
                COLUMNS,
                "--timestamp",
                "1700000000000",
            ],
            flags,
        ]
        .concat(),
    )
}

const EXTENSIONS: [(Codec, &str); 6] = [
    (Codec::Zlib, ".deflate"),
    (Codec::Gzip, ".gz"),
    (Codec::Bzip2, ".bz2"),
    (Codec::Snappy, ".snappy"),
    (Codec::Lz4, ".lz4"),
    (Codec::Zstd, ".zst"),
];

#[test]
fn text_is_decompressed_by_extension() {
    let text = fs::read(testdata("tools/importtsv/input.tsv")).unwrap();
    for (codec, extension) in EXTENSIONS {
        let (start, end) = text.split_at(text.len() / 2);
        let concatenated = [compress(codec, start), compress(codec, end)].concat();
        let (name, empty_name) = (format!("a{extension}"), format!("b{extension}"));
        let output = scan_files(&[(&name, &concatenated), (&empty_name, b"")], &[]);
        assert_eq!(
            output.assert_success(),
            read_expected_scan("importtsv/hfiles"),
            "{codec}"
        );
        scan_files(&[(&name, &concatenated[..concatenated.len() - 3])], &[])
            .assert_error_contains(&[&name, "truncated"]);
    }
}

#[test]
fn codec_framing_is_never_parsed_as_text() {
    for (codec, extension) in EXTENSIONS {
        let compressed = compress(codec, "row\tvalue\n");
        scan_files(&[("a.tsv", &compressed)], &[])
            .assert_error_contains(&[&format!("add {extension} to")]);
        scan_files(&[("a.gz", &compress(Codec::Gzip, &compressed))], &[])
            .assert_error_contains(&["itself compressed"]);
        scan_files(&[(&format!("a{extension}"), b"row\tvalue\n")], &[])
            .assert_error_contains(&["corrupt"]);
    }
    scan_files(&[("a.lzo", b"\x89LZO\0\r\n\x1A\n")], &[])
        .assert_error_contains(&["lzop", "decompress it"]);
    for row in ["x^", "BZh9", "\0\0\0\x01\0\0\0\x01"] {
        assert_eq!(
            scan_text(&format!("{row}\tv\n"), &[])
                .assert_success()
                .lines()
                .count(),
            1
        );
    }
}

#[test]
fn shards_divide_rows_of_compressed_text() {
    let text: String = (0..30_000).map(|row| format!("{row:09}\tv\n")).collect();
    let sandbox = Sandbox::new();
    write_file(&sandbox.path("a.gz"), compress(Codec::Gzip, text));
    let row_counts = ["0/2", "1/2"].map(|shard| {
        let argv = [
            "count",
            "a.gz",
            "--columns",
            COLUMNS,
            "--shard",
            shard,
            "--as-of",
            "0",
            "--json",
        ];
        sandbox.run(argv).parse_json(0)["rows"].as_u64().unwrap()
    });
    assert_eq!(row_counts.iter().sum::<u64>(), 30_000);
    assert!(
        row_counts.iter().all(|&count| count > 10_000),
        "{row_counts:?}"
    );
}

#[test]
fn header_must_be_equal_in_all_files() {
    let (first, empty) = (("a", &b"id\tname\nr1\tv\n"[..]), ("b", &b""[..]));
    scan_files(&[first, empty, ("c", b"r2\tv\nr3\tv\n")], &["--header"]).assert_error_contains(&[
        "in/c: the first line",
        "r2",
        "header of in/a",
    ]);
    let output = scan_files(
        &[
            first,
            empty,
            ("c", b"id\tname\r\nr2\tv\n"),
            ("d", b"id\tname"),
        ],
        &["--header"],
    );
    assert_eq!(output.assert_success().lines().count(), 2);
}

#[test]
fn file_without_data_fields_fails() {
    let sandbox = Sandbox::new();
    write_file(&sandbox.path("in/a"), "r1\t1\nr2\t1\tv\n");
    let argv = ["scan", "in", "--columns", "HBASE_ROW_KEY,HBASE_TS_KEY,d:v"];
    assert_eq!(sandbox.run(argv).assert_success(), "r2\td\tv\t1\tv\n");
    write_file(&sandbox.path("in/b"), "r3\t1\nr4\t1\n");
    sandbox
        .run(argv)
        .assert_error_contains(&["in/b: no line has a field", "--columns"]);
}

#[test]
fn json_output_escapes_terminal_controls() {
    let (sandbox, name) = (Sandbox::new(), "in\u{9b}\u{202e}.txt");
    write_file(&sandbox.path(name), "r\tv\n");
    for command in ["count", "inspect"] {
        let json = sandbox
            .run([command, name, "--columns", COLUMNS, "--json"])
            .assert_success();
        assert!(
            json.is_ascii() && json.contains(r"in\u009b\u202e.txt"),
            "{json}"
        );
    }
}

mod shared {
    use crate::sandbox::{Sandbox, shared_path};

    #[test]
    #[ignore = "needs the external corpus"]
    fn compressed_text_matches_importtsv() {
        let locate = |name| shared_path(&format!("data/field/compressed-text/{name}"));
        let expected = std::fs::read_to_string(locate("expected.tsv")).unwrap();
        for name in ["000000_0.deflate", "000000_0.snappy", "in.tsv.gz"] {
            let argv = [
                "scan",
                &locate(name),
                "--columns",
                "HBASE_ROW_KEY,d:a,d:b",
                "--timestamp",
                "1700000000000",
            ];
            assert_eq!(
                Sandbox::new().run(argv).assert_success(),
                expected,
                "{name}"
            );
        }
    }
}
