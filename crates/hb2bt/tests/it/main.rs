//! Integration tests of the `hb2bt` command and library through their public interfaces.

mod catch_up;
mod check;
mod compat_commands;
mod export;
mod hash;
mod import;
mod limit_cases;
mod limits;
mod manual;
mod prepare;
mod random_histories;
mod read_commands;
mod rejects;
mod remote_storage;
mod reports;
mod resume;
mod sandbox;
mod scan_cases;
mod shards;
mod snapshot_builder;
mod sources;
mod spark;
mod stored_formats;
mod table_schema;
mod verify;
