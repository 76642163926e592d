//! The file through which `hb2bt throttle` sends a maximum rate to the processes of a job.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{Location, Rate, Result};
use hb2bt_storage::WriteOptions;
use serde::{Deserialize, Serialize};

use super::status_file::RunStatus;

const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-throttle",
    version: 1,
};

#[derive(Serialize, Deserialize)]
pub(super) struct ThrottleRequest {
    /// The maximum rate of each process. `None` removes the limit.
    pub max_rate: Option<Rate>,
    /// The `started_at` of each run that was running when the request was made.
    started_at: Vec<i64>,
    /// The distinct `initial_max_rate` values of those runs.
    initial_max_rates: Vec<Option<Rate>>,
}

impl ThrottleRequest {
    pub fn new(max_rate: Option<Rate>, runs: &[&RunStatus]) -> Self {
        let mut initial_max_rates = Vec::from_iter(runs.iter().map(|run| run.initial_max_rate));
        initial_max_rates.dedup();
        Self {
            max_rate,
            started_at: runs.iter().map(|run| run.started_at).collect(),
            initial_max_rates,
        }
    }

    /// A later run of an unsharded job uses its own `--max-rate`. A later shard is usually part of
    /// the same launch, so it adopts the request unless its `--max-rate` was changed.
    pub fn applies_to(&self, run: &RunStatus) -> bool {
        self.started_at.contains(&run.started_at)
            || run.shard.is_some() && self.initial_max_rates.contains(&run.initial_max_rate)
    }

    /// Reads the request for the job of `run`, if there is one.
    pub fn load(state: &Location, run: &RunStatus) -> Result<Option<Self>> {
        FORMAT.load(&locate_file(state, run))
    }

    /// Replaces the request for the job of `run`, which may belong to another user.
    pub fn save(&self, state: &Location, run: &RunStatus) -> Result<()> {
        let options = WriteOptions {
            overwrite: true,
            private: false,
        };
        Ok(locate_file(state, run).write(FORMAT.encode(self).as_bytes(), options)?)
    }
}

fn locate_file(state: &Location, run: &RunStatus) -> Location {
    state.join(&format!("throttle/{}.json", run.format_job_name()))
}
