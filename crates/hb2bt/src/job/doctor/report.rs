//! The results of `doctor`.

use serde::Serialize;

/// The results of [`doctor`](crate::doctor).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DoctorReport {
    /// The id of the scratch table, which has been deleted.
    pub table: String,
    /// The checks, in the order in which they ran.
    pub checks: Vec<DoctorCheck>,
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DoctorCheck {
    /// The subject of the check, such as `deletes`.
    pub name: &'static str,
    /// Whether the instance behaves as the other jobs assume.
    pub passed: bool,
    /// What was confirmed or measured, or else what differs.
    pub detail: String,
}

impl DoctorReport {
    /// Whether every check passed.
    pub fn is_clean(&self) -> bool {
        self.checks.iter().all(|check| check.passed)
    }
}
