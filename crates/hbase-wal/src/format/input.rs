//! A cursor that distinguishes incomplete input from invalid input.

use hadoop_io::{leb128, vlong};

use crate::error::ErrorKind;

const MAX_VARINT_BYTES: usize = 10;

/// The reason that a parse did not finish.
pub(super) enum ParseError {
    /// The input ends too early. More bytes may complete it.
    Incomplete,
    /// Boxed, so that the results of the per-field calls stay small.
    Invalid(Box<ErrorKind>),
}

pub(super) type ParseResult<T> = Result<T, ParseError>;

impl ParseError {
    #[cold]
    pub fn damaged(reason: impl ToString) -> Self {
        ErrorKind::damaged(reason).into()
    }

    #[cold]
    pub fn limit_exceeded(quantity: &'static str, limit: usize) -> Self {
        ErrorKind::LimitExceeded { quantity, limit }.into()
    }
}

impl From<ErrorKind> for ParseError {
    fn from(kind: ErrorKind) -> Self {
        Self::Invalid(Box::new(kind))
    }
}

/// Reads the fields of one header or entry, whose stored size must not exceed `max_bytes`.
pub(super) struct Input<'a> {
    bytes: &'a [u8],
    position: usize,
    max_bytes: usize,
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8], max_bytes: usize) -> Self {
        Self {
            bytes: &bytes[..bytes.len().min(max_bytes)],
            position: 0,
            max_bytes,
        }
    }

    /// The number of bytes read so far.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn is_empty(&self) -> bool {
        self.position == self.bytes.len()
    }

    /// Returns the error for a field of `length` bytes that ends after the input.
    #[cold]
    fn create_overrun_error(&self, length: usize) -> ParseError {
        if self.position.saturating_add(length) > self.max_bytes {
            ParseError::limit_exceeded("the stored size in bytes", self.max_bytes)
        } else {
            ParseError::Incomplete
        }
    }

    #[inline]
    pub fn read_bytes(&mut self, length: usize) -> ParseResult<&'a [u8]> {
        let field = self.bytes[self.position..].get(..length);
        let field = field.ok_or_else(|| self.create_overrun_error(length))?;
        self.position += length;
        Ok(field)
    }

    #[inline]
    pub fn read_array<const N: usize>(&mut self) -> ParseResult<[u8; N]> {
        let field = self.bytes[self.position..].first_chunk();
        let field = field.ok_or_else(|| self.create_overrun_error(N))?;
        self.position += N;
        Ok(*field)
    }

    #[inline]
    pub fn read_u8(&mut self) -> ParseResult<u8> {
        self.read_array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn read_varint(&mut self) -> ParseResult<u64> {
        let mut rest = &self.bytes[self.position..];
        let available_bytes = rest.len();
        match leb128::read(&mut rest) {
            Some(value) => {
                self.position += available_bytes - rest.len();
                Ok(value)
            }
            None if available_bytes < MAX_VARINT_BYTES => {
                Err(self.create_overrun_error(available_bytes + 1))
            }
            None => Err(ParseError::damaged("a varint exceeds 64 bits")),
        }
    }

    /// Reads a varint that must be a non-negative Java `int`.
    #[inline]
    pub fn read_length(&mut self) -> ParseResult<usize> {
        let value = self.read_varint()?;
        match i32::try_from(value) {
            Ok(length) => Ok(length as usize),
            Err(_) => Err(ParseError::damaged(format!(
                "the length or count {value} exceeds 31 bits"
            ))),
        }
    }

    /// Reads a byte string that is preceded by its length as a varint.
    #[inline]
    pub fn read_delimited(&mut self) -> ParseResult<&'a [u8]> {
        let length = self.read_length()?;
        self.read_bytes(length)
    }

    /// Reads a byte string that is preceded by its length as a Hadoop `vlong`.
    pub fn read_vlong_delimited(&mut self) -> ParseResult<&'a [u8]> {
        let mut rest = &self.bytes[self.position..];
        let available_bytes = rest.len();
        let length =
            vlong::read(&mut rest).ok_or_else(|| self.create_overrun_error(available_bytes + 1))?;
        self.position += available_bytes - rest.len();
        let length = usize::try_from(length)
            .map_err(|_| ParseError::damaged(format!("the length {length} is negative")))?;
        self.read_bytes(length)
    }
}

/// Runs `parse` on a field whose bytes are all present, so that an overrun is damage.
#[inline]
pub(super) fn parse_complete<'a, T>(
    field: &'a [u8],
    description: &str,
    parse: impl FnOnce(&mut Input<'a>) -> ParseResult<T>,
) -> ParseResult<T> {
    let mut input = Input::new(field, usize::MAX);
    match parse(&mut input) {
        Ok(value) if input.is_empty() => Ok(value),
        Ok(_) | Err(ParseError::Incomplete) => Err(ParseError::damaged(format!(
            "the contents of {description} do not match its length of {} bytes",
            field.len()
        ))),
        invalid => invalid,
    }
}
