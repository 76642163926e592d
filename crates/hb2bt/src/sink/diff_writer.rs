//! Writes differences as lines of TSV or JSON.

use std::fs::File;
use std::io::{self, Seek, Write};

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{DiffCell, Error, Result};
use parking_lot::Mutex;

use crate::format::TextFormat;

const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-difference",
    version: 1,
};
/// Complete rows are written once the buffer holds this many bytes.
const FLUSH_BYTES: usize = 64 << 10;
/// The buffer moves to a temporary file once it holds this many bytes that cannot be written yet.
const SPILL_BYTES: usize = 1 << 20;

/// The destination of a job's differences, one on each line. Row ranges arrive in any order.
///
/// A line has the kind, table, row, family, qualifier, timestamp in milliseconds, expected value
/// and actual value.
pub struct DiffWriter<'a> {
    format: TextFormat,
    output: Mutex<Box<dyn Write + Send + 'a>>,
}

/// Discards all lines.
impl Default for DiffWriter<'_> {
    fn default() -> Self {
        Self::new(TextFormat::Tsv, io::sink())
    }
}

impl<'a> DiffWriter<'a> {
    /// `output` receives large writes, so it needs no buffer.
    pub fn new(format: TextFormat, output: impl Write + Send + 'a) -> Self {
        Self {
            format,
            output: Mutex::new(Box::new(output)),
        }
    }

    /// Creates one task's buffer of lines about `table_id`.
    pub(crate) fn create_buffer<'b>(&'b self, table_id: &'b str) -> DiffBuffer<'b, 'a> {
        DiffBuffer {
            writer: self,
            table_id,
            text: Vec::new(),
            spill_file: None,
        }
    }
}

/// Lines that are not written yet. Dropping the buffer discards them, as an aborted task needs.
pub(crate) struct DiffBuffer<'b, 'a> {
    writer: &'b DiffWriter<'a>,
    table_id: &'b str,
    text: Vec<u8>,
    /// The text that precedes `text`.
    spill_file: Option<File>,
}

impl DiffBuffer<'_, '_> {
    /// Adds a line about the key of `cell`.
    pub fn add_cell_line(
        &mut self,
        kind: &str,
        cell: &DiffCell<'_>,
        expected: Option<&[u8]>,
        actual: Option<&[u8]>,
    ) -> Result<()> {
        self.begin_line(kind);
        self.append_field("row", Some(cell.row))?;
        self.append_field("family", Some(cell.family.as_bytes()))?;
        self.append_field("qualifier", Some(cell.qualifier))?;
        self.begin_field("timestamp");
        match (cell.micros / 1000, cell.micros % 1000) {
            (millis, 0) => write!(self.text, "{millis}"),
            (millis, micros) => write!(self.text, "{millis}.{:03}", micros.abs()),
        }
        .map_err(Error::Output)?;
        self.append_field("expected", expected)?;
        self.append_field("found", actual)?;
        self.end_line();
        Ok(())
    }

    /// Adds a line with the named `fields`, such as one about a whole row or range.
    pub fn add_line(&mut self, kind: &str, fields: &[(&str, &[u8])]) -> Result<()> {
        self.begin_line(kind);
        (fields.iter()).try_for_each(|(name, bytes)| self.append_field(name, Some(bytes)))?;
        self.end_line();
        Ok(())
    }

    /// Whether the buffer is large enough to be flushed.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.text.len() >= FLUSH_BYTES || self.spill_file.is_some()
    }

    /// Writes all lines, with no other task's lines in between.
    pub fn flush(&mut self) -> Result<()> {
        if self.text.is_empty() && self.spill_file.is_none() {
            return Ok(());
        }
        let mut output = self.writer.output.lock();
        if let Some(mut file) = self.spill_file.take() {
            file.rewind().map_err(to_spill_error)?;
            let mut reader = io::BufReader::with_capacity(SPILL_BYTES, file);
            io::copy(&mut reader, &mut *output).map_err(Error::Output)?;
        }
        output.write_all(&self.text).map_err(Error::Output)?;
        self.text.clear();
        Ok(())
    }

    /// Neither `kind` nor a table id needs escaping.
    fn begin_line(&mut self, kind: &str) {
        let (StoredFormat { name, version }, table_id) = (FORMAT, self.table_id);
        let prefix = match self.writer.format {
            TextFormat::Tsv => format!("{kind}\t{table_id}"),
            TextFormat::Jsonl => format!(
                r#"{{"format":"{name}","version":{version},"kind":"{kind}","table":"{table_id}""#
            ),
        };
        self.text.extend(prefix.bytes());
    }

    fn begin_field(&mut self, name: &str) {
        match self.writer.format {
            TextFormat::Tsv => self.text.push(b'\t'),
            TextFormat::Jsonl => self
                .text
                .extend([",\"", name, "\":"].into_iter().flat_map(str::bytes)),
        }
    }

    fn append_json_syntax(&mut self, syntax: &str) {
        if self.writer.format == TextFormat::Jsonl {
            self.text.extend(syntax.bytes());
        }
    }

    fn append_field(&mut self, name: &str, value: Option<&[u8]>) -> Result<()> {
        self.begin_field(name);
        let Some(value) = value else {
            self.append_json_syntax("null");
            return Ok(());
        };
        self.append_json_syntax("\"");
        for chunk in value.chunks(FLUSH_BYTES) {
            self.writer.format.append_escaped(chunk, &mut self.text);
            if self.text.len() >= SPILL_BYTES {
                self.spill_text().map_err(to_spill_error)?;
            }
        }
        self.append_json_syntax("\"");
        Ok(())
    }

    fn end_line(&mut self) {
        self.append_json_syntax("}");
        self.text.push(b'\n');
    }

    fn spill_text(&mut self) -> io::Result<()> {
        let file = match &mut self.spill_file {
            Some(file) => file,
            None => self.spill_file.insert(tempfile::tempfile()?),
        };
        file.write_all(&self.text)?;
        self.text.clear();
        Ok(())
    }
}

fn to_spill_error(error: io::Error) -> Error {
    let message = format!(
        "cannot buffer differences in a temporary file: {error}; set TMPDIR to a directory with free space"
    );
    Error::from_file(std::env::temp_dir().display(), message)
}
