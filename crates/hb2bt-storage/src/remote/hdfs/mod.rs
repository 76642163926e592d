//! The HDFS backend, built on `hdfs-native`, which needs no JVM.

mod backend;
mod cluster;
mod error;
mod path;
mod reader;
mod writer;

pub(crate) use backend::open_hdfs_backend;
