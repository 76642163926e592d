//! The maximum write rate of a job.

use serde::{Deserialize, Serialize};

/// A write rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rate {
    /// Request bytes per second.
    BytesPerSecond(u64),
    /// Rows per second. Each chunk of a wide row counts as one row.
    RowsPerSecond(u64),
}

impl Rate {
    /// Adds `other`, or ignores it if it has another unit.
    pub(crate) fn add(self, other: Self) -> Self {
        match (self, other) {
            (Self::BytesPerSecond(a), Self::BytesPerSecond(b)) => {
                Self::BytesPerSecond(a.saturating_add(b))
            }
            (Self::RowsPerSecond(a), Self::RowsPerSecond(b)) => {
                Self::RowsPerSecond(a.saturating_add(b))
            }
            _ => self,
        }
    }

    /// Returns the rate of each of `process_count` processes, rounded down so that their sum stays
    /// within this rate. Returns `None` if that is 0.
    pub fn divide(self, process_count: usize) -> Option<Self> {
        let divide = |total: u64| total.checked_div(process_count as u64).filter(|&it| it > 0);
        match self {
            Self::BytesPerSecond(total) => divide(total).map(Self::BytesPerSecond),
            Self::RowsPerSecond(total) => divide(total).map(Self::RowsPerSecond),
        }
    }
}

/// Formats the rate as `--max-rate` accepts it.
impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BytesPerSecond(bytes) => write!(f, "{bytes}B/s"),
            Self::RowsPerSecond(rows) => write!(f, "{rows}rows/s"),
        }
    }
}
