//! Limits the rate at which checkpoints are saved.

use std::time::{Duration, Instant};

use crate::Result;

const LOCAL_INTERVAL: Duration = Duration::from_millis(250);
/// Cloud Storage accepts one write a second to an object.
const REMOTE_INTERVAL: Duration = Duration::from_secs(2);

/// Schedules the periodic saves of a running job's checkpoints.
pub struct CheckpointWriter {
    interval: Duration,
    next_save: Instant,
}

impl CheckpointWriter {
    /// Creates the schedule for a local or remote state directory.
    pub fn new(is_remote: bool) -> Self {
        let interval = if is_remote {
            REMOTE_INTERVAL
        } else {
            LOCAL_INTERVAL
        };
        Self {
            interval,
            next_save: Instant::now() + interval,
        }
    }

    /// The time until the next save is due.
    pub fn time_until_due(&self) -> Duration {
        self.next_save.saturating_duration_since(Instant::now())
    }

    /// Calls `save` if a save is due. Saving takes at most a fifth of the elapsed time.
    pub fn save_if_due(&mut self, save: impl FnOnce() -> Result<()>) -> Result<()> {
        let started = Instant::now();
        if started >= self.next_save {
            save()?;
            self.next_save = Instant::now() + self.interval.max(4 * started.elapsed());
        }
        Ok(())
    }
}
