//! The rejects file: JSON Lines with a [`RejectsHeader`], then one line for each rejected cell.
//!
//! A cell's line has the fields of `scan --format jsonl`, plus `table`, `reason` and any `tags`.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::ops::{Range, RangeInclusive};

use hb2bt_core::stored_format::{StoredFormat, read_prefix};
use hb2bt_core::{Cell, Error, Location, RejectReason, Result, Tag};
use hb2bt_storage::RangeReader;
use hfile_parse::escape::{escaped, unescape};
use serde::{Deserialize, Serialize};

use super::cell_text::TextFormat;
use super::long_line::LineBuffer;

/// The length above which a line's value is unescaped while it is read.
const LONG_LINE_BYTES: usize = 1 << 20;

pub(crate) const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-rejects",
    version: 1,
};

/// The first line of a rejects file.
#[derive(Serialize, Deserialize)]
pub(crate) struct RejectsHeader {
    /// The fingerprint of the job that wrote the file. Only that job may replace it.
    #[serde(rename = "job")]
    pub job_fingerprint: String,
    /// The number of lines that follow.
    #[serde(rename = "cells")]
    pub cell_count: u64,
    /// Whether the cells are those that a repair removed, and not rejects.
    #[serde(rename = "undo", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undo: bool,
}

/// One rejected cell, with its bytes still escaped.
#[derive(Deserialize)]
pub(crate) struct RejectLine<'a> {
    /// The id of the Bigtable table that the cell belongs to.
    #[serde(borrow)]
    pub table: Cow<'a, str>,
    #[serde(borrow)]
    pub family: Cow<'a, str>,
    #[serde(borrow, default)]
    pub reason: Cow<'a, str>,
    #[serde(borrow)]
    row: Cow<'a, str>,
    #[serde(borrow)]
    qualifier: Cow<'a, str>,
    timestamp: i64,
    #[serde(borrow)]
    value: Cow<'a, str>,
    #[serde(borrow, default)]
    tags: Cow<'a, str>,
    /// The unescaped value of a long line, which replaces `value`.
    #[serde(skip)]
    long_value: Option<&'a [u8]>,
}

impl RejectLine<'_> {
    /// Unescapes the cell and passes it to `visit`. The error names the invalid field.
    pub fn with_cell<T>(&self, visit: impl FnOnce(&Cell<'_>) -> T) -> Result<T, String> {
        let decode = |name: &str, text| match str::contains(text, '\\') {
            true => {
                (unescape(text).map(Cow::Owned)).map_err(|error| format!("its {name}: {error}"))
            }
            false => Ok(Cow::Borrowed(str::as_bytes(text))),
        };
        let cell = Cell {
            row: &decode("row", &self.row)?,
            family: self.family.as_bytes(),
            qualifier: &decode("qualifier", &self.qualifier)?,
            timestamp: self.timestamp,
            value: &match self.long_value {
                Some(value) => Cow::Borrowed(value),
                None => decode("value", &self.value)?,
            },
            tags: &decode("tags", &self.tags)?,
            ..Cell::default()
        };
        if !Tag::are_well_formed(cell.tags) {
            return Err("its tags are malformed".to_owned());
        }
        Ok(visit(&cell))
    }
}

/// Appends the line of a rejected `cell` to `buffer`, which `flush` may empty.
pub(crate) fn append_line<E>(
    cell: &Cell<'_>,
    table_id: &str,
    reason: RejectReason,
    buffer: &mut Vec<u8>,
    flush: impl FnMut(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    // A valid table id needs no escaping.
    let mut fields = format!(r#","table":"{table_id}","reason":"{}""#, reason.name);
    if !cell.tags.is_empty() {
        let tags = serde_json::Value::from(escaped(cell.tags).to_string());
        fields += &format!(r#","tags":{tags}"#);
    }
    TextFormat::Jsonl.append_line(cell, fields.as_bytes(), buffer, flush)
}

/// Reads the header of `file`. Returns `None` if the file is missing or is of another kind.
pub(crate) fn read_header(file: &Location) -> Result<Option<RejectsHeader>> {
    let prefix = read_prefix(file)?.unwrap_or_default();
    let line = prefix
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let is_rejects = line.starts_with(b"{") && FORMAT.matches_prefix(line);
    is_rejects.then(|| FORMAT.decode(file, line)).transpose()
}

/// Calls `visit` with each line whose preceding newline lies in `byte_range`, and with its offset.
/// That excludes the header. `reader` covers the file from `byte_range.start` to its end.
pub(crate) fn for_each_line(
    file: &Location,
    mut reader: impl BufRead,
    byte_range: Range<u64>,
    visit: impl FnMut(&RejectLine<'_>, u64) -> Result<()>,
) -> Result<()> {
    // One byte beyond the range shows that a long line starts no line in it.
    let mut first_line = (&mut reader).take(byte_range.end - byte_range.start + 1);
    let skipped_bytes =
        (first_line.skip_until(b'\n')).map_err(|cause| Error::from_file(file, cause))?;
    visit_lines(
        file,
        reader,
        byte_range.start + skipped_bytes as u64..=byte_range.end,
        visit,
    )
}

/// Like [`for_each_line`], for all of a staged file, which has no header.
pub(crate) fn for_each_staged_line(
    reader: RangeReader,
    visit: impl FnMut(&RejectLine<'_>, u64) -> Result<()>,
) -> Result<()> {
    visit_lines(&reader.location().clone(), reader, 0..=u64::MAX, visit)
}

/// Visits the lines that start in `offsets`. `reader` is at the first of them.
fn visit_lines(
    file: &Location,
    mut reader: impl BufRead,
    offsets: RangeInclusive<u64>,
    mut visit: impl FnMut(&RejectLine<'_>, u64) -> Result<()>,
) -> Result<()> {
    let (mut offset, mut buffer) = (*offsets.start(), LineBuffer::default());
    while offset <= *offsets.end() {
        buffer
            .read_line(&mut reader, LONG_LINE_BYTES)
            .map_err(|cause| match cause.kind() {
                io::ErrorKind::InvalidData => build_line_error(file, offset, cause),
                _ => Error::from_file(file, cause),
            })?;
        if buffer.stored_len == 0 {
            break;
        }
        if !buffer.text.trim_ascii().is_empty() {
            let mut line: RejectLine<'_> = serde_json::from_slice(&buffer.text)
                .map_err(|error| build_line_error(file, offset, error))?;
            line.long_value = buffer.long_value.as_deref();
            visit(&line, offset)?;
        }
        offset += buffer.stored_len;
    }
    Ok(())
}

/// Builds the error for the invalid line at `offset` of `file`.
pub(crate) fn build_line_error(
    file: &Location,
    offset: u64,
    cause: impl std::fmt::Display,
) -> Error {
    let preceding_bytes = file.reader(0..offset, 1 << 20);
    let position = match hbase_formats::text::find_line_number(preceding_bytes, offset) {
        Ok(number) => format!("line {number}"),
        Err(_) => format!("the line at byte {offset}"),
    };
    Error::from_file(
        file,
        format!("{position} is not a cell ({cause}); correct it, or copy the file again"),
    )
}
