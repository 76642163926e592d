//! Delimited text in the format of HBase's ImportTsv, plain or compressed.

mod compression;
mod provider;

pub(super) use provider::open_files;
