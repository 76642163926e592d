//! The cells of one row. They are stored in a B-tree, so a write takes logarithmic time in the
//! number of cells.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;

use super::gc_rule::FamilyRules;

/// The values of one family, sorted by qualifier and then by descending timestamp.
type Columns = BTreeMap<(Bytes, Reverse<i64>), Bytes>;

/// The cells of one row, by family. Invariant: no family is empty.
#[derive(Clone, Default)]
pub struct Row(BTreeMap<String, Columns>);

#[derive(Clone, Copy)]
pub struct CellRef<'a> {
    pub family: &'a str,
    pub qualifier: &'a Bytes,
    pub timestamp: i64,
    pub value: &'a Bytes,
}

impl CellRef<'_> {
    pub fn size(&self) -> usize {
        self.qualifier.len() + self.value.len()
    }

    /// Compares two cells in the order of [`Row::cells_in_response_order`].
    pub fn cmp_response_order(&self, other: &Self) -> std::cmp::Ordering {
        (other.family, self.qualifier, other.timestamp).cmp(&(
            self.family,
            other.qualifier,
            self.timestamp,
        ))
    }
}

fn iter_family_cells<'a>(
    (family, columns): (&'a String, &'a Columns),
) -> impl Iterator<Item = CellRef<'a>> {
    columns
        .iter()
        .map(|((qualifier, timestamp), value)| CellRef {
            family,
            qualifier,
            timestamp: timestamp.0,
            value,
        })
}

impl Row {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cell_count(&self) -> usize {
        self.0.values().map(Columns::len).sum()
    }

    pub fn cells(&self) -> impl Iterator<Item = CellRef<'_>> {
        self.0.iter().flat_map(iter_family_cells)
    }

    /// Iterates over the cells with families in descending order. The service does not guarantee an
    /// order of families, and this order detects a client that assumes ascending order.
    pub fn cells_in_response_order(&self) -> impl Iterator<Item = CellRef<'_>> {
        self.0.iter().rev().flat_map(iter_family_cells)
    }

    pub fn set_cell(&mut self, family: String, qualifier: Bytes, timestamp: i64, value: Bytes) {
        let columns = self.0.entry(family).or_default();
        columns.insert((qualifier, Reverse(timestamp)), value);
    }

    /// Deletes the versions of a column whose timestamps are in `timestamps`, and returns their
    /// count.
    pub fn delete_versions(
        &mut self,
        family: &str,
        qualifier: &Bytes,
        timestamps: RangeInclusive<i64>,
    ) -> usize {
        let Some(columns) = self.0.get_mut(family) else {
            return 0;
        };
        let key = |timestamp: &i64| (qualifier.clone(), Reverse(*timestamp));
        let deleted_count = columns
            .extract_if(key(timestamps.end())..=key(timestamps.start()), |_, _| true)
            .count();
        if columns.is_empty() {
            self.0.remove(family);
        }
        deleted_count
    }

    pub fn delete_family(&mut self, family: &str) {
        self.0.remove(family);
    }

    pub fn collect_garbage(&mut self, rules: &FamilyRules, since_epoch: Duration) {
        self.0.retain(|family, columns| {
            let (mut previous_qualifier, mut newer_version_count) = (None, 0);
            columns.retain(|(qualifier, timestamp), _| {
                let is_same_column =
                    previous_qualifier.replace(qualifier.clone()).as_ref() == Some(qualifier);
                newer_version_count = if is_same_column {
                    newer_version_count + 1
                } else {
                    0
                };
                let age = since_epoch.saturating_sub(Duration::from_micros(timestamp.0 as u64));
                !rules[family].is_gc_eligible(newer_version_count, age)
            });
            !columns.is_empty()
        });
    }
}
