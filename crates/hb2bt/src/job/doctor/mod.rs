//! Tests a Bigtable instance against the behaviour that the other jobs rely on.

mod checks;
mod report;
mod run;
mod scratch_table;

pub use report::{DoctorCheck, DoctorReport};
pub use run::doctor;
