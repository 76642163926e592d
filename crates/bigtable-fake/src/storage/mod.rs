//! The in-memory tables, and the mutations and garbage collection that change them.

mod cell;
mod gc_rule;
mod replication_log;
mod row;
mod table;
mod table_data;

pub mod mutation;
pub mod time_range;

pub use cell::Cell;
pub use gc_rule::{FamilyRules, GcRule, validate_family};
pub use row::{CellRef, Row};
pub use table::Table;
