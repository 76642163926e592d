//! Flags that convert, skip or reject the cells that Bigtable cannot store.

use anyhow::Result;
use hb2bt::{CompatibilityPolicy, ImportOptions, RejectsLocation, TimestampMapping};

use super::output_path::OutputPath;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Unsupported cells")]
pub struct CompatibilityFlags {
    /// Convert timestamps that are outside Bigtable's range [default: reject those cells]
    #[arg(long, value_name = "MAPPING", value_enum, ignore_case = true)]
    pub timestamps: Option<TimestampMapping>,
    /// Load cells that have a per-cell TTL, and discard the TTL
    #[arg(long)]
    pub drop_cell_ttl: bool,
    /// Load cells that have a visibility label or an ACL. Every reader of the table can then read
    /// them
    #[arg(long)]
    pub drop_labels: bool,
    /// Skip oversized cells and rows instead of rejecting them
    #[arg(long)]
    pub skip_oversized: bool,
}

impl CompatibilityFlags {
    pub fn policy(&self) -> CompatibilityPolicy {
        let Self {
            timestamps,
            drop_cell_ttl,
            drop_labels,
            skip_oversized,
        } = *self;
        CompatibilityPolicy {
            timestamps,
            drop_cell_ttl,
            drop_labels,
            skip_oversized,
        }
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Unsupported cells")]
pub struct RejectsFlags {
    /// The output file or directory for rejected cells [default: the state directory]
    #[arg(long, value_name = "PATH")]
    pub rejects: Option<String>,
    /// Fail when more than N cells have been rejected [default: 1000000]
    #[arg(long, value_name = "N")]
    pub max_rejects: Option<u64>,
}

impl RejectsFlags {
    pub fn resolve_location(&self) -> Result<Option<RejectsLocation>> {
        let path = self
            .rejects
            .as_deref()
            .map(OutputPath::resolve)
            .transpose()?;
        Ok(path.map(|path| match path.is_directory {
            true => RejectsLocation::Directory(path.location),
            false => RejectsLocation::File(path.location),
        }))
    }

    pub fn max_rejects(&self) -> u64 {
        self.max_rejects
            .unwrap_or(ImportOptions::default().max_rejects)
    }
}
