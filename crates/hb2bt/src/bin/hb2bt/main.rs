//! The `hb2bt` command: parses the arguments, runs a library job and sets the exit status.

mod allocator;
mod commands;
mod compat;
mod flags;
mod formats;
mod job_run;
mod logging;
mod outcome;
mod output;
mod progress_display;
mod signals;
mod summary;
mod terminal;

use std::process::ExitCode;

use clap::CommandFactory;
use hb2bt::Progress;
use hb2bt::monitoring::MetricsServer;

use crate::commands::Command;
use crate::flags::ObservationFlags;
use crate::outcome::{Outcome, describe_error, get_exit_status};
use crate::progress_display::ProgressDisplay;

fn run_command(progress: &Progress) -> anyhow::Result<Outcome> {
    let cli = Command::command().subcommands(compat::list_subcommands());
    let cli = ObservationFlags::add_to_subcommands(cli);
    let mut argv = std::env::args_os().collect();
    let flags = ObservationFlags::extract(&cli, &mut argv);
    logging::init_logging(flags.log_format, flags.verbose);
    let Some(command) = compat::parse_args(&cli, argv)? else {
        tracing::info!("Nothing to do: hb2bt reads snapshots without restoring them.");
        return Ok(Outcome::Clean);
    };
    let metrics_server = (flags.metrics_address)
        .map(|address| MetricsServer::start(&address, progress))
        .transpose()?;
    if let Some(server) = &metrics_server {
        tracing::info!("Serving metrics at http://{}/metrics", server.address());
    }
    let _display = ProgressDisplay::start(progress, flags.log_format);
    command.run(cli, progress)
}

fn main() -> ExitCode {
    allocator::limit_arena_count();
    let progress = Progress::default();
    signals::install_signal_handler(&progress);
    let result = run_command(&progress);
    if let Some(message) = result.as_ref().err().and_then(describe_error) {
        logging::log_error(&message);
    }
    ExitCode::from(get_exit_status(&result))
}
