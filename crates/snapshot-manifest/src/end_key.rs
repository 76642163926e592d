//! Comparison of row keys with region end keys.

/// Returns whether `row` sorts before the exclusive `end_key`. An empty `end_key` is unbounded.
pub(crate) fn is_before_end_key(row: &[u8], end_key: &[u8]) -> bool {
    end_key.is_empty() || row < end_key
}
