//! The resources, clock and progress handle of one job.

use std::num::NonZero;
use std::sync::Arc;

use crate::{Clock, Progress, Shard, SystemClock};

/// The memory that a worker needs for its buffers, its request and its stack.
const MEMORY_PER_THREAD: usize = 4 << 20;

/// The context that a job runs in.
#[derive(Clone)]
pub struct Job {
    /// The number of concurrent tasks. The default is one for each core, or four for each core
    /// where tasks wait on a network.
    pub threads: Option<usize>,
    /// The memory limit in bytes. It excludes one block of each file being merged and one copy of
    /// the largest cell.
    pub memory: usize,
    /// The shard to process, if several machines share the job.
    pub shard: Option<Shard>,
    /// The handle that reports this job's progress and cancels it.
    pub progress: Progress,
    /// The source of the current time.
    pub clock: Arc<dyn Clock>,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            threads: None,
            memory: 256 << 20,
            shard: None,
            progress: Progress::default(),
            clock: Arc::new(SystemClock),
        }
    }
}

impl Job {
    /// The number of worker threads. With `is_remote` it exceeds the number of cores, which hides
    /// network latency and spreads a load over more servers.
    pub fn thread_count(&self, is_remote: bool) -> usize {
        let core_count = std::thread::available_parallelism().map_or(1, NonZero::get);
        let preferred = match is_remote {
            true => (4 * core_count).max(8),
            false => core_count,
        };
        let default = preferred.min(self.memory / MEMORY_PER_THREAD);
        self.threads.unwrap_or(default).max(1)
    }

    /// The memory for the sources' read buffers: a quarter of `memory`.
    pub fn source_memory(&self) -> usize {
        self.memory / 4
    }

    /// The memory for the sink: a quarter of `memory`. The remaining half covers metadata, the
    /// program itself and allocator overhead.
    pub fn sink_memory(&self) -> usize {
        self.memory / 4
    }
}
