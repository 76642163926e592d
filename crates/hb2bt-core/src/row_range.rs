//! Ranges of row keys, and sets of ranges.

use std::collections::BTreeMap;
use std::fmt;

use hfile_parse::escape::escaped;
use serde::{Deserialize, Serialize};

use crate::stored_format::escaped_bytes;

/// The rows from `start` (inclusive) to `stop` (exclusive). The default is all rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RowRange {
    /// The first row key. Empty means unbounded.
    pub start: Vec<u8>,
    /// The first row key after the range. Empty means unbounded.
    pub stop: Vec<u8>,
}

impl RowRange {
    /// Creates the range from `start` to `stop`, either of which may be empty.
    pub fn new(start: impl Into<Vec<u8>>, stop: impl Into<Vec<u8>>) -> Self {
        Self {
            start: start.into(),
            stop: stop.into(),
        }
    }

    /// Creates the range from `first` to `last`, both inclusive.
    pub fn inclusive(first: &[u8], last: &[u8]) -> Self {
        Self::new(first, [last, &[0]].concat())
    }

    /// Whether the range contains no row key.
    pub fn is_empty(&self) -> bool {
        self.ends_before(&self.start)
    }

    /// Whether `row` is at or after `stop`.
    #[inline]
    pub fn ends_before(&self, row: &[u8]) -> bool {
        !self.stop.is_empty() && &self.stop[..] <= row
    }

    /// Whether `row` is in the range.
    pub fn contains(&self, row: &[u8]) -> bool {
        &self.start[..] <= row && !self.ends_before(row)
    }

    /// Returns the intersection with `other`, or `None` if it is empty.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let stop = match other.ends_after(self) {
            true => &self.stop,
            false => &other.stop,
        };
        let intersection = Self::new((&self.start).max(&other.start).clone(), stop.clone());
        (!intersection.is_empty()).then_some(intersection)
    }

    fn ends_after(&self, other: &Self) -> bool {
        !other.stop.is_empty() && !self.ends_before(&other.stop)
    }

    /// Returns the indexes of the items that overlap this range. The items' ranges, which
    /// `get_rows` returns, must be sorted and disjoint.
    pub fn find_overlapping<T>(
        &self,
        items: &[T],
        get_rows: impl Fn(&T) -> &Self,
    ) -> std::ops::Range<usize> {
        let first = items.partition_point(|item| get_rows(item).ends_before(&self.start));
        let count = items[first..].partition_point(|item| !self.ends_before(&get_rows(item).start));
        first..first + if self.is_empty() { 0 } else { count }
    }

    /// Splits the range at those of the ascending `keys` that lie inside it.
    pub fn split_at_keys(&self, keys: &[Vec<u8>]) -> Vec<Self> {
        let (mut ranges, mut remainder) = (Vec::new(), self.clone());
        for key in keys {
            if *key > remainder.start && !remainder.ends_before(key) {
                let start = std::mem::replace(&mut remainder.start, key.clone());
                ranges.push(Self::new(start, key.clone()));
            }
        }
        ranges.push(remainder);
        ranges
    }
}

impl fmt::Display for RowRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, stop) = (escaped(&self.start), escaped(&self.stop));
        match (self.start.is_empty(), self.stop.is_empty()) {
            (true, true) => f.write_str("all rows"),
            (true, false) => write!(f, "rows before \"{stop}\""),
            (false, true) => write!(f, "rows from \"{start}\""),
            (false, false) => write!(f, "rows from \"{start}\" before \"{stop}\""),
        }
    }
}

/// A set of rows, stored as the minimum number of disjoint ranges.
///
/// It serializes as a list of `[start, stop]` pairs of escaped strings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<StoredRange>", into = "Vec<StoredRange>")]
pub struct RowSet(BTreeMap<Vec<u8>, RowRange>);

