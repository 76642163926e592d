//! Changes the maximum rate of the jobs that are running in a state directory.

use hb2bt_core::{Clock, Location, Rate, Result, bail};

use super::job_status::read_status;
use super::throttle_file::ThrottleRequest;

/// A job that [`throttle_jobs`] has sent a request to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThrottledJob {
    /// The job's command and abbreviated fingerprint.
    pub name: String,
    /// The number of its running processes.
    pub process_count: usize,
    /// The new maximum rate of each of those processes.
    pub max_rate: Option<Rate>,
}

/// Requests `max_rate` for each running job in `state` that writes to Bigtable. The rate is divided
/// among a job's running shards, and `None` removes the limit. Fails if there is no such job.
pub fn throttle_jobs(
    state: &Location,
    max_rate: Option<Rate>,
    clock: &dyn Clock,
) -> Result<Vec<ThrottledJob>> {
    let summary = read_status(state, clock)?;
    let mut requests = Vec::new();
    for job in &summary.jobs {
        let runs =
            (job.runs.iter()).filter(|run| run.state.is_active() && run.status.is_throttleable);
        let runs = Vec::from_iter(runs.map(|run| &run.status));
        if !runs.is_empty() {
            let process_rate = max_rate
                .map(|rate| divide_rate(rate, runs.len()))
                .transpose()?;
            requests.push((ThrottleRequest::new(process_rate, &runs), runs));
        }
    }
    if requests.is_empty() {
        let problem = (summary.problems.first()).map_or(String::new(), |it| {
            format!(". A status file is unreadable: {it}")
        });
        bail!(
            FailedPrecondition,
            "no running job in {state} writes to Bigtable; pass the job's --state, or start the job with --max-rate{problem}"
        );
    }
    let mut jobs = Vec::new();
    for (request, runs) in requests {
        request.save(state, runs[0])?;
        jobs.push(ThrottledJob {
            name: runs[0].format_job_name(),
            process_count: runs.len(),
            max_rate: request.max_rate,
        });
    }
    Ok(jobs)
}

fn divide_rate(rate: Rate, shard_count: usize) -> Result<Rate> {
    match rate.divide(shard_count) {
        Some(rate) => Ok(rate),
        None => bail!(
            InvalidArgument,
            "{shard_count} running shards cannot share {rate}; pass a higher rate"
        ),
    }
}
