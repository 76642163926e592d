//! Adapts a source and its transforms, which push batches, to a [`RowCursor`], which is pulled.

use std::ops::Range;

use parking_lot::Mutex;

use super::cell::{DiffCell, RowCursor};
use crate::transform::OperatorChain;
use crate::{
    CellBatch, CellStream, MemoryConsumer, MemoryReservation, OperatorOutput, RejectReason,
    RejectedRows, Result, RowRange, Source, TransformChain,
};

/// The capacity that the buffer keeps after it has held a large cell.
const RETAINED_BYTES: usize = 2 << 20;

/// The transformed cells of some row ranges, buffered one source batch at a time.
pub(crate) struct TransformedRows<'a> {
    source: &'a dyn Source,
    remaining_ranges: std::slice::Iter<'a, RowRange>,
    stream: Option<Box<dyn CellStream + 'a>>,
    operators: OperatorChain<'a>,
    memory: &'a MemoryConsumer,
    reservation: MemoryReservation,
    buffer: CellBuffer<'a>,
    /// The index in `buffer.chunks` of the next chunk.
    next_chunk_index: usize,
    chunk: Chunk,
}

/// The output of the operators for one source batch.
struct CellBuffer<'a> {
    /// The rows that were rejected when this attempt began.
    known_rejected_rows: RejectedRows,
    rejected_rows: &'a Mutex<RejectedRows>,
    bytes: Vec<u8>,
    families: String,
    chunks: Vec<Chunk>,
    cells: Vec<BufferedCell>,
}

/// Consecutive cells of one row.
#[derive(Clone, Default)]
struct Chunk {
    /// The range of the row key in `bytes`.
    row: Range<usize>,
    /// The range of the cells in `cells`.
    cells: Range<usize>,
    rejection: Option<RejectReason>,
}

struct BufferedCell {
    /// The range of the family in `families`.
    family: Range<usize>,
    /// The offsets in `bytes` of the qualifier, the value, the tags and their end.
    offsets: [usize; 4],
    timestamp: i64,
    source_timestamp: i64,
}

impl<'a> TransformedRows<'a> {
    /// `rejected_rows` holds the rows that earlier attempts rejected, and receives new ones.
    pub fn new(
        source: &'a dyn Source,
        ranges: &'a [RowRange],
        transforms: &'a TransformChain,
        memory: &'a MemoryConsumer,
        rejected_rows: &'a Mutex<RejectedRows>,
    ) -> Self {
        Self {
            source,
            remaining_ranges: ranges.iter(),
            stream: None,
            operators: transforms.create_operators(),
            memory,
            reservation: memory.reserve(0),
            buffer: CellBuffer {
                known_rejected_rows: rejected_rows.lock().clone(),
                rejected_rows,
                bytes: Vec::new(),
                families: String::new(),
                chunks: Vec::new(),
                cells: Vec::new(),
            },
            next_chunk_index: 0,
            chunk: Chunk::default(),
        }
    }

    /// Replaces the buffer with the output for the next source batch. Returns false at the end.
    fn refill_buffer(&mut self) -> Result<bool> {
        let buffer = &mut self.buffer;
        buffer.bytes.clear();
        buffer.bytes.shrink_to(RETAINED_BYTES);
        buffer.families.clear();
        buffer.chunks.clear();
        buffer.cells.clear();
        self.next_chunk_index = 0;
        loop {
            if let Some(stream) = &mut self.stream
                && let Some(batch) = stream.next_batch()?
            {
                self.operators.process_batch(batch, buffer)?;
                (self.reservation).resize(buffer.bytes.len() + size_of_val(&buffer.cells[..]));
                return Ok(true);
            }
            // The previous stream releases its memory before the next one opens.
            self.stream = None;
            let Some(rows) = self.remaining_ranges.next() else {
                return Ok(false);
            };
            self.stream = Some(self.source.open_stream(rows, self.memory)?);
        }
    }
}

impl RowCursor for TransformedRows<'_> {
    fn next_chunk(&mut self) -> Result<usize> {
        while self.next_chunk_index == self.buffer.chunks.len() {
            if !self.refill_buffer()? {
                return Ok(0);
            }
        }
        self.chunk = self.buffer.chunks[self.next_chunk_index].clone();
        self.next_chunk_index += 1;
        Ok(self.chunk.cells.len())
    }

    #[inline]
    fn row(&self) -> &[u8] {
        &self.buffer.bytes[self.chunk.row.clone()]
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> DiffCell<'_> {
        let (bytes, cell) = (
            &self.buffer.bytes,
            &self.buffer.cells[self.chunk.cells.start + index],
        );
        let [qualifier, value, tags, end] = cell.offsets;
        DiffCell {
            row: self.row(),
            family: &self.buffer.families[cell.family.clone()],
            qualifier: &bytes[qualifier..value],
            micros: i128::from(cell.timestamp) * 1000,
            value: &bytes[value..tags],
            source_timestamp: cell.source_timestamp,
            tags: &bytes[tags..end],
            rejection: self.chunk.rejection,
        }
    }
}

impl CellBuffer<'_> {
    fn append_batch(
        &mut self,
        batch: CellBatch<'_>,
        rejection: Option<RejectReason>,
    ) -> Result<()> {
        let mut family = 0..0;
        for (row, cells) in batch.rows() {
            self.chunks.push(Chunk {
                row: self.bytes.len()..self.bytes.len() + row.len(),
                cells: self.cells.len()..self.cells.len() + cells.len(),
                rejection: rejection.or_else(|| self.known_rejected_rows.get(row).copied()),
            });
            self.bytes.extend_from_slice(row);
            for (cell, source_header) in cells.cells().zip(cells.with_source_timestamps().headers())
            {
                if !hfile_parse::are_bytes_equal(
                    self.families[family.clone()].as_bytes(),
                    cell.family,
                ) {
                    family = self.families.len()..self.families.len() + cell.family.len();
                    self.families.push_str(cells.decode_family(&cell)?);
                }
                let offsets = [&[], cell.qualifier, cell.value, cell.tags].map(|field| {
                    self.bytes.extend_from_slice(field);
                    self.bytes.len()
                });
                self.cells.push(BufferedCell {
                    family: family.clone(),
                    offsets,
                    timestamp: cell.timestamp,
                    source_timestamp: source_header.timestamp,
                });
            }
        }
        Ok(())
    }
}

/// A job counts only the cells of its current source, so the counting methods do nothing.
impl OperatorOutput for CellBuffer<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.append_batch(batch, None)
    }

    fn skip_cells(&mut self, _cell_count: usize) {}

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.append_batch(batch, Some(reason))
    }

    fn reject_row(&mut self, row: &[u8], reason: RejectReason) -> Result<()> {
        self.rejected_rows.lock().insert(row.to_vec(), reason);
        Ok(())
    }

    fn is_row_rejected(&self, row: &[u8]) -> bool {
        self.known_rejected_rows.contains_key(row)
    }

    fn add_to_counter(&mut self, _name: &str, _count: u64) {}
}
