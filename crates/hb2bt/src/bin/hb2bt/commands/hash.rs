//! `hb2bt hash`: writes a source's hashes in the format of HBase's HashTable.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::builder::TypedValueParser;
use hb2bt::{HashOptions, Location, Progress};

use crate::flags::{ReportFlags, ResourceFlags, SelectionFlags, SourceFlags};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::summary;

/// Write the output of HBase's HashTable job, without a cluster
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hb2bt hash /backups/hbase /backups/hashes --snapshot orders-final --batchsize 32000",
    mut_arg("versions", |versions| versions.help("The maximum number of versions per column [default: 1, as in HashTable]"))
)]
pub struct HashArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// The output directory: a path, or a gs://, s3:// or hdfs:// URL
    #[arg(value_name = "DIR")]
    directory: Location,
    /// The target size of a hash batch, in bytes of cell data
    #[arg(
        long,
        value_name = "BYTES",
        default_value_t = HashOptions::default().batch_size,
        value_parser = clap::value_parser!(u64).range(1..=i64::MAX as u64)
    )]
    batchsize: u64,
    /// The number of hash files, at most one per region [default: one per 100 regions]
    #[arg(
        long,
        value_name = "N",
        value_parser = clap::value_parser!(u16).range(1..).try_map(|n| NonZeroUsize::try_from(usize::from(n)))
    )]
    numhashfiles: Option<NonZeroUsize>,
    /// Exclude timestamps from the hashes
    #[arg(long)]
    ignore_timestamps: bool,
    /// Replace existing hashes in DIR. Other files are kept
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    #[command(flatten)]
    report: ReportFlags,
}

impl HashArgs {
    pub fn describe_run(&self) -> JobRun {
        JobRun {
            destination: Some(self.directory.to_string()),
            ..JobRun::new("hash", &self.source, None, &self.report)
        }
    }

    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let selection = self.selection.to_selection()?;
        let input = self.source.open_one()?;
        self.report.validate_outside(&input, &self.directory)?;
        let options = HashOptions {
            batch_size: self.batchsize,
            hash_files: self.numhashfiles,
            ignore_timestamps: self.ignore_timestamps,
            overwrite: self.overwrite,
        };
        let job = self.resources.create_job(progress);
        let report = hb2bt::hash(&input, &selection, &self.directory, &options, &job)?;
        self.report.print_and_save(&report, summary::print_summary)
    }
}
