//! A mock of S3 and GCS that serves a local directory.

mod bucket;
mod list_objects;
mod server;

pub use server::{RangeServer, StorageFault, TrafficStats};
