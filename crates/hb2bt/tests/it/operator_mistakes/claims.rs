//! What a step that exits with status 0 claims about the table, in terms of HBase's scans.

use hb2bt::{RowRange, TimestampMapping};

use super::cells::{Cells, Column, TableState, Version};
use super::chains::{CHAINS, SnapshotId};

/// Bigtable's maximum timestamp.
const MAX_MILLIS: i64 = i64::MAX / 1000;

pub fn is_out_of_range(version: &Version) -> bool {
    version.millis > MAX_MILLIS
}

/// Whether `stored` is `source`, under `mapping` or, if that is `None`, under any mapping.
pub fn is_copy_of(stored: &Version, source: &Version, mapping: Option<TimestampMapping>) -> bool {
    let is_nanos = stored.millis == source.millis / 1_000_000;
    let is_keep_order = stored.millis > MAX_MILLIS - 100;
    stored.value == source.value
        && match mapping {
            _ if !is_out_of_range(source) => stored.millis == source.millis,
            Some(TimestampMapping::Nanos) => is_nanos,
            Some(_) => is_keep_order,
            None => is_nanos || is_keep_order,
        }
}

/// Whether `stored` is a copy of one of the versions that `source` has in `column`.
pub fn is_in_source(source: &Cells, column: &Column, stored: &Version) -> bool {
    source
        .get_versions(column)
        .iter()
        .any(|version| is_copy_of(stored, version, None))
}

/// The claim that a part of the table equals a snapshot.
#[derive(Clone)]
pub struct Claim {
    pub snapshot: SnapshotId,
    pub rows: RowRange,
    /// The families that the claim covers, or `None` for all families of the table.
    pub families: Option<Vec<String>>,
    pub mapping: Option<TimestampMapping>,
    /// Whether the operator has loaded another HBase table too, whose cells are no differences.
    pub has_other_source: bool,
}

impl Claim {
    pub fn covers(&self, column: &Column) -> bool {
        self.rows.contains(column.row.as_bytes())
            && (self.families.as_ref()).is_none_or(|names| names.contains(&column.family))
    }

    /// Asserts that each column equals the snapshot's in one of `states`, after garbage collection.
    pub fn assert_equal(&self, states: &[&TableState]) {
        let source = &self.snapshot.get_snapshot().cells;
        let columns = states
            .iter()
            .flat_map(|state| state.cells.0.keys())
            .chain(source.0.keys());
        for column in columns.filter(|column| self.covers(column)) {
            let expected = source.get_versions(column);
            assert!(
                states
                    .iter()
                    .any(|state| self.is_column_equal(state, column, expected)),
                "{column:?} has {:?}, and HBase has {expected:?}",
                states[0].cells.get_versions(column)
            );
        }
    }

    fn is_column_equal(&self, state: &TableState, column: &Column, expected: &[Version]) -> bool {
        // No job can tell the cells of a second source from those that an application wrote.
        let is_compared = |version: &&Version| {
            !self.has_other_source
                || CHAINS[self.snapshot.chain]
                    .iter()
                    .any(|it| is_in_source(&it.cells, column, version))
        };
        let versions = match self.has_other_source {
            true => state.cells.get_versions(column),
            false => state.get_live_versions(column),
        };
        let max_count = state.max_versions.get(&column.family).copied().unwrap_or(0);
        let actual = Vec::from_iter(versions.iter().filter(is_compared).take(max_count));
        actual.len() == expected.len()
            && actual
                .iter()
                .zip(expected)
                .all(|(stored, source)| is_copy_of(stored, source, self.mapping))
    }

    /// Asserts that `state` has each cell of `source`, unless newer versions make it garbage.
    pub fn assert_contains(&self, source: &Cells, state: &TableState) {
        for (column, expected) in source.iter().filter(|(column, _)| self.covers(column)) {
            let actual = state.cells.get_versions(column);
            let newer_count = actual
                .iter()
                .filter(|stored| stored.millis > expected.millis)
                .count();
            assert!(
                actual
                    .iter()
                    .any(|stored| is_copy_of(stored, expected, self.mapping))
                    || state
                        .max_versions
                        .get(&column.family)
                        .is_some_and(|&max| newer_count >= max),
                "{column:?} has {actual:?}, without {expected:?}"
            );
        }
    }
}
