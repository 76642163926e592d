//! The names of the marker files and hidden directories that jobs create in an output directory.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{Location, Result, Shard};

use super::files::{OVERWRITE, is_hex};
use crate::format::job_output::INCOMPLETE_MARKER_PREFIX;

/// The directory of the lock that each run holds.
pub(super) const LOCK_DIRECTORY: &str = ".hb2bt-lock";
/// The directory of the lock that a shard holds while it publishes the staged files of all shards.
pub(super) const PUBLISH_LOCK_DIRECTORY: &str = ".hb2bt-lock-publish";
/// The name prefix of the directory in which a job writes the files that replace an earlier output.
pub(super) const STAGING_PREFIX: &str = ".hb2bt-staging-";
/// The name prefix of a finished shard's marker, `_shard-JOB-I-of-N-FILE_COUNT`.
const SHARD_MARKER_PREFIX: &str = "_shard-";
/// The number of digits of the job fingerprint in a marker's name.
const JOB_ID_LENGTH: usize = 12;

const MARKER_FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-marker",
    version: 1,
};

/// The markers of one job.
pub(super) struct JobMarkers {
    pub incomplete_name: String,
    pub staging_name: String,
    shard_prefix: String,
    content: String,
}

impl JobMarkers {
    pub fn new(job_fingerprint: &str, source_label: &str) -> Self {
        let job_id = format!("{job_fingerprint:.JOB_ID_LENGTH$}");
        let content = serde_json::json!({ "job": job_fingerprint, "source": source_label });
        Self {
            incomplete_name: format!("{INCOMPLETE_MARKER_PREFIX}-{job_id}"),
            staging_name: format!("{STAGING_PREFIX}{job_id}"),
            shard_prefix: format!("{SHARD_MARKER_PREFIX}{job_id}"),
            content: MARKER_FORMAT.encode(&content),
        }
    }

    /// Whether `name` is the name of a marker of this job.
    pub fn is_own(&self, name: &str) -> bool {
        name == self.incomplete_name || name.starts_with(&self.shard_prefix)
    }

    /// Whether `name` is the name of a marker of another job.
    pub fn is_foreign(&self, name: &str) -> bool {
        is_marker(name) && !self.is_own(name)
    }

    pub fn has_incomplete_marker(&self, directory: &Location) -> Result<bool> {
        Ok(directory.join(&self.incomplete_name).stat()?.is_some())
    }

    pub fn write_incomplete_marker(&self, directory: &Location) -> Result<()> {
        let marker = directory.join(&self.incomplete_name);
        match marker.write(self.content.as_bytes(), Default::default()) {
            Err(error) if error.is_already_exists() => Ok(()),
            result => Ok(result?),
        }
    }

    pub fn write_shard_marker(
        &self,
        directory: &Location,
        shard: Shard,
        file_count: u64,
    ) -> Result<()> {
        let name = format!("{}{}-{file_count}", self.shard_prefix, shard.file_suffix());
        self.write_marker(directory, &name)
    }

    pub fn write_marker(&self, directory: &Location, name: &str) -> Result<()> {
        Ok((directory.join(name)).write(self.content.as_bytes(), OVERWRITE)?)
    }

    pub fn remove_shard_marker(&self, directory: &Location, shard: Shard) -> Result<()> {
        let prefix = format!("{}{}-", self.shard_prefix, shard.file_suffix());
        for entry in directory.list()? {
            if entry.name.starts_with(&prefix) {
                directory.join(&entry.name).remove()?;
            }
        }
        Ok(())
    }

    /// Lists the marker name and the file count of each finished shard.
    pub fn list_finished_shards(&self, directory: &Location) -> Result<Vec<(String, u64)>> {
        let parse = |name: String| {
            let (_, file_count) = name.strip_prefix(&self.shard_prefix)?.rsplit_once('-')?;
            let file_count = file_count.parse().ok()?;
            Some((name, file_count))
        };
        let entries = directory.list()?.into_iter();
        Ok(entries.filter_map(|entry| parse(entry.name)).collect())
    }
}

/// Lists the names in `directory`, except temporary files, locks and staging directories.
pub(super) fn list_visible_names(directory: &Location) -> Result<Vec<String>> {
    let entries = directory.list()?.into_iter();
    Ok((entries.filter(|entry| !entry.is_temporary()))
        .map(|entry| entry.name)
        .filter(|name| !name.starts_with(LOCK_DIRECTORY) && !name.starts_with(STAGING_PREFIX))
        .collect())
}

/// Whether `name` is the name of an incomplete marker or a shard marker of any job.
pub(super) fn is_marker(name: &str) -> bool {
    let after_prefix =
        (name.strip_prefix(INCOMPLETE_MARKER_PREFIX)).and_then(|rest| rest.strip_prefix('-'));
    (after_prefix.or_else(|| name.strip_prefix(SHARD_MARKER_PREFIX)))
        .and_then(|rest| rest.split('-').next())
        .is_some_and(|job_id| job_id.len() == JOB_ID_LENGTH && is_hex(job_id))
}
