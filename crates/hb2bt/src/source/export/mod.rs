//! The SequenceFiles that HBase's Export job and Google's export from Bigtable write.

mod file;
mod index;
mod presorted;
mod provider;

pub(super) use file::read_header;
pub(super) use provider::open_files;
