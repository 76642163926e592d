//! The sinks that write files for HBase to load. Each pending partition is one output part.

mod file_names;
mod format;
mod hfiles;
mod output;
mod sequence_files;
mod tag_filter;

pub(crate) use file_names::{FileNamer, check_family_names, check_file_prefix};
pub use format::ExportFormat;
pub(crate) use hfiles::HFileSink;
pub(crate) use output::ExportOutput;
pub(crate) use sequence_files::SequenceFileSink;
pub(crate) use tag_filter::{TagKind, TagPolicy};
