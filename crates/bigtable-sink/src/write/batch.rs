//! The encoded entries of one `MutateRows` request.

use super::buffer_pool::Buffer;

/// The byte range of one encoded `MutateRowsRequest.Entry` in `Batch::buffer`.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub start: u32,
    pub end: u32,
    pub mutation_count: u32,
    /// False for every chunk of a wide row except the last.
    pub ends_row: bool,
}

impl Entry {
    pub fn len(&self) -> usize {
        (self.end - self.start) as usize
    }
}

pub(super) struct Batch {
    pub buffer: Buffer,
    pub entries: Vec<Entry>,
    /// Whether a later batch must be applied after this one. It then completes only when the server
    /// can no longer apply any of its abandoned attempts.
    pub is_barrier: bool,
}

impl Batch {
    /// A batch whose only entry is a chunk of a wide row, in the first `length` bytes of `buffer`.
    pub fn from_row_chunk(buffer: Buffer, length: usize, mutation_count: u32) -> Self {
        let entry = Entry {
            start: 0,
            end: length as u32,
            mutation_count,
            ends_row: false,
        };
        Self {
            buffer,
            entries: vec![entry],
            is_barrier: false,
        }
    }
}
