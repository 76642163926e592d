//! Builds the payload of a data block, unencoded or in FAST_DIFF.

use std::ops::Range;

use hadoop_io::{leb128, vlong};
use hfile_parse::{Key, KeyBoundary};

use crate::block_writer::BlockKind;
use crate::prefix::common_prefix_len;
use crate::{Cell, Encoding, Options};

/// The encoding id, and a placeholder for the size of the cells before encoding.
const FAST_DIFF_PREAMBLE: [u8; 6] = [0, 4, 0, 0, 0, 0];
const ROW_LENGTH_LEN: usize = 2;
/// Size of a key's timestamp and type code.
const KEY_SUFFIX_LEN: usize = 9;

pub(crate) struct DataBlockBuilder {
    encoding: Encoding,
    has_sequence_ids: bool,
    payload: Vec<u8>,
    /// Size of the block's cells without encoding.
    unencoded_len: usize,
    /// The last cell's serialized key. It is kept when the block is cleared.
    last_key: Vec<u8>,
    /// Range of the last cell's value in `payload`. Used only by FAST_DIFF.
    last_value: Range<usize>,
}

#[inline]
pub(crate) fn key_len(key: &Key<'_>) -> usize {
    ROW_LENGTH_LEN + key.row.len() + 1 + key.family.len() + key.qualifier.len() + KEY_SUFFIX_LEN
}

/// Size of `cell` without encoding, excluding its sequence id.
#[inline]
pub(crate) fn unencoded_len(cell: &Cell<'_>) -> usize {
    8 + key_len(&cell.key()) + cell.value.len() + 2 + cell.tags.len()
}

impl DataBlockBuilder {
    pub fn new(options: &Options) -> Self {
        DataBlockBuilder {
            encoding: options.encoding,
            has_sequence_ids: options.sequence_ids,
            payload: Vec::new(),
            unencoded_len: 0,
            last_key: Vec::new(),
            last_value: 0..0,
        }
    }

    pub fn kind(&self) -> BlockKind {
        match self.encoding {
            Encoding::None => BlockKind::Data,
            Encoding::FastDiff => BlockKind::EncodedData,
        }
    }

    #[inline]
    pub fn unencoded_len(&self) -> usize {
        self.unencoded_len
    }

    /// The serialized key of the last appended cell; empty before the first cell.
    #[inline]
    pub fn last_key(&self) -> &[u8] {
        &self.last_key
    }

    /// Appends `cell`, whose lengths have been validated. `boundary` relates it to the previous
    /// cell.
    #[inline]
    pub fn push(&mut self, cell: &Cell<'_>, boundary: KeyBoundary) {
        match self.encoding {
            Encoding::None => self.append_unencoded_cell(cell, boundary),
            Encoding::FastDiff => self.append_fast_diff_cell(cell, boundary),
        }
        if !cell.tags.is_empty() {
            self.payload.extend_from_slice(cell.tags);
        }
        self.unencoded_len += unencoded_len(cell);
        if self.has_sequence_ids {
            let start = self.payload.len();
            vlong::write(&mut self.payload, cell.sequence_id);
            self.unencoded_len += self.payload.len() - start;
        }
    }

    /// Completes and returns the payload. The block must contain at least one cell.
    pub fn finish_payload(&mut self) -> &[u8] {
        if self.encoding == Encoding::FastDiff {
            self.payload[2..6].copy_from_slice(&(self.unencoded_len as u32).to_be_bytes());
        }
        &self.payload
    }

    pub fn clear(&mut self) {
        self.payload.clear();
        self.unencoded_len = 0;
    }

    #[inline]
    fn append_unencoded_cell(&mut self, cell: &Cell<'_>, boundary: KeyBoundary) {
        self.update_last_key(&cell.key(), boundary);
        let lengths = (self.last_key.len() as u64) << 32 | cell.value.len() as u64;
        let output = &mut self.payload;
        output.extend_from_slice(&lengths.to_be_bytes());
        output.extend_from_slice(&self.last_key);
        output.extend_from_slice(cell.value);
        output.extend_from_slice(&(cell.tags.len() as u16).to_be_bytes());
    }

