//! Hadoop's variable-length integer (`WritableUtils.writeVLong` and `writeVInt`).
//!
//! A first byte in `-112..=127` is the value itself. Any other first byte encodes the sign and the
//! number of big-endian bytes that follow. The encoding equals [`leb128`](crate::leb128) only for
//! the values 0 to 127.

/// Decodes one integer and advances `input` past it. Returns `None` if `input` is truncated.
#[inline]
pub fn read(input: &mut &[u8]) -> Option<i64> {
    let (&first_byte, rest) = input.split_first()?;
    if first_byte as i8 >= -112 {
        *input = rest;
        return Some(i64::from(first_byte as i8));
    }
    let (magnitude_bytes, rest) = rest.split_at_checked(encoded_len(first_byte) - 1)?;
    *input = rest;
    let magnitude = magnitude_bytes
        .iter()
        .fold(0, |sum, &byte| sum << 8 | i64::from(byte));
    let is_negative = (first_byte as i8) < -120;
    Some(if is_negative { !magnitude } else { magnitude })
}

/// Appends the shortest encoding of `value` to `output`.
#[inline]
pub fn write(output: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        output.push(value as u8);
        return;
    }
    let (magnitude, base) = if value < 0 {
        (!value, -120)
    } else {
        (value, -112)
    };
    let leading_zero_bytes = magnitude.leading_zeros() as usize / 8;
    output.push((base - (8 - leading_zero_bytes) as i8) as u8);
    output.extend_from_slice(&magnitude.to_be_bytes()[leading_zero_bytes..]);
}

/// Returns the encoded length, 1 to 9 bytes, of the integer that starts with `first_byte`.
#[inline]
pub(crate) fn encoded_len(first_byte: u8) -> usize {
    match first_byte as i8 {
        -112.. => 1,
        first_byte @ -120.. => (-111 - first_byte) as usize,
        first_byte => (-119 - first_byte) as usize,
    }
}
