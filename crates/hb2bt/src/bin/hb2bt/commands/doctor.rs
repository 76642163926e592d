//! `hb2bt doctor`: tests a Bigtable instance on a scratch table.

use anyhow::Result;
use hb2bt::{DoctorCheck, Progress};

use crate::flags::{BigtableFlags, ResourceFlags};
use crate::outcome::Outcome;
use crate::output;

/// Test a Bigtable instance on a scratch table, and print what differs from hb2bt's assumptions
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hb2bt doctor bigtable://my-project/my-instance --app-profile bulk-load",
    mut_arg("retry_timeout", |arg| arg.help("Fail after retrying for this long without progress [default: 30]"))
)]
pub struct DoctorArgs {
    /// The instance: bigtable://PROJECT/INSTANCE
    #[arg(value_name = "DEST")]
    destination: String,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    bigtable: BigtableFlags,
}

impl DoctorArgs {
    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let job = ResourceFlags::default().create_job(progress);
        // An output error must not stop the job before it deletes its table.
        let mut print_result = Ok(());
        let report = hb2bt::doctor(&self.destination, &self.bigtable.options(), &job, |check| {
            if !self.json && print_result.is_ok() {
                print_result = print_check(check);
            }
        })?;
        print_result?;
        if self.json {
            output::print_json(&report)?;
        } else if report.is_clean() {
            output::print_line("The instance behaves as hb2bt assumes.")?;
        }
        Ok(if report.is_clean() {
            Outcome::Clean
        } else {
            Outcome::ProblemsFound
        })
    }
}

fn print_check(check: &DoctorCheck) -> Result<()> {
    let status = if check.passed { "ok" } else { "DIFFERS" };
    output::print_line(format!("{status:<8} {:<17} {}", check.name, check.detail))
}
