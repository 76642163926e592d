//! Reads the lines of a delimited text file or of one split.

use std::io::{self, Chain, Cursor, Read};
use std::ops::Range;

use csv::ByteRecord;

use super::line_reader::{LinePosition, LineReader};
use super::{Error, ErrorKind, Line, MAX_HEADER_LEN, MAX_LINE_LEN, Options, heuristics};

const FILE_START: LinePosition = LinePosition {
    offset: 0,
    line: Some(1),
};

/// The options, header and first data line position that all splits of a file share. Obtain it from
/// [`Reader::layout`].
#[derive(Clone, Debug)]
pub struct Layout {
    options: Options,
    first_line: LinePosition,
    header: Option<ByteRecord>,
}

impl Layout {
    /// Returns the fields of the header. It is `None` unless [`Options::header`] is true and the
    /// file has a line.
    pub fn header(&self) -> Option<Vec<&[u8]>> {
        self.header.as_ref().map(|header| header.iter().collect())
    }
}

/// A buffered reader for the lines of a file or of one split.
pub struct Reader<R> {
    layout: Layout,
    /// The CSV parser. Its input is the prefix that was read to check the magic bytes, followed by
    /// the rest of the source.
    parser: csv::Reader<LineReader<Chain<Cursor<Vec<u8>>, R>>>,
    fields: ByteRecord,
    /// Position of the line in `fields`.
    position: LinePosition,
    /// Whether `fields` holds a line that `next_line` has not returned yet.
    has_pending_line: bool,
    /// Lines that start at or after this offset belong to another split.
    split_end: u64,
    tags: Vec<u8>,
}

impl<R: Read> Reader<R> {
    /// Creates a reader for an entire file, and validates the header and the first data line.
    /// `source` must be positioned at offset 0.
    pub fn new(mut source: R, options: Options) -> Result<Self, Error> {
        let file_prefix = read_file_prefix(&mut source, &options)
            .map_err(|kind| create_error(FILE_START, kind))?;
        let text = file_prefix
            .strip_prefix(heuristics::BYTE_ORDER_MARK)
            .unwrap_or(&file_prefix);
        let first_line = LinePosition {
            offset: (file_prefix.len() - text.len()) as u64,
            ..FILE_START
        };
        let layout = Layout {
            options,
            first_line,
            header: None,
        };
        let mut reader = Reader::from_position(layout, text.to_vec(), source, first_line);
        reader.has_pending_line = reader.read_fields()?;
        if reader.has_pending_line && reader.layout.options.header == Some(true) {
            if reader.fields.len() < 2 {
                let kind = ErrorKind::NoSeparator(reader.layout.options.separator);
                return Err(create_bad_line_error(
                    kind,
                    &reader.fields,
                    &reader.layout.options,
                    reader.position,
                    true,
                ));
            }
            if reader.fields.as_slice().len() + reader.fields.len() > MAX_HEADER_LEN {
                return Err(create_error(reader.position, ErrorKind::HeaderTooLong));
            }
            heuristics::check_header(&reader.fields, &reader.layout.options)
                .map_err(|kind| create_error(reader.position, kind))?;
            reader.layout.header = Some(reader.fields.clone());
            reader.has_pending_line = reader.read_fields()?;
        }
        reader.layout.first_line = reader.position;
        if reader.has_pending_line {
            heuristics::check_first_line(&reader.fields, &reader.layout.options)
                .map_err(|kind| create_error(reader.position, kind))?;
        }
        Ok(reader)
    }

    /// Creates a reader for the split `range`. Splits that partition a file yield each line exactly
    /// once.
    ///
    /// `source` must yield the bytes from `range.start` to the end of the **file**. Quoted text is
    /// not splittable, so the split that contains the first data line yields all lines.
    pub fn from_split(layout: &Layout, mut source: R, range: Range<u64>) -> Result<Self, Error> {
        let is_quoted = layout.options.quoted == Some(true);
        let mut position = LinePosition {
            offset: range.start,
            line: None,
        };
        let convert_io_error = move |error| create_error(position, ErrorKind::Io(error));
        // The first data line belongs to the split that contains its start. Every other line
        // belongs to the split that contains the preceding line terminator.
        let has_first_line = range.contains(&layout.first_line.offset);
        if has_first_line {
            position = layout.first_line;
            io::copy(
                &mut (&mut source).take(position.offset - range.start),
                &mut io::sink(),
            )
            .map_err(convert_io_error)?;
        }
        let mut reader = Reader::from_position(layout.clone(), Vec::new(), source, position);
        if is_quoted || range.end <= layout.first_line.offset {
            reader.split_end = if has_first_line { u64::MAX } else { 0 };
        } else {
            reader.split_end = range.end.saturating_add(1);
            if !has_first_line {
                reader
                    .parser
                    .get_mut()
                    .skip_line(range.end)
                    .map_err(convert_io_error)?;
            }
        }
        Ok(reader)
    }

