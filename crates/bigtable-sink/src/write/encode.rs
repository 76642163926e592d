//! Encodes mutations in protobuf wire format, as field 2 of `MutateRowsRequest.Entry`.

use crate::wire_format::{
    EIGHT_BYTE_VARINTS, FieldWriter, ShortFieldWriter, SliceWriter, field_len, varint_len,
};

/// A mutation, encoded as a header followed by its cell value. Separating the two lets a caller
/// store a large value without first copying it behind the header.
pub(super) trait EncodeMutation: Copy {
    /// The field number of this mutation type in the `Mutation` message.
    const FIELD_NUMBER: u8;

    /// The length of that field's content, including the cell value.
    fn content_len(&self) -> usize;

    /// Writes that field's content, excluding the cell value.
    fn write_content(&self, output: &mut impl FieldWriter);

    #[inline(always)]
    fn value(&self) -> &[u8] {
        &[]
    }

    #[inline(always)]
    fn encoded_len(&self) -> usize {
        field_len(field_len(self.content_len()))
    }

    #[inline(always)]
    fn write_header(&self, output: &mut impl FieldWriter) {
        let length = self.content_len();
        output.write_field_header(2, field_len(length));
        output.write_field_header(Self::FIELD_NUMBER, length);
        self.write_content(output);
    }

    #[inline(always)]
    fn write(&self, output: &mut SliceWriter) {
        self.write_header(output);
        output.write_raw(self.value());
    }
}

#[derive(Clone, Copy)]
pub(super) struct SetCell<'a> {
    pub family: &'a str,
    pub qualifier: &'a [u8],
    pub timestamp_micros: u64,
    pub value: &'a [u8],
}

impl SetCell<'_> {
    /// Writes the cell. Returns false if it does not fit in `output`.
    #[inline(always)]
    pub fn try_write(self, output: &mut SliceWriter) -> bool {
        const MAX_NAME_BYTES: usize = 100;
        const MAX_HEADER_BYTES: usize = 255;

        let fits_fast_path = self.family.len() <= MAX_NAME_BYTES
            && self.qualifier.len() <= MAX_NAME_BYTES
            && self.value.len() <= ShortFieldWriter::MAX_VARINT - MAX_HEADER_BYTES
            && EIGHT_BYTE_VARINTS.contains(&self.timestamp_micros);
        if fits_fast_path
            && MAX_HEADER_BYTES + self.value.len() <= output.remaining()
            && output.try_write_short_fields(
                #[inline(always)]
                |short_writer| self.write_header(short_writer),
            )
        {
            output.write_raw(self.value);
            return true;
        }
        let Some(length) = self.try_write_slow_path(output.remaining_slice()) else {
            return false;
        };
        output.advance(length);
        true
    }

    /// Returns the encoded length, or `None` if the cell does not fit in `buffer`. It is not
    /// inlined, which keeps the set-up cost of the fast path low for rows of one cell.
    #[inline(never)]
    fn try_write_slow_path(self, buffer: &mut [u8]) -> Option<usize> {
        let length = self.encoded_len();
        self.write(&mut SliceWriter::new(buffer.get_mut(..length)?));
        Some(length)
    }
}

impl EncodeMutation for SetCell<'_> {
    const FIELD_NUMBER: u8 = 1;

    #[inline(always)]
    fn content_len(&self) -> usize {
        field_len(self.family.len())
            + field_len(self.qualifier.len())
            + (1 + varint_len(self.timestamp_micros))
            + field_len(self.value.len())
    }

    #[inline(always)]
    fn write_content(&self, output: &mut impl FieldWriter) {
        output.write_bytes_field(1, self.family.as_bytes());
        output.write_bytes_field(2, self.qualifier);
        output.write_varint_field(3, self.timestamp_micros);
        output.write_field_header(4, self.value.len());
    }

    #[inline(always)]
    fn value(&self) -> &[u8] {
        self.value
    }
}

/// A `DeleteFromColumn` mutation for the range `timestamp_micros..=last_micros`.
#[derive(Clone, Copy)]
pub(super) struct DeleteCell<'a> {
    pub family: &'a str,
    pub qualifier: &'a [u8],
    pub timestamp_micros: u64,
    pub last_micros: i64,
}

