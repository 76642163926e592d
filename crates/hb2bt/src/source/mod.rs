//! The [`TableProvider`](hb2bt_core::TableProvider) of each kind of source, and the detection of
//! the kind at a location.

mod backup;
mod bigtable;
mod bulk_output;
mod cache;
mod detect;
mod export;
mod files;
mod hfiles;
mod input;
mod options;
mod rejects;
mod schema;
mod snapshot;
mod sort;
mod store_files;
mod suggestion;
mod text;

pub(crate) use files::content_hash::identify_contents;
pub(crate) use files::source_file::SourceFile;
pub use input::Input;
pub(crate) use input::open_bigtable_table;
pub use options::{InputOptions, TextOptions};
pub(crate) use suggestion::is_hash_table_output;
