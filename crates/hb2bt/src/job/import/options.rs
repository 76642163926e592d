//! The options of an import or a catch-up.

use hb2bt_core::{CheckpointOptions, Result};

use crate::job::rejects_file::RejectsLocation;
use crate::sink::mutation_writer::RateLimitOptions;
use crate::source::Input;
use crate::transform::{CompatibilityPolicy, RowKeys};

/// How to import. With the defaults, no cell is lost and no deleted cell returns.
#[derive(Clone)]
pub struct ImportOptions {
    /// How to handle cells that Bigtable cannot store unchanged.
    pub compatibility: CompatibilityPolicy,
    /// The location of the rejects file. The default is the state directory.
    pub rejects: Option<RejectsLocation>,
    /// The job fails once it has rejected more cells than this. The default is one million.
    pub max_rejects: u64,
    /// How the job resumes.
    pub checkpoint: CheckpointOptions,
    /// How fast the job writes.
    pub rate_limit: RateLimitOptions,
    /// Allows a table that has rows. Cells that were deleted since those were written will remain.
    pub merge: bool,
    /// Checks and reads everything, but creates and writes nothing.
    pub dry_run: bool,
    /// Gives each row a new key.
    pub row_keys: Option<RowKeys>,
}

impl Default for ImportOptions {
    fn default() -> Self {
        Self {
            compatibility: CompatibilityPolicy::default(),
            rejects: None,
            max_rejects: 1_000_000,
            checkpoint: CheckpointOptions::default(),
            rate_limit: RateLimitOptions::default(),
            merge: false,
            dry_run: false,
            row_keys: None,
        }
    }
}

impl ImportOptions {
    pub(in crate::job) fn rejects_location(&self) -> RejectsLocation {
        let default = || RejectsLocation::Directory(self.checkpoint.state.clone());
        self.rejects.clone().unwrap_or_else(default)
    }

    /// Fails if an input may be inconsistent, if an output lies inside an input, or if the rejects
    /// location is not writable.
    pub(in crate::job) fn validate(&self, inputs: &[Input]) -> Result<()> {
        let (RejectsLocation::File(rejects) | RejectsLocation::Directory(rejects)) =
            self.rejects_location();
        for input in inputs {
            input.check_copyable()?;
            input.check_not_written(&self.checkpoint.state)?;
            input.check_not_written(&rejects)?;
        }
        if let Some(location) = self.rejects.as_ref().filter(|_| !self.dry_run) {
            rejects.check_writable(matches!(location, RejectsLocation::Directory(_)))?;
        }
        Ok(())
    }

    pub(super) fn row_keys_name(&self) -> Option<String> {
        self.row_keys.as_ref().map(|rule| rule.name().to_owned())
    }
}
