//! Decodes PREFIX, DIFF and FAST_DIFF, which store each key as a delta from the previous key.
//!
//! The payload starts with the `u16` encoding id and the `u32` size of the cells before encoding.
//! DIFF then stores the family once, preceded by its length byte. The cells follow. Lengths are
//! varints, `common` is the length of the prefix shared with the previous serialized key, and the
//! flags byte determines which bracketed fields are present.
//!
//! ```text
//! PREFIX     key suffix length | value length | common | key suffix | value
//! DIFF       flags | [key length] | [value length] | common | rest of row and qualifier |
//!            timestamp | [type code] | value
//! FAST_DIFF  flags | [key length] | [value length] | common | rest of row and qualifier |
//!            timestamp suffix | [type code] | [value]
//!
//! flag bit   DIFF                           FAST_DIFF
//! 0          same key length                \
//! 1          same value length               > leading timestamp bytes shared
//! 2          same type code                 /
//! 3          timestamp is a difference      same key length
//! 4          \                              same value length
//! 5           > timestamp length minus 1    same type code
//! 6          /                              same value
//! 7          timestamp is negated           unused
//! ```
//!
//! A DIFF timestamp is little-endian, and a difference is subtracted from the previous timestamp.
//! The first FAST_DIFF cell of a block stores both lengths and its whole key, which supplies the
//! family for the others. In all three encodings, a cell ends with a varint tags length, the tags
//! and a `vlong` sequence id, if the [`CellLayout`] has them.
//!
//! The decoder reconstructs the keys and tags in a separate buffer. Values stay in the payload.

use std::ops::Range;

use super::CellLayout;
use super::tag_dictionary::TagDictionary;
use crate::cell_block::CellHeaders;
use crate::field_reader::FieldReader;
use crate::key_offsets::KeyOffsets;
use crate::{Key, MAX_EXPANDED_BYTES};

#[derive(Clone, Copy)]
pub(super) enum DeltaEncoding {
    Prefix,
    Diff,
    FastDiff,
}

/// Size of the encoding id and the unencoded size that start the payload.
const PREAMBLE_SIZE: usize = 6;

/// Appends the keys and tags in `payload` to `keys` and adds the cells to `index`. Returns `None`
/// at the first malformed cell.
pub(super) fn decode(
    encoding: DeltaEncoding,
    payload: &[u8],
    layout: CellLayout,
    keys: &mut Vec<u8>,
    index: &mut CellHeaders,
) -> Option<()> {
    let mut decoder = DeltaDecoder {
        input: FieldReader(payload.get(PREAMBLE_SIZE..)?),
        payload_length: payload.len(),
        keys,
        family: &[],
        key: 0..0,
        value: 0..0,
    };
    if let DeltaEncoding::Diff = encoding {
        let length = *decoder.input.0.first()?;
        decoder.family = decoder.input.read_bytes(1 + usize::from(length))?;
    }
    let mut dictionary = layout.has_compressed_tags.then(TagDictionary::default);
    let mut previous_offsets = KeyOffsets::default();
    while !decoder.input.0.is_empty() {
        match encoding {
            DeltaEncoding::Prefix => decoder.decode_prefix_cell()?,
            DeltaEncoding::Diff => decoder.decode_diff_cell()?,
            DeltaEncoding::FastDiff if decoder.key.is_empty() => {
                decoder.decode_first_fast_diff_cell()?
            }
            DeltaEncoding::FastDiff => decoder.decode_fast_diff_cell()?,
        }
        let DeltaDecoder {
            input,
            keys,
            key,
            value,
            ..
        } = &mut decoder;
        if layout.has_tags {
            let length = input.read_varint()?;
            match &mut dictionary {
                Some(dictionary) => dictionary.decompress_tags(input, length, keys)?,
                None => keys.extend_from_slice(input.read_bytes(length)?),
            }
        }
        let sequence_id = if layout.has_sequence_id {
            input.read_vlong()?
        } else {
            0
        };
        if keys.len() > MAX_EXPANDED_BYTES || index.is_full() {
            return None;
        }
        index.add(
            &mut previous_offsets,
            keys,
            key.clone(),
            value.clone(),
            key.end..keys.len(),
            sequence_id,
        )?;
    }
    Some(())
}

struct DeltaDecoder<'a> {
    input: FieldReader<'a>,
    payload_length: usize,
    keys: &'a mut Vec<u8>,
    /// The family with its length byte, which DIFF and FAST_DIFF store once per block.
    family: &'a [u8],
    /// Range of the most recently decoded key in `keys`.
    key: Range<usize>,
    /// Range of the most recently decoded value in the payload.
    value: Range<usize>,
}

