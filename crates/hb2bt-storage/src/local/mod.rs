//! The backend for the local file system.

mod backend;
mod file_system;
mod reader;
mod writer;

pub(crate) use backend::LocalBackend;
pub(crate) use file_system::canonicalize_path;
