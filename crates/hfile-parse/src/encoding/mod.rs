//! Decodes a data block's payload into cells.
//!
//! The payload of a `DATABLK*` block is unencoded cells (see `plain`). The payload of a `DATABLKE`
//! block starts with a big-endian `u16` encoding id. The decoder is chosen from the block itself,
//! not from the file info.
//!
//! ```text
//! id  encoding      rest of the payload
//!  2  PREFIX        see `delta`
//!  3  DIFF          see `delta`
//!  4  FAST_DIFF     see `delta`
//!  6  PREFIX_TREE   not supported
//!  7  ROW_INDEX_V1  unencoded cells | u32 row count | u32 offset per row | u32 size of the cells
//! ```

mod cell_layout;
mod delta;
mod plain;
mod tag_dictionary;

use crate::cell_block::CellHeaders;
use crate::{BlockHeader, BlockKind, CellBlock, Error, ErrorKind, MAX_EXPANDED_BYTES, Result};
use delta::DeltaEncoding;

pub(crate) use cell_layout::CellLayout;

/// Builds the cell headers of `block`, whose payload has already been decompressed.
pub(crate) fn decode(
    header: &BlockHeader,
    layout: CellLayout,
    block: &mut CellBlock,
) -> Result<()> {
    let CellBlock {
        payload,
        expanded_keys,
        index,
        ..
    } = block;
    let payload = &payload[..header.payload_size];
    let decoded = match (header.kind, payload) {
        (BlockKind::Data, _) => plain::decode(payload, 0, layout, index),
        (_, [0, 2, ..]) => {
            delta::decode(DeltaEncoding::Prefix, payload, layout, expanded_keys, index)
        }
        (_, [0, 3, ..]) => {
            delta::decode(DeltaEncoding::Diff, payload, layout, expanded_keys, index)
        }
        (_, [0, 4, ..]) => delta::decode(
            DeltaEncoding::FastDiff,
            payload,
            layout,
            expanded_keys,
            index,
        ),
        (_, [0, 6, ..]) => return Err(Error::new(header.offset, ErrorKind::PrefixTree)),
        (_, [0, 7, ..]) => decode_row_index(payload, layout, index),
        (_, &[high, low, ..]) => {
            let id = u16::from_be_bytes([high, low]);
            return Err(Error::unsupported(
                header.offset,
                format!("block encoding {id}"),
            ));
        }
        _ => None,
    };
    decoded.ok_or_else(|| {
        let cell_number = index.len() + 1;
        let is_too_large = index.is_full() || expanded_keys.len() > MAX_EXPANDED_BYTES;
        index.clear();
        if is_too_large {
            let (max_count, max_mib) = (CellHeaders::MAX_DECODED_COUNT, MAX_EXPANDED_BYTES >> 20);
            let feature =
                format!("a block of more than {max_count} cells or {max_mib} MiB of keys");
            return Error::unsupported(header.offset, feature);
        }
        Error::damaged(
            header.offset,
            format!("cell {cell_number} of the block is malformed"),
        )
    })
}

/// Decodes a ROW_INDEX_V1 payload. Scans do not use its row offsets, so only their size is checked.
fn decode_row_index(payload: &[u8], layout: CellLayout, index: &mut CellHeaders) -> Option<()> {
    const ENCODING_ID_SIZE: usize = 2;
    let (rest, cells_length) = payload.split_last_chunk()?;
    let (cells, row_index) =
        rest.split_at_checked(ENCODING_ID_SIZE + u32::from_be_bytes(*cells_length) as usize)?;
    let (row_count, offsets) = row_index.split_first_chunk()?;
    if offsets.len() != 4 * u32::from_be_bytes(*row_count) as usize {
        return None;
    }
    plain::decode(cells, ENCODING_ID_SIZE, layout, index)
}
