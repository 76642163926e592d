//! The jobs that compare Bigtable with a source or with HashTable's output, and repair it.

mod findings;
mod hash_table_output;
mod hashes;
mod options;
mod repair;
mod repair_guard;
mod run;

pub use hash_table_output::HashTableOutput;
pub use hashes::verify_hashes;
pub use options::{RepairOptions, VerifyOptions};
pub use run::verify;
