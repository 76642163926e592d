//! The protocol that acquires a lock.
//!
//! A run creates a uniquely named file in the lock directory, and then lists the directory. Of two
//! concurrent runs, at least one therefore sees the other, and withdraws its file. A file's name
//! contains its job and its shard, so the shards of one job do not read each other's files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hb2bt_storage::{Entry, Location};

use super::file_lock::{FileLock, check_locked_or_remove};
use super::holder::{FORMAT, LockHolder};
use super::lease::{LEASE_DURATION, Lease};
use crate::{Error, Job, Result, Shard, bail, compute_fingerprint};

const LOCAL_POLL_INTERVAL: Duration = Duration::from_millis(20);
const REMOTE_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The maximum wait for a local process that has created its file and not yet confirmed it.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(10);

/// The parameters of [`DirectoryLock::acquire`].
#[derive(Clone, Copy)]
pub struct LockRequest<'a> {
    /// The directory for the lock files, which contains nothing else.
    pub directory: &'a Location,
    /// The name of the locked resource in messages, such as `table "orders"`.
    pub resource: &'a str,
    /// The command of this run, such as `import`.
    pub command: &'a str,
    /// Identifies a job whose distinct shards hold the lock together. With `None`, or in a job
    /// that has no shard, the lock is exclusive.
    pub shared_by_job: Option<&'a str>,
    /// Whether to wait for a running holder instead of failing.
    pub waits: bool,
}

/// An advisory lock, which is released on drop and taken over after its process has died.
///
/// On a local disk it is a kernel file lock. In remote storage it is a lease, whose loss aborts
/// the job.
pub struct DirectoryLock {
    file: Location,
    claim: Claim,
    lost_message: Arc<str>,
}

enum Claim {
    Local(FileLock),
    Remote(Lease),
}

/// The lock file of a conflicting run that may be alive.
struct Conflict {
    file: Location,
    /// The time until a lease expires, or until an unconfirmed local file counts as held.
    timeout: Duration,
}

impl DirectoryLock {
    /// Acquires the lock. Fails with [`Error::FailedPrecondition`], naming the holder, if a
    /// conflicting run is alive. Waits for the lease of a run that has stopped renewing it.
    pub fn acquire(request: LockRequest<'_>, job: &Job) -> Result<Self> {
        let holder = LockHolder::from_current_process(request.command, job);
        let scope = LockScope::new(request.shared_by_job, job.shard);
        loop {
            job.progress.check_cancelled()?;
            let name = format!("{}{:016x}.json", scope.name_prefix, fastrand::u64(..));
            let mut lock = Self::create(request.directory.join(&name), &request, &holder, job)?;
            let entries = request.directory.list()?;
            // A conflicting run removes a local file that it finds before the file is locked.
            let Some(own_entry) = entries.iter().find(|entry| entry.name == name) else {
                continue;
            };
            let Some(conflict) = find_conflict(request.directory, &entries, own_entry, &scope)?
            else {
                lock.confirm(holder)?;
                return Ok(lock);
            };
            drop(lock);
            if let Some(other) = wait_for_holder(&conflict, &request, job)? {
                bail!(
                    FailedPrecondition,
                    "{} is locked by {other}; wait for that run to end, or stop it. The lock file is {}",
                    request.resource,
                    conflict.file
                );
            }
            // Random backoff separates two runs that both withdrew.
            std::thread::sleep(get_poll_interval(request.directory).mul_f64(fastrand::f64()));
        }
    }

    fn create(
        file: Location,
        request: &LockRequest<'_>,
        holder: &LockHolder,
        job: &Job,
    ) -> Result<Self> {
        let claim = match file.local_path() {
            Some(path) => Claim::Local(FileLock::create(path).map_err(|error| {
                Error::from_file(request.directory, format!("cannot create a lock: {error}"))
            })?),
            None => Claim::Remote(Lease::create(&file, holder, job)?),
        };
        let lost_message = format!(
            "this run lost its lock on {}, because {file} was deleted or not renewed in time; \
             run the command again unless another run has replaced this one",
            request.resource
        );
        Ok(Self {
            file,
            claim,
            lost_message: lost_message.into(),
        })
    }

    fn confirm(&mut self, holder: LockHolder) -> Result<()> {
        match &mut self.claim {
            Claim::Local(lock) => (lock.confirm(&FORMAT.encode(&holder)))
                .map_err(|error| Error::from_file(&self.file, error)),
            Claim::Remote(lease) => lease.start_renewal(holder, self.lost_message.to_string()),
        }
    }

    /// Returns `location`, such that modifying it or its descendants fails once the lock is lost.
    pub fn guard_location(&self, location: &Location) -> Location {
        let (is_held, message) = (self.create_predicate(), self.lost_message.clone());
        location.with_write_guard(move || is_held().ok_or_else(|| message.to_string()))
    }

    /// Fails if the lock is lost. Unlike a guarded location, this call detects the deletion of a
    /// remote lock file without waiting for the next renewal.
    pub fn check_held(&self) -> Result<()> {
        if let Claim::Remote(lease) = &self.claim {
            lease.state.check_file_exists()?;
        }
        if !self.create_predicate()() {
            bail!(FailedPrecondition, "{}", self.lost_message);
        }
        Ok(())
    }

