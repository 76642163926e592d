//! The overall result of a job.

use serde::Serialize;

/// The overall result of a job, which determines its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The job finished, found no problem and rejected no cell.
    Clean,
    /// The job finished, and found differences or problems, or rejected cells.
    ProblemsFound,
    /// The job did not finish.
    Failed,
}

impl Verdict {
    /// The exit status of the command: 0, 1 or 2.
    pub fn exit_status(self) -> u8 {
        self as u8
    }
}
