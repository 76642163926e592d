//! The backends for object stores. A directory exists if at least one key has its path as a prefix.

mod backend;
mod client;
mod error;
#[cfg(feature = "gcs")]
pub(super) mod gcs;
mod object;
#[cfg(feature = "s3")]
pub(super) mod s3;
mod upload;
