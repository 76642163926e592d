//! The on-disk stage of the sort. Each run is an HFile, appended to an unnamed temporary file.

use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use hfile_parse::{ByteSource, Cell, CellBlock, DataBlocks, HFile};
use hfile_write::{Options, Writer};

use super::temp_file::{build_read_error, build_write_error, create_private_file};
use crate::{BlockStream, Error, MemoryConsumer, MemoryReservation, Result, RowRange};

/// The block size of a run. It is small, because a merge holds one block of every run.
pub(super) const BLOCK_BYTES: usize = 16 << 10;
/// The memory of one open run: its read buffer, its decoded block and the block's cell headers.
pub(super) const READER_BYTES: usize = 6 * BLOCK_BYTES;

/// One thread's temporary file, created on first use. The operating system deletes it when its last
/// run is dropped or the process ends.
#[derive(Default)]
pub(super) struct SpillFile(Option<Arc<File>>);

impl SpillFile {
    /// Appends a run of the cells that `write_cells` writes, which must be sorted.
    pub fn write_run(
        &mut self,
        write_cells: impl FnOnce(&mut RunWriter<'_>) -> Result<()>,
    ) -> Result<SpilledRun> {
        let file = match &self.0 {
            Some(file) => file,
            None => (self.0).insert(create_private_file().map_err(build_write_error)?.into()),
        };
        let options = Options {
            block_size: BLOCK_BYTES,
            index_block_size: BLOCK_BYTES / 4,
            ..Options::sorted_run()
        };
        let get_offset = || (&**file).stream_position().map_err(build_write_error);
        let start = get_offset()?;
        let writer = Writer::new(&**file, &options).map_err(convert_writer_error)?;
        let mut writer = RunWriter(writer.allow_multiple_families());
        write_cells(&mut writer)?;
        writer.0.finish().map_err(convert_writer_error)?;
        Ok(SpilledRun {
            file: file.clone(),
            byte_range: start..get_offset()?,
        })
    }
}

/// Writes the cells of one run.
pub(super) struct RunWriter<'a>(Writer<&'a File>);

impl RunWriter<'_> {
    #[inline]
    pub fn append(&mut self, cell: &Cell<'_>) -> Result<()> {
        self.0.append(cell).map_err(convert_writer_error)
    }
}

/// Sorted cells in a byte range of a [`SpillFile`].
pub(super) struct SpilledRun {
    file: Arc<File>,
    byte_range: Range<u64>,
}

impl SpilledRun {
    pub fn size(&self) -> u64 {
        self.byte_range.end - self.byte_range.start
    }

    /// Opens the blocks that overlap `rows`.
    pub fn open(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Box<dyn BlockStream + '_>> {
        let reservation = memory.reserve(READER_BYTES);
        let mut bytes = BufferedRunBytes {
            run: self,
            buffer_offset: 0,
            buffer: Vec::new(),
        };
        let blocks = HFile::open(&mut bytes, self.size(), &Default::default()).and_then(|hfile| {
            let block_range = hfile.find_block_range(&mut bytes, &rows.start, &rows.stop)?;
            hfile.data_blocks(bytes, block_range)
        });
        Ok(Box::new(RunReader {
            blocks: blocks.map_err(build_read_error)?.compare_families(),
            reservation,
        }))
    }
}

struct RunReader<'a> {
    blocks: DataBlocks<BufferedRunBytes<'a>>,
    reservation: MemoryReservation,
}

impl BlockStream for RunReader<'_> {
    fn next_block(&mut self, block: &mut CellBlock) -> Result<bool> {
        if let Some(header) = self.blocks.peek().map_err(build_read_error)? {
            // A block exceeds the reservation only if it contains a large key.
            let required_bytes = header.size + header.payload_size;
            if required_bytes > self.reservation.bytes() {
                self.reservation.resize(required_bytes);
            }
        }
        self.blocks.next_block(block).map_err(build_read_error)
    }
}

/// The bytes of a run, read through a buffer of two blocks. Offsets are relative to the run.
struct BufferedRunBytes<'a> {
    run: &'a SpilledRun,
    buffer_offset: u64,
    buffer: Vec<u8>,
}

impl ByteSource for BufferedRunBytes<'_> {
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        let buffer_end = self.buffer_offset + self.buffer.len() as u64;
        if offset < self.buffer_offset || offset + length as u64 > buffer_end {
            let read_ahead = (self.run.size().saturating_sub(offset)).min(2 * BLOCK_BYTES as u64);
            self.buffer.resize(length.max(read_ahead as usize), 0);
            self.buffer_offset = offset;
            (self.run.file).read_exact_at(&mut self.buffer, self.run.byte_range.start + offset)?;
        }
        Ok(&self.buffer[(offset - self.buffer_offset) as usize..][..length])
    }
}

fn convert_writer_error(error: hfile_write::Error) -> Error {
    match error {
        hfile_write::Error::Io(cause) => build_write_error(cause),
        other => Error::FailedPrecondition(format!("cannot sort the source: {other}")),
    }
}
