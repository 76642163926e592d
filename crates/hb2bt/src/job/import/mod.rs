//! The job that loads sources into Bigtable.

mod evidence;
mod options;
mod preconditions;
mod resume;
mod run;

pub(super) use evidence::{
    Coverage, build_comparison_options, confirm_finished_load, confirm_load,
};
pub use options::ImportOptions;
pub use run::import;