impl DeltaDecoder<'_> {
    fn decode_prefix_cell(&mut self) -> Option<()> {
        let (suffix_length, value_length) = (self.input.read_varint()?, self.input.read_varint()?);
        let common_length = self.input.read_varint()?;
        let start = self.keys.len();
        self.copy_from_previous_key(common_length)?;
        self.copy_from_input(suffix_length)?;
        self.key = start..self.keys.len();
        self.read_value(value_length)
    }

    fn decode_diff_cell(&mut self) -> Option<()> {
        const SAME_KEY_LENGTH: u8 = 0x01;
        const SAME_VALUE_LENGTH: u8 = 0x02;
        const SAME_TYPE: u8 = 0x04;
        const TIMESTAMP_IS_DIFFERENCE: u8 = 0x08;
        const NEGATIVE: u8 = 0x80;

        let flags = self.input.read_u8()?;
        let start = self.keys.len();
        let value_length = self
            .decode_row_and_column(flags & SAME_KEY_LENGTH != 0, flags & SAME_VALUE_LENGTH != 0)?;
        let stored = self.input.read_bytes(usize::from(flags >> 4 & 7) + 1)?;
        let mut timestamp = stored
            .iter()
            .rfold(0, |high, &byte| high << 8 | i64::from(byte));
        if flags & NEGATIVE != 0 {
            timestamp = timestamp.wrapping_neg();
        }
        if flags & TIMESTAMP_IS_DIFFERENCE != 0 {
            timestamp = self.previous_timestamp()?.wrapping_sub(timestamp);
        }
        self.finish_key(start, timestamp, flags & SAME_TYPE != 0)?;
        self.read_value(value_length)
    }

    fn decode_first_fast_diff_cell(&mut self) -> Option<()> {
        let _flags = self.input.read_u8()?;
        let (key_length, value_length) = (self.input.read_varint()?, self.input.read_varint()?);
        let _common_length = self.input.read_varint()?;
        let bytes = self.input.read_bytes(key_length)?;
        let key = Key::parse(bytes)?;
        self.family = &bytes[2 + key.row.len()..][..1 + key.family.len()];
        self.keys.extend_from_slice(bytes);
        self.key = 0..key_length;
        self.read_value(value_length)
    }

    #[inline(always)]
    fn decode_fast_diff_cell(&mut self) -> Option<()> {
        const SHARED_TIMESTAMP_BYTES: u8 = 0x07;
        const SAME_KEY_LENGTH: u8 = 0x08;
        const SAME_VALUE_LENGTH: u8 = 0x10;
        const SAME_TYPE: u8 = 0x20;
        const SAME_VALUE: u8 = 0x40;

        let flags = self.input.read_u8()?;
        let start = self.keys.len();
        let value_length = self
            .decode_row_and_column(flags & SAME_KEY_LENGTH != 0, flags & SAME_VALUE_LENGTH != 0)?;
        let stored = self
            .input
            .read_bytes(usize::from(8 - (flags & SHARED_TIMESTAMP_BYTES)))?;
        let shared = self
            .previous_timestamp()?
            .unbounded_shr(8 * stored.len() as u32);
        let timestamp = stored
            .iter()
            .fold(shared, |high, &byte| high << 8 | i64::from(byte));
        self.finish_key(start, timestamp, flags & SAME_TYPE != 0)?;
        if flags & SAME_VALUE == 0 {
            return self.read_value(value_length);
        }
        (value_length == self.value.len()).then_some(())
    }

    /// Reads the lengths and reconstructs the key up to its timestamp. Returns the value length.
    #[inline(always)]
    fn decode_row_and_column(
        &mut self,
        same_key_length: bool,
        same_value_length: bool,
    ) -> Option<usize> {
        let key_length = if same_key_length {
            self.key.len()
        } else {
            self.input.read_varint()?
        };
        let value_length = if same_value_length {
            self.value.len()
        } else {
            self.input.read_varint()?
        };
        let common_length = self.input.read_varint()?;
        let start = self.keys.len();
        self.copy_from_previous_key(common_length)?;
        if common_length < 2 {
            self.copy_from_input(2 - common_length)?;
        }
        let row_end = 2 + usize::from(FieldReader(&self.keys[start..]).read_u16()?);
        if common_length < 2 || common_length < row_end {
            self.copy_from_input(row_end - common_length.max(2))?;
            self.keys.extend_from_slice(self.family);
        }
        self.copy_from_input(key_length.checked_sub(Key::SUFFIX_SIZE + self.keys.len() - start)?)?;
        Some(value_length)
    }

    #[inline(always)]
    fn finish_key(&mut self, start: usize, timestamp: i64, same_type: bool) -> Option<()> {
        let code = if same_type {
            *self.previous_key().last()?
        } else {
            self.input.read_u8()?
        };
        let mut suffix = [code; Key::SUFFIX_SIZE];
        suffix[..8].copy_from_slice(&timestamp.to_be_bytes());
        self.keys.extend_from_slice(&suffix);
        self.key = start..self.keys.len();
        Some(())
    }

    #[inline(always)]
    fn previous_key(&self) -> &[u8] {
        &self.keys[self.key.clone()]
    }

    #[inline(always)]
    fn previous_timestamp(&self) -> Option<i64> {
        let &[timestamp @ .., _] = self.previous_key().last_chunk::<{ Key::SUFFIX_SIZE }>()?;
        Some(i64::from_be_bytes(timestamp))
    }

    #[inline(always)]
    fn copy_from_previous_key(&mut self, length: usize) -> Option<()> {
        (length <= self.key.len()).then(|| {
            self.keys
                .extend_from_within(self.key.start..self.key.start + length)
        })
    }

    #[inline(always)]
    fn copy_from_input(&mut self, length: usize) -> Option<()> {
        self.keys.extend_from_slice(self.input.read_bytes(length)?);
        Some(())
    }

    #[inline(always)]
    fn read_value(&mut self, length: usize) -> Option<()> {
        let start = self.payload_length - self.input.0.len();
        self.value = start..start + self.input.read_bytes(length)?.len();
        Some(())
    }
}
