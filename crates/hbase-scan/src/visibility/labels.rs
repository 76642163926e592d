//! Normalises visibility expressions, because a delete marker applies only to cells whose expression
//! equals its own.

use crate::{Cell, Tag};

/// The sorted clauses of a visibility expression, each a sorted list of varint label ordinals.
pub(super) type Labels = Vec<Vec<u8>>;

/// Returns the visibility expression of `cell`, which is empty if the cell has none.
#[inline]
pub(super) fn parse_labels(cell: &Cell<'_>) -> Labels {
    if cell.tags.is_empty() {
        return Labels::new();
    }
    // Older HBase versions do not sort the labels within a clause.
    let sort_clause = |clause: &[u8]| {
        let mut labels: Vec<_> = clause.split_inclusive(|&byte| byte < 0x80).collect();
        labels.sort_unstable();
        labels.concat()
    };
    let tags = cell.iter_tags().filter(|tag| tag.code == Tag::VISIBILITY);
    let mut clauses: Labels = tags.map(|tag| sort_clause(tag.body)).collect();
    clauses.sort_unstable();
    clauses
}
