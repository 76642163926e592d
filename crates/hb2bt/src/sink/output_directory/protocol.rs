//! The commit protocol of a locked output directory.
//!
//! A directory with an earlier output keeps it until the job has written all of its files into a
//! hidden staging directory. Any other directory is written directly. Whenever the visible files are
//! not one whole output, the directory has an incomplete marker and no commit file.
//!
//! Every run of a shard writes the same files, and replaces each one atomically, so a shard can be
//! retried at any time.

use hb2bt_core::{
    DirectoryLock, Error, Job, Location, LockRequest, Result, Shard, TableProvider, map_io,
};

use super::files::OVERWRITE;
use super::listing::{DirectoryListing, OutputLayout};
use super::markers::{
    JobMarkers, PUBLISH_LOCK_DIRECTORY, STAGING_PREFIX, is_marker, list_visible_names,
};
use crate::format::job_output::INCOMPLETE_MARKER_PREFIX;

pub(super) const NOT_EMPTY_MESSAGE: &str = "the output directory exists and is not empty; choose a new \
     directory, or pass --overwrite to replace an earlier output";
const OTHER_JOB_MESSAGE: &str = "the output directory contains the unfinished output of a job with \
     another source or other flags; give all shards the same source and flags, or pass --overwrite \
     if that job has ended";

#[derive(Clone, Copy, PartialEq)]
enum WriteMode {
    /// The directory has no output to preserve.
    Direct,
    /// The directory has an earlier output, which the staged files replace.
    Staged,
    /// The directory has this sharded job's complete output, and stays committed while a shard
    /// replaces its files with equal ones.
    Repeated,
}

pub(super) struct CommitProtocol<'a> {
    /// The directory to commit, guarded by `lock`.
    pub directory: Location,
    /// The final location of `directory`, for messages.
    pub output_directory: &'a Location,
    pub lock: &'a DirectoryLock,
    pub lock_request: &'a LockRequest<'a>,
    pub markers: JobMarkers,
    pub source: &'a dyn TableProvider,
    pub layout: &'a OutputLayout<'a>,
    pub overwrite: bool,
    pub job: &'a Job,
}

