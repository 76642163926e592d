//! The jobs. Each one builds a plan from sources and transforms, and executes it into a sink.

mod catch_up;
mod check;
mod comparison;
mod count;
mod destination;
mod doctor;
mod error_hint;
mod export;
mod file_output;
mod gc_rule_check;
mod hash;
mod history;
mod import;
mod inspect;
mod launch;
mod name_mapping;
mod prepare;
mod rejects_file;
mod report;
mod sample;
mod scan;
mod schema;
mod table_definition;
mod target;
mod verify;

pub use catch_up::catch_up;
pub use check::{CheckOptions, check};
pub use count::count;
pub use destination::{Destination, TableLayout};
pub use doctor::{DoctorCheck, DoctorReport, doctor};
pub use error_hint::format_error;
pub use export::{ExportFormat, ExportOptions, Splits, export};
pub use hash::{HashOptions, hash};
pub use import::{ImportOptions, import};
pub use inspect::{FamilySummary, RegionSummary, Summary, inspect};
pub use launch::{Launch, LaunchEffect, LaunchOptions, prepare_launch};
pub use name_mapping::NameMappingOptions;
pub use rejects_file::RejectsLocation;
pub use report::{
    Estimate, Report, RunInfo, TableReport, TimeSpan, Verdict, merge_reports, redact_url,
};
pub use scan::scan;
pub use schema::{Schema, create_tables, plan_tables};
pub use table_definition::{TableDefinition, create_defined_tables, plan_defined_tables};
pub use verify::{HashTableOutput, RepairOptions, VerifyOptions, verify, verify_hashes};
