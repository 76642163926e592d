//! The backends for network storage. `bucket` and `hdfs` implement the protocols, and share the
//! retry policy, resumable downloads and read-ahead.

#[cfg(feature = "_bucket")]
mod bucket;
mod download;
#[cfg(feature = "hdfs")]
mod hdfs;
mod read_ahead;
mod retry;
mod task;

#[cfg(feature = "gcs")]
pub(crate) use bucket::gcs::open_gcs_backend;
#[cfg(feature = "s3")]
pub(crate) use bucket::s3::open_s3_backend;
#[cfg(feature = "hdfs")]
pub(crate) use hdfs::open_hdfs_backend;
