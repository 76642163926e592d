//! The job that converts a table that holds one snapshot to a later snapshot.

mod base_evidence;
mod base_history;
mod outstanding_rows;
mod pairing;
mod preconditions;
mod run;
mod table_load;

pub use run::catch_up;
