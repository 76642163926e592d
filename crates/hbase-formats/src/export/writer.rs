//! Writes cells to an Export file.

use std::io::Write;

use hadoop_io::{leb128, sequence_file};

use super::{Compression, RESULT_CLASS, field_key};
use crate::bytes_writable::{BYTES_CLASS, serialize_bytes};
use crate::{Cell, Error, MAX_FAMILY_LEN, MAX_ROW_LEN};

/// Target length of a record. A wider row spans several records, as with Export's batching, because
/// Import sends each record in one request and each writer buffers a few copies of a record.
const TARGET_RECORD_LEN: usize = 1 << 20;

/// A writer for Export's file format. The file is complete only after [`finish`](Self::finish).
pub struct Writer<W> {
    records: sequence_file::Writer<W>,
    /// Row key of the current record.
    row: Vec<u8>,
    /// Cells of the current record, encoded as protobuf fields.
    cells_buffer: Vec<u8>,
    key_buffer: Vec<u8>,
    value_buffer: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Creates a writer that writes to `sink` with `compression`.
    pub fn new(sink: W, compression: Compression) -> Result<Self, Error> {
        Ok(Writer {
            records: sequence_file::Writer::new(sink, BYTES_CLASS, RESULT_CLASS, compression)?,
            row: Vec::new(),
            cells_buffer: Vec::new(),
            key_buffer: Vec::new(),
            value_buffer: Vec::new(),
        })
    }

    /// Appends a put or a delete marker. Consecutive cells of one row share a record.
    pub fn append(&mut self, cell: &Cell<'_>) -> Result<(), Error> {
        if let Some(reason) = find_import_violation(cell) {
            return Err(Error::InvalidInput {
                subject: format!("the cell {:.200}", cell.key().to_string()),
                reason,
            });
        }
        let len = compute_message_len(cell);
        if cell.row != self.row {
            self.finish_record(false)?;
            cell.row.clone_into(&mut self.row);
        } else if self.cells_buffer.len() + len > TARGET_RECORD_LEN {
            self.finish_record(true)?;
        }
        let output = &mut self.cells_buffer;
        write_varint_field(output, field_key::CELL, len as u64);
        write_delimited_field(output, field_key::ROW, cell.row);
        write_delimited_field(output, field_key::FAMILY, cell.family);
        write_delimited_field(output, field_key::QUALIFIER, cell.qualifier);
        write_varint_field(output, field_key::TIMESTAMP, cell.timestamp as u64);
        write_varint_field(output, field_key::KIND, cell.kind as u64);
        write_delimited_field(output, field_key::VALUE, cell.value);
        write_delimited_field(output, field_key::TAGS, cell.tags);
        Ok(())
    }

    /// Returns the current file length, excluding the unfinished record or block.
    pub fn position(&self) -> u64 {
        self.records.position()
    }

    /// Writes all buffered cells, flushes the sink and returns it.
    pub fn finish(mut self) -> Result<W, Error> {
        self.finish_record(false)?;
        Ok(self.records.finish()?)
    }

    fn finish_record(&mut self, is_partial: bool) -> Result<(), Error> {
        if self.cells_buffer.is_empty() {
            return Ok(());
        }
        write_varint_field(&mut self.cells_buffer, field_key::STALE, 0);
        write_varint_field(
            &mut self.cells_buffer,
            field_key::PARTIAL,
            is_partial.into(),
        );
        self.value_buffer.clear();
        leb128::write(&mut self.value_buffer, self.cells_buffer.len() as u64);
        self.value_buffer.append(&mut self.cells_buffer);
        Ok(self.records.append(
            serialize_bytes(&mut self.key_buffer, &self.row),
            &self.value_buffer,
        )?)
    }
}

/// Returns the reason why HBase's Import would reject or alter `cell`, if there is one.
fn find_import_violation(cell: &Cell<'_>) -> Option<&'static str> {
    if !(1..=MAX_ROW_LEN).contains(&cell.row.len()) {
        Some("HBase row keys must have 1 to 32,767 bytes")
    } else if !(1..=MAX_FAMILY_LEN).contains(&cell.family.len()) {
        Some("HBase family names must have 1 to 127 bytes")
    } else if cell.timestamp == i64::MAX {
        Some("HBase's Import would replace timestamp 9223372036854775807 with the current time")
    } else {
        None
    }
}

fn compute_message_len(cell: &Cell<'_>) -> usize {
    let delimited = [cell.row, cell.family, cell.qualifier, cell.value, cell.tags];
    let delimited =
        delimited.map(|bytes| 1 + leb128::encoded_len(bytes.len() as u64) + bytes.len());
    let (timestamp_len, kind_len) = (1 + leb128::encoded_len(cell.timestamp as u64), 2);
    delimited.iter().sum::<usize>() + timestamp_len + kind_len
}

#[inline]
fn write_varint_field(output: &mut Vec<u8>, key: u8, number: u64) {
    output.push(key);
    leb128::write(output, number);
}

#[inline]
fn write_delimited_field(output: &mut Vec<u8>, key: u8, bytes: &[u8]) {
    write_varint_field(output, key, bytes.len() as u64);
    output.extend_from_slice(bytes);
}