    #[inline]
    fn append_fast_diff_cell(&mut self, cell: &Cell<'_>, boundary: KeyBoundary) {
        let key = cell.key();
        match Key::parse(&self.last_key) {
            Some(last) if !self.payload.is_empty() => {
                append_cell_delta(
                    &mut self.payload,
                    &mut self.last_value,
                    &last,
                    cell,
                    boundary,
                );
                self.update_last_key(&key, boundary);
            }
            _ => {
                self.update_last_key(&key, boundary);
                let output = &mut self.payload;
                output.extend_from_slice(&FAST_DIFF_PREAMBLE);
                let (flags, common_len) = (0, 0);
                for number in [flags, self.last_key.len(), cell.value.len(), common_len] {
                    leb128::write(output, number as u64);
                }
                output.extend_from_slice(&self.last_key);
                self.last_value = append_value(output, cell.value);
            }
        }
        leb128::write(&mut self.payload, cell.tags.len() as u64);
    }

    /// Sets `last_key` to `key`. Within a row and family, only the qualifier and what follows it are
    /// rewritten.
    #[inline]
    fn update_last_key(&mut self, key: &Key<'_>, boundary: KeyBoundary) {
        let output = &mut self.last_key;
        if boundary >= KeyBoundary::Family {
            output.clear();
            key.write_to(output).expect("the lengths were validated");
        } else {
            output.truncate(key_len(key) - KEY_SUFFIX_LEN - key.qualifier.len());
            output.extend_from_slice(key.qualifier);
            output.extend_from_slice(&key.timestamp.to_be_bytes());
            output.push(key.code);
        }
    }
}

/// Appends `cell` in FAST_DIFF, excluding its tags. `last` is the previous key, of the same family.
#[inline]
fn append_cell_delta(
    output: &mut Vec<u8>,
    last_value: &mut Range<usize>,
    last: &Key<'_>,
    cell: &Cell<'_>,
    boundary: KeyBoundary,
) {
    const MAX_SHARED_TIMESTAMP_BYTES: u32 = 7;

    let key = cell.key();
    let same_key_len = key_len(&key) == key_len(last);
    let same_value_len = cell.value.len() == last_value.len();
    let same_kind = key.code == last.code;
    let same_value = *cell.value == output[last_value.clone()];
    let shared_timestamp =
        ((key.timestamp ^ last.timestamp).leading_zeros() / 8).min(MAX_SHARED_TIMESTAMP_BYTES);
    output.push(
        shared_timestamp as u8
            | u8::from(same_key_len) << 3
            | u8::from(same_value_len) << 4
            | u8::from(same_kind) << 5
            | u8::from(same_value) << 6,
    );
    if !same_key_len {
        leb128::write(output, key_len(&key) as u64);
    }
    if !same_value_len {
        leb128::write(output, cell.value.len() as u64);
    }
    if boundary == KeyBoundary::Row {
        append_row_delta(output, last.row, key.row);
        output.extend_from_slice(key.qualifier);
    } else {
        let qualifier_suffix = &key.qualifier[common_prefix_len(last.qualifier, key.qualifier)..];
        leb128::write(
            output,
            (key_len(&key) - KEY_SUFFIX_LEN - qualifier_suffix.len()) as u64,
        );
        output.extend_from_slice(qualifier_suffix);
    }
    // Copying eight bytes and truncating is faster than a variable-length copy.
    output.extend_from_slice(&(key.timestamp << (8 * shared_timestamp)).to_be_bytes());
    output.truncate(output.len() - shared_timestamp as usize);
    if !same_kind {
        output.push(key.code);
    }
    if !same_value {
        *last_value = append_value(output, cell.value);
    }
}

/// Appends the length of the prefix shared with the previous key, then the rest of `row`. The
/// prefix includes the two bytes of row length.
fn append_row_delta(output: &mut Vec<u8>, last: &[u8], row: &[u8]) {
    let [last_length, length] = [last, row].map(|row| (row.len() as u16).to_be_bytes());
    let common_in_length = common_prefix_len(&last_length, &length);
    let common_in_row = if common_in_length == ROW_LENGTH_LEN {
        common_prefix_len(last, row)
    } else {
        0
    };
    leb128::write(output, (common_in_length + common_in_row) as u64);
    output.extend_from_slice(&length[common_in_length..]);
    output.extend_from_slice(&row[common_in_row..]);
}

#[inline]
fn append_value(output: &mut Vec<u8>, value: &[u8]) -> Range<usize> {
    output.extend_from_slice(value);
    output.len() - value.len()..output.len()
}
