//! Identifies a process in files that other processes and hosts read.

use std::fs;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

/// A process on some host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessId {
    /// The host name.
    pub host: String,
    /// The operating system's process id.
    pub pid: u32,
    /// The kernel boot id and the namespace in which `pid` is valid. Host names are not unique.
    pid_namespace: Option<String>,
}

impl ProcessId {
    /// Identifies the calling process.
    pub fn from_current_process() -> Self {
        let host = nix::unistd::gethostname().unwrap_or_else(|_| "unknown".into());
        Self {
            host: host.to_string_lossy().into_owned(),
            pid: std::process::id(),
            pid_namespace: read_pid_namespace(),
        }
    }

    /// Whether the process ran on this host and has exited. It is false without Linux's `/proc`.
    pub fn has_exited(&self) -> bool {
        self.pid_namespace.is_some()
            && self.pid_namespace == read_pid_namespace()
            && match fs::read_to_string(format!("/proc/{}/stat", self.pid)) {
                Ok(stat) => (stat.rsplit_once(") ")).is_some_and(|(_, it)| it.starts_with('Z')),
                // With the mount option `hidepid`, `/proc` omits other users' processes and pid 1.
                Err(error) => {
                    error.kind() == ErrorKind::NotFound && fs::metadata("/proc/1").is_ok()
                }
            }
    }
}

fn read_pid_namespace() -> Option<String> {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot_id.trim(), namespace.display()))
}
