//! A bounds-checked cursor that decodes integers and byte strings from a slice.

use hadoop_io::{leb128, vlong};

/// Reads fields from the start of a slice and advances past them. Fixed-width integers are
/// big-endian. Each method returns `None` if the field is truncated or invalid.
pub(crate) struct FieldReader<'a>(pub &'a [u8]);

impl<'a> FieldReader<'a> {
    #[inline]
    pub fn read_bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    fn read_array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    #[inline]
    pub fn read_u8(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn read_u16(&mut self) -> Option<u16> {
        self.read_array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn read_u32(&mut self) -> Option<u32> {
        self.read_array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn read_u64(&mut self) -> Option<u64> {
        self.read_array().map(u64::from_be_bytes)
    }

    /// Reads an integer in Hadoop's variable-length `WritableUtils` format.
    #[inline]
    pub fn read_vlong(&mut self) -> Option<i64> {
        vlong::read(&mut self.0)
    }

    /// Reads a length stored as a protobuf varint, which in an HFile fits in 32 bits.
    #[inline]
    pub fn read_varint(&mut self) -> Option<usize> {
        Some(u32::try_from(leb128::read(&mut self.0)?).ok()? as usize)
    }

    /// Reads a byte string that is preceded by its length as a `vlong`.
    pub fn read_length_prefixed(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.read_vlong()?).ok()?;
        self.read_bytes(length)
    }
}
