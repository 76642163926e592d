//! Identifies the files and cells that a TTL can expire between two `as_of` times.

use std::ops::Range;

use crate::open_hfile::OpenHFile;
use crate::{Cell, Family};

/// The interval between the `as_of` times of two scans, applied to one family.
#[derive(Clone)]
pub(super) struct ExpiryWindow {
    /// From the base scan's `as_of` to the current scan's, in epoch milliseconds.
    as_of_range: Range<i64>,
    /// The cell timestamps for which the family's TTL elapses within `as_of_range`.
    expiring_timestamps: Range<i64>,
}

impl ExpiryWindow {
    pub fn new(family: &Family, as_of_range: Range<i64>) -> Self {
        let expiring_timestamps = family.ttl_seconds.map_or(0..0, |ttl_seconds| {
            let get_cutoff = |as_of: i64| as_of.saturating_sub(i64::from(ttl_seconds) * 1000);
            get_cutoff(as_of_range.start)..get_cutoff(as_of_range.end)
        });
        Self {
            as_of_range,
            expiring_timestamps,
        }
    }

    /// Whether a cell of `file` can expire in this window. The file's metadata shows whether it has
    /// tags, but not whether any tag is a cell TTL.
    pub fn may_expire_in_file(&self, file: &OpenHFile) -> bool {
        let (info, Range { start, end }) = (file.hfile.info(), self.expiring_timestamps.clone());
        let max_tags_length = info.get_i64("hfile.MAX_TAGS_LEN");
        let has_tags = max_tags_length.is_some_and(|length| length > 0);
        let overlaps =
            |(min_timestamp, max_timestamp)| min_timestamp < end && start <= max_timestamp;
        !self.as_of_range.is_empty() && has_tags
            || start < end && info.time_range().is_none_or(overlaps)
    }

    /// Whether the family's TTL or the cell's own TTL elapses for `cell` in this window.
    pub fn expires_cell(&self, cell: &Cell<'_>) -> bool {
        self.expiring_timestamps.contains(&cell.timestamp)
            || (cell.ttl_expiry_millis()).is_some_and(|expiry| self.as_of_range.contains(&expiry))
    }
}
