//! `hb2bt check`: validates a source without connecting to Bigtable.

use anyhow::Result;
use hb2bt::{CheckOptions, Progress, Report};

use crate::flags::{
    CompatibilityFlags, NameMappingFlags, ReportFlags, SelectionFlags, ShardFlags, SourceFlags,
};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::{output, summary};

/// Find the problems that an import would encounter, without connecting to Bigtable
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hb2bt check gs://backups/hbase --snapshot '*-final'")]
pub struct CheckArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// Check only metadata, without reading cells
    #[arg(long, help_heading = None)]
    quick: bool,
    #[command(flatten)]
    pub name_mapping: NameMappingFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    compatibility: CompatibilityFlags,
    #[command(flatten)]
    resources: ShardFlags,
    #[command(flatten)]
    report: ReportFlags,
}

impl CheckArgs {
    pub fn describe_run(&self) -> JobRun {
        let command = if self.quick { "check-quick" } else { "check" };
        JobRun::new(command, &self.source, self.resources.shard, &self.report)
    }

    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let selection = self.selection.to_selection()?;
        let options = CheckOptions {
            name_mapping: self.name_mapping.load_options()?,
            compatibility: self.compatibility.policy(),
            quick: self.quick,
        };
        let inputs = self.source.open_all()?;
        self.report
            .validate(&inputs.iter().flatten().cloned().collect::<Vec<_>>())?;
        let report = hb2bt::check(
            inputs,
            &selection,
            &options,
            &self.resources.create_job(progress),
        )?;
        self.report.print_and_save(&report, print_check_summary)
    }
}

pub fn print_check_summary(report: &Report) -> Result<()> {
    if report.command == "check-quick" {
        report
            .tables
            .iter()
            .try_for_each(summary::print_table_heading)?;
        summary::print_findings(report)?;
    } else {
        summary::print_summary(report)?;
    }
    if report.is_clean() {
        output::print_line("No problems found.")?;
    }
    Ok(())
}
