//! A lock file in remote storage, which expires unless its holder rewrites it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hb2bt_storage::{Location, WriteOptions};
use parking_lot::{Condvar, Mutex};

use super::holder::{FORMAT, LockHolder};
use crate::{Error, Job, Result};

/// The age, by the storage system's clock, at which other runs ignore a lock file.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(60);
/// The time after the start of a renewal at which the holder stops. The rest of `LEASE_DURATION`
/// lets its requests in flight complete.
const HOLDER_TIMEOUT: Duration = Duration::from_secs(45);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// A lock file that is renewed until this value is dropped.
pub(super) struct Lease {
    pub state: Arc<LeaseState>,
    threads: Vec<JoinHandle<()>>,
}

pub(super) struct LeaseState {
    file: Location,
    job: Job,
    /// The start of the last successful write. `None` once the lease is lost.
    renewed_at: Mutex<Option<RenewalTime>>,
    is_released: Mutex<bool>,
    release_signal: Condvar,
}

/// The wall clock advances while the machine sleeps, and the monotonic clock cannot be set back.
#[derive(Clone, Copy)]
struct RenewalTime {
    monotonic: Instant,
    wall_millis: i64,
}

impl RenewalTime {
    fn now(job: &Job) -> Self {
        Self {
            monotonic: Instant::now(),
            wall_millis: job.clock.now_millis(),
        }
    }
}

impl Lease {
    /// Writes `file`, without renewing it yet.
    pub fn create(file: &Location, holder: &LockHolder, job: &Job) -> Result<Self> {
        let state = Arc::new(LeaseState {
            file: file.clone(),
            job: job.clone(),
            renewed_at: Mutex::new(Some(RenewalTime::now(job))),
            is_released: Mutex::new(false),
            release_signal: Condvar::new(),
        });
        state.write_file(holder)?;
        let threads = Vec::new();
        Ok(Self { state, threads })
    }

    /// Starts the heartbeat. If the lease is lost, the job is aborted with `lost_message`.
    pub fn start_renewal(&mut self, mut holder: LockHolder, lost_message: String) -> Result<()> {
        self.spawn_thread(move |state| {
            while state.wait_unless_released(RENEWAL_INTERVAL) && state.is_valid() {
                holder.renewal_count += 1;
                if let Err(error) = state.renew(&holder) {
                    tracing::warn!("Cannot renew a lock: {error}");
                }
            }
        })?;
        // A renewal can block for longer than the lease, so another thread detects the expiry.
        self.spawn_thread(move |state| {
            while state.wait_unless_released(EXPIRY_CHECK_INTERVAL) {
                if !state.is_valid() {
                    return state.job.progress.abort(lost_message);
                }
            }
        })
    }

    fn spawn_thread(&mut self, run: impl FnOnce(&LeaseState) + Send + 'static) -> Result<()> {
        let state = self.state.clone();
        let thread = thread::Builder::new().spawn(move || run(&state));
        let thread = thread.map_err(|error| Error::from_file(&self.state.file, error))?;
        self.threads.push(thread);
        Ok(())
    }
}

impl LeaseState {
    /// Whether no other run can have taken over the lock. A lost lease never becomes valid again.
    pub fn is_valid(&self) -> bool {
        let mut renewed_at = self.renewed_at.lock();
        renewed_at.take_if(|time| {
            let wall_age_millis = self.job.clock.now_millis() - time.wall_millis;
            time.monotonic.elapsed() >= HOLDER_TIMEOUT
                || wall_age_millis >= HOLDER_TIMEOUT.as_millis() as i64
        });
        renewed_at.is_some()
    }

    /// Marks the lease as lost if its file has been deleted.
    pub fn check_file_exists(&self) -> Result<()> {
        if self.file.stat()?.is_none() {
            *self.renewed_at.lock() = None;
        }
        Ok(())
    }

    fn renew(&self, holder: &LockHolder) -> Result<()> {
        let started = RenewalTime::now(&self.job);
        self.check_file_exists()?;
        if self.is_valid() {
            self.write_file(holder)?;
        }
        // A write that completes after the expiry may have followed a takeover.
        if self.is_valid()
            && let Some(renewed_at) = &mut *self.renewed_at.lock()
        {
            *renewed_at = started;
        }
        Ok(())
    }

    fn write_file(&self, holder: &LockHolder) -> Result<()> {
        let options = WriteOptions {
            overwrite: true,
            private: false,
        };
        Ok(self.file.write(FORMAT.encode(holder).as_bytes(), options)?)
    }

    /// Waits for `timeout`. Returns false as soon as the lease is released.
    fn wait_unless_released(&self, timeout: Duration) -> bool {
        let mut is_released = self.is_released.lock();
        (self.release_signal).wait_while_for(&mut is_released, |it| !*it, timeout);
        !*is_released
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.state.is_released.lock() = true;
        self.state.release_signal.notify_all();
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
        *self.state.renewed_at.lock() = None;
        // No other run uses this file name. If the removal fails, the lease expires.
        if self.state.file.remove().is_ok()
            && let Some(directory) = self.state.file.parent()
        {
            directory.remove_empty_directory().ok();
        }
    }
}
