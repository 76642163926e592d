//! The mutable data of a table: its column families and rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use super::gc_rule::FamilyRules;
use super::replication_log::ReplicationLog;
use super::row::Row;

/// The families and rows of a table. Invariants: no row is empty, and the family of every cell
/// exists.
///
/// Rows are copy-on-write, so a read has a consistent row without holding the table's lock.
#[derive(Default)]
pub(crate) struct TableData {
    pub families: FamilyRules,
    pub rows: BTreeMap<Bytes, Arc<Row>>,
    /// The families that have an aggregate type.
    pub aggregate_families: BTreeSet<String>,
    pub has_row_key_schema: bool,
    pub replication_log: ReplicationLog,
}

impl TableData {
    pub fn cell_count(&self) -> usize {
        self.rows.values().map(|row| row.cell_count()).sum()
    }

    pub fn edit_row<T>(&mut self, key: Bytes, edit: impl FnOnce(&mut Row) -> T) -> T {
        let row = Arc::make_mut(self.rows.entry(key.clone()).or_default());
        let result = edit(row);
        if row.is_empty() {
            self.rows.remove(&key);
        }
        result
    }

    pub fn edit_all_rows(&mut self, edit: impl Fn(&mut Row, &FamilyRules)) {
        self.rows.retain(|_, row| {
            edit(Arc::make_mut(row), &self.families);
            !row.is_empty()
        });
    }

    /// Deletes the cells that are eligible for garbage collection at `now`, and returns their
    /// count.
    pub fn collect_garbage(&mut self, now: SystemTime) -> usize {
        let since_epoch = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        let initial_cell_count = self.cell_count();
        self.edit_all_rows(|row, rules| row.collect_garbage(rules, since_epoch));
        initial_cell_count - self.cell_count()
    }
}
