//! `hb2bt status`: prints the state of all jobs and shards in a state directory.

use anyhow::Result;
use hb2bt::SystemClock;
use hb2bt::monitoring::{
    JobStatus, RunState, ShardStatus, format_activity, format_progress, read_status,
};
use indicatif::{HumanBytes, HumanCount};

use crate::flags::StateFlags;
use crate::outcome::Outcome;
use crate::output::{print_line, print_raw};

/// Print the state and progress of all jobs and shards that use a state directory
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hb2bt status --state gs://backups/state")]
pub struct StatusArgs {
    #[command(flatten)]
    state: StateFlags,
    /// Print the status as JSON, including the finished shards
    #[arg(long)]
    json: bool,
}

impl StatusArgs {
    pub fn run(self) -> Result<Outcome> {
        let state = self.state.directory();
        let summary = read_status(&state, &SystemClock)?;
        if self.json {
            print_raw(&summary.to_json())?;
        } else {
            summary.jobs.iter().try_for_each(print_job)?;
            for holder in &summary.other_runs {
                print_line(format!("running without a status: {holder}"))?;
            }
            if summary.jobs.is_empty() && summary.other_runs.is_empty() {
                print_line(format!("No job has written its status to {state}."))?;
            }
            for problem in &summary.problems {
                print_line(format!("problem: {problem}"))?;
            }
        }
        Ok(match summary.problems.is_empty() {
            true => Outcome::Clean,
            false => Outcome::ProblemsFound,
        })
    }
}

fn print_job(job: &JobStatus) -> Result<()> {
    let (first, progress) = (&job.runs[0].status, &job.progress);
    print_line(format!("{}-{:.12}: {}", job.command, job.job, job.state))?;
    if let (Some(source), Some(destination)) = (&first.source_url, &first.destination_url) {
        print_line(format!("  {source} -> {destination}"))?;
    }
    if first.shard.is_some() {
        let counts = (job.shard_states.iter()).map(|(state, count)| format!("{count} {state}"));
        print_line(format!(
            "  {} shards: {}",
            job.shard_count,
            Vec::from_iter(counts).join(", ")
        ))?;
    }
    if job.state.is_active() {
        print_line(format!(
            "  {}: {}",
            format_activity(progress),
            format_progress(progress)
        ))?;
    } else {
        let [bytes, total_bytes] = [progress.bytes, progress.total_bytes].map(HumanBytes);
        let [cells, retries] = [progress.cells, progress.retries].map(HumanCount);
        print_line(format!(
            "  {bytes} of {total_bytes}, {cells} cells read, {retries} retries"
        ))?;
    }
    (job.runs.iter())
        .filter(|run| first.shard.is_none() || run.state != RunState::Finished)
        .try_for_each(print_run)
}

fn print_run(ShardStatus { state, status, .. }: &ShardStatus) -> Result<()> {
    let format_time = |millis| jiff::Timestamp::from_millisecond(millis).unwrap_or_default();
    let shard = (status.shard).map_or(String::new(), |shard| format!("shard {shard}: {state}, "));
    print_line(format!(
        "  {shard}pid {} on {}, started {:.0}, updated {:.0}",
        status.process.pid,
        status.process.host,
        format_time(status.started_at),
        format_time(status.updated_at),
    ))?;
    match &status.error {
        Some(error) => print_line(format!("    error: {error}")),
        None if status.shard.is_some() && state.is_active() => {
            print_line(format!("    {}", format_progress(&status.progress)))
        }
        None => Ok(()),
    }
}
