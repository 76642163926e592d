//! Locks an output directory, and selects how a job writes into it.
//!
//! An unsharded job writes a new local directory under a hidden name, and renames it on commit. Any
//! other job writes inside the output directory: see [`CommitProtocol`].

use hb2bt_core::{
    DirectoryLock, Error, Job, Location, LockRequest, Result, Shard, TableMetadata, TableProvider,
    bail,
};

use super::listing::OutputLayout;
use super::markers::{JobMarkers, LOCK_DIRECTORY, is_marker, list_visible_names};
use super::protocol::{CommitProtocol, NOT_EMPTY_MESSAGE};

/// Fails if `directory` cannot receive the output of a job that reads `source`. Jobs call this
/// before planning, because creating a source can read all of its data.
pub(crate) fn check_output_directory(
    directory: &Location,
    source: &TableMetadata,
    overwrite: bool,
    shard: Option<Shard>,
) -> Result<()> {
    if let Some(source) = &source.location
        && directory.contains(source)?
    {
        bail!(
            InvalidArgument,
            "output directory {directory} contains the source {source}; choose a separate directory"
        );
    }
    if directory.stat()?.is_some_and(|entry| !entry.is_dir) {
        return Err(Error::from_file(
            directory,
            "the output location is a file; name a directory",
        ));
    }
    // The files of other shards or of a killed run are checked by `select_write_mode`, which knows
    // the job's fingerprint.
    if !overwrite && shard.is_none() {
        let names = list_visible_names(directory)?;
        if !names.is_empty() && !names.iter().any(|name| is_marker(name)) {
            return Err(Error::from_file(directory, NOT_EMPTY_MESSAGE));
        }
    }
    Ok(())
}

/// Prepares, commits and aborts the output of one job, like Hadoop's class of the same name.
pub(crate) struct OutputCommitter<'a> {
    /// The name of the command, which the lock records.
    pub command: &'a str,
    pub output_directory: &'a Location,
    /// The table that the job reads, whose files are never modified.
    pub source: &'a dyn TableProvider,
    /// Hexadecimal digits that are the same for all shards of the job, and for a rerun.
    pub job_fingerprint: &'a str,
    /// Whether the output of an earlier job may be replaced.
    pub overwrite: bool,
    pub layout: OutputLayout<'a>,
    pub job: &'a Job,
}

impl OutputCommitter<'_> {
    /// Calls `write` with the working directory, and commits the output. `write` returns the number
    /// of files that it wrote. The result is a list of notes for the report.
    pub fn write_files(&self, write: impl FnOnce(&Location) -> Result<u64>) -> Result<Vec<String>> {
        let output_directory = self.output_directory;
        let resource = format!("output directory {output_directory}");
        let lock_request = LockRequest {
            directory: &output_directory.join(LOCK_DIRECTORY),
            resource: &resource,
            command: self.command,
            shared_by_job: Some(self.job_fingerprint),
            waits: false,
        };
        let canonical = output_directory.canonicalize()?;
        let locate_sibling = |suffix| {
            let name = format!(".{}{suffix}", canonical.name());
            Some(canonical.local_path()?.with_file_name(name))
        };
        // A lock inside a new local directory would create it, so that lock is next to it.
        let sibling_lock = match locate_sibling(LOCK_DIRECTORY) {
            Some(path) if path.exists() || output_directory.stat()?.is_none() => {
                let request = LockRequest {
                    directory: &path.into(),
                    ..lock_request
                };
                Some(DirectoryLock::acquire(request, self.job)?)
            }
            _ => None,
        };
        let (Some(lock), Some(staging_path), Some(path), None, None) = (
            &sibling_lock,
            locate_sibling(".hb2bt-unfinished"),
            canonical.local_path(),
            self.job.shard,
            output_directory.stat()?,
        ) else {
            let lock = DirectoryLock::acquire(lock_request, self.job)?;
            return (self.create_protocol(output_directory, &lock, &lock_request)).run(write);
        };

        let protocol = self.create_protocol(&staging_path.as_path().into(), lock, &lock_request);
        let notes = protocol.run(write);
        // `remove_empty_directory` fails if the abort left any file.
        let notes = notes.inspect_err(|_| drop(protocol.directory.remove_empty_directory()))?;
        lock.check_held()?;
        std::fs::rename(&staging_path, path).map_err(|error| {
            let message = format!(
                "{error}; the complete output is in {}",
                staging_path.display()
            );
            Error::from_file(output_directory, message)
        })?;
        Ok(notes)
    }

    fn create_protocol<'a>(
        &'a self,
        directory: &Location,
        lock: &'a DirectoryLock,
        lock_request: &'a LockRequest<'a>,
    ) -> CommitProtocol<'a> {
        CommitProtocol {
            directory: lock.guard_location(directory),
            output_directory: self.output_directory,
            lock,
            lock_request,
            markers: JobMarkers::new(self.job_fingerprint, &self.source.metadata().label),
            source: self.source,
            layout: &self.layout,
            overwrite: self.overwrite,
            job: self.job,
        }
    }
}
