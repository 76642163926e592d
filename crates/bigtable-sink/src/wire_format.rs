//! Protobuf wire format primitives for `MutateRows` requests and `ReadRows` responses, where the
//! generated types would allocate for each cell.

use std::ops::Range;

use prost::encoding::decode_varint;

/// The values whose varint has eight bytes. They include every microsecond timestamp since 1988.
pub(crate) const EIGHT_BYTE_VARINTS: Range<u64> = 1 << 49..1 << 56;

/// The encoded length of `value` as a varint. Typical lengths and timestamps are tested first.
#[inline(always)]
pub(crate) fn varint_len(value: u64) -> usize {
    match value {
        ..0x4000 => 1 + usize::from(value >= 0x80),
        _ if EIGHT_BYTE_VARINTS.contains(&value) => 8,
        _ => (value.ilog2() as usize * 9 + 73) / 64,
    }
}

/// The encoded length of a length-delimited field, including its one-byte tag.
#[inline(always)]
pub(crate) fn field_len(content_length: usize) -> usize {
    1 + varint_len(content_length as u64) + content_length
}

/// A destination for protobuf fields whose field numbers are below 16.
pub(crate) trait FieldWriter {
    fn write_raw(&mut self, bytes: &[u8]);

    /// Writes the one-byte `tag`, followed by `value` as a varint.
    fn write_tag_and_varint(&mut self, tag: u8, value: u64);

    #[inline(always)]
    fn write_varint_field(&mut self, field_number: u8, value: u64) {
        if !EIGHT_BYTE_VARINTS.contains(&value) {
            return self.write_tag_and_varint(field_number << 3, value);
        }
        // Distribute the eight 7-bit groups over eight bytes without a loop.
        let halves = value & 0xfff_ffff | (value >> 28) << 32;
        let quarters = halves & 0x3fff_0000_3fff | (halves & 0xfff_c000_0fff_c000) << 2;
        let groups = quarters & 0x7f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
        self.write_raw(&[field_number << 3]);
        self.write_raw(&(groups | 0x80_8080_8080_8080).to_le_bytes());
    }

    /// Writes the tag and length of a length-delimited field. The caller writes the content.
    #[inline(always)]
    fn write_field_header(&mut self, field_number: u8, length: usize) {
        self.write_tag_and_varint(field_number << 3 | 2, length as u64);
    }

    #[inline(always)]
    fn write_bytes_field(&mut self, field_number: u8, bytes: &[u8]) {
        self.write_field_header(field_number, bytes.len());
        self.write_raw(bytes);
    }
}

/// Writes fields into a slice. The caller must first check that they fit.
pub(crate) struct SliceWriter<'a>(&'a mut [u8]);

impl<'a> SliceWriter<'a> {
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self(bytes)
    }

    /// The number of unwritten bytes.
    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.0.len()
    }

    /// Calls `write` with a [`ShortFieldWriter`]. Returns false, without calling it, if fewer than
    /// 512 bytes remain.
    #[inline(always)]
    pub fn try_write_short_fields(
        &mut self,
        write: impl FnOnce(&mut ShortFieldWriter<'_>),
    ) -> bool {
        let Some(bytes) = self.0.first_chunk_mut() else {
            return false;
        };
        let mut short_writer = ShortFieldWriter { bytes, length: 0 };
        write(&mut short_writer);
        let length = short_writer.length;
        self.advance(length.into());
        true
    }

    /// Advances by `length` bytes, and returns the skipped bytes.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) -> &'a mut [u8] {
        let prefix;
        (prefix, self.0) = std::mem::take(&mut self.0).split_at_mut(length);
        prefix
    }

    /// The unwritten part of the slice.
    #[inline(always)]
    pub fn remaining_slice(&mut self) -> &mut [u8] {
        self.0
    }
}