    fn from_position(layout: Layout, prefix: Vec<u8>, source: R, position: LinePosition) -> Self {
        let Options {
            quoted, separator, ..
        } = layout.options;
        let is_quoted = quoted == Some(true);
        let mut parser = csv::ReaderBuilder::new()
            .flexible(true)
            .delimiter(separator)
            .quoting(is_quoted)
            .from_reader(LineReader::new(
                Cursor::new(prefix).chain(source),
                position,
                separator,
                is_quoted,
            ));
        // Unless its headers are set, the parser keeps two copies of the first record as headers.
        parser.set_byte_headers(ByteRecord::new());
        Reader {
            layout,
            parser,
            fields: ByteRecord::new(),
            position,
            has_pending_line: false,
            split_end: u64::MAX,
            tags: Vec::new(),
        }
    }

    /// Returns the layout that [`from_split`](Self::from_split) requires.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Returns the file offset of the first byte that has not been parsed.
    pub fn position(&self) -> u64 {
        self.parser.get_ref().position.offset
    }

    /// Returns the next line, or `None` at the end of the file or split. After an error, call this
    /// method again only if [`Error::is_bad_line`] is true.
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, Error> {
        if !std::mem::take(&mut self.has_pending_line) && !self.read_fields()? {
            return Ok(None);
        }
        let Layout {
            options,
            first_line,
            header,
        } = &self.layout;
        heuristics::check_line(&self.fields, options, header.as_ref())
            .map_err(|kind| create_error(self.position, kind))?;
        let is_first_line = self.position.offset == first_line.offset;
        match Line::parse(&self.fields, self.position.offset, options, &mut self.tags) {
            Ok(line) => Ok(Some(line)),
            Err(kind) => Err(create_bad_line_error(
                kind,
                &self.fields,
                options,
                self.position,
                is_first_line,
            )),
        }
    }

    /// Reads the next non-blank line into `fields`. Returns `false` at the end of the file or
    /// split.
    fn read_fields(&mut self) -> Result<bool, Error> {
        let max_start = self.position().saturating_add(MAX_LINE_LEN);
        loop {
            let line_reader = self.parser.get_mut();
            if line_reader.position.offset >= self.split_end {
                return Ok(false);
            }
            let has_record = line_reader
                .begin_record(max_start)
                .map_err(|error| create_error(line_reader.position, error.into()))?;
            self.position = line_reader.position;
            if self.position.offset > max_start {
                return Err(create_error(self.position, ErrorKind::TooManyBlankLines));
            }
            if !has_record || self.position.offset >= self.split_end {
                return Ok(false);
            }
            let read_result = self.parser.read_byte_record(&mut self.fields);
            if !read_result
                .map_err(|error| create_error(self.position, convert_csv_error(error)))?
            {
                return Err(create_error(
                    self.position,
                    io::Error::other("the reader cannot continue after an earlier error").into(),
                ));
            }
            let bytes = self.fields.as_slice();
            let is_blank =
                bytes.is_empty() || (self.fields.len() == 1 && bytes.trim_ascii().is_empty());
            if !is_blank {
                return Ok(true);
            }
        }
    }
}

fn read_file_prefix(source: &mut impl Read, options: &Options) -> Result<Vec<u8>, ErrorKind> {
    if let (b'\r' | b'\n', _) | (b'"', Some(true)) = (options.separator, options.quoted) {
        return Err(ErrorKind::InvalidSeparator);
    }
    let mut file_prefix = Vec::new();
    source.take(4).read_to_end(&mut file_prefix)?;
    heuristics::check_signature(&file_prefix)?;
    Ok(file_prefix)
}

/// Extracts the [`LineReader`] error from `error`. The CSV parser accepts any field count, so it
/// has no other source of errors.
fn convert_csv_error(error: csv::Error) -> ErrorKind {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.downcast().unwrap_or_else(ErrorKind::Io),
        other => io::Error::other(format!("{other:?}")).into(),
    }
}

fn create_error(LinePosition { offset, line }: LinePosition, kind: ErrorKind) -> Error {
    Error {
        offset,
        line,
        kind,
        hint: None,
    }
}

fn create_bad_line_error(
    kind: ErrorKind,
    fields: &ByteRecord,
    options: &Options,
    position: LinePosition,
    is_first_line: bool,
) -> Error {
    let hint = heuristics::infer_hint(&kind, fields, options, is_first_line);
    Error {
        hint,
        ..create_error(position, kind)
    }
}
