//! The file in which one process of a job publishes its progress and its result.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{Location, ProcessId, ProgressSample, Rate, Result, Shard, map_io};
use serde::{Deserialize, Serialize};

use crate::sink::reject_writer::OWNER_ONLY;

const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-status",
    version: 1,
};

/// The latest status of one run of a job or of a shard.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunStatus {
    /// The kind of job, such as `import`.
    pub command: String,
    /// The fingerprint that all shards share, as in the job's report.
    pub job: String,
    /// The shard, if the job has shards.
    pub shard: Option<Shard>,
    /// The source, without credentials.
    pub source_url: Option<String>,
    /// The destination, without credentials.
    pub destination_url: Option<String>,
    /// The run's process.
    #[serde(flatten)]
    pub process: ProcessId,
    /// The start of the run, in epoch milliseconds.
    pub started_at: i64,
    /// The time of this status, in epoch milliseconds.
    pub updated_at: i64,
    /// Whether the job writes to Bigtable, so that a maximum rate applies to it.
    pub is_throttleable: bool,
    /// The maximum rate with which the run was started.
    pub initial_max_rate: Option<Rate>,
    /// The exit status, once the run has ended.
    pub exit_status: Option<u8>,
    /// The error of a run that ended with exit status 2.
    pub error: Option<String>,
    /// The progress at `updated_at`.
    pub progress: ProgressSample,
}

impl RunStatus {
    /// Returns the name that the files of all shards of the job start with.
    pub(super) fn format_job_name(&self) -> String {
        format!("{}-{:.12}", self.command, self.job)
    }

    /// Replaces this run's file in `state`. The file is owner-only, because an error can quote a
    /// row key.
    pub(super) fn save(&self, state: &Location) -> Result<()> {
        let suffix = self.shard.map(Shard::file_suffix).unwrap_or_default();
        let file =
            locate_directory(state).join(&format!("{}{suffix}.json", self.format_job_name()));
        Ok(file.write(FORMAT.encode(self).as_bytes(), OWNER_ONLY)?)
    }

    /// Reads all status files in `state`. Each has its own result, so that a damaged file does not
    /// hide the others.
    pub(super) fn load_all(state: &Location) -> Result<Vec<Result<Self>>> {
        let directory = locate_directory(state);
        let mut entries = directory.list()?;
        // A killed run can leave a hidden temporary file.
        entries.retain(|it| !it.is_dir && !it.name.starts_with('.') && it.name.ends_with(".json"));
        let results = map_io(&entries, state.is_remote(), |entry| -> Result<_> {
            Ok(FORMAT.load(&directory.join(&entry.name)).transpose())
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}

fn locate_directory(state: &Location) -> Location {
    state.join("status")
}
