//! Buffers the chunks of a wide row, one that exceeds a request buffer, until the row is complete.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use super::batch::Batch;
use super::buffer_pool::Buffer;
use super::outcome::{Mutation, decode_entry};
use super::state::{MemoryReservation, WriterState};
use crate::error::{Error, Result};

/// The chunks of one row, in memory or spilled to a temporary file. Each chunk is a complete
/// `MutateRowsRequest.Entry`.
#[derive(Default)]
pub(super) struct RowChunkQueue {
    chunks: VecDeque<RowChunk>,
    file: Option<File>,
}

struct RowChunk {
    length: usize,
    mutation_count: u32,
    storage: ChunkStorage,
}

enum ChunkStorage {
    Memory(
        Buffer,
        #[expect(dead_code, reason = "releases the reservation on drop")] MemoryReservation,
    ),
    File {
        offset: u64,
    },
}

impl RowChunkQueue {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Appends the entry in the first `length` bytes of `buffer`.
    pub fn push_buffer(
        &mut self,
        state: &Arc<WriterState>,
        buffer: Buffer,
        length: usize,
        mutation_count: u32,
    ) -> Result<()> {
        let storage = match state.try_reserve_memory(buffer.bytes.len()) {
            Some(reservation) => ChunkStorage::Memory(buffer, reservation),
            None => self
                .spill_to_file(&[&buffer.bytes[..length]])
                .map_err(to_temp_file_error)?,
        };
        self.push_chunk(storage, length, mutation_count);
        Ok(())
    }

    /// Appends an entry that holds one cell which exceeds the buffer size.
    pub fn push_cell(
        &mut self,
        state: &Arc<WriterState>,
        header: &[u8],
        value: &[u8],
    ) -> Result<()> {
        let length = header.len() + value.len();
        let storage = match state.try_reserve_memory(length) {
            Some(reservation) => {
                let mut buffer = state.buffer_pool.allocate_unpooled(length);
                buffer.bytes[..header.len()].copy_from_slice(header);
                buffer.bytes[header.len()..].copy_from_slice(value);
                ChunkStorage::Memory(buffer, reservation)
            }
            None => self
                .spill_to_file(&[header, value])
                .map_err(to_temp_file_error)?,
        };
        self.push_chunk(storage, length, 1);
        Ok(())
    }

    fn push_chunk(&mut self, storage: ChunkStorage, length: usize, mutation_count: u32) {
        self.chunks.push_back(RowChunk {
            length,
            mutation_count,
            storage,
        });
    }

    fn spill_to_file(&mut self, segments: &[&[u8]]) -> io::Result<ChunkStorage> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let offset = file.stream_position()?;
        segments
            .iter()
            .try_for_each(|segment| file.write_all(segment))?;
        Ok(ChunkStorage::File { offset })
    }

    /// The size of the buffer that `pop_chunk` will return, or `None` if the queue is empty.
    pub fn peek_chunk_bytes(&self) -> Option<usize> {
        self.chunks.front().map(|chunk| match &chunk.storage {
            ChunkStorage::Memory(buffer, _) => buffer.bytes.len(),
            ChunkStorage::File { .. } => chunk.length,
        })
    }

    pub fn pop_chunk(&mut self, state: &WriterState) -> Result<Option<Batch>> {
        let Some(chunk) = self.chunks.pop_front() else {
            return Ok(None);
        };
        let buffer = match chunk.storage {
            ChunkStorage::Memory(buffer, _) => buffer,
            ChunkStorage::File { offset } => {
                let mut buffer = state.buffer_pool.allocate_unpooled(chunk.length);
                let mut file = self
                    .file
                    .as_ref()
                    .expect("spilling a chunk creates the file");
                file.seek(SeekFrom::Start(offset))
                    .map_err(to_temp_file_error)?;
                file.read_exact(&mut buffer.bytes)
                    .map_err(to_temp_file_error)?;
                buffer
            }
        };
        Ok(Some(Batch::from_row_chunk(
            buffer,
            chunk.length,
            chunk.mutation_count,
        )))
    }
}

fn to_temp_file_error(cause: io::Error) -> Error {
    Error::TempFile(cause.to_string())
}

/// An iterator over the mutations that [`Batcher::rollback_row`](crate::Batcher::rollback_row)
/// removed, in their original order. It decodes one chunk at a time. Dropping it discards them.
pub struct RolledBackRow {
    pub(super) state: Arc<WriterState>,
    pub(super) chunks: RowChunkQueue,
    pub(super) last_chunk: Option<Vec<u8>>,
    pub(super) decoded: std::vec::IntoIter<Mutation>,
}

impl RolledBackRow {
    fn decode_next_mutation(&mut self) -> Result<Option<Mutation>> {
        if self.decoded.len() == 0 {
            let (_key, mutations) = if let Some(chunk) = self.chunks.pop_chunk(&self.state)? {
                decode_entry(
                    bytes::Bytes::from_owner(chunk.buffer).slice(..chunk.entries[0].len()),
                )?
            } else if let Some(chunk) = self.last_chunk.take() {
                decode_entry(&chunk[..])?
            } else {
                return Ok(None);
            };
            self.decoded = mutations.into_iter();
        }
        Ok(self.decoded.next())
    }
}

impl Iterator for RolledBackRow {
    type Item = Result<Mutation>;

    fn next(&mut self) -> Option<Self::Item> {
        self.decode_next_mutation().transpose()
    }
}
