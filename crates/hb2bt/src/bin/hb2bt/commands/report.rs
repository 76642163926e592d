//! `hb2bt report`: merges the reports of a job's shards.

use anyhow::Result;
use hb2bt::{Location, Progress};

use super::{check, count};
use crate::flags::{ReportFlags, ResourceFlags};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::summary;

/// Merge the reports of a sharded job, and exit with the status of the whole job
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hb2bt report gs://backups/reports/orders")]
pub struct ReportArgs {
    /// The directory that was passed to the shards as --report DIR/
    #[arg(value_name = "DIR")]
    directory: Location,
    #[command(flatten)]
    report: ReportFlags,
}

impl ReportArgs {
    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let run = JobRun {
            command: "report".to_owned(),
            source: self.directory.to_string(),
            report: self.report.clone(),
            ..JobRun::default()
        };
        run.execute(progress, || self.merge_reports(progress))
    }

    fn merge_reports(&self, progress: &Progress) -> Result<Outcome> {
        let job = ResourceFlags::default().create_job(progress);
        let report = hb2bt::merge_reports(&self.directory, &job)?;
        self.report
            .emit_report(report, |report| match &report.command[..] {
                "check" | "check-quick" => check::print_check_summary(report),
                "count" => count::print_counts(report),
                _ => summary::print_summary(report),
            })
    }
}
