//! The sinks that jobs stream their cells into.

pub(crate) mod catch_up;
pub(crate) mod collision_check;
pub(crate) mod count;
pub(crate) mod diff_writer;
pub(crate) mod export;
pub(crate) mod gc_rule_check;
pub(crate) mod hash_comparison;
pub(crate) mod hash_files;
pub(crate) mod import;
pub(crate) mod mutation_writer;
pub(crate) mod output_directory;
pub(crate) mod reject_writer;
pub(crate) mod row_lookup;
pub(crate) mod row_sizes;
pub(crate) mod table_cursor;
pub(crate) mod text;
pub(crate) mod verify;
