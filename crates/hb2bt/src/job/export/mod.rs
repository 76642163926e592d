//! The job that writes a source as files that HBase can load: sequence files or HFiles.

mod options;
mod planner;
mod run;
mod split_keys;
mod tag_warnings;

pub use options::{ExportOptions, Splits};
pub use run::export;

pub use crate::sink::export::ExportFormat;
