//! Tests of the `hfile-dump` command.

mod command_line;
mod corruption;
mod logs;
mod output_formats;
mod shared;
mod validation;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use test_support::hfile_builder::HFileBuilder;
use test_support::write_file;

#[derive(Debug)]
struct CommandOutput {
    status: i32,
    stdout: String,
    stderr: String,
}

impl CommandOutput {
    /// Parses the JSON lines whose `type` is `kind`.
    fn parse_records(&self, kind: &str) -> Vec<Value> {
        let records = self
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["type"] == kind).collect()
    }

    /// Returns the concatenated row keys of the printed cells.
    fn rows(&self) -> String {
        let keys = self
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("K: "));
        keys.map(|key| key.split_once('/').unwrap().0).collect()
    }

    #[track_caller]
    fn assert_status_and_stderr(&self, status: i32, expected_text: &str) {
        assert!(
            self.status == status && self.stderr.contains(expected_text),
            "expected status {status} and {expected_text:?} in stderr: {self:?}"
        );
    }

    #[track_caller]
    fn assert_success(&self) {
        assert_eq!((self.status, &*self.stderr), (0, ""));
    }
}

fn build_command(directory: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hfile-dump"));
    command
        .current_dir(directory)
        .args(arguments.split_whitespace());
    command
}

fn run_in_directory(directory: &Path, arguments: &str) -> CommandOutput {
    let output = build_command(directory, arguments).output().unwrap();
    let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput {
        status: output.status.code().unwrap(),
        stdout: decode_utf8(output.stdout),
        stderr: decode_utf8(output.stderr),
    }
}

/// Runs the command on a file `f/0a` that contains `bytes`.
fn run_on_bytes(bytes: &[u8], flags: &str) -> CommandOutput {
    let directory = tempfile::tempdir().unwrap();
    write_file(&directory.path().join("f/0a"), bytes);
    run_in_directory(directory.path(), &format!("{flags} f/0a"))
}

fn run_on_hfile(file: &HFileBuilder, flags: &str) -> CommandOutput {
    run_on_bytes(&file.build().bytes, flags)
}
