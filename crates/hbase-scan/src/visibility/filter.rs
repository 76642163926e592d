//! Decides whether each cell is visible, given delete markers, TTLs, duplicates and version limits.

use std::ops::RangeInclusive;

use hfile_parse::CellHeader;

use super::delete_tracker::DeleteTracker;
use super::new_version_tracker::NewVersionTracker;
use crate::{Cell, CellKind, Family, FilterDecision, FilterReason, KeyBoundary, Selection};

/// The equivalent of HBase's scan query matcher for one family. It must be given every stored cell
/// of each row, in HBase's sort order.
#[derive(Clone)]
pub struct VisibilityFilter {
    time_range: RangeInclusive<i64>,
    as_of: i64,
    /// The family's TTL has elapsed for timestamps below this.
    ttl_cutoff: i64,
    max_versions: u32,
    min_versions: u32,
    selected_versions: u32,
    keeps_deleted_cells: bool,
    tracker: Tracker,
    /// Whether `tracker` has a delete marker of the current row.
    row_has_markers: bool,
    /// The number of versions counted in the current column.
    version_count: u32,
    /// The timestamp of the version that was counted last.
    last_version_timestamp: i64,
}

/// The delete semantics that the family's `NEW_VERSION_BEHAVIOR` setting selects.
#[derive(Clone)]
enum Tracker {
    Default(DeleteTracker),
    NewVersionBehavior(NewVersionTracker),
}

impl VisibilityFilter {
    /// Creates a filter for `family` under the time range, version limit and `as_of` of `selection`.
    pub fn new(family: &Family, selection: &Selection) -> Self {
        let ttl_millis = family.ttl_seconds.map(|seconds| i64::from(seconds) * 1000);
        Self {
            time_range: selection.time_range(),
            as_of: selection.as_of,
            ttl_cutoff: ttl_millis.map_or(i64::MIN, |ttl| selection.as_of.saturating_sub(ttl)),
            max_versions: family.versions,
            min_versions: family.min_versions,
            selected_versions: selection.versions.unwrap_or(u32::MAX),
            keeps_deleted_cells: family.keep_deleted_cells.is_enabled(),
            tracker: match family.new_version_behavior {
                true => Tracker::NewVersionBehavior(NewVersionTracker::new(family.versions)),
                false => Tracker::Default(DeleteTracker::default()),
            },
            row_has_markers: false,
            version_count: 0,
            last_version_timestamp: 0,
        }
    }

    /// Returns the number of leading `headers` that are visible without a call to `match_cell`.
    /// `boundary` replaces the first header's boundary, which is relative to its block.
    ///
    /// Most cells are untagged puts that are their column's only version, in a row without delete
    /// markers. The count never includes the last header. The caller passes the cell after the
    /// counted ones to `match_cell`, which restores the filter's state for the cells that follow.
    #[inline]
    pub(super) fn match_fast_path(
        &mut self,
        boundary: KeyBoundary,
        headers: &[CellHeader],
    ) -> usize {
        if boundary >= KeyBoundary::Family {
            self.start_row();
        }
        if boundary == KeyBoundary::Version
            || self.row_has_markers
            || self.max_versions.min(self.selected_versions) == 0
        {
            return 0;
        }
        let min_timestamp = (self.ttl_cutoff.max(*self.time_range.start())).max(i64::MIN + 1);
        let max_timestamp = *self.time_range.end();
        let is_visible = |[header, next]: &&[CellHeader; 2]| {
            (header.kind == CellKind::Put)
                & !header.has_tags()
                & (min_timestamp <= header.timestamp)
                & (header.timestamp <= max_timestamp)
                & (next.boundary != KeyBoundary::Version)
        };
        headers.array_windows().take_while(is_visible).count()
    }

    /// Decides on the next cell. `boundary` is the boundary between the previous cell and `cell`.
    #[inline(always)]
    pub fn match_cell(&mut self, boundary: KeyBoundary, cell: &Cell<'_>) -> FilterDecision {
        if boundary >= KeyBoundary::Family {
            self.start_row();
        }
        if boundary >= KeyBoundary::Column {
            self.version_count = 0;
            match &mut self.tracker {
                Tracker::Default(tracker) if self.row_has_markers => tracker.start_column(),
                Tracker::Default(_) => {}
                Tracker::NewVersionBehavior(tracker) => tracker.start_column(),
            }
        }
        let is_expired =
            cell.timestamp == i64::MIN || !cell.tags.is_empty() && self.is_cell_ttl_expired(cell);
        if cell.kind != CellKind::Put {
            if !is_expired {
                self.add_marker(cell);
            }
            return FilterDecision::Filtered(FilterReason::DeleteMarker);
        }
        if is_expired {
            return FilterDecision::Filtered(FilterReason::Expired);
        }
        let filter_reason = match &mut self.tracker {
            Tracker::Default(tracker) => {
                (self.row_has_markers && tracker.is_deleted(cell)).then_some(FilterReason::Deleted)
            }
            Tracker::NewVersionBehavior(tracker) => tracker.match_put(cell),
        };
        match filter_reason {
            Some(reason) => FilterDecision::Filtered(reason),
            None => self.match_version(cell.timestamp),
        }
    }

    #[inline]
    fn start_row(&mut self) {
        if std::mem::take(&mut self.row_has_markers) {
            match &mut self.tracker {
                Tracker::Default(tracker) => tracker.start_row(),
                Tracker::NewVersionBehavior(tracker) => tracker.start_row(),
            }
        }
    }

    /// Decides on a put that is not deleted. The put counts toward the version limits only if it is
    /// within the family's TTL or `MIN_VERSIONS`, is in the time range and is not a duplicate.
    #[inline(always)]
    fn match_version(&mut self, timestamp: i64) -> FilterDecision {
        if timestamp < self.ttl_cutoff && self.version_count >= self.min_versions {
            return FilterDecision::Filtered(FilterReason::Expired);
        }
        if !self.time_range.contains(&timestamp) {
            return FilterDecision::NotSelected;
        }
        if self.version_count > 0 && timestamp == self.last_version_timestamp {
            return FilterDecision::Filtered(FilterReason::Overwritten);
        }
        self.version_count = self.version_count.saturating_add(1);
        self.last_version_timestamp = timestamp;
        if self.version_count > self.max_versions {
            FilterDecision::Filtered(FilterReason::ExceedsMaxVersions)
        } else if self.version_count > self.selected_versions {
            FilterDecision::NotSelected
        } else {
            FilterDecision::Visible
        }
    }

    fn is_cell_ttl_expired(&self, cell: &Cell<'_>) -> bool {
        (cell.ttl_expiry_millis()).is_some_and(|expiry| expiry < self.as_of)
    }

    fn add_marker(&mut self, marker: &Cell<'_>) {
        // A marker after the time range is ignored only under KEEP_DELETED_CELLS.
        let is_ignored = marker.timestamp > *self.time_range.end() && self.keeps_deleted_cells;
        if is_ignored || marker.timestamp < *self.time_range.start() {
            return;
        }
        self.row_has_markers = true;
        match &mut self.tracker {
            Tracker::Default(tracker) => tracker.add_marker(marker),
            Tracker::NewVersionBehavior(tracker) => tracker.add_marker(marker),
        }
    }
}
