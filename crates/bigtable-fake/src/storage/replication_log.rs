//! The writes to a table that the second cluster has not applied yet.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::row::Row;

struct PendingWrite {
    write_time: Instant,
    key: Bytes,
    /// The row before the write, or `None` if it did not exist.
    previous_row: Option<Arc<Row>>,
}

/// An undo log: the second cluster's rows are the first cluster's without the pending writes.
#[derive(Default)]
pub(crate) struct ReplicationLog {
    pending_writes: VecDeque<PendingWrite>,
    replicated_count: u64,
}

impl ReplicationLog {
    pub fn record_write(&mut self, key: Bytes, previous_row: Option<Arc<Row>>) {
        self.pending_writes.push_back(PendingWrite {
            write_time: Instant::now(),
            key,
            previous_row,
        });
    }

    /// The number of recorded writes, which serves as a consistency token.
    pub fn write_count(&self) -> u64 {
        self.replicated_count + self.pending_writes.len() as u64
    }

    /// Applies the writes that are at least `lag` old, and returns the total number applied.
    pub fn replicate_writes(&mut self, lag: Duration) -> u64 {
        let is_due = |write: &mut PendingWrite| write.write_time.elapsed() >= lag;
        while self.pending_writes.pop_front_if(is_due).is_some() {
            self.replicated_count += 1;
        }
        self.replicated_count
    }

    pub fn undo_pending_writes(&self, rows: &mut BTreeMap<Bytes, Arc<Row>>) {
        for write in self.pending_writes.iter().rev() {
            match &write.previous_row {
                Some(row) => rows.insert(write.key.clone(), row.clone()),
                None => rows.remove(&write.key),
            };
        }
    }
}
