//! Runs the `hb2bt` binary in a temporary directory and asserts on its output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A temporary working directory, and an environment with only the variables that the test sets.
pub struct Sandbox {
    directory: tempfile::TempDir,
    environment: Vec<(String, String)>,
}

/// Exit code and captured output of one process.
#[derive(Debug)]
pub struct CommandOutput {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self {
            directory: tempfile::tempdir().unwrap(),
            environment: Vec::new(),
        }
    }

    /// Adds `variables` to the environment of every later command.
    pub fn with_env(
        mut self,
        variables: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Self {
        let variables = variables.into_iter();
        self.environment
            .extend(variables.map(|(name, value)| (name.to_string(), value.to_string())));
        self
    }

    /// Creates a sandbox whose commands connect to the Bigtable server at `address`.
    pub fn with_bigtable(address: std::net::SocketAddr) -> Self {
        Self::new().with_env([("BIGTABLE_EMULATOR_HOST", address)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Copies `source_directory` to `name` in the sandbox, so that a test can modify the copy.
    pub fn copy_directory(&self, source_directory: impl AsRef<Path>, name: &str) -> PathBuf {
        for file in test_support::list_files(source_directory.as_ref()) {
            let target = self
                .path(name)
                .join(file.strip_prefix(&source_directory).unwrap());
            test_support::write_file(&target, std::fs::read(file).unwrap());
        }
        self.path(name)
    }

    pub fn build_command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.create_command(env!("CARGO_BIN_EXE_hb2bt"));
        command.args(args);
        command
    }

    fn create_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.directory)
            .env_clear()
            .env("HOME", self.directory.path());
        // Default to a closed loopback port, so that no command contacts Google or loads
        // credentials.
        command
            .env("BIGTABLE_EMULATOR_HOST", "127.0.0.1:1")
            .envs(self.environment.clone());
        command
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> CommandOutput {
        CommandOutput::capture(&mut self.build_command(args))
    }

    /// Runs the binary under `ulimit -v limit_kib`.
    pub fn run_with_address_limit(&self, limit_kib: u64, args: &[&str]) -> CommandOutput {
        self.run_in_shell(&format!(r#"ulimit -v {limit_kib} && exec "$@""#), args)
    }

    /// Runs `script`, in which `"$@"` is the binary with `args`.
    pub fn run_in_shell(&self, script: &str, args: &[&str]) -> CommandOutput {
        let mut shell = self.create_command("/bin/sh");
        CommandOutput::capture(
            shell
                .args(["-c", script, "sh", env!("CARGO_BIN_EXE_hb2bt")])
                .args(args),
        )
    }
}

impl CommandOutput {
    fn capture(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: decode_utf8(output.stdout),
            stderr: decode_utf8(output.stderr),
        }
    }

    /// Asserts that the exit code is `status`, and returns stdout.
    #[track_caller]
    pub fn assert_exit_code(self, status: i32) -> String {
        assert_eq!(
            self.status,
            Some(status),
            "{}\n{:.2000}",
            self.stderr,
            self.stdout
        );
        self.stdout
    }

    #[track_caller]
    pub fn assert_success(self) -> String {
        self.assert_exit_code(0)
    }

    /// Asserts that the exit code is `status`, and parses stdout as JSON.
    #[track_caller]
    pub fn parse_json(self, status: i32) -> serde_json::Value {
        serde_json::from_str(&self.assert_exit_code(status)).unwrap()
    }

    /// Asserts that the exit code is 2 and that stderr contains all of `fragments`.
    #[track_caller]
    pub fn assert_error_contains(self, fragments: &[&str]) {
        assert_eq!(self.status, Some(2), "{self:?}");
        for fragment in fragments {
            assert!(
                self.stderr.contains(fragment),
                "no {fragment:?} in: {}",
                self.stderr
            );
        }
    }
}

/// Returns the absolute path of `testdata/{relative_path}` as a command argument.
pub fn testdata(relative_path: &str) -> String {
    test_support::testdata(relative_path).display().to_string()
}

/// Returns the absolute path of `relative_path` in the external corpus as a command argument.
pub fn shared_path(relative_path: &str) -> String {
    test_support::shared_path(relative_path)
        .display()
        .to_string()
}

/// Removes the keys in which the report of a rerun differs from that of the first run.
pub fn strip_run_details(mut report: serde_json::Value) -> serde_json::Value {
    for key in [
        "notes",
        "written_by_previous_runs",
        "started_at",
        "finished_at",
    ] {
        report.as_object_mut().unwrap().remove(key);
        for table in report["tables"].as_array_mut().unwrap() {
            table.as_object_mut().unwrap().remove(key);
        }
    }
    report
}
