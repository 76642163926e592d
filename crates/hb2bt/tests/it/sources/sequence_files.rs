//! Tests the sequence files of HBase's Export as a source.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use hb2bt::{Error, Input, Job, Selection};
use hbase_formats::export::{Compression, Reader, Writer};
use hbase_scan::CellKind;
use hfile_parse::Codec;
use test_support::write_file;

use super::read_expected_scan;
use super::reference_model::{self, Mutation};
use crate::sandbox::{Sandbox, testdata};

fn write_part(path: &Path, mutations: &[Mutation], compression: Compression) {
    let mut writer = Writer::new(Vec::new(), compression).unwrap();
    (mutations.iter()).for_each(|mutation| writer.append(&mutation.cell()).unwrap());
    write_file(path, writer.finish().unwrap());
}

/// Generates the cells of a raw export: sorted, and including delete markers.
fn generate_mutations(rng: &mut Rng) -> Vec<Mutation> {
    use CellKind::*;
    let mut mutation = |_| {
        let (row, value) = (
            reference_model::generate_row_key(rng),
            reference_model::generate_value(rng),
        );
        let kinds = [Delete, DeleteColumn, DeleteFamily, DeleteFamilyVersion];
        let kind = kinds.get(rng.usize(..30)).copied().unwrap_or(Put);
        let qualifiers = if [DeleteFamily, DeleteFamilyVersion].contains(&kind) {
            1
        } else {
            3
        };
        Mutation {
            family: ["a", "b", "c"][rng.usize(..3)],
            qualifier: ["", "p", "q"][rng.usize(..qualifiers)],
            timestamp: rng.i64(1..7),
            row,
            kind,
            value,
        }
    };
    let mut mutations: Vec<_> = (0..3000).map(&mut mutation).collect();
    mutations.sort_by(|a, b| a.cell().key().cmp(&b.cell().key()));
    mutations.dedup_by(|a, b| a.cell().key() == b.cell().key());
    mutations
}

#[test]
fn sorted_overlapping_and_shuffled_files_match_reference_model() {
    for seed in 0..15 {
        let (sandbox, rng) = (Sandbox::new(), &mut Rng::with_seed(seed));
        let mut mutations = generate_mutations(rng);
        let compression = [
            Compression::None,
            Compression::Record(Codec::Lz4),
            Compression::Block(Codec::Snappy),
        ][seed as usize % 3];
        let mut parts = vec![Vec::new(); 3];
        match seed % 5 {
            0 => parts[1] = mutations.clone(),
            // File boundaries may fall inside a row.
            1 => {
                parts = (mutations
                    .chunks(mutations.len() / 3)
                    .rev()
                    .map(<[_]>::to_vec))
                .collect()
            }
            2 => {
                (mutations.iter()).for_each(|mutation| parts[rng.usize(..3)].push(mutation.clone()))
            }
            3 => {
                rng.shuffle(&mut mutations);
                parts = mutations.chunks(1000).map(<[_]>::to_vec).collect();
            }
            // The file is sorted except for one cell in its last quarter.
            _ => {
                let moved = mutations.remove(mutations.len() / 2);
                mutations.insert(rng.usize(mutations.len() * 3 / 4..mutations.len()), moved);
                parts[0] = mutations.clone();
            }
        }
        let overwrite = |mutation: &Mutation| Mutation {
            value: reference_model::generate_value(rng),
            ..mutation.clone()
        };
        let overwrites: Vec<_> = parts.iter().find(|part| part.len() > 50).unwrap()[..50]
            .iter()
            .map(overwrite)
            .collect();
        parts.push(overwrites);
        for (number, part) in parts.iter().enumerate() {
            let name = format!("out/part-{number:05}-of-{:05}", parts.len());
            write_part(&sandbox.path(&name), part, compression);
        }
        let source = sandbox.path("out").display().to_string();
        let open = || Input::open_one(&source, &Default::default()).unwrap();
        reference_model::assert_matches_model(open, &parts.concat(), seed);
    }
}

#[test]
fn only_unsorted_files_require_temporary_directory() {
    let (sandbox, source) = (Sandbox::new(), "tools/export/raw-batched");
    let mut records = Vec::new();
    for number in 0..4 {
        let file = fs::File::open(format!("{}/part-m-0000{number}", testdata(source))).unwrap();
        let mut reader = Reader::new(file).unwrap();
        while let Some(record) = reader.next_record().unwrap() {
            let mut block = hbase_scan::CellBlock::default();
            (record.cells()).for_each(|cell| block.push(&cell.unwrap()).unwrap());
            records.push(block);
        }
    }
    Rng::with_seed(1).shuffle(&mut records);
    let mut writer = Writer::new(Vec::new(), Compression::None).unwrap();
    (records.iter().flat_map(|block| block.cells())).for_each(|cell| writer.append(&cell).unwrap());
    write_file(&sandbox.path("shuffled"), writer.finish().unwrap());
    assert_eq!(
        sandbox.run(["scan", "shuffled"]).assert_success(),
        read_expected_scan(source)
    );

    let count_without_tmpdir = |source: &str| {
        let mut command = sandbox.build_command(["count", source]);
        command.env("TMPDIR", "absent").output().unwrap()
    };
    assert!(count_without_tmpdir(&testdata(source)).status.success());
    let message = String::from_utf8(count_without_tmpdir("shuffled").stderr).unwrap();
    assert!(
        message.contains("absent") && message.contains("set TMPDIR"),
        "{message}"
    );
}

