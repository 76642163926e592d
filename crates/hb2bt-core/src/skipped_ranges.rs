//! The row ranges that a job left out because their files are damaged.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::stored_format::escaped_bytes;
use crate::{RowRange, RowSet};

/// The rows of each source and family that were not read.
///
/// It serializes as a list of objects with `source`, `family`, `start` and `stop`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<StoredRange>", into = "Vec<StoredRange>")]
pub struct SkippedRanges(BTreeMap<(String, String), RowSet>);

impl SkippedRanges {
    /// Adds `rows` of `family` in the source whose label is `source`.
    pub fn insert(&mut self, source: &str, family: &str, rows: RowRange) {
        let key = (source.to_owned(), family.to_owned());
        self.0.entry(key).or_default().insert(rows);
    }

    /// Whether no row was skipped.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Iterates over the source label, the family and the rows of each range, in that order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &RowRange)> {
        self.0.iter().flat_map(|((source, family), set)| {
            (set.ranges()).map(move |rows| (&source[..], &family[..], rows))
        })
    }
}

impl AddAssign<&Self> for SkippedRanges {
    fn add_assign(&mut self, other: &Self) {
        for (source, family, rows) in other.iter() {
            self.insert(source, family, rows.clone());
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredRange {
    source: String,
    family: String,
    #[serde(with = "escaped_bytes")]
    start: Vec<u8>,
    #[serde(with = "escaped_bytes")]
    stop: Vec<u8>,
}

impl From<Vec<StoredRange>> for SkippedRanges {
    fn from(stored_ranges: Vec<StoredRange>) -> Self {
        let mut ranges = Self::default();
        for range in stored_ranges {
            ranges.insert(
                &range.source,
                &range.family,
                RowRange::new(range.start, range.stop),
            );
        }
        ranges
    }
}

impl From<SkippedRanges> for Vec<StoredRange> {
    fn from(ranges: SkippedRanges) -> Self {
        let stored_ranges = ranges.iter().map(|(source, family, rows)| StoredRange {
            source: source.to_owned(),
            family: family.to_owned(),
            start: rows.start.clone(),
            stop: rows.stop.clone(),
        });
        stored_ranges.collect()
    }
}
