//! Runs a job in the background, and waits for conditions on it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bigtable_fake::Fake;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::import::start_bigtable;
use crate::sandbox::Sandbox;
use crate::snapshot_builder::write_single_cell_rows;

/// At [`SLOW_RATE`], loading this many rows takes longer than any test waits.
pub const ROW_COUNT: usize = 20_000;
pub const SLOW_RATE: &str = "--max-rate=10rows/s";

/// Starts a fake Bigtable, and writes the snapshot of table `orders` to `hbase` in the sandbox.
pub fn create_fixture() -> (Fake, Sandbox) {
    let (fake, sandbox) = start_bigtable();
    write_single_cell_rows(&sandbox.path("hbase"), "orders", ROW_COUNT);
    (fake, sandbox)
}

/// Polls `get_value` until it returns a value. The timeout only ends a test that would hang.
#[track_caller]
pub fn wait_until<T>(mut get_value: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        if let Some(value) = get_value() {
            return value;
        }
        assert!(Instant::now() < deadline, "the condition was never met");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Waits until `hb2bt status --json` with `flags` lists one job that satisfies `condition`.
#[track_caller]
pub fn wait_for_status(
    sandbox: &Sandbox,
    flags: &[&str],
    condition: impl Fn(&Value) -> bool,
) -> Value {
    wait_until(|| {
        let output = sandbox.run([&["status", "--json"], flags].concat());
        let summary: Value = serde_json::from_str(&output.stdout).ok()?;
        Some(summary["jobs"].get(0)?.clone()).filter(&condition)
    })
}

/// Returns the HTTP response to a request for `path` from the loopback server at `address`.
pub fn fetch_url(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// A child process, which is killed on drop.
pub struct RunningJob {
    pub child: Child,
    log: NamedTempFile,
}

impl RunningJob {
    pub fn start(sandbox: &Sandbox, argv: &[&str]) -> Self {
        Self::from_command(sandbox.build_command(argv))
    }

    pub fn from_command(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let child = command.stderr(File::create(log.path()).unwrap()).spawn();
        Self {
            child: child.unwrap(),
            log,
        }
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// Returns the first line of standard error that contains `fragment`.
    #[track_caller]
    pub fn wait_for_line(&mut self, fragment: &str) -> String {
        wait_until(|| {
            let (exit_status, log) = (self.child.try_wait().unwrap(), self.read_log());
            let line = log.lines().find(|line| line.contains(fragment));
            assert!(
                line.is_some() || exit_status.is_none(),
                "no {fragment:?} in: {log}"
            );
            line.map(str::to_owned)
        })
    }

    /// Sends the signal `name`, such as `HUP`.
    pub fn send_signal(&self, name: &str) {
        let arguments = ["-c", "kill -$0 $1", name, &self.child.id().to_string()];
        assert!(
            Command::new("sh")
                .args(arguments)
                .status()
                .unwrap()
                .success()
        );
    }

    #[track_caller]
    pub fn assert_exit_code(&mut self, expected: i32) {
        let exit_status = wait_until(|| self.child.try_wait().unwrap());
        assert_eq!(exit_status.code(), Some(expected), "{}", self.read_log());
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
