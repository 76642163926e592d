//! The result of a job, as returned and as stored.

mod document;
mod estimate;
mod findings;
mod merge;
mod run_info;
mod verdict;

pub use document::{Report, TableReport, TimeSpan};
pub use estimate::Estimate;
pub use merge::merge_reports;
pub use run_info::{RunInfo, redact_url};
pub use verdict::Verdict;
