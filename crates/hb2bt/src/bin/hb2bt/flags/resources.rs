//! Flags for a job's thread count, memory limit and shard.

use anyhow::{Result, anyhow, ensure};
use hb2bt::{Job, Progress, Shard};

const MIN_MEMORY_BYTES: u64 = 16 << 20;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// The number of row ranges to read concurrently [default: one per core, or four per core for
    /// network I/O]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// The memory limit, such as 1GiB [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory_limit)]
    pub memory: Option<usize>,
}

impl ResourceFlags {
    pub fn create_job(&self, progress: &Progress) -> Job {
        let memory = self.memory.unwrap_or(Job::default().memory);
        Job {
            threads: self.threads.map(usize::from),
            memory,
            progress: progress.clone(),
            ..Job::default()
        }
    }
}

/// The resource flags of the subcommands that can be sharded.
#[derive(clap::Args, Clone, Default)]
pub struct ShardFlags {
    #[command(flatten)]
    pub resources: ResourceFlags,
    /// Run shard I of N, where I is zero-based. All shards require the same --as-of
    #[arg(
        long,
        value_name = "I/N",
        requires = "as_of",
        help_heading = "Resources"
    )]
    pub shard: Option<Shard>,
}

impl ShardFlags {
    pub fn create_job(&self, progress: &Progress) -> Job {
        Job {
            shard: self.shard,
            ..self.resources.create_job(progress)
        }
    }
}

/// Parses a size such as `50MB` or `1.5GiB` into bytes.
pub fn parse_byte_size(text: &str) -> Result<u64> {
    parse_size::parse_size(text.trim())
        .map_err(|_| anyhow!("expected a number and a unit, such as 500MB or 2GiB"))
}

fn parse_memory_limit(text: &str) -> Result<usize> {
    let bytes = parse_byte_size(text)?;
    ensure!(
        bytes >= MIN_MEMORY_BYTES,
        "{bytes} bytes is below the minimum of 16MiB"
    );
    Ok(bytes.try_into()?)
}
