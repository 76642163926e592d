//! Tracks delete markers under HBase's default semantics, in which write order has no effect.

use std::collections::BTreeMap;

use super::labels::{Labels, parse_labels};
use crate::{Cell, CellKind};

/// The delete markers of the current row that can apply to later cells.
#[derive(Clone, Default)]
pub(super) struct DeleteTracker {
    unlabelled: DeletedTimestamps,
    labelled: BTreeMap<Labels, DeletedTimestamps>,
    /// The timestamp of the current column's last marker. One timestamp is enough, because a marker
    /// sorts directly before the puts that have its timestamp.
    last_marker_timestamp: Option<i64>,
    /// The labels of the version markers for the version that was deleted last.
    version_marker_labels: Vec<Labels>,
}

/// The timestamps that the family and column markers of one visibility expression delete.
#[derive(Clone, Default)]
struct DeletedTimestamps {
    /// The maximum timestamp of the row's `DeleteFamily` markers.
    family_max: Option<i64>,
    /// The timestamps of the row's `DeleteFamilyVersion` markers, in descending order.
    family_versions: Vec<i64>,
    /// The maximum timestamp of the current column's `DeleteColumn` markers.
    column_max: Option<i64>,
}

impl DeleteTracker {
    pub fn start_row(&mut self) {
        self.labelled.clear();
        self.unlabelled.family_max = None;
        self.unlabelled.family_versions.clear();
        self.start_column();
    }

    #[inline]
    pub fn start_column(&mut self) {
        for deleted in self.labelled.values_mut().chain([&mut self.unlabelled]) {
            deleted.column_max = None;
        }
        self.last_marker_timestamp = None;
        self.version_marker_labels.clear();
    }

    pub fn add_marker(&mut self, marker: &Cell<'_>) {
        let (labels, timestamp) = (parse_labels(marker), Some(marker.timestamp));
        match marker.kind {
            CellKind::DeleteFamily => {
                let deleted = self.get_deleted_timestamps(labels);
                deleted.family_max = deleted.family_max.max(timestamp);
            }
            CellKind::DeleteFamilyVersion => {
                let deleted = self.get_deleted_timestamps(labels);
                deleted.family_versions.push(marker.timestamp);
            }
            CellKind::DeleteColumn => {
                let deleted = self.get_deleted_timestamps(labels);
                deleted.column_max = deleted.column_max.max(timestamp);
                self.last_marker_timestamp = timestamp;
            }
            CellKind::Delete => {
                if std::mem::replace(&mut self.last_marker_timestamp, timestamp) != timestamp {
                    self.version_marker_labels.clear();
                }
                if !self.version_marker_labels.contains(&labels) {
                    self.version_marker_labels.push(labels);
                }
            }
            CellKind::Put => {}
        }
    }

    #[inline]
    pub fn is_deleted(&self, put: &Cell<'_>) -> bool {
        let labels = parse_labels(put);
        let deleted = match labels.is_empty() {
            true => Some(&self.unlabelled),
            false => self.labelled.get(&labels),
        };
        deleted.is_some_and(|deleted| deleted.contains(put.timestamp))
            || Some(put.timestamp) == self.last_marker_timestamp
                && self.matches_version_marker(&labels)
    }

    fn get_deleted_timestamps(&mut self, labels: Labels) -> &mut DeletedTimestamps {
        if labels.is_empty() {
            &mut self.unlabelled
        } else {
            self.labelled.entry(labels).or_default()
        }
    }

    /// Whether a put at `last_marker_timestamp` with `labels` is deleted as a single version.
    ///
    /// HBase also treats a column marker as a version marker at the same timestamp. That version
    /// marker does not have the column marker's labels. It has the labels of the version that was
    /// deleted last, or no labels if the column has no such version.
    fn matches_version_marker(&self, labels: &Labels) -> bool {
        match self.version_marker_labels.is_empty() {
            true => labels.is_empty(),
            false => self.version_marker_labels.contains(labels),
        }
    }
}

impl DeletedTimestamps {
    #[inline]
    fn contains(&self, timestamp: i64) -> bool {
        Some(timestamp) <= self.family_max.max(self.column_max)
            || (self.family_versions)
                .binary_search_by(|deleted| timestamp.cmp(deleted))
                .is_ok()
    }
}
