//! One checkpoint file: resuming from it, updating it and saving it.

use hb2bt_storage::{Location, WriteOptions};

use super::options::CheckpointOptions;
use super::state::{CheckpointState, FORMAT, TaskResult};
use crate::{CellCounts, Error, Result, RowRange, Shard, bail};

/// The progress of one job on one table.
pub struct Checkpoint {
    /// The file, and the directory of staged rejects. `None` for a checkpoint in memory.
    locations: Option<(Location, Location)>,
    is_persistent: bool,
    is_dirty: bool,
    is_sharded: bool,
    state: CheckpointState,
    /// The tasks of this run that a resumed job must repeat.
    unsaved: CheckpointState,
}

/// What the destination shows about a previous run's checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckpointValidity {
    /// The destination still holds what the previous run wrote.
    Valid,
    /// The destination neither confirms nor contradicts the checkpoint.
    Unconfirmed,
    /// The destination has lost what the previous run wrote.
    Stale,
}

/// The result of [`Checkpoint::resume`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResumeOutcome {
    /// There is no previous run, or its checkpoint is stale.
    NewJob,
    /// All work is repeated with the previous run's `as_of`. The destination may hold that run's rows.
    Restarted,
    /// The previous run's completed rows are skipped.
    Resumed,
}

impl Checkpoint {
    /// Creates an empty checkpoint for the file `COMMAND-FINGERPRINT[-I-of-N].json` in `directory`.
    /// `job_fingerprint` covers everything that decides the job's output, except `as_of`.
    pub fn new(
        directory: &Location,
        command: &str,
        job_fingerprint: &str,
        shard: Option<Shard>,
        as_of: i64,
    ) -> Self {
        let suffix = shard.map(Shard::file_suffix).unwrap_or_default();
        let name = format!("{command}-{job_fingerprint:.12}{suffix}");
        let mut checkpoint = Self {
            locations: Some((
                directory.join(&format!("{name}.json")),
                directory.join(&name),
            )),
            is_persistent: true,
            is_sharded: shard.is_some(),
            ..Self::in_memory(as_of)
        };
        checkpoint.state.job_fingerprint = job_fingerprint.to_owned();
        checkpoint
    }

    /// Creates a checkpoint that only accumulates counts, for a job that does not resume.
    pub fn in_memory(as_of: i64) -> Self {
        Self {
            locations: None,
            is_persistent: false,
            is_dirty: true,
            is_sharded: false,
            state: CheckpointState {
                as_of,
                ..CheckpointState::default()
            },
            unsaved: CheckpointState::default(),
        }
    }

    /// Makes [`save`](Self::save) and [`remove`](Self::remove) do nothing, as in a dry run.
    pub fn disable_saving(&mut self) {
        self.is_persistent = false;
    }

    /// The progress that is stored.
    pub fn state(&self) -> &CheckpointState {
        &self.state
    }

    /// The counts of all tasks, including those that a resumed job would repeat.
    pub fn counts(&self) -> CellCounts {
        let mut counts = self.state.counts.clone();
        counts += &self.unsaved.counts;
        counts
    }

    /// Replaces the `as_of` of a checkpoint that has no progress yet.
    pub fn set_as_of(&mut self, as_of: i64) {
        self.state.as_of = as_of;
    }

    /// Sets [`CheckpointState::metadata`].
    pub fn set_metadata(&mut self, metadata: Option<serde_json::Value>) {
        self.is_dirty |= self.state.metadata != metadata;
        self.state.metadata = metadata;
    }

    /// Whether a previous run's `as_of` is compatible with this run's. Shards never adopt another
    /// `as_of`, because all shards must agree on it.
    pub fn accepts_as_of(&self, as_of: i64, options: &CheckpointOptions) -> bool {
        as_of == self.state.as_of || options.reuse_as_of && !self.is_sharded
    }

    /// Loads the state that a previous run of the same job stored, if any.
    pub fn load_previous(&self, options: &CheckpointOptions) -> Result<Option<CheckpointState>> {
        let Some((file, _)) = &self.locations else {
            return Ok(None);
        };
        let previous = match CheckpointState::load(file) {
            Err(Error::File { .. }) if options.restart => None,
            Err(error @ Error::File { .. }) => {
                bail!(FailedPrecondition, "{error}. To start over, pass --restart")
            }
            result => result?,
        };
        Ok(previous.filter(|previous| {
            previous.job_fingerprint == self.state.job_fingerprint
                && self.accepts_as_of(previous.as_of, options)
        }))
    }

