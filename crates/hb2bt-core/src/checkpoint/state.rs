//! The content of a checkpoint file, and the task results that it accumulates.

use hb2bt_storage::Location;
use serde::{Deserialize, Serialize};

use crate::stored_format::{StoredFormat, escaped_bytes};
use crate::{CellCounts, Error, RejectedRows, Result, RowRange, RowSet, compute_fingerprint};

pub(super) const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-record",
    version: 1,
};
const MAX_SENTINEL_COUNT: usize = 16;

/// The stored progress of one job on one table.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CheckpointState {
    /// The fingerprint of everything that decides the job's output, except `as_of`.
    #[serde(rename = "job")]
    pub job_fingerprint: String,
    /// Data that the job stores for other jobs, such as the description of what it loads.
    #[serde(rename = "claim")]
    pub metadata: Option<serde_json::Value>,
    /// Whether all of the job's rows are complete.
    pub is_finished: bool,
    /// The TTL evaluation time of the job's first run, in epoch milliseconds.
    pub as_of: i64,
    /// The time at which the job's first run began to execute, in epoch milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<i64>,
    /// The rows that the sink has acknowledged.
    #[serde(rename = "done")]
    pub completed_rows: RowSet,
    /// The counts of `completed_rows`.
    #[serde(rename = "account")]
    pub counts: CellCounts,
    /// A sample of the cells that the destination must hold if this checkpoint is valid.
    #[serde(rename = "witnesses")]
    pub sentinels: Vec<SentinelCell>,
    /// The files that hold the rejected cells of `completed_rows`.
    #[serde(rename = "staged")]
    pub(super) staged_files: Vec<StagedFile>,
}

#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StagedFile {
    #[serde(with = "escaped_bytes")]
    start: Vec<u8>,
    pub name: String,
}

/// The newest cell of a column in the destination. Its presence tells the table that a checkpoint
/// describes from a later table with the same name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentinelCell {
    /// The row key.
    #[serde(with = "escaped_bytes")]
    pub row: Vec<u8>,
    /// The family.
    pub family: String,
    /// The qualifier.
    #[serde(with = "escaped_bytes")]
    pub qualifier: Vec<u8>,
    /// The timestamp in microseconds.
    pub micros: i64,
}

/// What a sink did with the cells of one task.
#[derive(Debug, Default)]
pub struct TaskResult {
    /// The outcome of every cell that the writer received. The executor adds `read`, and the cells
    /// that sources and transforms filtered out.
    pub counts: CellCounts,
    /// A cell of the task that is now in the destination.
    pub sentinel: Option<SentinelCell>,
    /// The name of the task's file of rejected cells in the checkpoint's staging directory.
    pub staged_file: Option<String>,
    /// Keeps the task out of the stored checkpoint, so that a resumed job repeats it.
    pub must_repeat: bool,
    /// Rows that the destination rejected after the writer had counted them as written. If there
    /// are any, the executor discards this result and [recounts](crate::Task::is_recount) the task.
    pub rejected_rows: RejectedRows,
}

impl From<CellCounts> for TaskResult {
    fn from(counts: CellCounts) -> Self {
        Self {
            counts,
            ..Self::default()
        }
    }
}

impl CheckpointState {
    /// Reads and validates `file`. Returns `None` if it does not exist.
    pub fn load(file: &Location) -> Result<Option<Self>> {
        let state: Option<Self> = FORMAT.load(file)?;
        if let Some(state) = &state
            && state.counts.check_invariant().is_err()
        {
            let message = "the file is damaged: its cell counts do not add up";
            return Err(Error::from_file(file, message));
        }
        Ok(state)
    }

    /// Iterates over the names of the files in the staging directory that hold rejected cells.
    pub fn staged_file_names(&self) -> impl Iterator<Item = &str> {
        self.staged_files.iter().map(|file| &file.name[..])
    }

    pub(super) fn add_task(&mut self, rows: RowRange, result: TaskResult) {
        self.staged_files
            .extend(result.staged_file.map(|name| StagedFile {
                start: rows.start.clone(),
                name,
            }));
        self.completed_rows.insert(rows);
        self.counts += &result.counts;
        // Sampling by hash spreads the sentinels over the rows, in any order of completion.
        self.sentinels.extend(result.sentinel);
        (self.sentinels).sort_by_cached_key(|sentinel| compute_fingerprint([&sentinel.row]));
        self.sentinels.truncate(MAX_SENTINEL_COUNT);
    }
}
