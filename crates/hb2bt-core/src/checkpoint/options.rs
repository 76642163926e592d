//! The options that control where checkpoints are stored and when they are used.

use hb2bt_storage::Location;

/// How a job resumes.
#[derive(Clone, Debug)]
pub struct CheckpointOptions {
    /// The state directory, local or remote. The default is `./.hb2bt`.
    pub state: Location,
    /// Repeats all work, regardless of any checkpoint.
    pub restart: bool,
    /// Whether a resumed job replaces the selection's `as_of` with that of its checkpoint, and a
    /// verification with that of the import. The default is true. If false, a checkpoint with
    /// another `as_of` belongs to another job.
    pub reuse_as_of: bool,
}

impl Default for CheckpointOptions {
    fn default() -> Self {
        Self {
            state: std::path::Path::new(".hb2bt").into(),
            restart: false,
            reuse_as_of: true,
        }
    }
}
