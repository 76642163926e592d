//! Unsigned LEB128, protobuf's varint encoding: seven bits per byte, least significant first.

/// Decodes one integer and advances `input` past it. Returns `None` if `input` is truncated or the
/// value overflows 64 bits.
#[inline]
pub fn read(input: &mut &[u8]) -> Option<u64> {
    let (&first, rest) = input.split_first()?;
    if first < 0x80 {
        *input = rest;
        return Some(u64::from(first));
    }
    let mut value = 0;
    for (index, &byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            if index == 9 && byte > 1 {
                return None;
            }
            *input = &input[index + 1..];
            return Some(value);
        }
    }
    None
}

/// Appends the shortest encoding of `value` to `output`.
#[inline]
pub fn write(output: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

/// Returns the number of bytes that [`write()`] appends for `value`.
#[inline]
pub fn encoded_len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}
