//! Checks a table's load history against the base snapshot of a catch-up.

use hb2bt_core::{Result, TableMetadata, bail};

use crate::job::history::{BaseProof, LoadHistory, LoadSpec, Successor};

const HINT: &str =
    "To compare the whole table instead of relying on the checkpoints, pass --restart";

/// Returns the proof in `history` that the table was completely loaded from `base`, if there is one.
///
/// Fails if `history` shows that the table holds neither `base` nor a state between `base` and
/// `current`. `selection` is the fingerprint of the user's selection.
pub(super) fn find_base_proof(
    history: &LoadHistory,
    base: &LoadSpec,
    current: &TableMetadata,
    selection: &str,
    table_id: &str,
) -> Result<Option<BaseProof>> {
    let label = &base.label;
    let base_loads = Vec::from_iter(history.find_loads(&base.source_fingerprint));
    let fail_superseded = |successor: Successor| {
        bail!(
            FailedPrecondition,
            "table {table_id:?} no longer holds {label}: it has been caught up to {}, so pass that to --since-snapshot. {HINT}",
            successor.label
        )
    };
    // A marker is written before the base's checkpoints are removed, so it is read after them.
    match history.find_successor(&base.source_fingerprint, selection)? {
        Some(successor) if successor.fingerprint == current.fingerprint.as_str() => {
            return match history.find_successor(current.fingerprint.as_str(), selection)? {
                Some(later) => fail_superseded(later),
                None => Ok(successor
                    .base_proof
                    .filter(|_| history.find_other_table(base).is_none())),
            };
        }
        Some(successor) if base_loads.is_empty() => return fail_superseded(successor),
        _ => {}
    }
    let mut specs = history.loads.iter().map(|load| &load.spec);
    if let Some(other) = specs.find(|other| {
        ![&*base.source_fingerprint, current.fingerprint.as_str()]
            .contains(&&*other.source_fingerprint)
            && other.overlaps(base)
            && (base_loads.is_empty() || other.hbase_table == base.hbase_table)
    }) {
        bail!(
            FailedPrecondition,
            "table {table_id:?} was loaded from {}, so it does not hold just {label}; pass the snapshot that it \
             holds to --since-snapshot, or make it equal to {} with `hb2bt verify --repair`. {HINT}",
            other.label,
            current.label
        );
    }
    let gaps = history
        .find_loaded_rows(base, |_| true)
        .find_gaps(&base.rows());
    // A machine with a state directory of its own knows only its shard of the base's load.
    let is_own_shard_finished = matches!(base_loads[..], [load]
        if base.shard.is_some() && load.spec.shard == base.shard && load.state.is_finished);
    if !gaps.is_empty() && !base_loads.is_empty() && !is_own_shard_finished {
        bail!(
            FailedPrecondition,
            "the import of base snapshot {label} into table {table_id:?} is incomplete according to the \
             checkpoints in {} (missing: {}): it has not finished, lacks a shard, skipped damaged rows, \
             or had another selection. Finish that import, and pass its flags to the catch-up. {HINT}",
            history.directory,
            Vec::from_iter(gaps.iter().take(3).map(ToString::to_string)).join(", ")
        );
    }
    // A later load over the same cells, such as a merge, may have changed any of them.
    let is_only_source = (history.loads.iter()).all(|load| {
        load.spec.source_fingerprint == base.source_fingerprint || !load.spec.overlaps(base)
    });
    Ok(history.build_proof(base).filter(|_| is_only_source))
}
