//! Decodes unencoded cells, which are stored one after another:
//!
//! ```text
//! u32 key length | u32 value length | key | value | [u16 tags length | tags] | [vlong sequence id]
//! ```
//!
//! The file info determines whether the bracketed fields are present; see [`CellLayout`].

use super::CellLayout;
use crate::cell_block::CellHeaders;
use crate::field_reader::FieldReader;
use crate::key_offsets::KeyOffsets;

/// Adds the cells in `payload[start..]` to `index`. Returns `None` at the first malformed cell.
pub(super) fn decode(
    payload: &[u8],
    start: usize,
    layout: CellLayout,
    index: &mut CellHeaders,
) -> Option<()> {
    match (layout.has_tags, layout.has_sequence_id) {
        (false, false) => decode_cells::<false, false>(payload, start, index),
        (false, true) => decode_cells::<false, true>(payload, start, index),
        (true, false) => decode_cells::<true, false>(payload, start, index),
        (true, true) => decode_cells::<true, true>(payload, start, index),
    }
}

/// The decoding loop, monomorphized per layout so that absent fields use no registers.
#[inline(never)]
fn decode_cells<const HAS_TAGS: bool, const HAS_SEQUENCE_ID: bool>(
    payload: &[u8],
    mut offset: usize,
    index: &mut CellHeaders,
) -> Option<()> {
    let mut previous_offsets = KeyOffsets::default();
    while offset < payload.len() {
        if index.is_full() {
            return None;
        }
        let mut lengths = FieldReader(&payload[offset..]);
        let key = offset + 8..offset + 8 + lengths.read_u32()? as usize;
        let value = key.end..key.end + lengths.read_u32()? as usize;
        let mut tail = FieldReader(payload.get(value.end..)?);
        let mut tags = 0..0;
        if HAS_TAGS {
            let length = tail.read_u16()?;
            tags = value.end + 2..value.end + 2 + tail.read_bytes(length.into())?.len();
        }
        let sequence_id = if HAS_SEQUENCE_ID {
            tail.read_vlong()?
        } else {
            0
        };
        offset = payload.len() - tail.0.len();
        index.add(
            &mut previous_offsets,
            payload,
            key,
            value,
            tags,
            sequence_id,
        )?;
    }
    Some(())
}
