//! Converts the fields of one line to cells.

use csv::ByteRecord;
use hfile_parse::Tag;
use hfile_parse::escape::escaped;

use super::{ErrorKind, Options};
use crate::{Cell, MAX_ROW_LEN};

/// Maximum length of a visibility expression. It reserves space for a TTL tag within the
/// 65,535-byte limit on a cell's tags.
const MAX_VISIBILITY_LEN: usize = 65_000;

/// A parsed line, borrowed from the reader.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The row key.
    pub row: &'a [u8],
    /// File offset of the start of the line.
    pub offset: u64,
    timestamp: i64,
    tags: &'a [u8],
    fields: &'a ByteRecord,
    options: &'a Options,
}

impl<'a> Line<'a> {
    pub(super) fn parse(
        fields: &'a ByteRecord,
        offset: u64,
        options: &'a Options,
        tags: &'a mut Vec<u8>,
    ) -> Result<Self, ErrorKind> {
        let columns = &options.columns;
        match fields.len() {
            ..2 => return Err(ErrorKind::NoSeparator(options.separator)),
            field_count if field_count > columns.field_count => {
                return Err(ErrorKind::TooManyFields {
                    field_count,
                    column_count: columns.field_count,
                });
            }
            field_count if field_count < columns.min_field_count => {
                return Err(ErrorKind::TooFewFields {
                    field_count,
                    required_count: columns.min_field_count,
                });
            }
            _ => {}
        }
        let invalid_field_error = |field_index: usize, expected| ErrorKind::InvalidField {
            field_number: field_index + 1,
            text: format!("{:.60}", escaped(&fields[field_index])),
            expected,
        };
        let row = &fields[columns.row_index];
        if !(1..=MAX_ROW_LEN).contains(&row.len()) {
            return Err(invalid_field_error(
                columns.row_index,
                "a row key of 1 to 32,767 bytes",
            ));
        }
        let timestamp = match columns.timestamp_index {
            Some(field_index) => parse_decimal(&fields[field_index]).ok_or_else(|| {
                invalid_field_error(
                    field_index,
                    "a timestamp in integer milliseconds since the Unix epoch",
                )
            })?,
            None => options.timestamp,
        };

        tags.clear();
        let is_non_empty = |field_index: &usize| !fields[*field_index].is_empty();
        if let Some(field_index) = columns.visibility_index.filter(is_non_empty) {
            if fields[field_index].len() > MAX_VISIBILITY_LEN {
                return Err(invalid_field_error(
                    field_index,
                    "a visibility expression of at most 65,000 bytes",
                ));
            }
            append_tag(tags, Tag::VISIBILITY_TEXT, &fields[field_index]);
        }
        if let Some(field_index) = columns.ttl_index.filter(is_non_empty) {
            let ttl = parse_decimal(&fields[field_index])
                .or_else(|| parse_binary_ttl(&fields[field_index]));
            let ttl = ttl
                .ok_or_else(|| invalid_field_error(field_index, "a TTL in integer milliseconds"))?;
            if ttl > 0 {
                append_tag(tags, Tag::TTL, &ttl.to_be_bytes());
            }
        }
        Ok(Line {
            row,
            offset,
            timestamp,
            tags,
            fields,
            options,
        })
    }

    /// Whether the line has a field, which may be empty, for at least one data column.
    #[inline]
    pub fn has_data_field(&self) -> bool {
        let data_columns = &self.options.columns.data_columns;
        data_columns
            .iter()
            .any(|column| column.field_index < self.fields.len())
    }

    /// Returns the line's puts in HBase's cell order. The iterator may be empty.
    ///
    /// A visibility expression becomes a [`Tag::VISIBILITY_TEXT`] tag. HBase enforces only labels
    /// that a cluster has converted to ordinals, so cells with this tag must not be bulk-loaded.
    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        self.options
            .columns
            .data_columns
            .iter()
            .filter_map(move |column| {
                let value = self.fields.get(column.field_index)?;
                (!value.is_empty() || !self.options.skip_empty_columns).then_some(Cell {
                    row: self.row,
                    family: column.family.as_bytes(),
                    qualifier: column.qualifier.as_bytes(),
                    timestamp: self.timestamp,
                    value,
                    tags: self.tags,
                    ..Cell::default()
                })
            })
    }
}

fn parse_decimal(text: &[u8]) -> Option<i64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// Parses a TTL of eight big-endian bytes. Eight printable ASCII characters are rejected, because
/// they are more likely a mistake than a TTL of millions of years.
fn parse_binary_ttl(bytes: &[u8]) -> Option<i64> {
    let is_text = bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
    bytes
        .try_into()
        .ok()
        .filter(|_| !is_text)
        .map(i64::from_be_bytes)
}

fn append_tag(tags: &mut Vec<u8>, code: u8, body: &[u8]) {
    tags.extend_from_slice(&(body.len() as u16 + 1).to_be_bytes());
    tags.push(code);
    tags.extend_from_slice(body);
}
