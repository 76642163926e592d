//! The subcommands that read a source, and access to the flag groups that they share.

use anyhow::Result;
use hb2bt::Progress;

use super::{check, count, export, hash, import, inspect, scan, schema, verify};
use crate::flags::{NameMappingFlags, RateLimitFlags, SelectionFlags, SourceFlags};
use crate::outcome::Outcome;

#[derive(clap::Subcommand)]
pub enum JobCommand {
    Inspect(inspect::InspectArgs),
    Check(check::CheckArgs),
    Schema(schema::SchemaArgs),
    Import(import::ImportArgs),
    Verify(verify::VerifyArgs),
    Export(export::ExportArgs),
    Hash(hash::HashArgs),
    Scan(scan::ScanArgs),
    Count(count::CountArgs),
}

impl JobCommand {
    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let run = match &self {
            Self::Check(args) => args.describe_run(),
            Self::Import(args) => args.describe_run(),
            Self::Verify(args) => args.describe_run(),
            Self::Export(args) => args.describe_run(),
            Self::Hash(args) => args.describe_run(),
            Self::Count(args) => args.describe_run(),
            Self::Inspect(_) | Self::Schema(_) | Self::Scan(_) => return self.run_job(progress),
        };
        run.execute(progress, || self.run_job(progress))
    }

    fn run_job(self, progress: &Progress) -> Result<Outcome> {
        match self {
            Self::Inspect(args) => args.run(progress),
            Self::Check(args) => args.run(progress),
            Self::Schema(args) => args.run(progress),
            Self::Import(args) => args.run(progress),
            Self::Verify(args) => args.run(progress),
            Self::Export(args) => args.run(progress),
            Self::Hash(args) => args.run(progress),
            Self::Scan(args) => args.run(progress),
            Self::Count(args) => args.run(progress),
        }
    }

    /// The source and selection flags, which every job has.
    pub fn input_flags_mut(&mut self) -> (&mut SourceFlags, &mut SelectionFlags) {
        match self {
            Self::Inspect(args) => (&mut args.source, &mut args.selection),
            Self::Check(args) => (&mut args.source, &mut args.selection),
            Self::Schema(args) => (&mut args.source, &mut args.selection),
            Self::Import(args) => (&mut args.source, &mut args.selection),
            Self::Verify(args) => (&mut args.source, &mut args.selection),
            Self::Export(args) => (&mut args.source, &mut args.selection),
            Self::Hash(args) => (&mut args.source, &mut args.selection),
            Self::Scan(args) => (&mut args.source, &mut args.selection),
            Self::Count(args) => (&mut args.source, &mut args.selection),
        }
    }

    pub fn name_mapping_mut(&mut self) -> Option<&mut NameMappingFlags> {
        match self {
            Self::Check(args) => Some(&mut args.name_mapping),
            Self::Schema(args) => Some(&mut args.name_mapping),
            Self::Import(args) => Some(&mut args.name_mapping),
            Self::Verify(args) => Some(&mut args.name_mapping),
            _ => None,
        }
    }

    pub fn rate_limit_mut(&mut self) -> Option<&mut RateLimitFlags> {
        match self {
            Self::Import(args) => Some(&mut args.rate_limit),
            Self::Verify(args) => Some(&mut args.rate_limit),
            _ => None,
        }
    }

    pub fn export_files_mut(&mut self) -> Option<&mut export::ExportFileFlags> {
        match self {
            Self::Export(args) => Some(&mut args.files),
            _ => None,
        }
    }
}
