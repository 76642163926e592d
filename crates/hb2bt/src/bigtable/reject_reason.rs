//! The reasons that a cell cannot be stored in Bigtable, and the flags that handle each.

use hb2bt_core::{Counters, RejectReason};

pub(crate) const OVERSIZED_KEY: RejectReason = RejectReason::new("oversized_key");
pub(crate) const OVERSIZED_QUALIFIER: RejectReason = RejectReason::new("oversized_qualifier");
pub(crate) const OVERSIZED_VALUE: RejectReason = RejectReason::new("oversized_value");
pub(crate) const OVERSIZED_ROW: RejectReason = RejectReason::new("oversized_row");
pub(crate) const TIMESTAMP_OUT_OF_RANGE: RejectReason = RejectReason::new("timestamp_out_of_range");
pub(crate) const TIMESTAMP_COLLISION: RejectReason = RejectReason::new("timestamp_collision");
pub(crate) const CELL_TTL: RejectReason = RejectReason::new("cell_ttl");
pub(crate) const VISIBILITY_LABEL: RejectReason = RejectReason::new("visibility_label");
pub(crate) const CELL_ACL: RejectReason = RejectReason::new("cell_acl");
/// The server returned a permanent error for the cell's row.
pub(crate) const REJECTED_BY_SERVER: RejectReason = RejectReason::new("refused_by_server");

/// Returns the flag that converts or skips the cells rejected under `reason_name`.
pub(crate) fn find_flag(reason_name: &str) -> Option<&'static str> {
    match reason_name {
        name if name.starts_with("oversized") => Some("--skip-oversized"),
        name if name == TIMESTAMP_OUT_OF_RANGE.name => Some("--timestamps MAPPING"),
        name if name == TIMESTAMP_COLLISION.name => Some("--timestamps keep-order"),
        name if name == CELL_TTL.name => Some("--drop-cell-ttl"),
        name if name == REJECTED_BY_SERVER.name => None,
        _ => Some("--drop-labels"),
    }
}

/// Returns a report note for each reason in `rejected` that a flag handles.
pub(crate) fn suggest_flags(rejected: &Counters) -> impl Iterator<Item = String> {
    rejected.iter().filter_map(|(name, count)| {
        let flag = find_flag(name)?;
        Some(format!(
            "{count} cells are rejected (reason: {name}); pass {flag} to convert or skip them"
        ))
    })
}

/// The counter of cells that the job's flags reject, and that the table holds nevertheless because
/// a rejects file was imported.
pub(crate) const LOADED_REJECTS: &str = "loaded_rejects";

/// Whether some flag lets Bigtable store a cell that was rejected for `reason`.
pub(crate) fn is_loadable(reason: RejectReason) -> bool {
    ![OVERSIZED_KEY, OVERSIZED_QUALIFIER, OVERSIZED_VALUE]
        .iter()
        .any(|it| it.name == reason.name)
}
