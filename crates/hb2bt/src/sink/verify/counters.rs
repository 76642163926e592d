//! The counters of a verification. The names are also the kinds of its difference lines.

use hb2bt_core::Counters;

/// The table lacks a cell of the source.
pub(crate) const MISSING: &str = "missing";
/// The table has a cell that the source lacks.
pub(crate) const EXTRA: &str = "extra";
/// The two sides have different values.
pub(crate) const DIFFERENT: &str = "different";
/// An extra cell that is newer than the source, and so may be a live write.
pub(crate) const NEWER: &str = "newer";
/// The server would not return the row.
pub(crate) const UNREADABLE_ROW: &str = "unreadable_row";
/// The counters that are differences.
pub(crate) const DIFFERENCES: [&str; 5] = [MISSING, EXTRA, DIFFERENT, NEWER, UNREADABLE_ROW];

/// Differences for which a repair sent a mutation.
pub(crate) const REPAIRED: &str = "repaired";
/// Extra cells in a family that the source lacks.
pub(crate) const IN_OTHER_FAMILIES: &str = "in_other_families";
/// Table cells that the source lacks and that are pending garbage collection.
pub(crate) const UNCOLLECTED: &str = "uncollected";
/// Source cells that the table lacks and that both sides' rules delete by now.
pub(crate) const COLLECTED: &str = "collected";
/// Source cells that the table's rule deletes because of newer versions that were not compared.
pub(crate) const DISPLACED: &str = "displaced";
/// Cells at or after the cutoff.
pub(crate) const AFTER_CUTOFF: &str = "after_cutoff";
/// Table cells that the source no longer shows, because of its versions after the cutoff.
pub(crate) const PUSHED_OUT: &str = "pushed_out";

pub(crate) fn count_differences(counters: &Counters) -> u64 {
    DIFFERENCES.iter().map(|kind| counters.get(kind)).sum()
}

pub(crate) fn count_unrepaired(counters: &Counters) -> u64 {
    count_differences(counters) - counters.get(REPAIRED)
}

/// Lists the number of differences of each kind, if there are any.
pub(crate) fn describe_differences(counters: &Counters) -> Option<String> {
    let kinds = DIFFERENCES.iter().filter(|kind| counters.get(kind) > 0);
    let counts = Vec::from_iter(kinds.map(|kind| format!("{kind} {}", counters.get(kind))));
    (!counts.is_empty()).then(|| counts.join(", "))
}
