//! Checks, before a job writes anything, that the files of its plan exist.

use crate::{Job, JobPlan, Result, map_parallel};

/// Fails if a file that the pending partitions need is missing, truncated or unreadable.
pub fn check_files(plan: &JobPlan, job: &Job) -> Result<()> {
    let _phase = (job.progress).begin_phase("checking files", plan.pending_bytes(), 0);
    let thread_count = job.thread_count(plan.is_remote());
    map_parallel(thread_count, &plan.list_pending(), |(table, partition)| {
        for source in [&table.source].into_iter().chain(&table.base) {
            source.check_files(&partition.rows)?;
        }
        job.progress.add_bytes(partition.bytes)
    })?;
    Ok(())
}