    fn create_predicate(&self) -> Box<dyn Fn() -> bool + Send + Sync> {
        match &self.claim {
            Claim::Local(_) => {
                let file = self.file.clone();
                Box::new(move || file.stat().is_ok_and(|entry| entry.is_some()))
            }
            Claim::Remote(lease) => {
                let state = lease.state.clone();
                Box::new(move || state.is_valid())
            }
        }
    }
}

/// The part of the resource that a run locks, as encoded in the name of its lock file:
/// `_exclusive-NONCE.json` or `_JOB-I-NONCE.json`. Hadoop ignores names that start with `_`.
struct LockScope {
    name_prefix: String,
    /// This run's shard, and the name prefix of all shards of its job.
    shared: Option<(Shard, String)>,
}

impl LockScope {
    fn new(shared_by_job: Option<&str>, shard: Option<Shard>) -> Self {
        let shared = shard.zip(shared_by_job).map(|(shard, job)| {
            let job = compute_fingerprint([job, &shard.count().to_string()]);
            (shard, format!("_{job:.12}-"))
        });
        let name_prefix = match &shared {
            Some((shard, job_prefix)) => format!("{job_prefix}{}-", shard.index()),
            None => "_exclusive-".to_owned(),
        };
        Self {
            name_prefix,
            shared,
        }
    }

    fn conflicts_with(&self, name: &str) -> bool {
        let is_same_job = (self.shared.iter()).any(|(_, job_prefix)| name.starts_with(job_prefix));
        name.starts_with('_') && (!is_same_job || name.starts_with(&self.name_prefix))
    }

    /// Whether this run removes the expired file `name`, which has `index` in the listing. Shards
    /// divide that work, which would otherwise be quadratic.
    fn should_remove(&self, index: usize, name: &str) -> bool {
        name.starts_with(&self.name_prefix)
            || (self.shared.iter()).all(|(shard, _)| index % shard.count() == shard.index())
    }
}

fn get_poll_interval(location: &Location) -> Duration {
    match location.is_remote() {
        true => REMOTE_POLL_INTERVAL,
        false => LOCAL_POLL_INTERVAL,
    }
}

/// Returns the most recently written of the conflicting `entries` that may have a live holder, and
/// removes the files of dead holders. The time of `own_entry` is the storage system's current time.
fn find_conflict(
    directory: &Location,
    entries: &[Entry],
    own_entry: &Entry,
    scope: &LockScope,
) -> Result<Option<Conflict>> {
    let mut candidates = Vec::from_iter(entries.iter().enumerate());
    candidates.retain(|(_, it)| it.name != own_entry.name && scope.conflicts_with(&it.name));
    candidates.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.modified));
    for (index, entry) in candidates {
        let file = directory.join(&entry.name);
        if let Some(path) = file.local_path() {
            if check_locked_or_remove(path).map_err(|error| Error::from_file(&file, error))? {
                let timeout = CONFIRMATION_TIMEOUT;
                return Ok(Some(Conflict { file, timeout }));
            }
            continue;
        }
        let age = (own_entry.modified.duration_since(entry.modified)).unwrap_or_default();
        match LEASE_DURATION.checked_sub(age) {
            Some(timeout) => match FORMAT.load::<LockHolder>(&file)? {
                Some(holder) if holder.process.has_exited() => file.remove()?,
                Some(_) => return Ok(Some(Conflict { file, timeout })),
                None => {}
            },
            None if scope.should_remove(index, &entry.name) => file.remove()?,
            None => {}
        }
    }
    Ok(None)
}

/// Waits until the holder of `conflict` proves to be alive, and returns its description. Returns
/// `None` if the lock may have become available.
fn wait_for_holder(
    Conflict { file, timeout }: &Conflict,
    request: &LockRequest<'_>,
    job: &Job,
) -> Result<Option<String>> {
    let (deadline, mut initial_renewal_count) = (Instant::now() + *timeout, None);
    loop {
        let holder = match FORMAT.load::<LockHolder>(file) {
            Ok(None) => return Ok(None),
            Ok(holder) => holder,
            // A local file is empty until its process has acquired the lock.
            Err(Error::File { .. }) if !file.is_remote() => None,
            Err(error) => return Err(error),
        };
        let has_timed_out = Instant::now() >= deadline;
        let live_holder = match holder {
            Some(holder) if !file.is_remote() => Some(holder.to_string()),
            Some(holder) => {
                let initial_count = *initial_renewal_count.get_or_insert_with(|| {
                    tracing::info!(
                        "Waiting up to {} seconds for the lock of {holder} on {} to expire.",
                        timeout.as_secs() + 1,
                        request.resource
                    );
                    holder.renewal_count
                });
                (holder.renewal_count != initial_count).then(|| holder.to_string())
            }
            None => has_timed_out.then(|| "an unidentified process".to_owned()),
        };
        if live_holder.is_some() || has_timed_out {
            return Ok(live_holder.filter(|_| !request.waits));
        }
        std::thread::sleep(get_poll_interval(file));
        job.progress.check_cancelled()?;
    }
}
