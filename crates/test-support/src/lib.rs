//! Fixture builders, mock servers and external program launchers for the workspace's tests.
//!
//! Only tests call this crate, so its functions panic instead of returning errors.

mod commands;
mod emulator;
mod files;
mod histories;
mod http;
mod metadata_only_snapshot;
mod paths;
mod process;
mod range_server;
mod remote_storage;
mod spark;
mod subprocess;
mod token_server;

pub mod hfile_builder;
pub mod synthetic;

pub use commands::{build_hbase_command, build_python_command, capture_stdout, read_back_tables};
pub use emulator::Emulator;
pub use files::{list_files, list_hfiles, write_file};
pub use histories::generate_histories;
pub use http::HttpRequest;
pub use metadata_only_snapshot::write_metadata_only_snapshot;
pub use paths::{path_from_env, repository_path, shared_path, testdata};
pub use process::{Process, read_child_cpu_seconds};
pub use range_server::{RangeServer, StorageFault, TrafficStats};
pub use remote_storage::{EnvVars, Hdfs, Moto};
pub use spark::Spark;
pub use subprocess::Subprocess;
pub use token_server::{TokenFault, TokenServer};
