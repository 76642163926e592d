//! Argument handling and exit statuses.

use std::io::Read;
use std::process::Stdio;

use tempfile::TempDir;
use test_support::hfile_builder::HFileBuilder;
use test_support::write_file;

use crate::{build_command, run_in_directory, run_on_hfile};

const REGION: &str = "1fbddd7d5db627713df9c912955fc697";

fn create_root_directory() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    let region = root.path().join("archive/data/ns/t").join(REGION);
    write_file(
        &region.join("f/0a"),
        HFileBuilder::from_rows("a").build().bytes,
    );
    write_file(
        &region.join("f/0b"),
        HFileBuilder::from_rows("b").build().bytes,
    );
    let (link, reference) = (format!("f/u={REGION}-0c"), format!("f/0d.{REGION}"));
    for ignored_path in [
        ".regioninfo",
        "_SUCCESS",
        "f/.0a.crc",
        "recovered.edits/1.seqid",
        &link,
        &reference,
    ] {
        write_file(&region.join(ignored_path), "");
    }
    root
}

#[test]
fn expands_directory_or_region_to_its_hfiles() {
    let root = create_root_directory();
    for arguments in [
        "archive",
        "-f archive",
        &format!("--root . -r ns:t,a.b,17.{REGION}."),
    ] {
        let run = run_in_directory(root.path(), &format!("-e {arguments}"));
        run.assert_success();
        assert_eq!(run.rows(), "ab");
        assert!(run.stdout.ends_with("Scanned kv count -> 2\n"));
    }
    let reference = format!("archive/data/ns/t/{REGION}/f/0d.{REGION}");
    run_in_directory(root.path(), &reference).assert_status_and_stderr(2, "a link or a reference");
}

#[test]
fn continues_after_unreadable_file() {
    let run = run_in_directory(create_root_directory().path(), "-e absent archive");
    run.assert_status_and_stderr(2, "\"absent\": no such file");
    assert_eq!(run.rows(), "ab");
}

#[test]
fn invalid_argument_errors_describe_expected_input() {
    let file = HFileBuilder::from_rows("a");
    run_on_hfile(&file, r"-w a\n").assert_status_and_stderr(2, "two hex digits");
    run_on_hfile(&file, "--root . -r t").assert_status_and_stderr(2, "TABLE,START,ID.HASH.");
    run_on_hfile(&file, "--zstd-dictionary f/0a")
        .assert_status_and_stderr(2, "invalid ZSTD dictionary");
    run_in_directory(tempfile::tempdir().unwrap().path(), ".")
        .assert_status_and_stderr(2, "no HFile found under");
}

#[test]
fn prints_version_help_completions_and_default_metadata() {
    let get_stdout = |arguments| run_in_directory(&std::env::temp_dir(), arguments).stdout;
    assert_eq!(
        get_stdout("--version"),
        format!("hfile-dump {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(get_stdout("--help").contains("Examples:"));
    assert!(get_stdout("--completions bash").contains("--seekToRow"));
    assert!(
        run_on_hfile(&HFileBuilder::from_rows("a"), "")
            .stdout
            .starts_with("reader=f/0a,\n")
    );
}

#[test]
fn manual_documents_every_flag() {
    let manual = include_str!("../../../../docs/hfile-dump.md");
    let flag_cells = manual.lines().filter_map(|line| line.split('|').nth(1));
    let documented = Vec::from_iter(flag_cells.flat_map(|cell| cell.split(['`', ' '])));

    let help = run_in_directory(&std::env::temp_dir(), "--help").stdout;
    let words = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let flags = Vec::from_iter(words.filter(|word| word.starts_with('-')));
    assert!(flags.contains(&"--skip-damaged"), "{help}");
    for flag in flags {
        assert!(documented.contains(&flag), "the manual lacks {flag}");
    }
}

/// Creates a file whose output exceeds a pipe's buffer.
fn create_large_file() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let mut file = HFileBuilder::from_rows("a b");
    file.blocks[0][0].value = vec![0; 1 << 20];
    write_file(&directory.path().join("large"), file.build().bytes);
    directory
}

#[test]
fn exits_silently_on_broken_pipe() {
    let directory = create_large_file();
    let mut command = build_command(directory.path(), "-p large large");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
#[cfg(target_os = "linux")]
fn reports_error_when_output_device_is_full() {
    for flags in ["-p large", "-m large"] {
        let full = std::fs::File::options()
            .write(true)
            .open("/dev/full")
            .unwrap();
        let output = build_command(create_large_file().path(), flags)
            .stdout(full)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the output"));
    }
}
