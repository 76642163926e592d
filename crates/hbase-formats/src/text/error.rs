//! Errors from parsing delimited text, and hints about their likely cause.

use std::{fmt, io};

/// A parse error and the position of its line.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// File offset of the start of the line.
    pub offset: u64,
    /// The 1-based line number. It is `None` in a split that does not contain the first line;
    /// [`find_line_number`](super::find_line_number) computes it from `offset`.
    pub line: Option<u64>,
    /// The kind of error.
    pub kind: ErrorKind,
    /// The likely cause of the error, if one was detected.
    pub hint: Option<Hint>,
}

/// The kinds of error in a line or file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The underlying reader failed.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The file starts with the magic bytes of another format or encoding.
    #[error("the file is {0}: save it as plain UTF-8 text")]
    NotPlainText(&'static str),
    /// The separator is a line terminator, or the quote character while quoting is enabled.
    #[error("the separator must not be CR or LF, or a double quote if quoting is enabled")]
    InvalidSeparator,
    /// The first data line contains the column names.
    #[error(
        "the line contains the column names: enable the header option and remove any title above \
         the header, or disable the option to load the line as data"
    )]
    SuspectedHeader,
    /// Only the first field of the first line is non-empty, as in a spreadsheet title.
    #[error(
        "the line looks like a title: remove the line, or disable the header option to load it as \
         data"
    )]
    SuspectedTitle,
    /// The header lists the columns in a different order than the column specification.
    #[error(
        "the header has {column:?} as field {header_field_number}, but the column list has it as \
         field {columns_field_number}: reorder the column list to match the header, or remove the \
         header to load the fields as listed"
    )]
    HeaderMismatch {
        /// The first column whose positions differ.
        column: String,
        /// The column's 1-based position in the header.
        header_field_number: usize,
        /// The column's 1-based position in the column specification.
        columns_field_number: usize,
    },
    /// The last field of a line has an unclosed quote, and `Options::quoted` is `None`.
    #[error("the line ends inside quotes: enable quoting, or disable it to keep the quote as data")]
    SuspectedMultilineField,
    /// A field has CSV-style quotes, and `Options::quoted` is `None`.
    #[error("a field is in quotes: enable quoting, or disable it to keep the quotes as data")]
    SuspectedQuoting,
    /// The header or a byte order mark occurs in the middle of the file.
    #[error(
        "repeated header or byte order mark: pass the original files instead of concatenating \
         them"
    )]
    SuspectedConcatenation,
    /// A field has text after its closing quote.
    #[error(
        "a quoted field has text after its closing quote: escape each quote inside a field by \
         doubling it"
    )]
    TextAfterClosingQuote,
    /// The file ends inside a quoted field.
    #[error("a quoted field has no closing quote")]
    UnclosedQuote,
    /// A line exceeds the maximum length.
    #[error("the line exceeds the limit of {} MiB", super::MAX_LINE_LEN >> 20)]
    LineTooLong,
    /// A line exceeds the maximum number of fields.
    #[error("the line exceeds the limit of {} fields", super::MAX_FIELD_COUNT)]
    FieldLimitExceeded,
    /// The header exceeds the maximum length.
    #[error("the header exceeds the limit of {} MiB", super::MAX_HEADER_LEN >> 20)]
    HeaderTooLong,
    /// Consecutive blank lines exceed the maximum length of a line.
    #[error("the blank lines that end here exceed the limit of {} MiB", super::MAX_LINE_LEN >> 20)]
    TooManyBlankLines,
    /// The line does not contain the separator.
    #[error("the line contains no {:?} separator", char::from(*.0))]
    NoSeparator(u8),
    /// The line has more fields than the column specification has columns.
    #[error("the line has {field_count} fields, but the column list has only {column_count}")]
    TooManyFields {
        /// Number of fields in the line.
        field_count: usize,
        /// Number of columns in the specification.
        column_count: usize,
    },
    /// The line ends before the row key or another special field.
    #[error("the line has {field_count} fields, but needs at least {required_count}")]
    TooFewFields {
        /// Number of fields in the line.
        field_count: usize,
        /// Number of fields up to and including the last special column.
        required_count: usize,
    },
    /// A field's value is invalid for its special column.
    #[error("field {field_number} is \"{text}\", but must be {expected}")]
    InvalidField {
        /// The field's 1-based position in the line.
        field_number: usize,
        /// A prefix of the field's value, escaped.
        text: String,
        /// Description of the expected value.
        expected: &'static str,
    },
}

/// The likely cause of a bad line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Hint {
    /// The line contains another common separator.
    #[error("the file seems to use {:?}: set that as the separator", char::from(*.0))]
    OtherSeparator(u8),
    /// The bad line is the first line, so it may be a title or header.
    #[error("if the line is a title, remove it; if it is a header, enable the header option")]
    Title,
    /// The line contains many NUL bytes, as UTF-16 text does.
    #[error("the file may be UTF-16: save it as UTF-8")]
    Utf16,
    /// A field starts with a quote.
    #[error("the file seems to be quoted: enable quoting")]
    Quoted,
    /// All excess fields are empty.
    #[error(
        "the line ends in a separator: remove the separator or add a column to the column list"
    )]
    TrailingSeparator,
}

impl Error {
    /// Returns whether the error affects only this line, so that the caller can continue with the
    /// next line.
    pub fn is_bad_line(&self) -> bool {
        use ErrorKind::{InvalidField, NoSeparator, TooFewFields, TooManyFields};
        matches!(
            self.kind,
            NoSeparator(_) | TooManyFields { .. } | TooFewFields { .. } | InvalidField { .. }
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.kind)?,
            None => write!(f, "the line at byte {}: {}", self.offset, self.kind)?,
        }
        self.hint.map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}
