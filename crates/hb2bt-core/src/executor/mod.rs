//! The executor, which runs every plan.

mod coordinator;
mod file_check;
mod scheduler;
mod task_runner;

pub use coordinator::{execute_plan, execute_plan_with};
pub use file_check::check_files;
