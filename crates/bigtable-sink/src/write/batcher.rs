//! Encodes rows into batches on the caller's thread.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{Batch, Entry};
use super::batch_sender::BatchSender;
use super::buffer_pool::Buffer;
use super::encode::{
    DeleteCell, DeleteFamily, EncodeMutation, SetCell, entry_header_len, write_entry_header,
};
use super::outcome::WriteOutcome;
use super::rate_limiter::BatchLimits;
use super::state::WriterHandle;
use super::wide_row::{RolledBackRow, RowChunkQueue};
use crate::error::{CellError, Result};
use crate::limits::{self, LimitViolation, MAX_MUTATIONS_PER_REQUEST, MAX_ROW_BYTES};
use crate::table::Table;
use crate::wire_format::SliceWriter;

/// Encodes rows for one table and sends them in batches. Its methods block while the writer's
/// memory is exhausted.
///
/// A row is not sent until the next row begins or the batcher finishes. The mutations of a row that
/// fits in one batch are applied atomically and in order. A wider row is sent in chunks:
/// sequentially if it contains a delete, and otherwise concurrently. Rows are applied in any order,
/// even if they have the same key.
///
/// Dropping a batcher discards its unsent rows.
pub struct Batcher {
    writer: Arc<WriterHandle>,
    sender: Arc<BatchSender>,
    /// Holds the encoded `entries`, followed by the open row at `row_start..write_offset`.
    buffer: Buffer,
    entries: Vec<Entry>,
    row_start: usize,
    write_offset: usize,
    /// The number of mutations in `buffer`, including those of the open row.
    mutation_count: usize,
    /// The number of mutations in `entries`.
    complete_mutation_count: usize,
    batch_limits: BatchLimits,
    /// The key of the open row, or empty if no row is open.
    key: Vec<u8>,
    row_bytes: u64,
    row_has_deletes: bool,
    /// The chunks of the open row that no longer fit in `buffer`.
    row_chunks: RowChunkQueue,
}

impl Batcher {
    pub(super) fn new(writer: Arc<WriterHandle>, table: &Table) -> Self {
        writer.batcher_count.fetch_add(1, Relaxed);
        Self {
            sender: BatchSender::new(&writer, table),
            batch_limits: writer.rate_limiter.compute_batch_limits(),
            writer,
            buffer: Buffer::default(),
            entries: Vec::new(),
            row_start: 0,
            write_offset: 0,
            mutation_count: 0,
            complete_mutation_count: 0,
            key: Vec::new(),
            row_bytes: 0,
            row_has_deletes: false,
            row_chunks: RowChunkQueue::default(),
        }
    }

    /// Ends the open row and begins a row with `key`. A row without mutations is not sent.
    ///
    /// If `key` is invalid, no row is open, and every mutation fails with
    /// [`LimitViolation::RowKey`].
    #[inline]
    pub fn begin_row(&mut self, key: &[u8]) -> Result<(), CellError> {
        self.writer.check_error()?;
        let previous_row_bytes = self.write_offset - self.row_start;
        self.end_row()?;
        limits::check_row_key(key)?;
        // If the new row is as large as the previous one, sending now avoids copying it to the next
        // buffer.
        if self.write_offset + previous_row_bytes > self.buffer.bytes.len()
            || self.write_offset >= self.batch_limits.max_bytes
            || self.entries.len() >= self.batch_limits.max_rows
        {
            self.send_complete_rows()?;
        }
        self.key.extend_from_slice(key);
        self.row_bytes = key.len() as u64;
        self.write_offset += entry_header_len(key);
        Ok(())
    }

    /// Adds a cell to the open row.
    #[inline]
    pub fn set_cell(
        &mut self,
        family: &str,
        qualifier: &[u8],
        timestamp_micros: i64,
        value: &[u8],
    ) -> Result<(), CellError> {
        limits::check_cell(qualifier, timestamp_micros, value)?;
        let row_bytes = self.row_bytes + limits::compute_cell_bytes(family, qualifier, value);
        if row_bytes > MAX_ROW_BYTES {
            return Err(LimitViolation::Row.into());
        }
        self.push_mutation(SetCell {
            family,
            qualifier,
            timestamp_micros: timestamp_micros.cast_unsigned(),
            value,
        })?;
        self.row_bytes = row_bytes;
        Ok(())
    }

