//! Tracks deletes and versions under `NEW_VERSION_BEHAVIOR`, in which write order matters.
//!
//! A marker deletes only puts with a sequence id up to its own. A version that once exceeded the
//! version limit stays invisible, even if the newer versions are deleted later. Cells arrive in
//! timestamp order, not in write order, so the tracker keeps a separate set of live versions for
//! the sequence id of each marker.

use std::collections::{BTreeMap, BTreeSet};

use super::labels::{Labels, parse_labels};
use crate::{Cell, CellKind, FilterReason};

/// A sequence id after all writes, which represents the time of the scan.
const MAX_SEQUENCE_ID: i64 = i64::MAX;

#[derive(Clone)]
pub(super) struct NewVersionTracker {
    max_versions: usize,
    /// The current row's family markers, which are the initial history of each column.
    family_history: DeleteHistory,
    column_history: DeleteHistory,
    /// Set until the column's first cell, so that a skipped column does not copy `family_history`.
    is_column_history_stale: bool,
    /// The timestamp of the previous put, and the sequence id of the first put with that timestamp.
    previous_put: Option<(i64, i64)>,
}

/// Epochs by the sequence id that ends them. Each range marker (`DeleteFamily` or `DeleteColumn`)
/// ends an epoch, and the last epoch ends at [`MAX_SEQUENCE_ID`].
#[derive(Clone)]
struct DeleteHistory(BTreeMap<i64, Epoch>);

/// An interval of sequence ids between two range markers.
#[derive(Clone)]
struct Epoch {
    /// The maximum timestamp of the range markers that end the epoch, by their labels.
    max_deleted_timestamps: BTreeMap<Labels, i64>,
    /// The timestamp, sequence id and labels of each marker in the epoch that deletes one version.
    version_markers: BTreeSet<(i64, i64, Labels)>,
    /// The sequence ids of the puts that are live just before each version marker, by that marker's
    /// sequence id, and at the end of the epoch, under [`MAX_SEQUENCE_ID`]. HBase also uses sets of
    /// sequence ids, so puts from one batch count as one version.
    live_puts: BTreeMap<i64, BTreeSet<i64>>,
}

impl Epoch {
    fn new() -> Self {
        Self {
            max_deleted_timestamps: BTreeMap::new(),
            version_markers: BTreeSet::new(),
            live_puts: [(MAX_SEQUENCE_ID, BTreeSet::new())].into(),
        }
    }
}

impl DeleteHistory {
    fn new() -> Self {
        Self([(MAX_SEQUENCE_ID, Epoch::new())].into())
    }

    fn add_marker(&mut self, marker: &Cell<'_>) {
        let (timestamp, sequence_id) = (marker.timestamp, marker.sequence_id);
        let labels = parse_labels(marker);
        if matches!(marker.kind, CellKind::DeleteFamily | CellKind::DeleteColumn) {
            // Of two markers with the same sequence id, HBase keeps only the later in sort order,
            // which can make deleted cells visible. This tracker applies both.
            let epoch = self.0.entry(sequence_id).or_insert_with(Epoch::new);
            let max_timestamp = (epoch.max_deleted_timestamps.entry(labels)).or_insert(timestamp);
            *max_timestamp = timestamp.max(*max_timestamp);
        } else if let Some((_, epoch)) = self.0.range_mut(sequence_id..).next() {
            (epoch.version_markers).insert((timestamp, sequence_id, labels));
            let next_live_puts = epoch.live_puts.range(sequence_id..).next();
            let earlier_puts = (next_live_puts.into_iter())
                .flat_map(|(_, puts)| puts.range(..sequence_id))
                .copied();
            epoch.live_puts.insert(sequence_id, earlier_puts.collect());
        }
    }
}

impl NewVersionTracker {
    pub fn new(max_versions: u32) -> Self {
        Self {
            max_versions: max_versions as usize,
            family_history: DeleteHistory::new(),
            column_history: DeleteHistory::new(),
            is_column_history_stale: false,
            previous_put: None,
        }
    }

    pub fn start_row(&mut self) {
        self.family_history = DeleteHistory::new();
    }

    #[inline]
    pub fn start_column(&mut self) {
        self.is_column_history_stale = true;
        self.previous_put = None;
    }

    fn refresh_column_history(&mut self) {
        if std::mem::take(&mut self.is_column_history_stale) {
            self.column_history.0.clone_from(&self.family_history.0);
        }
    }

    pub fn add_marker(&mut self, marker: &Cell<'_>) {
        self.refresh_column_history();
        self.previous_put = None;
        if matches!(
            marker.kind,
            CellKind::DeleteFamily | CellKind::DeleteFamilyVersion
        ) {
            self.family_history.add_marker(marker);
        }
        // Family markers sort among the cells of the empty qualifier, and also apply to that column.
        self.column_history.add_marker(marker);
    }

    /// Adds `put` to the live versions. Returns the reason that it is not visible, if there is one.
    pub fn match_put(&mut self, put: &Cell<'_>) -> Option<FilterReason> {
        self.refresh_column_history();
        let (timestamp, sequence_id, labels) = (put.timestamp, put.sequence_id, parse_labels(put));
        let overwrite_id = (self.previous_put)
            .filter(|&(previous_timestamp, _)| previous_timestamp == timestamp)
            .map(|(_, id)| id);
        self.previous_put = Some((timestamp, overwrite_id.unwrap_or(sequence_id)));

        for (_, epoch) in self.column_history.0.range_mut(sequence_id..) {
            let mut later_markers = (epoch.version_markers)
                .range((timestamp, sequence_id, Labels::new())..)
                .take_while(|(marker_timestamp, ..)| *marker_timestamp == timestamp);
            // If any of these markers has the put's labels, HBase deletes the put at the sequence id
            // of the first marker, whatever that marker's labels are.
            let first_marker_id = later_markers.clone().next().map(|&(_, id, _)| id);
            let delete_id = first_marker_id
                .filter(|_| later_markers.any(|(.., marker_labels)| *marker_labels == labels));
            let last_live_id =
                (delete_id.unwrap_or(MAX_SEQUENCE_ID)).min(overwrite_id.unwrap_or(MAX_SEQUENCE_ID));
            let live_sets = epoch.live_puts.range_mut(sequence_id..);
            for (_, live_puts) in live_sets.take_while(|(id, _)| **id <= last_live_id) {
                if live_puts.len() >= self.max_versions {
                    return Some(FilterReason::ExceedsMaxVersions);
                }
                live_puts.insert(sequence_id);
            }
            if delete_id.is_some() || epoch.max_deleted_timestamps.get(&labels) >= Some(&timestamp)
            {
                return Some(FilterReason::Deleted);
            }
        }
        overwrite_id.map(|_| FilterReason::Overwritten)
    }
}
