//! Reads the records of an Export file.

use std::io::Read;

use hadoop_io::sequence_file;

use super::{Cells, RESULT_CLASS};
use crate::{Error, bytes_writable};

/// A reader for an Export file or one of its splits.
pub struct Reader<R> {
    records: sequence_file::Reader<R>,
}

/// The cells of one row, or of part of a wide row, borrowed from the reader.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// Offset of the sync marker before the record, or 0. A split that starts at this offset
    /// contains the record.
    pub sync_marker_offset: u64,
    cells: Cells<'a>,
}

impl<'a> Record<'a> {
    /// Returns an iterator that lazily decodes the cells in file order.
    pub fn cells(&self) -> Cells<'a> {
        self.cells.clone()
    }
}

impl<R: Read> Reader<R> {
    /// Creates a reader for an entire file. The input must be positioned at offset 0.
    pub fn new(source: R) -> Result<Self, Error> {
        Reader::from_sequence_file(sequence_file::Reader::new(source)?)
    }

    /// Wraps the SequenceFile reader `records`, such as one for a
    /// [split](sequence_file::Reader::from_split).
    pub fn from_sequence_file(records: sequence_file::Reader<R>) -> Result<Self, Error> {
        bytes_writable::check_classes(records.header(), RESULT_CLASS, "an HBase Export file")?;
        Ok(Reader { records })
    }

    /// Returns the file offset of the first byte that has not been decoded.
    pub fn position(&self) -> u64 {
        self.records.position()
    }

    /// Returns the next record, or `None` at the end of the file or split.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        let Some(record) = self.records.next_record()? else {
            return Ok(None);
        };
        let row = bytes_writable::decode_row_key(&record)?;
        let cells = Cells::new(row, record.value, record.offset)?;
        Ok(Some(Record {
            row,
            sync_marker_offset: record.sync_marker_offset,
            cells,
        }))
    }
}
