//! Runs the external programs that tests use as oracles: real HBase and Google's Python client.

use std::process::Command;

use crate::{path_from_env, repository_path, testdata};

/// Builds a command that runs `subcommand` of the HBase test data generator. `testdata/README.md`
/// lists the subcommands; the caller appends the arguments.
pub fn build_hbase_command(subcommand: &str) -> Command {
    let mut command = Command::new(testdata("generator/run"));
    command.arg(subcommand);
    command
}

/// Builds a command for the Python interpreter that has the packages of `scripts/requirements.txt`.
pub fn build_python_command() -> Command {
    let mut python = Command::new(path_from_env("HB2BT_PYTHON"));
    python.env("NO_GCE_CHECK", "true");
    python
}

/// Runs `command` to completion and returns its standard output. Panics if the command fails.
pub fn capture_stdout(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed with {}:\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).expect("standard output is not UTF-8")
}

/// Reads each of `tables` from the emulator at `host` (`127.0.0.1:PORT`) with Google's Python
/// client, and returns its cells in the output format of `hb2bt scan`. Python starts slowly, so
/// pass all tables in one call.
pub fn read_back_tables(
    host: &str,
    project: &str,
    instance: &str,
    tables: &[impl AsRef<str>],
) -> Vec<String> {
    let output_directory = tempfile::tempdir().expect("cannot create a temporary directory");
    let tables = tables.iter().map(AsRef::as_ref);
    capture_stdout(
        build_python_command()
            .arg(repository_path("scripts/read_back.py"))
            .arg("--out")
            .arg(output_directory.path())
            .args([host, project, instance])
            .args(tables.clone()),
    );
    tables
        .map(|table| std::fs::read_to_string(output_directory.path().join(format!("{table}.tsv"))))
        .collect::<Result<_, _>>()
        .expect("read_back.py did not write a file for each table")
}
