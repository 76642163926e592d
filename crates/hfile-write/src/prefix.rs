//! The common prefix of two byte strings, which FAST_DIFF and index separators use.

/// Returns the number of leading bytes that are equal in `left` and `right`.
#[inline]
pub(crate) fn common_prefix_len(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(a, b)| a == b).count()
}