impl RowSet {
    /// Adds `rows`, and merges it with the ranges that it overlaps or adjoins.
    pub fn insert(&mut self, mut rows: RowRange) {
        if rows.is_empty() {
            return;
        }
        let adjoins = |range: &RowRange, row: &[u8]| range.stop == row || !range.ends_before(row);
        if let Some(previous) = self.find_floor(&rows.start)
            && adjoins(previous, &rows.start)
        {
            rows.start = previous.start.clone();
        }
        while let Some((start, next)) = self.0.range(rows.start.clone()..).next()
            && adjoins(&rows, start)
        {
            if next.ends_after(&rows) {
                rows.stop = next.stop.clone();
            }
            self.0.remove(&start.clone());
        }
        self.0.insert(rows.start.clone(), rows);
    }

    /// Finds the last range that starts at or before `row`.
    fn find_floor(&self, row: &[u8]) -> Option<&RowRange> {
        let floor = self.0.range(..=row.to_vec()).next_back();
        floor.map(|(_, rows)| rows)
    }

    /// Whether the set has no rows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `row` is in the set.
    pub fn contains(&self, row: &[u8]) -> bool {
        !self.is_empty() && self.find_floor(row).is_some_and(|rows| rows.contains(row))
    }

    /// Iterates over the ranges in order.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = &RowRange> {
        self.0.values()
    }

    /// Returns the parts of `rows` that are in the set.
    pub fn intersect(&self, rows: &RowRange) -> Vec<RowRange> {
        let floor = self.find_floor(&rows.start).unwrap_or(rows);
        (self.0.range(floor.start.clone()..))
            .take_while(|(start, _)| !rows.ends_before(start))
            .filter_map(|(_, range)| range.intersect(rows))
            .collect()
    }

    /// Returns the parts of `rows` that are not in the set.
    pub fn find_gaps(&self, rows: &RowRange) -> Vec<RowRange> {
        let (mut gaps, mut remainder) = (Vec::new(), rows.clone());
        for range in self.intersect(rows) {
            if range.start > remainder.start {
                gaps.push(RowRange::new(remainder.start, range.start));
            }
            if range.stop.is_empty() {
                return gaps;
            }
            remainder.start = range.stop;
        }
        gaps.extend((!remainder.is_empty()).then_some(remainder));
        gaps
    }
}

impl FromIterator<RowRange> for RowSet {
    fn from_iter<I: IntoIterator<Item = RowRange>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|rows| set.insert(rows));
        set
    }
}

#[derive(Serialize, Deserialize)]
struct StoredRange(
    #[serde(with = "escaped_bytes")] Vec<u8>,
    #[serde(with = "escaped_bytes")] Vec<u8>,
);

impl From<Vec<StoredRange>> for RowSet {
    fn from(ranges: Vec<StoredRange>) -> Self {
        let to_range = |StoredRange(start, stop)| RowRange { start, stop };
        ranges.into_iter().map(to_range).collect()
    }
}

impl From<RowSet> for Vec<StoredRange> {
    fn from(set: RowSet) -> Self {
        let to_stored = |RowRange { start, stop }| StoredRange(start, stop);
        set.0.into_values().map(to_stored).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn generate_range() -> impl Strategy<Value = RowRange> {
        let key = || prop::collection::vec(1..8u8, 0..2);
        (key(), key()).prop_map(|(start, stop)| RowRange { start, stop })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn intersection_and_gaps_partition_the_query(
            inserted in prop::collection::vec(generate_range(), 0..6),
            query in generate_range(),
        ) {
            let set: RowSet = inserted.iter().cloned().collect();
            let (intersection, gaps) = (set.intersect(&query), set.find_gaps(&query));
            for row in (0..9).map(|byte| [byte]) {
                let count_in = |ranges: &[RowRange]| ranges.iter().filter(|r| r.contains(&row)).count();
                let (is_queried, is_inserted) = (query.contains(&row), count_in(&inserted) > 0);
                prop_assert_eq!(count_in(&intersection), usize::from(is_queried && is_inserted));
                prop_assert_eq!(count_in(&gaps), usize::from(is_queried && !is_inserted));
            }
            let ranges: Vec<_> = set.ranges().cloned().collect();
            prop_assert!(ranges.windows(2).all(|pair| pair[0].stop < pair[1].start));
            prop_assert_eq!(query.find_overlapping(&ranges, |rows| rows).len(), intersection.len());
        }
    }
}
