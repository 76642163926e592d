//! Heuristics that detect common mistakes in text input, such as an undeclared header or the wrong
//! separator. They only produce errors and hints, and never change a cell.

use csv::ByteRecord;

use super::columns::Column;
use super::{ErrorKind, Hint, Options};

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const SIGNATURES: [(&[u8], &str); 8] = [
    (b"\xFF\xFE", "UTF-16"),
    (b"\xFE\xFF", "UTF-16"),
    (b"\x1F\x8B\x08", "compressed with gzip"),
    (b"\xFD7zX", "compressed with xz"),
    (b"\x89LZO", "compressed with lzop"),
    (b"\x04\x22\x4D\x18", "compressed in the LZ4 frame format"),
    (
        b"\xFF\x06\x00\x00",
        "compressed in the Snappy framing format",
    ),
    (b"PK\x03\x04", "a zip archive or a spreadsheet"),
];
const COMMON_SEPARATORS: [u8; 4] = *b",;|\t";
const ROW_KEY_HEADER_NAMES: [&str; 6] = ["HBASE_ROW_KEY", "row_key", "rowkey", "row", "key", "id"];

/// Fails if `file_prefix` has the magic bytes of a format other than UTF-8 text.
pub(super) fn check_signature(file_prefix: &[u8]) -> Result<(), ErrorKind> {
    match SIGNATURES
        .iter()
        .find(|(signature, _)| file_prefix.starts_with(signature))
    {
        Some((_, format)) => Err(ErrorKind::NotPlainText(format)),
        None => Ok(()),
    }
}

/// Fails if `header` contains most of the column names, but in a different order than
/// `options.columns`.
pub(super) fn check_header(header: &ByteRecord, options: &Options) -> Result<(), ErrorKind> {
    let data_columns = &options.columns.data_columns;
    let find_field_index = |column: &Column| {
        let mut field_indexes = std::iter::once(column.field_index).chain(0..header.len());
        field_indexes.find(|&field_index| is_column_name(header, field_index, column))
    };
    let matched_columns: Vec<_> = data_columns
        .iter()
        .filter_map(|column| Some((column, find_field_index(column)?)))
        .collect();
    match matched_columns
        .iter()
        .find(|(column, field_index)| column.field_index != *field_index)
    {
        Some((column, field_index)) if 2 * matched_columns.len() > data_columns.len() => {
            Err(ErrorKind::HeaderMismatch {
                column: column.to_string(),
                header_field_number: field_index + 1,
                columns_field_number: column.field_index + 1,
            })
        }
        _ => Ok(()),
    }
}

/// Fails if the first data line is probably a header or a title, or has a quoted row key.
pub(super) fn check_first_line(fields: &ByteRecord, options: &Options) -> Result<(), ErrorKind> {
    let columns = &options.columns;
    let has_row_key_name = ROW_KEY_HEADER_NAMES
        .iter()
        .any(|name| is_field_equal(fields, columns.row_index, name));
    let matched_columns = columns
        .data_columns
        .iter()
        .filter(|column| is_column_name(fields, column.field_index, column));
    let match_count = matched_columns.count() + usize::from(has_row_key_name);
    if options.header != Some(false)
        && match_count >= 2
        && 2 * match_count > columns.data_columns.len()
    {
        return Err(ErrorKind::SuspectedHeader);
    }
    // Spreadsheets pad a title with separators. A row key with one empty value is not treated as a
    // title, because that is a common way to store a set.
    let is_padded = fields.len() > 1 && fields.iter().skip(1).all(<[u8]>::is_empty);
    if options.header.is_none()
        && is_padded
        && (fields.len() > 2 || fields[0].contains(&b' ') || is_field_equal(fields, 0, "sep="))
    {
        return Err(ErrorKind::SuspectedTitle);
    }
    match fields.get(columns.row_index) {
        Some([b'"', .., b'"']) if options.quoted.is_none() => Err(ErrorKind::SuspectedQuoting),
        _ => Ok(()),
    }
}

