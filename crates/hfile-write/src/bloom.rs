//! Writes the row bloom filter. Each chunk covers consecutive rows and is written between the data
//! blocks.

use std::io::Write;

use crate::Error;
use crate::block_writer::{BlockKind, BlockWriter};
use crate::index::IndexNode;

// HBase's parameters for a false positive rate of 1%.
const CHUNK_LEN: usize = 128 << 10;
const MAX_ROWS_PER_CHUNK: u64 = 109_306;
const HASH_COUNT: u32 = 7;

const VERSION: u32 = 3;
const HASH_TYPE_MURMUR: u32 = 1;

#[derive(Default)]
pub(crate) struct BloomWriter {
    /// Bit array of the current chunk; empty until a row is added.
    bits: Vec<u8>,
    first_row: Vec<u8>,
    row_count: u64,
    /// Index of the chunks already written.
    chunk_index: IndexNode,
    total_bytes: u64,
    total_row_count: u64,
    total_capacity: u64,
}

impl BloomWriter {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.row_count >= MAX_ROWS_PER_CHUNK
    }

    pub fn add_row(&mut self, row: &[u8]) {
        if self.row_count == 0 {
            self.bits.resize(CHUNK_LEN, 0);
            self.first_row = row.to_vec();
        }
        self.row_count += 1;
        let mut hash = compute_murmur_hash(row, 0);
        let stride = compute_murmur_hash(row, hash);
        for _ in 0..HASH_COUNT {
            let bit = (hash as i32).unsigned_abs() as usize % (8 * CHUNK_LEN);
            self.bits[bit / 8] |= 1 << (bit % 8);
            hash = hash.wrapping_add(stride);
        }
    }

    /// Writes the current chunk, which must contain at least one row.
    pub fn flush_chunk(&mut self, block_writer: &mut BlockWriter<impl Write>) -> Result<(), Error> {
        // Readers reduce each hash modulo the chunk size, so a sparse chunk can be folded in half.
        let mut capacity = MAX_ROWS_PER_CHUNK;
        while capacity > 2 * self.row_count {
            let half = self.bits.len() / 2;
            let (low, high) = self.bits.split_at_mut(half);
            low.iter_mut()
                .zip(high)
                .for_each(|(low, high)| *low |= *high);
            self.bits.truncate(half);
            capacity /= 2;
        }
        let handle = block_writer.write_block(BlockKind::BloomChunk, &self.bits)?;
        self.chunk_index
            .push(std::mem::take(&mut self.first_row), handle);
        self.total_bytes += self.bits.len() as u64;
        self.total_row_count += std::mem::take(&mut self.row_count);
        self.total_capacity += capacity;
        self.bits.clear();
        Ok(())
    }

    /// Serializes the payload of the bloom metadata block.
    pub fn serialize_metadata(&self) -> Vec<u8> {
        let no_comparator = [0];
        let mut output = [
            &VERSION.to_be_bytes()[..],
            &self.total_bytes.to_be_bytes(),
            &HASH_COUNT.to_be_bytes(),
            &HASH_TYPE_MURMUR.to_be_bytes(),
            &self.total_row_count.to_be_bytes(),
            &self.total_capacity.to_be_bytes(),
            &(self.chunk_index.len() as u32).to_be_bytes(),
            &no_comparator,
        ]
        .concat();
        self.chunk_index.write_as_root(&mut output);
        output
    }
}

/// HBase's MurmurHash2. Unlike the reference implementation, it sign-extends the trailing bytes.
fn compute_murmur_hash(bytes: &[u8], seed: u32) -> u32 {
    let mix = |value: u32| value.wrapping_mul(0x5BD1_E995);
    let (words, tail) = bytes.as_chunks();
    let mut hash = seed ^ bytes.len() as u32;
    for &word in words {
        let word = mix(u32::from_le_bytes(word));
        hash = mix(hash) ^ mix(word ^ word >> 24);
    }
    if !tail.is_empty() {
        for (index, &byte) in tail.iter().enumerate() {
            hash ^= (byte as i8 as u32) << (8 * index);
        }
        hash = mix(hash);
    }
    hash = mix(hash ^ hash >> 13);
    hash ^ hash >> 15
}
