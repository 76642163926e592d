//! Counters of the cells that one scan read and filtered out.

use std::ops::AddAssign;

/// The reason that an HBase scan does not return a stored cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterReason {
    /// The cell is a delete marker.
    DeleteMarker,
    /// A delete marker covers the cell.
    Deleted,
    /// The cell's own TTL or its family's TTL has elapsed.
    Expired,
    /// A later write has the same column and timestamp.
    Overwritten,
    /// The column already has as many newer versions as its family keeps.
    ExceedsMaxVersions,
}

impl FilterReason {
    /// Every reason.
    pub const ALL: [Self; 5] = [
        Self::DeleteMarker,
        Self::Deleted,
        Self::Expired,
        Self::Overwritten,
        Self::ExceedsMaxVersions,
    ];

    /// The reason's key in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::DeleteMarker => "delete_marker",
            Self::Deleted => "deleted",
            Self::Expired => "expired",
            Self::Overwritten => "overwritten",
            Self::ExceedsMaxVersions => "surplus_version",
        }
    }
}

/// A visibility filter's decision on one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterDecision {
    /// The scan returns the cell.
    Visible,
    /// No HBase scan would return the cell.
    Filtered(FilterReason),
    /// The cell is outside the selected times or versions.
    NotSelected,
}

/// Counts of the cells that a stream has read. Unselected rows and families are not read, so they
/// are in no count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanStats {
    /// Stored cells, including delete markers.
    pub read: u64,
    /// Cells outside the selected times or versions.
    pub not_selected: u64,
    /// Returned cells whose stored keys name another family than that of their store.
    pub foreign_family: u64,
    filtered: [u64; FilterReason::ALL.len()],
}

impl ScanStats {
    /// The stats of a stream that returned all of its `cell_count` cells.
    pub fn from_visible_count(cell_count: u64) -> Self {
        Self {
            read: cell_count,
            ..Self::default()
        }
    }

    /// Counts the decision on a cell that `read` already includes.
    #[inline]
    pub fn count_decision(&mut self, decision: FilterDecision) {
        match decision {
            FilterDecision::Visible => {}
            FilterDecision::Filtered(reason) => self.filtered[reason as usize] += 1,
            FilterDecision::NotSelected => self.not_selected += 1,
        }
    }

    /// The number of cells filtered out for `reason`.
    pub fn filtered_count(&self, reason: FilterReason) -> u64 {
        self.filtered[reason as usize]
    }

    /// The number of cells returned. It is exact once the stream has ended.
    pub fn visible_count(&self) -> u64 {
        self.read - self.not_selected - self.filtered.iter().sum::<u64>()
    }
}

impl AddAssign for ScanStats {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.not_selected += other.not_selected;
        self.foreign_family += other.foreign_family;
        for (sum, count) in self.filtered.iter_mut().zip(other.filtered) {
            *sum += count;
        }
    }
}
