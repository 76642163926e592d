//! The native subcommands. Each converts its arguments to a library job and prints the result.

mod check;
mod completions;
mod count;
mod doctor;
pub mod export;
mod hash;
pub mod import;
mod inspect;
pub mod job_command;
mod prepare;
mod report;
mod scan;
pub mod schema;
mod status;
mod throttle;
pub mod verify;

use anyhow::Result;
use hb2bt::Progress;

use self::job_command::JobCommand;
use crate::outcome::Outcome;

/// Migrates Apache HBase tables from their files to Google Cloud Bigtable, and verifies the copy.
#[derive(clap::Parser)]
#[command(
    name = "hb2bt",
    version,
    after_help = "\
Example:
  hb2bt import gs://backups/hbase bigtable://my-project/my-instance --snapshot orders-final --verify

Exit status: 0 if the job completed cleanly; 1 if it completed but found differences or problems,
or rejected cells; 2 if it failed."
)]
pub enum Command {
    #[command(flatten)]
    Job(Box<JobCommand>),
    Prepare(prepare::PrepareArgs),
    Report(report::ReportArgs),
    Status(status::StatusArgs),
    Throttle(throttle::ThrottleArgs),
    Doctor(doctor::DoctorArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// Runs the subcommand. `cli` is the program's full definition, which `completions` needs.
    pub fn run(self, cli: clap::Command, progress: &Progress) -> Result<Outcome> {
        match self {
            Self::Job(command) => command.run(progress),
            Self::Prepare(args) => args.run(progress),
            Self::Report(args) => args.run(progress),
            Self::Status(args) => args.run(),
            Self::Throttle(args) => args.run(),
            Self::Doctor(args) => args.run(progress),
            Self::Completions(args) => args.run(cli),
        }
    }
}
