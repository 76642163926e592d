//! Finds the rejected cells of a base snapshot in the table, where a rejects file may have put them.

use bigtable_sink::Table;
use hb2bt_core::{DiffCell, Result};

use crate::bigtable::reject_reason::is_loadable;
use crate::bigtable::timestamp_mapping::{could_map_to, is_in_range};
use crate::sink::row_lookup::{RowLookup, digest_value};

pub(super) struct LoadedRejects<'a> {
    lookup: RowLookup<'a>,
    /// The timestamps of the current column's stored versions that are already matched.
    matched_micros: Vec<i64>,
}

impl<'a> LoadedRejects<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self {
            lookup: RowLookup::new(table),
            matched_micros: Vec::new(),
        }
    }

    #[inline]
    pub fn begin_column(&mut self) {
        self.matched_micros.clear();
    }

    /// Returns the timestamp at which the table holds `cell`, if it does. A rejected cell with an
    /// out-of-range timestamp is recognised under any mapping. Each stored version matches once.
    pub fn find_in_table(&mut self, cell: &DiffCell<'_>) -> Result<Option<i64>> {
        if cell.rejection.is_some_and(|reason| !is_loadable(reason)) {
            return Ok(None);
        }
        let digest = digest_value(cell.value);
        let is_same_time =
            |micros: i64| match cell.rejection.is_none() || is_in_range(cell.source_timestamp) {
                true => cell.micros == micros.into(),
                false => could_map_to(cell.source_timestamp, micros),
            };
        let mut versions = self
            .lookup
            .get_versions(cell.row, cell.family, cell.qualifier)?
            .iter();
        let found = versions.find(|version| {
            version.digest == digest
                && is_same_time(version.micros)
                && !self.matched_micros.contains(&version.micros)
        });
        Ok(found.map(|version| *self.matched_micros.push_mut(version.micros)))
    }
}
