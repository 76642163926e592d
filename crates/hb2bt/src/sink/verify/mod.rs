//! The sink that compares a source with a Bigtable table, and can repair the table.

mod context;
pub(crate) mod counters;
mod gc_tolerance;
mod task_differences;
mod undo_log;
mod verifier;
mod writer;

pub(crate) use context::{ComparisonOptions, RepairMode, VerifyContext};
pub(crate) use task_differences::TaskDifferences;
pub(crate) use undo_log::UndoLog;
pub(crate) use writer::{VerifyPass, VerifySink};
