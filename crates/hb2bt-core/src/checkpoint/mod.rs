//! Checkpoints: the stored progress from which an interrupted job resumes.

mod file;
mod options;
mod state;
mod writer;

pub use file::{Checkpoint, CheckpointValidity, ResumeOutcome};
pub use options::CheckpointOptions;
pub use state::{CheckpointState, SentinelCell, TaskResult};
pub use writer::CheckpointWriter;