#[test]
fn directory_glob_and_single_file_scans_agree() {
    let (sandbox, all) = (Sandbox::new(), read_expected_scan("tools/export/block"));
    sandbox.copy_directory(testdata("tools/export/block"), "jobs/out");
    for pattern in ["jobs/out/part-*", "jobs/out/*", "j*/o?t/part-m-0000?"] {
        assert_eq!(sandbox.run(["scan", pattern]).assert_success(), all);
    }
    let part = |number| {
        sandbox
            .run(["scan", &format!("jobs/out/part-m-0000{number}")])
            .assert_success()
    };
    assert_eq!((0..4).map(part).collect::<String>(), all);
    assert_eq!(
        sandbox.run(["scan", "jobs/out/*2"]).assert_success(),
        part(2)
    );
    sandbox
        .run(["scan", "jobs/*"])
        .assert_error_contains(&["matches the directory"]);

    let count = |report| sandbox.run(["count", "jobs/out/part-*", "--report", report]);
    count("jobs/out/part-report").assert_error_contains(&["never written to"]);
    count("jobs/out/report.json").assert_success();
}

#[test]
fn incomplete_export_fails_before_output() {
    let remove = |path: &Path| fs::remove_file(path).unwrap();
    type Corruption<'a> = &'a dyn Fn(&Path);
    let cases: [(Corruption<'_>, &str); 8] = [
        (
            &|directory| remove(&directory.join("part-m-00001")),
            "part-m-00001 is missing",
        ),
        (
            &|directory| remove(&directory.join("part-m-00000")),
            "part-m-00000 is missing",
        ),
        (
            &|directory| write_file(&directory.join(".part-m-00004.crc"), "crc"),
            "part-m-00004 is missing",
        ),
        (
            &|directory| write_file(&directory.join("_INCOMPLETE-1/x"), ""),
            "unfinished export",
        ),
        (
            &|directory| write_file(&directory.join("part-m-00002"), ""),
            "part-m-00002: at byte 0",
        ),
        (
            &|directory| {
                let bytes = fs::read(directory.join("part-m-00002")).unwrap();
                write_file(&directory.join("part-m-00002"), &bytes[..bytes.len() - 1]);
            },
            "is truncated",
        ),
        (
            &|directory| {
                remove(&directory.join("_SUCCESS"));
                write_file(&directory.join("_temporary/0"), "");
            },
            "has not finished",
        ),
        (
            &|directory| {
                fs::rename(
                    directory.join("part-m-00003"),
                    directory.join("part-00000-of-00002"),
                )
                .unwrap()
            },
            "part-00001-of-00002 is missing",
        ),
    ];
    for (corrupt, fragment) in cases {
        let sandbox = Sandbox::new();
        corrupt(&sandbox.copy_directory(testdata("tools/export/plain"), "out"));
        for source in ["out", "out/part-*"] {
            let output = sandbox.run(["scan", source]);
            assert_eq!(output.stdout, "");
            output.assert_error_contains(&[fragment]);
        }
    }

    let sandbox = Sandbox::new();
    remove(
        &sandbox
            .copy_directory(testdata("tools/export/plain"), "out")
            .join("_SUCCESS"),
    );
    sandbox
        .run(["scan", "out"])
        .assert_error_contains(&["no _SUCCESS", "'out/part-*'"]);
    assert_eq!(
        sandbox.run(["scan", "out/part-*"]).assert_success(),
        read_expected_scan("tools/export/plain")
    );
    write_file(&sandbox.path("bare/_SUCCESS"), "");
    sandbox
        .run(["scan", "bare"])
        .assert_error_contains(&["_SUCCESS but no part files"]);
}

#[test]
fn prescan_is_cancellable_and_detects_modified_file() {
    let sandbox = Sandbox::new();
    let directory = sandbox.copy_directory(testdata("tools/export/plain"), "out");
    let inputs = Input::open(directory.to_str().unwrap(), &Default::default()).unwrap();
    let count = |job| hb2bt::count(&inputs, &Selection::everything(), &job);
    let cancelled = Job::default();
    cancelled.progress.cancel();
    assert!(matches!(count(cancelled), Err(Error::Cancelled)));
    assert_eq!(count(Job::default()).unwrap().total.written, 149);
    fs::copy(
        directory.join("part-m-00002"),
        directory.join("part-m-00000"),
    )
    .unwrap();
    let message = count(Job::default()).unwrap_err().to_string();
    assert!(
        message.contains("part-m-00000: the file changed"),
        "{message}"
    );
}

mod shared {
    use crate::sandbox::{Sandbox, shared_path};

    #[test]
    #[ignore = "needs the external corpus"]
    fn hbase_0_94_format_is_detected() {
        let file = shared_path("data/public/hbase/exportedTableIn94Format");
        let text = Sandbox::new().run(["scan", &file]).assert_success();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(
            (lines.len(), lines[4]),
            (5, "r5\tf1\tc1\t1383766791506\tval5")
        );
    }
}
