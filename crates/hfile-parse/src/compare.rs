//! Inlined comparison of short byte strings. Most row keys, families and qualifiers are so short
//! that calling `memcmp` costs more than the comparison.

use std::cmp::Ordering;

/// Equivalent to `left.cmp(right)`, but faster for slices of up to 32 bytes.
#[inline(always)]
pub fn compare_bytes(left: &[u8], right: &[u8]) -> Ordering {
    let common_length = left.len().min(right.len());
    let by_length = left.len().cmp(&right.len());
    let (left, right) = (&left[..common_length], &right[..common_length]);
    let by_bytes = match common_length {
        0 => Ordering::Equal,
        1..4 => pack_short_bytes(left).cmp(&pack_short_bytes(right)),
        4..8 => load_end_chunks(left, u32::from_be_bytes)
            .cmp(&load_end_chunks(right, u32::from_be_bytes)),
        8..=16 => load_end_chunks(left, u64::from_be_bytes)
            .cmp(&load_end_chunks(right, u64::from_be_bytes)),
        17..=32 => load_end_chunks(left, u128::from_be_bytes)
            .cmp(&load_end_chunks(right, u128::from_be_bytes)),
        _ => left.cmp(right),
    };
    by_bytes.then(by_length)
}

/// Equivalent to `left == right`, but faster for slices of up to 32 bytes.
#[inline(always)]
pub fn are_bytes_equal(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && match left.len() {
            1 => left[0] == right[0],
            16..=32 => {
                load_end_chunks::<16, _>(left, |end| end) == load_end_chunks(right, |end| end)
            }
            _ => compare_bytes(left, right).is_eq(),
        }
}

/// Packs one to three bytes into an integer that preserves the order of equal-length slices.
#[inline(always)]
fn pack_short_bytes(bytes: &[u8]) -> u32 {
    u32::from_be_bytes([0, bytes[0], bytes[bytes.len() / 2], bytes[bytes.len() - 1]])
}

/// Converts the first and the last `N` bytes of a slice of `N` to `2 * N` bytes. The two chunks may
/// overlap.
#[inline(always)]
fn load_end_chunks<const N: usize, T>(
    bytes: &[u8],
    convert: impl Fn([u8; N]) -> T,
) -> Option<(T, T)> {
    Some((
        convert(*bytes.first_chunk()?),
        convert(*bytes.last_chunk()?),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_slice_comparison_for_every_length_and_mismatch_index() {
        let mut samples = Vec::new();
        for length in 0..=35 {
            samples.push(vec![0; length]);
            samples.push(vec![7; length]);
            for (index, byte) in (0..length).flat_map(|index| [(index, 0), (index, 0xFF)]) {
                let mut bytes = vec![7; length];
                // The later bytes order the opposite way, and must not affect the result.
                bytes[index..].fill(!byte);
                bytes[index] = byte;
                samples.push(bytes.clone());
                bytes[index + 1..].fill(7);
                samples.push(bytes);
            }
        }
        for left in &samples {
            for right in samples
                .iter()
                .filter(|right| right.len().abs_diff(left.len()) < 3)
            {
                assert_eq!(compare_bytes(left, right), left.cmp(right));
                assert_eq!(are_bytes_equal(left, right), left == right);
            }
        }
    }
}
