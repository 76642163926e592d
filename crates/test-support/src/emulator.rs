//! Runs Google's Bigtable emulator as a child process.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use crate::{path_from_env, read_back_tables};

/// A running instance of the emulator in `HB2BT_EMULATOR`, on an unused loopback port. Dropping it
/// kills the process.
pub struct Emulator {
    process: Child,
    address: SocketAddr,
}

impl Emulator {
    /// Starts the emulator and waits until it accepts connections.
    pub fn start() -> Self {
        let program = path_from_env("HB2BT_EMULATOR");
        let process = Command::new(&program)
            .args(["-host", "127.0.0.1", "-port", "0"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()));
        // `Self` owns the process from this point, so a panic below kills the process.
        let mut emulator = Self {
            process,
            address: ([127, 0, 0, 1], 0).into(),
        };
        let output = emulator
            .process
            .stdout
            .as_mut()
            .expect("the emulator's standard output is not piped");
        let mut line = String::new();
        BufReader::new(output)
            .read_line(&mut line)
            .expect("cannot read the emulator's standard output");
        let address = line
            .split_whitespace()
            .last()
            .and_then(|token| token.parse().ok());
        emulator.address = address
            .unwrap_or_else(|| panic!("the emulator's first output line has no address: {line:?}"));
        emulator
    }

    /// Returns the listening address. Its string form is the value for `BIGTABLE_EMULATOR_HOST`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Calls [`read_back_tables`] with this emulator's address.
    pub fn read_back_tables(
        &self,
        project: &str,
        instance: &str,
        tables: &[impl AsRef<str>],
    ) -> Vec<String> {
        read_back_tables(&self.address.to_string(), project, instance, tables)
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