impl CommitProtocol<'_> {
    /// Calls `write` with the working directory, and commits the output. Returns report notes.
    pub fn run(&self, write: impl FnOnce(&Location) -> Result<u64>) -> Result<Vec<String>> {
        let listing = self.list_directory(&self.directory)?;
        let mode = self.select_write_mode(&listing)?;
        listing.check_conflicts()?;
        let mut notes = Vec::from_iter(listing.describe_unrelated_files(self.output_directory));
        match (self.job.shard, mode) {
            (Some(shard), _) => notes.extend(self.write_shard(shard, mode, write)?),
            (None, WriteMode::Staged) => self.write_staged(write)?,
            (None, _) => self.write_directly(&listing, write)?,
        }
        Ok(notes)
    }

    /// Fails if the job may not write to the directory. `listing` must precede this call, so that
    /// every file of a concurrent shard in it implies a marker that this call finds.
    fn select_write_mode(&self, listing: &DirectoryListing<'_>) -> Result<WriteMode> {
        let (directory, markers) = (&self.directory, &self.markers);
        if self.job.shard.is_some() && markers.has_incomplete_marker(&self.locate_staging())? {
            return Ok(WriteMode::Staged);
        }
        let names = list_visible_names(directory)?;
        // `names` can miss a marker that another shard wrote concurrently.
        let is_incomplete = markers.has_incomplete_marker(directory)?;
        let has_own_marker = is_incomplete || names.iter().any(|name| markers.is_own(name));
        let foreign_markers = Vec::from_iter(names.iter().filter(|name| markers.is_foreign(name)));
        if !(names.is_empty() || has_own_marker && foreign_markers.is_empty() || self.overwrite) {
            let is_incomplete = |name: &&String| name.starts_with(INCOMPLETE_MARKER_PREFIX);
            let message = match foreign_markers.iter().any(is_incomplete) {
                true => OTHER_JOB_MESSAGE,
                false => NOT_EMPTY_MESSAGE,
            };
            return Err(Error::from_file(directory, message));
        }
        let is_committed = names.iter().any(|it| it == self.layout.commit_file_name);
        Ok(match self.job.shard {
            Some(shard) if has_own_marker => {
                match is_committed && !is_incomplete && self.has_all_files(directory, shard)? {
                    true => WriteMode::Repeated,
                    false => WriteMode::Direct,
                }
            }
            _ if is_committed || listing.has_output_files() && !is_incomplete => WriteMode::Staged,
            _ => WriteMode::Direct,
        })
    }

    fn write_directly(
        &self,
        listing: &DirectoryListing<'_>,
        write: impl FnOnce(&Location) -> Result<u64>,
    ) -> Result<()> {
        self.mark_incomplete()?;
        let result = (listing.delete_stale_files())
            .and_then(|()| write(&self.directory))
            .and_then(|_| self.commit_output());
        // The job cannot be resumed, so its partial output is useless. If the abort fails, the
        // incomplete marker remains.
        result.inspect_err(|_| drop(self.abort_output()))?;
        self.remove_staging_directories()
    }

    fn write_staged(&self, write: impl FnOnce(&Location) -> Result<u64>) -> Result<()> {
        let staging = self.locate_staging();
        staging.remove_all()?;
        if let Err(error) = write(&staging) {
            if self.lock.check_held().is_ok() {
                staging.remove_all().ok();
            }
            return Err(error);
        }
        self.move_staged_files()?;
        self.commit_output()?;
        self.remove_staging_directories()
    }

    /// Returns a note on the state of the whole job.
    fn write_shard(
        &self,
        shard: Shard,
        mode: WriteMode,
        write: impl FnOnce(&Location) -> Result<u64>,
    ) -> Result<Option<String>> {
        let (markers, output_directory) = (&self.markers, self.output_directory);
        let working_directory = &match mode {
            WriteMode::Staged => self.locate_staging(),
            _ => self.directory.clone(),
        };
        match mode {
            WriteMode::Direct => self.mark_incomplete()?,
            WriteMode::Staged => markers.write_incomplete_marker(working_directory)?,
            WriteMode::Repeated => {}
        }
        // With the marker of this shard's previous run, another shard could commit the job, and
        // delete this run's temporary files as stale.
        if mode != WriteMode::Repeated {
            markers.remove_shard_marker(working_directory, shard)?;
        }
        let file_count = write(working_directory)?;
        self.lock.check_held()?;
        markers.write_shard_marker(working_directory, shard, file_count)?;
        let is_complete = match mode {
            WriteMode::Direct => self.commit_if_all_shards_finished(shard)?,
            WriteMode::Staged => self.publish_if_all_shards_finished(shard)?,
            WriteMode::Repeated => true,
        };
        if is_complete {
            return Ok(Some(format!(
                "all shards are done: {output_directory} is complete"
            )));
        }
        Ok((mode == WriteMode::Staged).then(|| {
            format!(
                "this shard's files are staged; they replace the earlier output in {output_directory} \
                 when all {} shards have finished with the same source and flags",
                shard.count()
            )
        }))
    }

    /// Whether every shard has finished, and all of their files are in `directory`. A bulk load
    /// moves the data files and leaves the shard markers.
    fn has_all_files(&self, directory: &Location, shard: Shard) -> Result<bool> {
        let finished_shards = self.markers.list_finished_shards(directory)?;
        let file_count: u64 = finished_shards.iter().map(|(_, count)| count).sum();
        Ok(finished_shards.len() >= shard.count()
            && self.list_directory(directory)?.planned_file_count == file_count)
    }

    /// Returns whether this call committed the output.
    fn commit_if_all_shards_finished(&self, shard: Shard) -> Result<bool> {
        if !self.has_all_files(&self.directory, shard)? {
            return Ok(false);
        }
        self.list_directory(&self.directory)?.delete_stale_files()?;
        match self.commit_output() {
            // Another shard finished at the same time. That shard deleted this shard's temporary
            // commit file as stale, and writes the commit file itself.
            Err(Error::Storage(error)) if error.is_not_found() => Ok(false),
            result => (result.and_then(|()| self.remove_staging_directories())).map(|()| true),
        }
    }

    /// Returns whether this call committed the output. It also completes an interrupted publication.
    fn publish_if_all_shards_finished(&self, shard: Shard) -> Result<bool> {
        let (markers, staging) = (&self.markers, &self.locate_staging());
        if markers.list_finished_shards(staging)?.len() < shard.count() {
            return Ok(false);
        }
        let request = LockRequest {
            directory: &self.output_directory.join(PUBLISH_LOCK_DIRECTORY),
            shared_by_job: None,
            waits: true,
            ..*self.lock_request
        };
        let _publish_lock = DirectoryLock::acquire(request, self.job)?;
        let finished_shards = markers.list_finished_shards(staging)?;
        // An interrupted publication has already counted the files, and moved some of them.
        if finished_shards.len() < shard.count()
            || !(markers.has_incomplete_marker(&self.directory)?
                || self.has_all_files(staging, shard)?)
        {
            return Ok(false);
        }
        self.move_staged_files()?;
        let directory = &self.directory;
        map_io(&finished_shards, directory.is_remote(), |(name, _)| {
            markers.write_marker(directory, name)
        })?;
        self.commit_if_all_shards_finished(shard)
    }

    /// Replaces the earlier output with the staged data files, and leaves the directory incomplete.
    fn move_staged_files(&self) -> Result<()> {
        let (directory, staging_name) = (&self.directory, &self.markers.staging_name);
        let paths = list_data_paths(&self.locate_staging(), "")?;
        let listing = self.list_directory(directory)?;
        listing.check_conflicts()?;
        self.mark_incomplete()?;
        listing.delete_stale_files()?;
        map_io(&paths, directory.is_remote(), |path| {
            directory.rename_descendant(&format!("{staging_name}/{path}"), path)
        })?;
        Ok(())
    }

    /// Creates the job's incomplete marker, and removes the commit file and other jobs' markers.
    fn mark_incomplete(&self) -> Result<()> {
        let directory = &self.directory;
        self.lock.check_held()?;
        self.markers.write_incomplete_marker(directory)?;
        directory.join(self.layout.commit_file_name).remove()?;
        for name in list_visible_names(directory)? {
            if self.markers.is_foreign(&name) {
                directory.join(&name).remove()?;
            }
        }
        Ok(())
    }

    /// Writes the commit file, and deletes the incomplete marker.
    fn commit_output(&self) -> Result<()> {
        self.lock.check_held()?;
        let commit_file = self.directory.join(self.layout.commit_file_name);
        commit_file.write(self.layout.commit_file_content, OVERWRITE)?;
        self.remove_incomplete_marker()
    }

    /// Deletes everything that an unsharded job wrote directly.
    fn abort_output(&self) -> Result<()> {
        self.lock.check_held()?;
        self.directory.join(self.layout.commit_file_name).remove()?;
        self.list_directory(&self.directory)?.delete_stale_files()?;
        self.remove_incomplete_marker()
    }

    fn remove_incomplete_marker(&self) -> Result<()> {
        Ok((self.directory.join(&self.markers.incomplete_name)).remove()?)
    }

    /// Removes the staging directory of this job, and those of abandoned jobs.
    fn remove_staging_directories(&self) -> Result<()> {
        for entry in self.directory.list()? {
            if entry.name.starts_with(STAGING_PREFIX) {
                self.directory.join(&entry.name).remove_all()?;
            }
        }
        Ok(())
    }

    fn locate_staging(&self) -> Location {
        self.directory.join(&self.markers.staging_name)
    }

    fn list_directory(&self, directory: &Location) -> Result<DirectoryListing<'_>> {
        DirectoryListing::read(directory, self.layout, self.source, self.job.shard)
    }
}

/// Lists the relative paths of the files under `prefix` in `root`, except markers and temporary files.
fn list_data_paths(root: &Location, prefix: &str) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in root.join(prefix).list()? {
        let path = format!("{prefix}{}", entry.name);
        if entry.is_dir {
            paths.extend(list_data_paths(root, &format!("{path}/"))?);
        } else if !entry.is_temporary() && !is_marker(&path) {
            paths.push(path);
        }
    }
    Ok(paths)
}
