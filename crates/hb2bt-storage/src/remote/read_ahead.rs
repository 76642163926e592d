//! Prefetches a byte range in chunks, with several concurrent requests.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Buf;
use hb2bt_runtime::Task;

use super::download::{BufferQueue, Download};
use crate::backend::{BackendReader, ReadRequest, reserve_slice};
use crate::error::{BackendResult, ErrorKind};

/// The reader consumes one chunk while the other three are downloaded.
const CHUNKS_PER_BUFFER: usize = 4;
const MIN_CHUNK_BYTES: usize = 256 << 10;
const MAX_CHUNK_BYTES: usize = 8 << 20;

pub(super) struct ReadAheadReader {
    download: Arc<Download>,
    chunk_bytes: u64,
    max_pending_chunks: usize,
    /// The unread bytes of the current chunk. `position` is the file offset of the first.
    current_chunk: BufferQueue,
    position: u64,
    /// The downloads of the following chunks, each with its byte range.
    pending_chunks: VecDeque<(Range<u64>, Task<BackendResult<BufferQueue>>)>,
    unrequested_range: Range<u64>,
}

impl ReadAheadReader {
    pub fn start(download: Arc<Download>, range: Range<u64>, buffer_bytes: usize) -> Self {
        let chunk_bytes = (buffer_bytes / CHUNKS_PER_BUFFER)
            .clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES)
            .min(buffer_bytes / 2)
            .max(1);
        let mut reader = Self {
            download,
            chunk_bytes: chunk_bytes as u64,
            max_pending_chunks: buffer_bytes / chunk_bytes,
            current_chunk: BufferQueue::new(),
            position: range.start,
            pending_chunks: VecDeque::new(),
            unrequested_range: range,
        };
        // An error can be ignored here: the first read repeats the call and reports it.
        drop(reader.request_chunks());
        reader
    }

    /// Starts downloads until `max_pending_chunks` are pending. Call it only when `current_chunk`
    /// is empty, so that memory use stays within `buffer_bytes`.
    fn request_chunks(&mut self) -> BackendResult<()> {
        let end = self
            .unrequested_range
            .end
            .min(self.download.size().unwrap_or(u64::MAX));
        while self.pending_chunks.len() < self.max_pending_chunks
            && self.unrequested_range.start < end
        {
            let start = self.unrequested_range.start;
            let range = start..start + self.chunk_bytes.min(end - start);
            let (download, chunk_range) = (self.download.clone(), range.clone());
            let task = hb2bt_runtime::spawn(async move {
                download.fetch_range(chunk_range, &|_| Ok(())).await
            })?;
            self.unrequested_range.start = range.end;
            self.pending_chunks.push_back((range, task));
        }
        Ok(())
    }

    fn restart_at(&mut self, offset: u64) {
        self.current_chunk.clear();
        self.pending_chunks.clear();
        self.position = offset;
        self.unrequested_range.start = offset;
    }

    /// Blocks until `current_chunk` starts at `offset`. Fails if the file is shorter than
    /// `required_size`.
    fn wait_for_offset(&mut self, offset: u64, required_size: u64) -> BackendResult<()> {
        if offset < self.position || offset > self.unrequested_range.start {
            self.restart_at(offset);
        }
        loop {
            if self
                .download
                .size()
                .is_some_and(|size| size < required_size)
            {
                return Err(ErrorKind::UnexpectedEof { required_size });
            }
            while let Some(received) = self.current_chunk.front_mut() {
                let skipped_len = (offset - self.position).min(received.len() as u64);
                received.advance(skipped_len as usize);
                self.position += skipped_len;
                if !received.is_empty() {
                    return Ok(());
                }
                self.current_chunk.pop_front();
            }
            self.pending_chunks.retain(|(range, _)| range.end > offset);
            self.request_chunks()?;
            let (range, task) = self
                .pending_chunks
                .pop_front()
                .ok_or(ErrorKind::UnexpectedEof { required_size })?;
            self.position = range.start;
            let result = task.wait().map_err(ErrorKind::from).flatten();
            self.current_chunk = result.inspect_err(|_| self.restart_at(offset))?;
        }
    }
}

impl BackendReader for ReadAheadReader {
    fn read_next(
        &mut self,
        request: ReadRequest,
        buffer: &mut Vec<u8>,
        buffer_offset: usize,
    ) -> BackendResult<usize> {
        let required_size = request.offset + request.min_len as u64;
        let mut filled_len = 0;
        while filled_len < request.min_len {
            self.wait_for_offset(request.offset + filled_len as u64, required_size)?;
            let output = reserve_slice(buffer, buffer_offset, request.max_len);
            while let Some(received) = self.current_chunk.front_mut() {
                let len = received.len().min(request.max_len - filled_len);
                received.copy_to_slice(&mut output[filled_len..filled_len + len]);
                filled_len += len;
                self.position += len as u64;
                if !received.is_empty() {
                    return Ok(filled_len);
                }
                self.current_chunk.pop_front();
            }
            self.request_chunks()?;
        }
        Ok(filled_len)
    }

    fn read_range(&mut self, range: Range<u64>) -> BackendResult<Vec<u8>> {
        self.download.clone().read_exact(range)
    }
}
