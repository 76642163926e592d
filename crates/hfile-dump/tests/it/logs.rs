//! Tests of `hfile-dump wal`. The expected text is the output of HBase's `hbase wal`.

use std::fs;
use std::path::Path;

use test_support::{build_hbase_command, capture_stdout, testdata, write_file};

use crate::{CommandOutput, build_command, run_in_directory};

fn run_on_fixture(arguments: &str) -> CommandOutput {
    run_in_directory(&testdata("logs"), &format!("wal {arguments}"))
}

/// Removes the lines that describe HBase's JVM instead of the file.
fn remove_jvm_lines(text: &str) -> Vec<&str> {
    let prefixes = ["Writer Classes:", "cell total size sum:", "edit heap size:"];
    let is_jvm_line = |line: &str| prefixes.iter().any(|prefix| line.starts_with(prefix));
    text.lines().filter(|line| !is_jvm_line(line)).collect()
}

#[track_caller]
fn assert_output_matches(arguments: &str, expected_file: &str) {
    let output = run_on_fixture(arguments);
    output.assert_success();
    let expected = fs::read_to_string(testdata("logs").join(expected_file)).unwrap();
    assert_eq!(
        remove_jvm_lines(&output.stdout),
        remove_jvm_lines(&expected)
    );
}

#[test]
fn prints_each_compression_as_hbase_does() {
    for name in [
        "plain",
        "dictionary",
        "raw-tags",
        "evictions",
        "value-gz",
        "value-snappy",
        "value-lz4",
        "value-zstd",
    ] {
        assert_output_matches(&format!("-p {name}.wal"), &format!("{name}.txt"));
    }
}

#[test]
fn applies_each_flag_as_hbase_does() {
    for (flags, name) in [
        ("", "no-values"),
        ("-k", "row-keys"),
        ("-t users,absent", "table"),
        ("-r db3e766061d3c801ce806cbb53b39396", "region"),
        ("-s 4", "sequence"),
        (r"-w row\x00\xFF", "row"),
        ("-f row", "row-prefix"),
    ] {
        assert_output_matches(&format!("{flags} plain.wal"), &format!("plain.{name}.txt"));
    }
}

#[test]
fn goto_starts_at_a_printed_position() {
    let expected = fs::read_to_string(testdata("logs/dictionary.txt")).unwrap();
    let (_, rest) = expected.split_once("position: ").unwrap();
    let (offset, later_entries) = rest.split_once('\n').unwrap();
    let output = run_on_fixture(&format!("-p -g {offset} dictionary.wal"));
    output.assert_success();
    assert_eq!(
        remove_jvm_lines(&output.stdout)[1..],
        remove_jvm_lines(later_entries)
    );
    run_on_fixture("-g 100 dictionary.wal")
        .assert_status_and_stderr(2, "at byte 100: no entry starts at this offset");
}

#[test]
fn json_has_header_entries_cells_and_end() {
    let output = run_on_fixture("-j -p -t users value-gz.wal");
    output.assert_success();
    let header = &output.parse_records("log")[0];
    assert_eq!(header["writerClass"], "ProtobufLogWriter");
    assert_eq!(header["valueCompression"], "GZ");
    let entries = output.parse_records("entry");
    assert_eq!((entries.len(), &entries[0]["sequence"]), (1, &4.into()));
    let cell = &output.parse_records("cell")[0];
    assert_eq!((&cell["row"], &cell["value"]), (&"ada".into(), &"v".into()));
    assert_eq!(output.parse_records("end")[0]["trailer"], true);
}

#[test]
fn open_log_prints_complete_entries_and_a_notice() {
    let directory = tempfile::tempdir().unwrap();
    let bytes = fs::read(testdata("logs/plain.wal")).unwrap();
    write_file(&directory.path().join("open"), &bytes[..400]);
    let output = run_in_directory(directory.path(), "wal open");
    output.assert_status_and_stderr(0, "19 bytes follow the last complete entry");
    assert!(output.stdout.ends_with("position: 381\n"), "{output:?}");
}

#[test]
fn reports_unreadable_files_and_continues() {
    let output = run_on_fixture("-k encrypted.wal absent plain.txt plain.wal");
    output.assert_status_and_stderr(2, "encrypted.wal: at byte 0: the log is encrypted");
    output.assert_status_and_stderr(2, "absent: at byte 0: the log does not exist");
    output.assert_status_and_stderr(2, "plain.txt: at byte 0: the file does not start with PWAL");
    assert!(output.stdout.contains("row=ada\n"));
}

#[test]
fn log_passed_as_hfile_names_the_subcommand() {
    run_in_directory(&testdata("logs"), "plain.wal")
        .assert_status_and_stderr(2, "print it with `hfile-dump wal FILE`");
}

/// Asserts that `hfile-dump wal -p` prints `expected_path` for `log`. A failure shows only the first
/// differing line.
#[track_caller]
pub fn assert_large_output_matches(log: &Path, expected_path: &Path) {
    let expected = fs::read_to_string(expected_path).unwrap();
    let actual = capture_stdout(build_command(&testdata(""), "wal -p").arg(log));
    let [actual, expected] = [&actual, &expected].map(|text| remove_jvm_lines(text));
    let difference = actual.iter().zip(&expected).find(|(a, b)| a != b);
    assert_eq!(
        (difference, actual.len()),
        (None, expected.len()),
        "{log:?}"
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn evicts_rows_and_tags_as_hbase_does() {
    let directory = tempfile::tempdir().unwrap();
    capture_stdout(build_hbase_command("large-log").arg(directory.path()));
    let log = directory.path().join("large.wal");
    assert_large_output_matches(&log, &log.with_extension("txt"));
}
