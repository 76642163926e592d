//! Readers and writers for the file formats of Google's migration tools.

pub mod json_file;
pub mod schema_file;
pub mod sync_table_output;