/// Fails if a line indicates concatenated files or undeclared quoting.
#[inline]
pub(super) fn check_line(
    fields: &ByteRecord,
    options: &Options,
    header: Option<&ByteRecord>,
) -> Result<(), ErrorKind> {
    if fields.as_slice().starts_with(BYTE_ORDER_MARK) || header == Some(fields) {
        Err(ErrorKind::SuspectedConcatenation)
    } else if options.quoted.is_none() && memchr::memchr(b'"', fields.as_slice()).is_some() {
        check_quotes(fields, options)
    } else {
        Ok(())
    }
}

/// Fails if a field appears to be quoted. ImportTsv input may contain quotes anywhere, so unless
/// the separator is a comma or semicolon, only an unclosed or doubled quote counts as evidence.
fn check_quotes(fields: &ByteRecord, options: &Options) -> Result<(), ErrorKind> {
    let has_unclosed_quote = |field: &[u8]| {
        field.starts_with(b"\"") && memchr::memchr_iter(b'"', field).count() % 2 == 1
    };
    let looks_quoted = |field: &[u8]| match field {
        [b'"', ..] if matches!(options.separator, b',' | b';') => true,
        [b'"', content @ .., b'"'] => memchr::memmem::find(content, b"\"\"").is_some(),
        _ => false,
    };
    if fields.iter().next_back().is_some_and(has_unclosed_quote) {
        Err(ErrorKind::SuspectedMultilineField)
    } else if fields.iter().any(looks_quoted) {
        Err(ErrorKind::SuspectedQuoting)
    } else {
        Ok(())
    }
}

/// Returns whether the field at `field_index` equals `name`, ignoring ASCII case and padding.
fn is_field_equal(fields: &ByteRecord, field_index: usize, name: &str) -> bool {
    let text = fields.get(field_index).map(<[u8]>::trim_ascii);
    text.is_some_and(|text| text.eq_ignore_ascii_case(name.as_bytes()))
}

/// Returns whether the field at `field_index` is the short or qualified name of `column`.
fn is_column_name(fields: &ByteRecord, field_index: usize, column: &Column) -> bool {
    let Column {
        family, qualifier, ..
    } = column;
    let short_name = if qualifier.is_empty() {
        family
    } else {
        qualifier
    };
    is_field_equal(fields, field_index, short_name)
        || is_field_equal(fields, field_index, &column.to_string())
}

/// Returns the likely cause of the error `kind` in the line with `fields`.
pub(super) fn infer_hint(
    kind: &ErrorKind,
    fields: &ByteRecord,
    options: &Options,
    is_first_line: bool,
) -> Option<Hint> {
    let bytes = fields.as_slice();
    let count_byte = |byte: u8| memchr::memchr_iter(byte, bytes).count();
    let other_separator = (COMMON_SEPARATORS.into_iter())
        .filter(|&other| other != options.separator && count_byte(other) > 0)
        .max_by_key(|&other| count_byte(other));
    let may_be_quoted =
        options.quoted != Some(true) && fields.iter().any(|field| field.starts_with(b"\""));
    match kind {
        ErrorKind::NoSeparator(_) if 3 * count_byte(0) > bytes.len() => Some(Hint::Utf16),
        ErrorKind::NoSeparator(_) if other_separator.is_some() => {
            other_separator.map(Hint::OtherSeparator)
        }
        ErrorKind::TooManyFields { .. } if may_be_quoted => Some(Hint::Quoted),
        ErrorKind::TooManyFields { column_count, .. }
            if fields.iter().skip(*column_count).all(<[u8]>::is_empty) =>
        {
            Some(Hint::TrailingSeparator)
        }
        ErrorKind::NoSeparator(_)
        | ErrorKind::TooFewFields { .. }
        | ErrorKind::InvalidField { .. }
            if is_first_line =>
        {
            Some(Hint::Title)
        }
        _ => None,
    }
}
