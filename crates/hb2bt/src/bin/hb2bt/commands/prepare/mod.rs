//! `hb2bt prepare`: runs the one-time setup of a sharded job and prints the shards' arguments.

mod job_args;

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use hb2bt::{
    Input, Launch, LaunchEffect, LaunchOptions, Location, Progress, Rate, RejectsLocation,
};
use serde::Serialize;

use self::job_args::JobArgs;
use super::job_command::JobCommand;
use crate::flags::{ReportFlags, ResourceFlags, SelectionFlags, SourceFlags};
use crate::outcome::Outcome;
use crate::output;

/// The ids of the flags that are rewritten for each shard or passed to `hb2bt report`.
const REPLACED_FLAGS: [&str; 4] = ["as_of", "max_rate", "report", "json"];
/// The ids of the flags that can change between launches without preventing a resume.
const NON_IDENTIFYING_FLAGS: &[&str] = &[
    "app_profile",
    "ca_file",
    "log_format",
    "max_rejects",
    "memory",
    "merge",
    "metrics_address",
    "no_flow_control",
    "overwrite",
    "rejects",
    "restart",
    "retry_timeout",
    "threads",
    "verbose",
    "verify",
];

/// Run the one-time setup of a sharded job, and print the shards' arguments as JSON
///
/// For an import or export, the command runs `check --quick`. For an import, it also creates the
/// tables and checks that they are empty. A repeated launch reuses the first --as-of, so the shards
/// resume.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  hb2bt prepare --shards 1000 --parallel 40 --state gs://backups/state \\
    import gs://backups/hbase bigtable://my-project/my-instance --max-rate 1GB/s")]
pub struct PrepareArgs {
    /// The number of shards
    #[arg(long, value_name = "N")]
    shards: NonZero<usize>,
    /// The maximum number of concurrent shards. --max-rate is divided among them
    #[arg(long, value_name = "N")]
    parallel: NonZero<usize>,
    /// The directory for checkpoints, rejects and reports: a URL, or a path that all machines share
    #[arg(long, value_name = "DIR")]
    state: Location,
    /// The unsharded job: import, verify, check, count or export, followed by its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    job: Vec<String>,
}

#[derive(Serialize)]
struct LaunchPlan {
    /// The arguments of each shard. The launcher inserts `--shard=I/N` after the first.
    shard: Vec<String>,
    /// The arguments that merge the shards' reports.
    report: Vec<String>,
    /// The local directories that shards write to, which all machines must share.
    shared: Vec<PathBuf>,
}

impl PrepareArgs {
    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let job_args = JobArgs::parse(&self.job)?;
        ensure!(
            !job_args.is_set("shard"),
            "remove --shard: the launcher passes it to each shard"
        );
        ensure!(
            !job_args.is_set("state"),
            "pass --state before {}",
            job_args.name()
        );
        let (outputs, rate) = (
            self.list_output_directories(&job_args)?,
            self.compute_shard_rate(&job_args)?,
        );
        let shared = list_local_paths(&outputs)?;
        let launch = self.prepare_launch(&job_args, &outputs, progress)?;

        let mut shard = vec![job_args.name().to_owned()];
        shard.extend(job_args.format_flags(|id| !REPLACED_FLAGS.contains(&id)));
        shard.extend(rate.map(|rate| format!("--max-rate={rate}")));
        shard.extend((job_args.defines("state")).then(|| format!("--state={}", self.state)));
        shard.push(format!("--as-of={}", launch.as_of));
        shard.push(format!("--report={}/", launch.reports));
        shard.push("--".to_owned());
        shard.extend(job_args.list_positionals());

        let mut report = vec!["report".to_owned(), launch.reports.to_string()];
        report.extend(job_args.format_flags(|id| ["report", "json"].contains(&id)));
        output::print_json(&LaunchPlan {
            shard,
            report,
            shared,
        })?;
        Ok(Outcome::Clean)
    }

    fn prepare_launch(
        &self,
        job_args: &JobArgs,
        outputs: &[Location],
        progress: &Progress,
    ) -> Result<Launch> {
        let (source, selection) = (
            job_args.flag_group::<SourceFlags>()?,
            job_args.flag_group::<SelectionFlags>()?,
        );
        let inputs: Vec<Input> = match job_args.command {
            // The shards report the snapshots that fail to open.
            JobCommand::Check(_) => source.open_all()?.into_iter().flatten().collect(),
            _ => source.open()?,
        };
        job_args.flag_group::<ReportFlags>()?.validate(&inputs)?;
        for input in &inputs {
            (outputs.iter()).try_for_each(|output| input.check_not_written(output))?;
        }
        let destination;
        let effect = match &job_args.command {
            JobCommand::Import(import) if import.dry_run => LaunchEffect::ReadOnly,
            JobCommand::Import(import) if import.since_snapshot.is_empty() => {
                destination = (import.name_mapping)
                    .open_destination(&import.destination, &source.bigtable)?;
                LaunchEffect::Import {
                    destination: &destination,
                    merge: import.merge,
                }
            }
            JobCommand::Import(_) | JobCommand::Export(_) => LaunchEffect::Write,
            _ => LaunchEffect::ReadOnly,
        };
        // SOURCE is omitted, because a source is identified by its content and not by its path.
        let mut settings = job_args.list_positionals().split_off(1);
        settings.extend(job_args.format_flags(|id| {
            !REPLACED_FLAGS.contains(&id) && !NON_IDENTIFYING_FLAGS.contains(&id)
        }));
        let options = LaunchOptions {
            command: job_args.name(),
            settings: &serde_json::to_string(&settings)?,
            effect,
            shard_count: self.shards.get(),
            state: &self.state,
            reuse_as_of: selection.as_of.is_none(),
        };
        let job = job_args.flag_group::<ResourceFlags>()?.create_job(progress);
        Ok(hb2bt::prepare_launch(
            &inputs,
            &selection.to_selection()?,
            &options,
            &job,
        )?)
    }

    /// Divides `--max-rate` among the concurrent shards, rounding down to stay within the limit.
    fn compute_shard_rate(&self, job_args: &JobArgs) -> Result<Option<Rate>> {
        let Some(total_rate) = job_args.value::<Rate>("max_rate") else {
            return Ok(None);
        };
        let running = self.parallel.min(self.shards).get();
        match total_rate.divide(running) {
            Some(rate) => Ok(Some(rate)),
            None => bail!(
                "{running} shards cannot share {total_rate}; raise --max-rate or lower --parallel"
            ),
        }
    }

    /// Lists the directories under which shards write.
    fn list_output_directories(&self, job_args: &JobArgs) -> Result<Vec<Location>> {
        let mut directories = vec![self.state.clone()];
        match &job_args.command {
            // The export directory itself must stay empty, so the launcher probes its parent.
            JobCommand::Export(export) => directories.extend(export.directory.parent()),
            JobCommand::Import(import) => {
                directories.extend(match import.rejects.resolve_location()? {
                    Some(RejectsLocation::Directory(directory)) => Some(directory),
                    Some(RejectsLocation::File(file)) => file.parent(),
                    None => None,
                })
            }
            _ => {}
        }
        Ok(directories)
    }
}

fn list_local_paths(directories: &[Location]) -> Result<Vec<PathBuf>> {
    let paths = directories.iter().filter_map(Location::local_path);
    if let Some(path) = paths.clone().find(|path| path.is_relative()) {
        bail!(
            "{} is a relative path, which names a different directory on each machine; pass a gs://, s3:// or \
             hdfs:// URL, or the absolute path of a shared mount",
            path.display()
        );
    }
    Ok(paths.map(PathBuf::from).collect())
}
