//! `hb2bt count`: counts the visible rows and cells of a source.

use anyhow::Result;
use hb2bt::{CellCounts, Progress, Report};

use crate::flags::{ReportFlags, SelectionFlags, ShardFlags, SourceFlags};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::output;

/// Count the rows and cells that an HBase scan would return
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hb2bt count /backups/hbase --snapshot orders-final --families d"
)]
pub struct CountArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    resources: ShardFlags,
    #[command(flatten)]
    report: ReportFlags,
}

impl CountArgs {
    pub fn describe_run(&self) -> JobRun {
        JobRun::new("count", &self.source, self.resources.shard, &self.report)
    }

    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let selection = self.selection.to_selection()?;
        let inputs = self.source.open()?;
        self.report.validate(&inputs)?;
        let report = hb2bt::count(&inputs, &selection, &self.resources.create_job(progress))?;
        self.report.print_and_save(&report, print_counts)
    }
}

pub fn print_counts(report: &Report) -> Result<()> {
    for note in &report.notes {
        tracing::warn!("note: {note}");
    }
    for problem in &report.problems {
        tracing::warn!("problem: {problem}");
    }
    let format_counts = |cells: &CellCounts| format!("rows={} cells={}", cells.rows, cells.written);
    for table in report.tables.iter().filter(|_| report.tables.len() > 1) {
        output::print_line(format!("{}: {}", table.source, format_counts(&table.cells)))?;
    }
    output::print_line(format_counts(&report.total))
}
