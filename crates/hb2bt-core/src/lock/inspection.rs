//! Lists the holders of a lock without acquiring it or changing a file.

use std::fs::{File, TryLockError};
use std::time::{Duration, UNIX_EPOCH};

use hb2bt_storage::{Entry, Location};

use super::holder::{FORMAT, LockHolder};
use super::lease::LEASE_DURATION;
use crate::{Clock, Error, Result, map_io};

/// Lists the live holders of the lock whose files are in `directory`.
pub fn list_lock_holders(directory: &Location, clock: &dyn Clock) -> Result<Vec<LockHolder>> {
    let now = UNIX_EPOCH + Duration::from_millis(clock.now_millis().max(0) as u64);
    let is_held = |entry: &Entry| match directory.join(&entry.name).local_path() {
        Some(path) => File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))),
        None => now.duration_since(entry.modified).unwrap_or_default() < LEASE_DURATION,
    };
    let mut entries = directory.list()?;
    // A local file is empty, and not yet locked, while its process is acquiring the lock.
    entries.retain(|entry| entry.name.starts_with('_') && entry.size > 0 && is_held(entry));
    let holders = map_io(&entries, directory.is_remote(), |entry| {
        match FORMAT.load::<LockHolder>(&directory.join(&entry.name)) {
            Err(Error::File { .. }) => Ok(None),
            result => result,
        }
    })?;
    Ok((holders.into_iter().flatten())
        .filter(|holder| !holder.process.has_exited())
        .collect())
}
