//! Cell counters, and the invariant that every cell read is accounted for.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use hfile_parse::are_bytes_equal;
use serde::{Deserialize, Serialize};

use crate::{CellBatch, FilterReason, RejectReason, Result, ScanStats, SkippedRanges, bail};

/// Named counters. A counter whose value is 0 is omitted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Counters(BTreeMap<String, u64>);

impl Counters {
    /// Returns the counter `name`.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// The sum of all counters.
    pub fn total(&self) -> u64 {
        (self.0.values()).fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// Iterates over the names and values, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &count)| (&name[..], count))
    }

    /// Adds `count` to the counter `name`.
    pub fn add(&mut self, name: &str, count: u64) {
        match self.0.get_mut(name) {
            Some(sum) => *sum = sum.saturating_add(count),
            None if count > 0 => drop(self.0.insert(name.to_owned(), count)),
            None => {}
        }
    }

    /// Removes the counter `name` and returns its value.
    pub fn remove(&mut self, name: &str) -> u64 {
        self.0.remove(name).unwrap_or_default()
    }
}

impl AddAssign<&Self> for Counters {
    fn add_assign(&mut self, other: &Self) {
        other.iter().for_each(|(name, count)| self.add(name, count));
    }
}

/// The outcome of each stored cell: `read = written + hidden + not_selected + set_aside`.
///
/// The field names are the keys of a stored report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CellCounts {
    /// Stored cells in the selected rows and families, including delete markers.
    pub read: u64,
    /// Cells that the sink wrote, counted or compared.
    pub written: u64,
    /// Cells that an HBase scan would not return, by [`FilterReason`].
    pub hidden: Counters,
    /// Cells outside the selected times or versions, or skipped on request.
    pub not_selected: u64,
    /// Rejected cells, by [`RejectReason`].
    pub set_aside: Counters,
    /// Rows with at least one cell in `written`.
    pub rows: u64,
    /// Counters outside the invariant, such as mapped timestamps or differences.
    pub counts: Counters,
    /// The rows that were left out because their files are damaged. Their cells are in no count.
    #[serde(default, skip_serializing_if = "SkippedRanges::is_empty")]
    pub skipped_ranges: SkippedRanges,
}

impl CellCounts {
    /// The name in `counts` of [`ScanStats::foreign_family`].
    pub const FOREIGN_FAMILY: &str = "foreign_family";

    /// Counts `cell_count` cells that were rejected for `reason`.
    pub fn add_rejected(&mut self, reason: RejectReason, cell_count: u64) {
        match reason.skip_counter {
            Some(counter) => {
                self.not_selected += cell_count;
                self.counts.add(counter, cell_count);
            }
            None => self.set_aside.add(reason.name, cell_count),
        }
    }

    /// Replaces `set_aside` with the cells that are still outstanding. The others, which were loaded
    /// since they were rejected, count as not selected.
    pub fn replace_rejected(&mut self, outstanding: Counters) {
        let (old_count, new_count) = (self.set_aside.total(), outstanding.total());
        self.not_selected += old_count.saturating_sub(new_count);
        self.read += new_count.saturating_sub(old_count);
        self.set_aside = outstanding;
    }

    /// Adds the cells that a stream read, and those that it filtered out.
    pub fn add_scan_stats(&mut self, stats: ScanStats) {
        self.read += stats.read;
        self.not_selected += stats.not_selected;
        self.counts.add(Self::FOREIGN_FAMILY, stats.foreign_family);
        for reason in FilterReason::ALL {
            self.hidden.add(reason.name(), stats.filtered_count(reason));
        }
    }

    /// Fails unless `read` equals the sum of the outcomes.
    pub fn check_invariant(&self) -> Result<()> {
        let (hidden, rejected) = (self.hidden.total(), self.set_aside.total());
        let outcomes = [self.written, hidden, self.not_selected, rejected];
        if outcomes.into_iter().try_fold(0, u64::checked_add) != Some(self.read) {
            bail!(
                CountMismatch,
                "read {}, but written {}, hidden {hidden}, not selected {} and rejected {rejected}",
                self.read,
                self.written,
                self.not_selected
            );
        }
        Ok(())
    }
}

impl AddAssign<&Self> for CellCounts {
    fn add_assign(&mut self, other: &Self) {
        self.read = self.read.saturating_add(other.read);
        self.written = self.written.saturating_add(other.written);
        self.hidden += &other.hidden;
        self.not_selected = self.not_selected.saturating_add(other.not_selected);
        self.set_aside += &other.set_aside;
        self.rows = self.rows.saturating_add(other.rows);
        self.counts += &other.counts;
        self.skipped_ranges += &other.skipped_ranges;
    }
}

/// Counts the rows and cells of consecutive batches as written.
#[derive(Default)]
pub struct RowCounter {
    /// The counts so far.
    pub counts: CellCounts,
    last_row: Vec<u8>,
}

impl RowCounter {
    /// Adds `batch` to `rows` and `written`.
    #[inline]
    pub fn count_batch(&mut self, batch: CellBatch<'_>) {
        let mut rows = batch.rows().map(|(row, _)| row);
        let Some(first_row) = rows.next() else { return };
        let starts_row = self.counts.written == 0 || !are_bytes_equal(first_row, &self.last_row);
        let (row_count, last_row) = rows
            .fold((u64::from(starts_row), first_row), |(row_count, _), row| {
                (row_count + 1, row)
            });
        self.counts.rows += row_count;
        self.counts.written += batch.len() as u64;
        if row_count > 0 {
            last_row.clone_into(&mut self.last_row);
        }
    }
}