    /// Restores the progress of a previous run, as far as `validate` confirms it.
    pub fn resume(
        &mut self,
        options: &CheckpointOptions,
        validate: impl FnOnce(&CheckpointState) -> Result<CheckpointValidity>,
    ) -> Result<ResumeOutcome> {
        match self.load_previous(options)? {
            Some(previous) => {
                let validity = validate(&previous)?;
                self.restore(previous, validity, options.restart)
            }
            None => Ok(ResumeOutcome::NewJob),
        }
    }

    /// Adopts the `as_of` of `previous` unless it is stale. Also adopts its progress if it is valid,
    /// its staged rejects exist, and `restart` is false.
    pub fn restore(
        &mut self,
        previous: CheckpointState,
        validity: CheckpointValidity,
        restart: bool,
    ) -> Result<ResumeOutcome> {
        if validity == CheckpointValidity::Stale {
            return Ok(ResumeOutcome::NewJob);
        }
        if restart || validity != CheckpointValidity::Valid || !self.has_staged_files(&previous)? {
            self.state.as_of = previous.as_of;
            return Ok(ResumeOutcome::Restarted);
        }
        self.state = previous;
        Ok(ResumeOutcome::Resumed)
    }

    fn has_staged_files(&self, previous: &CheckpointState) -> Result<bool> {
        let entries = match self.staging_directory() {
            Some(directory) if !previous.staged_files.is_empty() => directory.list()?,
            _ => Vec::new(),
        };
        let exists = |name: &String| entries.binary_search_by(|it| it.name.cmp(name)).is_ok();
        Ok(previous.staged_files.iter().all(|file| exists(&file.name)))
    }

    /// The directory in which tasks stage their rejected cells, so that those are as durable as
    /// the checkpoint that counts them.
    pub fn staging_directory(&self) -> Option<&Location> {
        self.locations.as_ref().map(|(_, directory)| directory)
    }

    /// Lists the staged files of all tasks, in row order.
    pub fn list_staged_files(&self) -> Vec<Location> {
        let mut files = [&self.state.staged_files[..], &self.unsaved.staged_files].concat();
        files.sort();
        let locate = |name: &str| Some(self.staging_directory()?.join(name));
        files.iter().filter_map(|file| locate(&file.name)).collect()
    }

    /// Adds the result of the task that covered `rows`.
    pub fn add_task(&mut self, rows: RowRange, result: TaskResult) {
        self.is_dirty |= !result.must_repeat;
        match result.must_repeat {
            true => self.unsaved.add_task(rows, result),
            false => self.state.add_task(rows, result),
        }
    }

    /// Forgets the tasks that must be repeated, so that another pass of this run can add them again.
    pub fn discard_repeated_tasks(&mut self) {
        self.unsaved = CheckpointState::default();
    }

    /// Records the start of the job's first run. A checkpoint with progress keeps its time.
    pub fn record_start(&mut self, now_millis: i64) {
        if self.state.completed_rows.is_empty() {
            self.state.started_at.get_or_insert(now_millis);
        }
    }

    /// Marks `rows` as complete and the job as finished, and saves the checkpoint.
    pub fn finish(&mut self, rows: Option<RowRange>) -> Result<()> {
        debug_assert!(self.unsaved.completed_rows.is_empty());
        if let Some(rows) = rows {
            self.state.completed_rows.insert(rows);
        }
        self.is_dirty |= !std::mem::replace(&mut self.state.is_finished, true);
        self.save()
    }

    /// The file, if this checkpoint is saved.
    pub fn file(&self) -> Option<&Location> {
        let (file, _) = self.locations.as_ref()?;
        self.is_persistent.then_some(file)
    }

    /// Writes the checkpoint atomically, if it has changed.
    pub fn save(&mut self) -> Result<()> {
        if let Some(file) = self.file().filter(|_| self.is_dirty) {
            // The file is owner-only because it contains row keys.
            let options = WriteOptions {
                overwrite: true,
                private: true,
            };
            file.write(FORMAT.encode(&self.state).as_bytes(), options)?;
            self.is_dirty = false;
        }
        Ok(())
    }

    /// Removes the file, so that the next run starts over.
    pub fn remove(&self) -> Result<()> {
        Ok(self.file().map_or(Ok(()), Location::remove)?)
    }
}
