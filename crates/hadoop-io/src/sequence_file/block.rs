//! The record buffer of a block-compressed SequenceFile, in the on-disk layout: all keys, then all
//! values.

use std::io::Read;

use super::ErrorKind;
use super::input_buffer::{InputBuffer, validate_len};
use super::size_limit::SizeLimit;
use crate::{Compressor, Decompressor, vlong};

#[derive(Default)]
pub(super) struct Block {
    /// Number of buffered records that have not been consumed.
    record_count: usize,
    keys: ItemBuffer,
    values: ItemBuffer,
}

/// The keys or the values of a block: their vlong-encoded lengths and their concatenated bytes.
#[derive(Default)]
struct ItemBuffer {
    lengths: Vec<u8>,
    bytes: Vec<u8>,
    lengths_offset: usize,
    bytes_offset: usize,
}

impl Block {
    pub fn is_empty(&self) -> bool {
        self.record_count == 0
    }

    pub fn uncompressed_len(&self) -> usize {
        self.keys.bytes.len() + self.values.bytes.len()
    }

    /// Reads the block that follows a sync marker, and validates all of its lengths.
    pub fn read(
        &mut self,
        input: &mut InputBuffer<impl Read>,
        decompressor: &mut Decompressor,
        size_limit: &mut SizeLimit,
    ) -> Result<(), ErrorKind> {
        let record_count = input.read_vlong_len()?;
        let mut used_len = 0;
        for items in [&mut self.keys, &mut self.values] {
            for buffer in [&mut items.lengths, &mut items.bytes] {
                let compressed_len = input.read_vlong_len()?;
                size_limit.check_stored_len(compressed_len)?;
                let compressed = input.read_bytes(compressed_len)?;
                size_limit.decompress(decompressor, compressed, buffer, used_len)?;
                used_len += buffer.len();
            }
            items.validate_and_rewind(record_count)?;
        }
        self.record_count = record_count;
        Ok(())
    }

    /// Removes and returns the next key and value. The block must not be empty.
    pub fn next_record(&mut self) -> (&[u8], &[u8]) {
        self.record_count -= 1;
        (self.keys.next_item(), self.values.next_item())
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.record_count += 1;
        for (items, bytes) in [(&mut self.keys, key), (&mut self.values, value)] {
            vlong::write(&mut items.lengths, bytes.len() as i64);
            items.bytes.extend_from_slice(bytes);
        }
    }

    /// Appends the compressed block, without its sync marker, to `output` and clears the block.
    pub fn drain_into(
        &mut self,
        output: &mut Vec<u8>,
        compressor: &mut Compressor,
    ) -> Result<(), ErrorKind> {
        vlong::write(output, std::mem::take(&mut self.record_count) as i64);
        let mut compressed = Vec::new();
        for items in [&mut self.keys, &mut self.values] {
            for buffer in [&mut items.lengths, &mut items.bytes] {
                compressor.compress(buffer, &mut compressed)?;
                buffer.clear();
                vlong::write(output, compressed.len() as i64);
                output.append(&mut compressed);
            }
        }
        Ok(())
    }
}

impl ItemBuffer {
    fn validate_and_rewind(&mut self, record_count: usize) -> Result<(), ErrorKind> {
        let mut lengths = &self.lengths[..];
        let mut total_len = 0;
        for _ in 0..record_count {
            total_len += validate_len(vlong::read(&mut lengths))? as u64;
        }
        if !lengths.is_empty() || total_len != self.bytes.len() as u64 {
            return Err(ErrorKind::Corrupt(
                "the key or value lengths of a block do not sum to its buffer size",
            ));
        }
        (self.lengths_offset, self.bytes_offset) = (0, 0);
        Ok(())
    }

    fn next_item(&mut self) -> &[u8] {
        let mut lengths = &self.lengths[self.lengths_offset..];
        let len =
            vlong::read(&mut lengths).expect("lengths were validated by Block::read") as usize;
        self.lengths_offset = self.lengths.len() - lengths.len();
        self.bytes_offset += len;
        &self.bytes[self.bytes_offset - len..self.bytes_offset]
    }
}