    /// Adds `(qualifier, timestamp_micros, value)` cells to the open row, and returns the number
    /// added. It is faster than [`set_cell`](Self::set_cell), but stops at the first cell that
    /// violates a limit or needs a new buffer. Pass that cell to `set_cell`.
    #[inline]
    pub fn set_cells<'a>(
        &mut self,
        family: &str,
        cells: impl Iterator<Item = (&'a [u8], i64, &'a [u8])>,
    ) -> usize {
        let free_space = self.buffer.bytes.get_mut(self.write_offset..);
        let Some(free_space) = free_space.filter(|_| !self.key.is_empty()) else {
            return 0;
        };
        let (mut output, mut row_bytes, mut count) =
            (SliceWriter::new(free_space), self.row_bytes, 0);
        let max_count = MAX_MUTATIONS_PER_REQUEST - self.mutation_count;
        for (qualifier, timestamp_micros, value) in cells {
            let cell = SetCell {
                family,
                qualifier,
                timestamp_micros: timestamp_micros.cast_unsigned(),
                value,
            };
            let new_row_bytes = row_bytes + limits::compute_cell_bytes(family, qualifier, value);
            if count == max_count
                || new_row_bytes > MAX_ROW_BYTES
                || limits::check_cell(qualifier, timestamp_micros, value).is_err()
                || !cell.try_write(&mut output)
            {
                break;
            }
            (row_bytes, count) = (new_row_bytes, count + 1);
        }
        let remaining_bytes = output.remaining();
        (self.write_offset, self.row_bytes) =
            (self.buffer.bytes.len() - remaining_bytes, row_bytes);
        self.mutation_count += count;
        count
    }

    /// Deletes the cell of a column in the millisecond that starts at `timestamp_micros`.
    pub fn delete_cell(
        &mut self,
        family: &str,
        qualifier: &[u8],
        timestamp_micros: i64,
    ) -> Result<(), CellError> {
        limits::check_cell(qualifier, timestamp_micros, &[])?;
        self.delete_versions(
            family,
            qualifier,
            timestamp_micros..=timestamp_micros.saturating_add(999),
        )
    }

    /// Deletes the cells of a column in the range `timestamp_micros`. The range must cover whole
    /// milliseconds, unless the table has microsecond granularity.
    pub fn delete_versions(
        &mut self,
        family: &str,
        qualifier: &[u8],
        timestamp_micros: RangeInclusive<i64>,
    ) -> Result<(), CellError> {
        limits::check_cell(qualifier, 0, &[])?;
        if timestamp_micros.is_empty() || *timestamp_micros.start() < 0 {
            return Err(LimitViolation::Timestamp.into());
        }
        self.row_has_deletes = true;
        self.push_mutation(DeleteCell {
            family,
            qualifier,
            timestamp_micros: timestamp_micros.start().cast_unsigned(),
            last_micros: *timestamp_micros.end(),
        })
    }

    /// Deletes all cells of `family` from the open row.
    pub fn delete_family(&mut self, family: &str) -> Result<(), CellError> {
        self.row_has_deletes = true;
        self.push_mutation(DeleteFamily(family))
    }

    /// Removes the open row, so that none of its mutations is sent, and returns those mutations. No
    /// row is open afterwards.
    pub fn rollback_row(&mut self) -> RolledBackRow {
        let last_chunk = self.finish_entry().map(|entry| entry.to_vec());
        let chunks = mem::take(&mut self.row_chunks);
        self.clear_open_row();
        RolledBackRow {
            state: Arc::clone(&self.writer),
            chunks,
            last_chunk,
            decoded: Vec::new().into_iter(),
        }
    }

    /// Sends the remaining rows, and returns without waiting for the responses.
    ///
    /// `on_done` runs on another thread, which it may block, when every mutation of this batcher is
    /// acknowledged or rejected. It never runs if the writer fails first.
    pub fn finish(mut self, on_done: impl FnOnce(WriteOutcome) + Send + 'static) -> Result<()> {
        self.send_remaining_rows()?;
        let sender = self.sender.clone();
        (self.sender).spawn_completion_callback(move || on_done(sender.take_outcome()))
    }

    /// Sends the remaining rows, and blocks until every mutation is acknowledged or rejected.
    pub fn flush(mut self) -> Result<WriteOutcome> {
        self.send_remaining_rows()?;
        self.sender.wait_until_complete()?;
        Ok(self.sender.take_outcome())
    }

    #[inline(always)]
    fn push_mutation(&mut self, mutation: impl EncodeMutation) -> Result<(), CellError> {
        let length = mutation.encoded_len();
        if !self.has_capacity(length) || self.key.is_empty() {
            return self.push_mutation_slow_path(mutation);
        }
        self.write_mutation(mutation, length);
        Ok(())
    }

    #[inline(always)]
    fn has_capacity(&self, length: usize) -> bool {
        self.write_offset + length <= self.buffer.bytes.len()
            && self.mutation_count < MAX_MUTATIONS_PER_REQUEST
    }

    #[inline(always)]
    fn write_mutation(&mut self, mutation: impl EncodeMutation, length: usize) {
        mutation.write(&mut SliceWriter::new(
            &mut self.buffer.bytes[self.write_offset..],
        ));
        self.write_offset += length;
        self.mutation_count += 1;
    }

    #[cold]
    fn push_mutation_slow_path(&mut self, mutation: impl EncodeMutation) -> Result<(), CellError> {
        if self.key.is_empty() {
            return Err(LimitViolation::RowKey.into());
        }
        self.writer.check_error()?;
        let result = self.reserve_and_write(mutation);
        Ok(result.map_err(|error| self.writer.record_error(error))?)
    }

    /// Frees capacity by sending the complete rows, and then by moving the open row to
    /// `row_chunks`. A mutation that exceeds an empty buffer becomes a chunk of its own.
    fn reserve_and_write(&mut self, mutation: impl EncodeMutation) -> Result<()> {
        let (length, header_length) = (mutation.encoded_len(), entry_header_len(&self.key));
        self.send_complete_rows()?;
        if !self.has_capacity(length)
            && let Some(entry) = self.finish_entry()
        {
            let (length, mutation_count) = (entry.len(), self.mutation_count as u32);
            let buffer = mem::take(&mut self.buffer);
            (self.write_offset, self.mutation_count) = (header_length, 0);
            (self.row_chunks).push_buffer(&self.writer, buffer, length, mutation_count)?;
        }
        let size = self.writer.compute_buffer_size();
        if self.buffer.bytes.is_empty() && header_length + length <= size {
            self.buffer = self.writer.buffer_pool.acquire(size);
        }
        if self.has_capacity(length) {
            self.write_mutation(mutation, length);
            return Ok(());
        }
        let mut header = vec![0; header_length + length - mutation.value().len()];
        let mut output = SliceWriter::new(&mut header);
        write_entry_header(&mut output, &self.key, header_length + length);
        mutation.write_header(&mut output);
        (self.row_chunks).push_cell(&self.writer, &header, mutation.value())
    }

    /// Writes the header of the open row's entry, and returns the entry. Returns `None` if `buffer`
    /// holds no mutation of that row.
    #[inline(always)]
    fn finish_entry(&mut self) -> Option<&[u8]> {
        if self.mutation_count == self.complete_mutation_count {
            return None;
        }
        let entry = &mut self.buffer.bytes[self.row_start..self.write_offset];
        write_entry_header(
            &mut SliceWriter::new(entry),
            &self.key,
            self.write_offset - self.row_start,
        );
        Some(entry)
    }

    #[inline(always)]
    fn end_row(&mut self) -> Result<()> {
        let has_last_chunk = self.finish_entry().is_some();
        if !self.row_chunks.is_empty() {
            let result = self.send_row_chunks(has_last_chunk);
            result.map_err(|error| self.writer.record_error(error))?;
        }
        if has_last_chunk {
            self.entries.push(Entry {
                start: self.row_start as u32,
                end: self.write_offset as u32,
                mutation_count: (self.mutation_count - self.complete_mutation_count) as u32,
                ends_row: true,
            });
            (self.row_start, self.complete_mutation_count) =
                (self.write_offset, self.mutation_count);
        }
        self.clear_open_row();
        Ok(())
    }

    #[inline]
    fn clear_open_row(&mut self) {
        (self.write_offset, self.mutation_count) = (self.row_start, self.complete_mutation_count);
        (self.row_bytes, self.row_has_deletes) = (0, false);
        self.key.clear();
    }

    #[cold]
    fn send_row_chunks(&mut self, has_last_chunk: bool) -> Result<()> {
        let mut chunks = mem::take(&mut self.row_chunks);
        while let Some(size) = chunks.peek_chunk_bytes() {
            let permit = self.writer.acquire_permit(size, size)?;
            if let Some(mut batch) = chunks.pop_chunk(&self.writer)? {
                batch.entries[0].ends_row = chunks.is_empty() && !has_last_chunk;
                batch.is_barrier = self.row_has_deletes && !batch.entries[0].ends_row;
                self.sender.send_batch(permit, batch);
            }
            if self.row_has_deletes {
                self.sender.wait_until_complete()?;
            }
        }
        Ok(())
    }

    /// Sends the complete rows, and moves the open row to the start of a new buffer.
    fn send_complete_rows(&mut self) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let permit = self
            .writer
            .acquire_permit(self.buffer.bytes.len(), self.row_start)?;
        let buffer = mem::take(&mut self.buffer);
        if self.mutation_count > self.complete_mutation_count {
            let open_row = &buffer.bytes[self.row_start..self.write_offset];
            self.buffer = self.writer.buffer_pool.acquire(buffer.bytes.len());
            self.buffer.bytes[..open_row.len()].copy_from_slice(open_row);
        }
        self.write_offset -= mem::take(&mut self.row_start);
        self.mutation_count -= mem::take(&mut self.complete_mutation_count);
        let next_entries = Vec::with_capacity(self.entries.len());
        let entries = mem::replace(&mut self.entries, next_entries);
        self.sender.send_batch(
            permit,
            Batch {
                buffer,
                entries,
                is_barrier: false,
            },
        );
        self.batch_limits = self.writer.rate_limiter.compute_batch_limits();
        Ok(())
    }

    fn send_remaining_rows(&mut self) -> Result<()> {
        self.end_row()?;
        self.send_complete_rows()
    }
}

impl Drop for Batcher {
    fn drop(&mut self) {
        self.writer.batcher_count.fetch_sub(1, Relaxed);
    }
}