impl DeleteCell<'_> {
    /// The exclusive end of the range. If it overflows `i64`, it is 0, which means unbounded.
    fn end_micros(&self) -> u64 {
        let end = self.last_micros.checked_add(1);
        end.unwrap_or(0).cast_unsigned()
    }

    fn range_len(&self) -> usize {
        2 + varint_len(self.timestamp_micros) + varint_len(self.end_micros())
    }
}

impl EncodeMutation for DeleteCell<'_> {
    const FIELD_NUMBER: u8 = 2;

    fn content_len(&self) -> usize {
        field_len(self.family.len()) + field_len(self.qualifier.len()) + field_len(self.range_len())
    }

    fn write_content(&self, output: &mut impl FieldWriter) {
        output.write_bytes_field(1, self.family.as_bytes());
        output.write_bytes_field(2, self.qualifier);
        output.write_field_header(3, self.range_len());
        output.write_varint_field(1, self.timestamp_micros);
        output.write_varint_field(2, self.end_micros());
    }
}

#[derive(Clone, Copy)]
pub(super) struct DeleteFamily<'a>(pub &'a str);

impl EncodeMutation for DeleteFamily<'_> {
    const FIELD_NUMBER: u8 = 3;

    fn content_len(&self) -> usize {
        field_len(self.0.len())
    }

    fn write_content(&self, output: &mut impl FieldWriter) {
        output.write_bytes_field(1, self.0.as_bytes());
    }
}

/// The size of an entry's tag and length. The length varint is padded to four bytes, so that it can
/// be written last without moving the entry.
const ENTRY_PREFIX_BYTES: usize = 5;

#[inline]
pub(super) fn entry_header_len(key: &[u8]) -> usize {
    ENTRY_PREFIX_BYTES + field_len(key.len())
}

/// Writes the tag, length and row key of an entry whose total size is `length` bytes.
#[inline(always)]
pub(super) fn write_entry_header(output: &mut SliceWriter, key: &[u8], length: usize) {
    let length = length - ENTRY_PREFIX_BYTES;
    debug_assert!(length < 1 << 28);
    let varint_byte = |index: usize| (length >> (7 * index)) as u8 | 0x80;
    output.write_raw(&[
        0x12,
        varint_byte(0),
        varint_byte(1),
        varint_byte(2),
        varint_byte(3) & 0x7f,
    ]);
    output.write_bytes_field(1, key);
}

#[cfg(test)]
mod tests {
    use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
    use prost::Message;

    use super::*;

    #[test]
    fn set_cell_encoding_matches_prost_and_respects_capacity() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            // prost omits empty fields, so every field here is non-empty.
            let mut random_bytes_near = |boundaries: &[usize]| {
                let length = random.choice(boundaries).unwrap() + random.usize(..40);
                (0..length)
                    .map(|index| b'a' + (index % 23) as u8)
                    .collect::<Vec<_>>()
            };
            let family = String::from_utf8(random_bytes_near(&[1, 1, 80])).unwrap();
            let qualifier = random_bytes_near(&[1, 1, 80, 110]);
            let value = random_bytes_near(&[1, 40, 80, 110, 16_110, 16_330]);
            let spare_bytes = random_bytes_near(&[0, 0, 200, 480]).len();
            let varint_boundary = random.choice([1000, 1 << 49, 1 << 51, 1 << 56]).unwrap();
            let timestamp_micros = varint_boundary - 2 + random.u64(..4);

            let set_cell = data::mutation::SetCell {
                family_name: family.clone(),
                column_qualifier: qualifier.clone().into(),
                timestamp_micros: timestamp_micros.cast_signed(),
                value: value.clone().into(),
            };
            let entry = data::mutate_rows_request::Entry {
                mutations: vec![data::Mutation {
                    mutation: Some(data::mutation::Mutation::SetCell(set_cell)),
                }],
                ..Default::default()
            };
            let expected = entry.encode_to_vec();

            let cell = SetCell {
                family: &family,
                qualifier: &qualifier,
                timestamp_micros,
                value: &value,
            };
            let mut buffer = vec![0xAA; expected.len() + spare_bytes];
            assert!(!cell.try_write(&mut SliceWriter::new(&mut buffer[..expected.len() - 1])));
            let mut output = SliceWriter::new(&mut buffer);
            assert!(cell.try_write(&mut output));
            assert_eq!(output.remaining(), spare_bytes);
            assert_eq!(buffer[..expected.len()], expected);
        }
    }
}
