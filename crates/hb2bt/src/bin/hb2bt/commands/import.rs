//! `hb2bt import`: loads a source into Bigtable, or applies the changes since a base snapshot.

use anyhow::Result;
use hb2bt::{
    Destination, ImportOptions, Job, Progress, Report, Selection, TextFormat, VerifyOptions,
};

use crate::flags::{
    CheckpointFlags, CompatibilityFlags, NameMappingFlags, RateLimitFlags, RejectsFlags,
    ReportFlags, SelectionFlags, ShardFlags, SourceFlags,
};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::{output, summary};

/// An embedded table with more cells than this is counted but not printed.
const MAX_PRINTED_CELLS: u64 = 1000;

/// Create the Bigtable tables and load them. Rerun the same command to resume after a failure
#[derive(clap::Args, Default)]
#[command(
    after_help = "Example:\n  hb2bt import gs://backups/hbase bigtable://my-project/my-instance --snapshot orders-final"
)]
pub struct ImportArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// bigtable://PROJECT/INSTANCE[/TABLE], or memory: for an embedded Bigtable that needs no
    /// account
    #[arg(value_name = "DEST", help_heading = None)]
    pub destination: String,
    /// Load into a non-empty table. Cells that were deleted from the source remain in the table
    #[arg(long, help_heading = "Bigtable")]
    pub merge: bool,
    /// Validate and read the source, but do not create tables or write cells
    #[arg(long, help_heading = "Bigtable")]
    pub dry_run: bool,
    /// After the import, compare the table with the source, cell by cell
    #[arg(long, conflicts_with = "dry_run", help_heading = None)]
    pub verify: bool,
    /// Send only the changes since this base snapshot, which the table contains. Repeat for each
    /// table
    #[arg(long, value_name = "NAME", conflicts_with = "merge", help_heading = None)]
    pub since_snapshot: Vec<String>,
    #[command(flatten)]
    pub name_mapping: NameMappingFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    pub compatibility: CompatibilityFlags,
    #[command(flatten)]
    pub rejects: RejectsFlags,
    #[command(flatten)]
    pub resources: ShardFlags,
    #[command(flatten)]
    pub rate_limit: RateLimitFlags,
    #[command(flatten)]
    pub checkpoint: CheckpointFlags,
    #[command(flatten)]
    pub report: ReportFlags,
}

impl ImportArgs {
    pub fn describe_run(&self) -> JobRun {
        let command = match (self.since_snapshot.is_empty(), self.dry_run) {
            (true, false) => "import",
            (true, true) => "import-dry-run",
            (false, false) => "catch-up",
            (false, true) => "catch-up-dry-run",
        };
        JobRun {
            destination: Some(self.destination.clone()),
            state: (!self.dry_run).then(|| self.checkpoint.state.directory()),
            rate_limit: Some(self.rate_limit.clone()),
            ..JobRun::new(command, &self.source, self.resources.shard, &self.report)
        }
    }

    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let (selection, job) = (
            self.selection.to_selection()?,
            self.resources.create_job(progress),
        );
        let options = ImportOptions {
            compatibility: self.compatibility.policy(),
            rejects: self.rejects.resolve_location()?,
            max_rejects: self.rejects.max_rejects(),
            checkpoint: self.checkpoint.options(&self.selection),
            rate_limit: self.rate_limit.options(),
            merge: self.merge,
            dry_run: self.dry_run,
            row_keys: None,
        };
        let inputs = self.source.open()?;
        if self.verify {
            inputs
                .iter()
                .try_for_each(|input| input.check_no_skipping("a verification"))?;
        }
        self.report.validate(&inputs)?;
        let destination = self
            .name_mapping
            .open_destination(&self.destination, &self.source.bigtable)?;
        let diff_writer = output::create_diff_writer(self.report.json);
        let mut report = if self.since_snapshot.is_empty() {
            hb2bt::import(&inputs, &selection, &destination, &options, &job)?
        } else {
            let base_snapshots = self.source.open_base_snapshots(&self.since_snapshot)?;
            hb2bt::catch_up(
                &inputs,
                &base_snapshots,
                &selection,
                &destination,
                &options,
                &diff_writer,
                &job,
            )?
        };
        if self.verify {
            let options = VerifyOptions {
                compatibility: options.compatibility,
                checkpoint: options.checkpoint,
                ..VerifyOptions::default()
            };
            let selection = Selection {
                as_of: report.as_of,
                ..selection
            };
            report.add_verification(hb2bt::verify(
                &inputs,
                &selection,
                &destination,
                &options,
                &diff_writer,
                &job,
            )?);
        }
        self.report.print_and_save(&report, |report| {
            if destination.is_embedded() && !self.dry_run {
                print_embedded_tables(&destination, report, &Job { shard: None, ..job })?;
            }
            summary::print_summary(report)
        })
    }
}

/// Prints the tables of the embedded Bigtable, which are discarded when the process exits.
fn print_embedded_tables(destination: &Destination, report: &Report, job: &Job) -> Result<()> {
    for id in report
        .tables
        .iter()
        .filter(|table| table.cells.written > 0)
        .filter_map(|table| table.table.as_ref())
    {
        let (table, selection) = (destination.input(id), Selection::everything());
        let total = hb2bt::count(std::slice::from_ref(&table), &selection, job)?.total;
        output::print_line(format!(
            "Table {id}, read back from the embedded Bigtable: rows={} cells={}",
            total.rows, total.written
        ))?;
        if total.written <= MAX_PRINTED_CELLS {
            output::ignore_broken_pipe(
                hb2bt::scan(
                    &table,
                    &selection,
                    TextFormat::Tsv,
                    &mut std::io::stdout(),
                    job,
                )
                .map(drop),
            )?;
        }
        output::print_line("")?;
    }
    Ok(())
}
