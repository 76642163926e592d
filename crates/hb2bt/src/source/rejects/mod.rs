//! Rejects files, whose cells can be imported again with other flags.

mod provider;
mod table_sorter;

pub(super) use provider::open_files;
