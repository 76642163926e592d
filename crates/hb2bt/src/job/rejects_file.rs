//! Concatenates a finished job's staged rejects into its rejects file.

use std::io::{self, Write};

use hb2bt_core::stored_format::read_prefix;
use hb2bt_core::{Error, JobPlan, Location, Result, Shard};

use crate::format::rejects::{FORMAT, RejectsHeader, read_header};
use crate::sink::reject_writer::OWNER_ONLY;

/// The location of a job's rejects file.
#[derive(Clone, Debug)]
pub enum RejectsLocation {
    /// This file. A shard inserts `-I-of-N` before the extension.
    File(Location),
    /// A file in this directory, named after the job and the shard.
    Directory(Location),
}

pub(super) struct RejectsFile {
    location: Location,
    job_fingerprint: String,
}

impl RejectsFile {
    /// Fails if the location holds anything other than this job's own rejects. Those include the
    /// rejects that release 0.1.0 wrote under `legacy_fingerprint`.
    pub fn new(
        location: &RejectsLocation,
        job_fingerprint: &str,
        legacy_fingerprint: Option<&str>,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let file = match location {
            RejectsLocation::File(file) => file.clone(),
            RejectsLocation::Directory(it) => {
                it.join(&format!("rejects-{job_fingerprint:.12}.jsonl"))
            }
        };
        let location = Shard::add_file_suffix(shard, &file);
        let is_own = |header: RejectsHeader| {
            [Some(job_fingerprint), legacy_fingerprint].contains(&Some(&header.job_fingerprint))
        };
        if read_prefix(&location)?.is_some_and(|prefix| !prefix.is_empty())
            && !read_header(&location).is_ok_and(|header| header.is_some_and(is_own))
        {
            let message = "the file exists, and is not this job's rejects file; move it, or pass another name to --rejects";
            return Err(Error::from_file(location, message));
        }
        Ok(Self {
            location,
            job_fingerprint: job_fingerprint.to_owned(),
        })
    }

    /// Writes the cells that the checkpoints of `plan` have staged, and returns the file's location.
    /// Without such cells, it removes the file of a previous run and returns `None`.
    pub fn write(self, plan: &JobPlan) -> Result<Option<String>> {
        let checkpoints = || plan.tables.iter().map(|table| table.checkpoint.lock());
        let cell_count = checkpoints().map(|it| it.counts().set_aside.total()).sum();
        if cell_count == 0 {
            if read_header(&self.location)?.is_some() {
                self.location.remove()?;
            }
            return Ok(None);
        }
        let header = FORMAT.encode(&RejectsHeader {
            job_fingerprint: self.job_fingerprint,
            cell_count,
            is_undo: false,
        });
        let mut file = self.location.create(OWNER_ONLY)?;
        file.write_all(header.as_bytes()).map_err(Error::Output)?;
        for staged_file in checkpoints().flat_map(|it| it.list_staged_files()) {
            let Some(entry) = staged_file.stat()? else {
                return Err(Error::from_file(
                    staged_file,
                    "the file is missing; run the same command again",
                ));
            };
            io::copy(&mut staged_file.reader(0..entry.size, 1 << 20), &mut file)
                .map_err(Error::Output)?;
        }
        file.commit()?;
        Ok(Some(self.location.to_string()))
    }
}
