//! Inspects and kills processes through Linux's `/proc` file system.

use std::fs;
use std::process::Command;

/// The id of a process that a test started, or of one of its descendants.
#[derive(Clone, Copy, Debug)]
pub struct Process(pub u32);

impl Process {
    /// Returns the process state and the parent's id, or `None` if the process does not exist.
    fn read_stat(self) -> Option<(String, u32)> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
    }

    pub(crate) fn list_children(self) -> Vec<Self> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let processes =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Self));
        processes
            .filter(|other| {
                other
                    .read_stat()
                    .is_some_and(|(_, parent)| parent == self.0)
            })
            .collect()
    }

    /// Returns this process and all of its descendants.
    pub fn list_process_tree(self) -> Vec<Self> {
        let descendants = self
            .list_children()
            .into_iter()
            .flat_map(Self::list_process_tree);
        [self].into_iter().chain(descendants).collect()
    }

    /// Returns whether the process's command line contains `argument`.
    pub fn has_argument(self, argument: &str) -> bool {
        fs::read_to_string(format!("/proc/{}/cmdline", self.0))
            .is_ok_and(|command_line| command_line.split('\0').any(|actual| actual == argument))
    }

    /// Returns whether the process exists and is not a zombie.
    pub fn is_running(self) -> bool {
        self.read_stat().is_some_and(|(state, _)| state != "Z")
    }

    /// Sends SIGKILL to the process.
    pub fn kill(self) {
        let arguments = ["-c", "kill -KILL $0", &self.0.to_string()];
        Command::new("sh").args(arguments).output().unwrap();
    }
}

/// Returns the total user and system CPU time of the child processes that have exited.
pub fn read_child_cpu_seconds() -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    // Fields 16 and 17 are cutime and cstime. Field 2 is parenthesized and can contain spaces.
    let fields = stat
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(13)
        .take(2);
    fields
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_PER_SECOND
}
