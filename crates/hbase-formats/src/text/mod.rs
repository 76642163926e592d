//! The delimited text format of HBase's ImportTsv: one line per row and one field per column.
//!
//! Fields are raw bytes. Lines end in LF, CRLF or CR. The reader skips a UTF-8 byte order mark and
//! lines that contain only separators. Trailing data fields may be missing.
//!
//! The reader differs from ImportTsv in three ways. A bad line is an [`Error`], after which the
//! caller may continue. `HBASE_CELL_TTL` accepts decimal milliseconds as well as eight raw bytes. A
//! suspected header, title or quoted field is an error unless [`Options::header`] or
//! [`Options::quoted`] is set.

mod columns;
mod error;
mod heuristics;
mod line;
mod line_reader;
mod options;
mod quote_validator;
mod reader;

pub use columns::{Columns, ParseColumnsError};
pub use error::{Error, ErrorKind, Hint};
pub use line::Line;
pub use line_reader::find_line_number;
pub use options::Options;
pub use reader::{Layout, Reader};

/// Maximum line length in bytes, equal to Bigtable's maximum row size.
const MAX_LINE_LEN: u64 = 256 << 20;
/// Maximum number of fields in a line. The parser stores eight bytes for each.
const MAX_FIELD_COUNT: usize = 1 << 20;
/// Maximum length of a header, which the layout of every split includes.
const MAX_HEADER_LEN: usize = 1 << 20;