impl FieldWriter for SliceWriter<'_> {
    #[inline(always)]
    fn write_raw(&mut self, bytes: &[u8]) {
        copy_bytes(self.advance(bytes.len()), bytes);
    }

    #[inline(always)]
    fn write_tag_and_varint(&mut self, tag: u8, mut value: u64) {
        if value < 0x80 {
            return self.write_raw(&[tag, value as u8]);
        }
        self.write_raw(&[tag]);
        while value >= 0x80 {
            self.write_raw(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.write_raw(&[value as u8]);
    }
}

/// Writes fewer than 256 bytes in total, so that no write needs a bounds check. It may overwrite a
/// few bytes after its output. Each varint must be at most [`Self::MAX_VARINT`] or in
/// [`EIGHT_BYTE_VARINTS`].
pub(crate) struct ShortFieldWriter<'a> {
    bytes: &'a mut [u8; 512],
    length: u8,
}

impl ShortFieldWriter<'_> {
    pub const MAX_VARINT: usize = 0x3fff;
}

impl FieldWriter for ShortFieldWriter<'_> {
    #[inline(always)]
    fn write_raw(&mut self, bytes: &[u8]) {
        copy_bytes(&mut self.bytes[self.length.into()..][..bytes.len()], bytes);
        self.length += bytes.len() as u8;
    }

    /// This implementation is branchless, because the lengths of real values are unpredictable.
    #[inline(always)]
    fn write_tag_and_varint(&mut self, tag: u8, value: u64) {
        debug_assert!(value <= Self::MAX_VARINT as u64);
        let (value, has_two_bytes) = (value as u32, value >= 0x80);
        let groups = value & 0x7f | u32::from(has_two_bytes) << 7 | (value >> 7) << 8;
        let word = u32::from(tag) | groups << 8;
        self.bytes[self.length.into()..][..4].copy_from_slice(&word.to_le_bytes());
        self.length += 2 + u8::from(has_two_bytes);
    }
}

/// Copies `bytes` to `target`, inline up to 32 bytes. For most names and many values, calling
/// `memcpy` costs more than the copy.
#[inline(always)]
fn copy_bytes(target: &mut [u8], bytes: &[u8]) {
    let length = bytes.len();
    if length > 32 {
        target.copy_from_slice(bytes);
    } else if length >= 16 {
        copy_overlapping_halves::<16>(target, bytes);
    } else if length >= 8 {
        copy_overlapping_halves::<8>(target, bytes);
    } else if length >= 4 {
        copy_overlapping_halves::<4>(target, bytes);
    } else if length >= 2 {
        copy_overlapping_halves::<2>(target, bytes);
    } else if length == 1 {
        target[0] = bytes[0];
    }
}

/// Copies `N` to `2 * N` bytes with two fixed-size moves that may overlap.
#[inline(always)]
fn copy_overlapping_halves<const N: usize>(target: &mut [u8], bytes: &[u8]) {
    let tail_offset = bytes.len() - N;
    target[..N].copy_from_slice(&bytes[..N]);
    target[tail_offset..][..N].copy_from_slice(&bytes[tail_offset..][..N]);
}

pub(crate) enum FieldValue<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
    Fixed,
}

/// Consumes the first field of `message`, and returns its field number and value.
#[inline]
pub(crate) fn read_field<'a>(
    message: &mut &'a [u8],
) -> Result<(u64, FieldValue<'a>), &'static str> {
    const INVALID_ENCODING: &str = "invalid protobuf encoding";
    let read_varint = |message: &mut &[u8]| decode_varint(message).map_err(|_| INVALID_ENCODING);
    let tag = read_varint(message)?;
    let length = match tag & 7 {
        0 => return Ok((tag >> 3, FieldValue::Varint(read_varint(message)?))),
        1 => 8,
        2 => usize::try_from(read_varint(message)?).map_err(|_| INVALID_ENCODING)?,
        5 => 4,
        _ => return Err(INVALID_ENCODING),
    };
    let bytes = message.split_off(..length).ok_or(INVALID_ENCODING)?;
    let is_fixed = tag & 7 != 2;
    Ok((
        tag >> 3,
        if is_fixed {
            FieldValue::Fixed
        } else {
            FieldValue::Bytes(bytes)
        },
    ))
}
