//! `hb2bt verify`: compares a Bigtable table with a source or with HashTable output.

use anyhow::{Result, ensure};
use hb2bt::{
    HashTableOutput, Location, Mismatch, Progress, RepairOptions, Report, Selection, VerifyOptions,
    verify_hashes,
};

use crate::flags::{
    CheckpointFlags, CompatibilityFlags, NameMappingFlags, RateLimitFlags, ReportFlags,
    SelectionFlags, ShardFlags, SourceFlags, parse_timestamp,
};
use crate::formats::sync_table_output::{self, SyncTableWriter};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::{output, summary};

/// Compare a Bigtable table with the source or with HashTable output, and optionally repair it
#[derive(clap::Args, Default)]
#[command(
    after_help = "Pass the same selection flags and unsupported-cell flags as in the import.\n\n\
Example:\n  hb2bt verify gs://backups/hbase bigtable://my-project/my-instance --snapshot orders-final"
)]
pub struct VerifyArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// bigtable://PROJECT/INSTANCE[/TABLE]
    #[arg(value_name = "DEST", help_heading = None)]
    pub destination: String,
    /// Write and delete cells until the table equals the source
    #[arg(long, help_heading = None)]
    pub repair: bool,
    /// Also delete cells that are newer than the source, which can be live application writes
    #[arg(long, requires = "repair", help_heading = None)]
    delete_newer: bool,
    /// Repair even if the source is empty, the table has another source's cells or over 10% of its
    /// cells would be deleted, and write missing cells even if the table has live writes
    #[arg(long, requires = "repair", help_heading = None)]
    force: bool,
    /// Print the changes that a repair would make, without applying them
    #[arg(long, requires = "repair", help_heading = None)]
    pub dry_run: bool,
    /// Exclude cells at or after this timestamp. A repair reports such cells in the table as newer
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp, help_heading = None)]
    cutoff: Option<i64>,
    /// Match the versions of a column by order instead of by timestamp
    #[arg(long, help_heading = None)]
    ignore_timestamps: bool,
    /// Compare only a random sample of the rows, such as 0.01 or 1%
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction, help_heading = None)]
    sample: Option<f64>,
    /// With HashTable output: write mismatched ranges in the format of Google's sync-table to
    /// PREFIX-00000-of-00001.txt, or to standard output if PREFIX is -
    #[arg(long, value_name = "PREFIX", help_heading = None)]
    pub sync_table_output: Option<String>,
    #[command(flatten)]
    pub name_mapping: NameMappingFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    compatibility: CompatibilityFlags,
    #[command(flatten)]
    resources: ShardFlags,
    #[command(flatten)]
    pub rate_limit: RateLimitFlags,
    #[command(flatten)]
    checkpoint: CheckpointFlags,
    #[command(flatten)]
    report: ReportFlags,
}

impl VerifyArgs {
    pub fn describe_run(&self) -> JobRun {
        let command = match (self.repair, self.dry_run) {
            (false, _) => "verify",
            (true, false) => "repair",
            (true, true) => "repair-dry-run",
        };
        JobRun {
            destination: Some(self.destination.clone()),
            state: (!self.dry_run).then(|| self.checkpoint.state.directory()),
            rate_limit: self.repair.then(|| self.rate_limit.clone()),
            ..JobRun::new(command, &self.source, self.resources.shard, &self.report)
        }
    }

    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let (selection, job) = (
            self.selection.to_selection()?,
            self.resources.create_job(progress),
        );
        let options = VerifyOptions {
            compatibility: self.compatibility.policy(),
            ignore_timestamps: self.ignore_timestamps,
            cutoff: self.cutoff,
            sample: self.sample,
            repair: self.repair.then(|| RepairOptions {
                delete_newer: self.delete_newer,
                force: self.force,
                dry_run: self.dry_run,
                rate_limit: self.rate_limit.options(),
            }),
            checkpoint: self.checkpoint.options(&self.selection),
        };
        let destination = self
            .name_mapping
            .open_destination(&self.destination, &self.source.bigtable)?;
        let diff_writer = output::create_diff_writer(self.report.json);
        let report = if HashTableOutput::exists_at(&self.source.source)?
            || self.sync_table_output.is_some()
        {
            let hashes = self.open_hashes(&selection)?;
            let families = &selection.families;
            if let Some(prefix) = &self.sync_table_output {
                let writer = SyncTableWriter::create(prefix, &hashes, job.shard)?;
                let on_mismatch =
                    |_: &str, mismatches: &[Mismatch]| writer.write_mismatches(mismatches);
                let report =
                    verify_hashes(&hashes, families, &destination, &options, on_mismatch, &job)?;
                writer.commit()?;
                return self
                    .report
                    .print_and_save(&report, sync_table_output::print_counters);
            }
            let on_mismatch = |table: &str, mismatches: &[Mismatch]| {
                diff_writer.write_mismatches(table, mismatches)
            };
            verify_hashes(&hashes, families, &destination, &options, on_mismatch, &job)?
        } else {
            let inputs = self.source.open()?;
            self.report.validate(&inputs)?;
            hb2bt::verify(
                &inputs,
                &selection,
                &destination,
                &options,
                &diff_writer,
                &job,
            )?
        };
        self.report.print_and_save(&report, |report: &Report| {
            summary::print_summary(report)?;
            summary::print_verdict(report)
        })
    }

    fn open_hashes(&self, selection: &Selection) -> Result<HashTableOutput> {
        let hashes = HashTableOutput::open(&Location::parse(&self.source.source)?)?;
        let families_only = Selection {
            families: selection.families.clone(),
            as_of: selection.as_of,
            ..Selection::everything()
        };
        ensure!(
            self.source.snapshots.is_empty() && *selection == families_only,
            "HashTable's manifest says which cells were hashed; remove --snapshot and the row, time and version flags"
        );
        self.report
            .validate_with(|location| hashes.check_not_written(location))?;
        Ok(hashes)
    }
}

fn parse_fraction(text: &str) -> Result<f64> {
    let text = text.trim().replace(',', ".");
    Ok(match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>()? / 100.0,
        None => text.parse()?,
    })
}
