//! A `Read` adapter that passes at most one line per call to the CSV parser.
//!
//! The adapter tracks the exact position of each record, limits its length and its fields, and
//! detects an unclosed quote, which the CSV parser would silently extend to the end of the file.

use std::io::{self, BufRead, BufReader, Read};

use super::quote_validator::QuoteValidator;
use super::{ErrorKind, MAX_FIELD_COUNT, MAX_LINE_LEN};

/// The length of the start of an unquoted line in which separators are not counted.
const UNCOUNTED_LEN: u64 = 64 << 10;

/// A file offset and its 1-based line number, if known.
#[derive(Clone, Copy, Debug)]
pub(super) struct LinePosition {
    pub offset: u64,
    pub line: Option<u64>,
}

pub(super) struct LineReader<R> {
    source: BufReader<R>,
    pub position: LinePosition,
    is_after_carriage_return: bool,
    record_start: u64,
    separator: u8,
    /// A lower bound on the number of separators in the current record.
    separator_count: usize,
    /// Whether the initial empty line has been emitted. The CSV parser strips a byte order mark
    /// from its first input, even in the middle of a file, and the empty line prevents that.
    has_emitted_initial_newline: bool,
    has_emitted_final_newline: bool,
    quote_validator: Option<QuoteValidator>,
}

/// Returns the 1-based number of the line at `offset`. `source` must be positioned at offset 0.
pub fn find_line_number(source: impl Read, offset: u64) -> io::Result<u64> {
    let mut line_reader = LineReader::new(
        source.take(offset),
        LinePosition {
            offset: 0,
            line: Some(1),
        },
        b'\t',
        false,
    );
    while line_reader.skip_line(u64::MAX)? {}
    Ok(line_reader.position.line.unwrap_or(1))
}

impl<R: Read> LineReader<R> {
    pub fn new(source: R, position: LinePosition, separator: u8, is_quoted: bool) -> Self {
        LineReader {
            source: BufReader::with_capacity(256 << 10, source),
            position,
            is_after_carriage_return: false,
            record_start: position.offset,
            has_emitted_initial_newline: false,
            has_emitted_final_newline: false,
            quote_validator: is_quoted.then(|| QuoteValidator::new(separator)),
            separator,
            separator_count: 0,
        }
    }

    /// Skips empty lines, up to the first buffer that ends after `end_offset`, and returns whether a
    /// record follows.
    pub fn begin_record(&mut self, end_offset: u64) -> io::Result<bool> {
        while self.position.offset <= end_offset {
            let buffered = self.fill_buffer()?;
            match buffered.first() {
                None => break,
                Some(b'\n') => {
                    let newline_count = buffered.iter().take_while(|&&byte| byte == b'\n').count();
                    self.consume(1);
                    self.position.offset += newline_count as u64 - 1;
                    self.position.line = self
                        .position
                        .line
                        .map(|line| line + newline_count as u64 - 1);
                    self.source.consume(newline_count - 1);
                }
                Some(b'\r') => self.consume(1),
                Some(_) => {
                    (self.record_start, self.separator_count) = (self.position.offset, 0);
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Skips past the next line terminator. Returns `false` if it reaches the end of the file, or
    /// passes `end_offset`, first.
    pub fn skip_line(&mut self, end_offset: u64) -> io::Result<bool> {
        while self.position.offset <= end_offset {
            match self.peek_line()? {
                [] => return Ok(false),
                line_bytes @ &[.., last_byte] => {
                    let len = line_bytes.len();
                    self.consume(len);
                    if matches!(last_byte, b'\r' | b'\n') {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    fn fill_buffer(&mut self) -> io::Result<&[u8]> {
        while let Err(error) = self.source.fill_buf() {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(self.source.buffer())
    }

    /// Returns the buffered bytes up to and including the first line terminator.
    fn peek_line(&mut self) -> io::Result<&[u8]> {
        let buffered = self.fill_buffer()?;
        Ok(memchr::memchr2(b'\r', b'\n', buffered).map_or(buffered, |end| &buffered[..=end]))
    }

    /// Consumes `len` bytes, of which only the last may be a line terminator.
    fn consume(&mut self, len: usize) {
        let last_byte = self.source.buffer()[len - 1];
        let is_crlf = len == 1 && self.is_after_carriage_return;
        if last_byte == b'\r' || (last_byte == b'\n' && !is_crlf) {
            self.position.line = self.position.line.map(|line| line + 1);
        }
        self.is_after_carriage_return = last_byte == b'\r';
        self.position.offset += len as u64;
        self.source.consume(len);
    }
}

impl<R: Read> Read for LineReader<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let mut newline = &b"\n"[..];
        if !std::mem::replace(&mut self.has_emitted_initial_newline, true) {
            return newline.read(output);
        }
        let len = self.peek_line()?.read(output)?;
        let record_len = self.position.offset - self.record_start + len as u64;
        if record_len > MAX_LINE_LEN {
            return Err(io::Error::other(ErrorKind::LineTooLong));
        }
        if let Some(quote_validator) = &mut self.quote_validator {
            self.separator_count += quote_validator
                .validate(&output[..len])
                .map_err(io::Error::other)?;
        } else if record_len > UNCOUNTED_LEN {
            self.separator_count += memchr::memchr_iter(self.separator, &output[..len]).count();
        }
        if self.separator_count >= MAX_FIELD_COUNT {
            return Err(io::Error::other(ErrorKind::FieldLimitExceeded));
        }
        if len > 0 {
            self.consume(len);
            return Ok(len);
        }
        // At end of file, one extra line terminator completes the last record. A further read means
        // that a quote is unclosed.
        if std::mem::replace(&mut self.has_emitted_final_newline, true) {
            return Err(io::Error::other(ErrorKind::UnclosedQuote));
        }
        newline.read(output)
    }
}
