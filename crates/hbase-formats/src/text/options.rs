//! Options for parsing delimited text.

use super::Columns;

/// Options of a text [`Reader`](super::Reader).
#[derive(Clone, Debug)]
pub struct Options {
    /// The mapping from fields to columns.
    pub columns: Columns,
    /// The field separator.
    pub separator: u8,
    /// Timestamp of all cells, unless `columns` includes `HBASE_TS_KEY`.
    pub timestamp: i64,
    /// Whether to skip an empty field instead of producing a cell with an empty value.
    pub skip_empty_columns: bool,
    /// Whether fields may be double-quoted as in RFC 4180. `None` disables quoting like
    /// `Some(false)`, but reports an error for a field that appears to be quoted.
    pub quoted: Option<bool>,
    /// Whether the first line is a header. `None` treats it as data like `Some(false)`, but reports
    /// an error if it contains the column names or appears to be a title. Fields map to columns by
    /// index, never by header name.
    pub header: Option<bool>,
}

impl Options {
    /// Creates options with ImportTsv's defaults: tab separator, no quoting, no header, and empty
    /// fields kept.
    pub fn new(columns: Columns, timestamp: i64) -> Self {
        Options {
            columns,
            separator: b'\t',
            timestamp,
            skip_empty_columns: false,
            quoted: None,
            header: None,
        }
    }
}
