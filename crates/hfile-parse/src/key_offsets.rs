//! The decoders' fast path for comparing each key with the previous key of its block.

use crate::{Key, KeyBoundary, are_bytes_equal, compare_bytes};

/// Offsets of the components of the most recently decoded key. The default value means that there
/// is no key yet.
///
/// A decoder keeps this in a local variable so that it can stay in registers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KeyOffsets {
    /// Offset of the key in the block's key buffer. The other offsets are relative to it.
    start: u32,
    pub row_end: u32,
    pub qualifier: u32,
    qualifier_end: u32,
    /// The qualifier's first eight bytes, zero-padded. A greater prefix implies a greater
    /// qualifier.
    qualifier_prefix: u64,
}

impl KeyOffsets {
    /// Computes the offsets of the serialized key `bytes`, which is at offset `start`.
    #[inline(always)]
    pub fn from_key(bytes: &[u8], start: u32) -> Option<Self> {
        let key = Key::parse(bytes)?;
        let row_end = 2 + key.row.len();
        let qualifier = row_end + 1 + key.family.len();
        Some(Self {
            start,
            row_end: row_end as u32,
            qualifier: qualifier as u32,
            qualifier_end: (bytes.len() - Key::SUFFIX_SIZE) as u32,
            qualifier_prefix: read_qualifier_prefix(bytes.get(qualifier..)?)?,
        })
    }

    /// Advances to the serialized key `next`, at offset `start` in `keys`, if it has the same
    /// family and a greater qualifier or row, as most keys do. Otherwise returns `None`.
    #[inline(always)]
    pub fn try_advance(&mut self, keys: &[u8], next: &[u8], start: u32) -> Option<KeyBoundary> {
        let previous = keys.get(self.start as usize..)?;
        let row_and_family = previous.get(..self.qualifier as usize)?;
        if let Some((next_row_and_family, key_tail)) = next.split_at_checked(row_and_family.len())
            && are_bytes_equal(row_and_family, next_row_and_family)
        {
            let (qualifier_prefix, end) = (
                read_qualifier_prefix(key_tail)?,
                next.len() - Key::SUFFIX_SIZE,
            );
            let is_greater = qualifier_prefix > self.qualifier_prefix || {
                std::hint::cold_path();
                let qualifier = previous.get(row_and_family.len()..self.qualifier_end as usize)?;
                compare_bytes(qualifier, next.get(row_and_family.len()..end)?).is_lt()
            };
            if !is_greater || row_and_family.is_empty() {
                return None;
            }
            (self.start, self.qualifier_end, self.qualifier_prefix) =
                (start, end as u32, qualifier_prefix);
            return Some(KeyBoundary::Column);
        }
        let (row, family) = row_and_family.split_at_checked(self.row_end as usize)?;
        let (row, family, key) = (row.get(2..)?, family.get(1..)?, Key::parse(next)?);
        if compare_bytes(row, key.row).is_ge() || !are_bytes_equal(family, key.family) {
            return None;
        }
        *self = Self::from_key(next, start)?;
        Some(KeyBoundary::Row)
    }
}

/// Returns the qualifier prefix of `key_tail`, a serialized key from its qualifier onward.
#[inline(always)]
fn read_qualifier_prefix(key_tail: &[u8]) -> Option<u64> {
    let length = key_tail.len().checked_sub(Key::SUFFIX_SIZE)?;
    let word = u64::from_be_bytes(*key_tail.first_chunk()?);
    Some(word & !u64::MAX.unbounded_shr(8 * length.min(8) as u32))
}
