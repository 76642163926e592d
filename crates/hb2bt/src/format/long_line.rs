//! Reads a line of a rejects file without holding the text of a long value, which is up to five
//! times as large as the value.

use std::io::{self, BufRead, Read};

use hfile_parse::MAX_BLOCK_BYTES;
use hfile_parse::escape::unescape;

/// The size limit of the text that is held in memory: a line without its long value.
const MAX_TEXT_BYTES: usize = 64 << 20;
const VALUE_KEY: &[u8] = br#""value":"#;

/// One line, and the buffers that are reused for the next.
#[derive(Default)]
pub(super) struct LineBuffer {
    /// The line. Its `value` is the empty string if `long_value` is set.
    pub text: Vec<u8>,
    /// The unescaped value of a long line.
    pub long_value: Option<Vec<u8>>,
    /// The length of the line in the file, including its newline. It is 0 at the end of the file.
    pub stored_len: u64,
}

impl LineBuffer {
    /// Reads the next line. If it exceeds `chunk_bytes`, its value is unescaped in chunks of that
    /// size. The error for an invalid line has the kind [`io::ErrorKind::InvalidData`].
    pub fn read_line(&mut self, reader: &mut impl BufRead, chunk_bytes: usize) -> io::Result<()> {
        self.text.clear();
        self.long_value = None;
        let mut input = LineInput {
            reader,
            read_len: 0,
            is_finished: false,
        };
        let mut read_limit = chunk_bytes;
        while input.append_to(&mut self.text, read_limit)? {
            read_limit = self.text.len();
            if self.long_value.is_none()
                && let Some(start) = find_value_start(&self.text)
            {
                let mut pending = self.text.split_off(start);
                self.long_value = Some(read_value(&mut input, &mut pending, chunk_bytes)?);
                self.text.append(&mut pending);
            }
        }
        self.stored_len = input.read_len;
        Ok(())
    }
}

/// The unread part of one line.
struct LineInput<'a, R> {
    reader: &'a mut R,
    read_len: u64,
    is_finished: bool,
}

impl<R: BufRead> LineInput<'_, R> {
    /// Appends up to `max_len` bytes to `buffer`, and returns whether the line may continue.
    fn append_to(&mut self, buffer: &mut Vec<u8>, max_len: usize) -> io::Result<bool> {
        if self.is_finished {
            return Ok(false);
        }
        if buffer.len() >= MAX_TEXT_BYTES {
            return Err(build_error("it exceeds 64 MiB, not counting its value"));
        }
        let len = self
            .reader
            .by_ref()
            .take(max_len as u64)
            .read_until(b'\n', buffer)?;
        self.read_len += len as u64;
        self.is_finished = len < max_len || buffer.ends_with(b"\n");
        Ok(!self.is_finished)
    }
}

/// Returns the index after the opening quote of the `value` field. A quote inside a string is
/// escaped, so the key cannot match the content of another field.
fn find_value_start(text: &[u8]) -> Option<usize> {
    let key_start = memchr::memmem::find_iter(text, VALUE_KEY)
        .find(|&start| !text[..start].ends_with(b"\\"))?;
    let value = text[key_start + VALUE_KEY.len()..]
        .trim_ascii_start()
        .strip_prefix(b"\"")?;
    Some(text.len() - value.len())
}

/// Reads and unescapes the string that starts with `pending`. Leaves the text from its closing quote
/// onward in `pending`.
fn read_value(
    input: &mut LineInput<'_, impl BufRead>,
    pending: &mut Vec<u8>,
    chunk_bytes: usize,
) -> io::Result<Vec<u8>> {
    let mut value = Vec::new();
    loop {
        let closing_quote_index = find_closing_quote(pending);
        let end = closing_quote_index.unwrap_or_else(|| find_last_boundary(pending));
        let text: String = serde_json::from_slice(&[b"\"", &pending[..end], b"\""].concat())
            .map_err(|_| build_error("its value is not a valid JSON string"))?;
        value.extend(
            unescape(&text)
                .map_err(|_| build_error("its value has a backslash that does not start \\xNN"))?,
        );
        pending.drain(..end);
        if value.len() > MAX_BLOCK_BYTES {
            return Err(build_error("its value exceeds 1 GiB"));
        } else if closing_quote_index.is_some() {
            return Ok(value);
        } else if input.is_finished {
            return Err(build_error("its value has no closing quote"));
        }
        let read_limit = chunk_bytes.max(pending.len());
        input.append_to(pending, read_limit)?;
    }
}

fn find_closing_quote(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'"', text).find(|&index| {
        let backslashes = text[..index]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'\\');
        backslashes.count() % 2 == 0
    })
}

/// Returns the last index of `text` that is inside no character and no escape sequence, whether of
/// JSON or of the form `\xNN`. Returns 0 if it finds none.
fn find_last_boundary(text: &[u8]) -> usize {
    /// The length of `\u005c` followed by `xNN`.
    const MAX_ESCAPE_LEN: usize = 9;

    let is_boundary = |&index: &usize| match text[index - 1..] {
        [previous, b'\\', next, ..] => previous != b'\\' && next != b'u',
        [_, byte, ..] => {
            let is_continuation_byte = byte & 0xC0 == 0x80;
            !is_continuation_byte
                && !text[index.saturating_sub(MAX_ESCAPE_LEN)..index].contains(&b'\\')
        }
        _ => false,
    };
    (1..text.len()).rev().find(is_boundary).unwrap_or(0)
}

fn build_error(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_is_independent_of_chunk_size() {
        let escaped = r#"plain text é\\x00\\x5C\"\"\ud83d\ude00\u005cx41 and more text\\xFF"#;
        let expected = [
            "plain text é\0\\\"\"😀A and more text".as_bytes(),
            &b"\xFF"[..],
        ]
        .concat();
        let line = format!(
            "{{\"row\":\"\\\"value\\\":\\\"\",\"value\": \"{}\",\"table\":\"t\"}}\n",
            escaped.repeat(9)
        );
        for chunk_bytes in 1..200 {
            let (mut buffer, text) = (LineBuffer::default(), line.clone() + "next");
            let mut reader = text.as_bytes();
            buffer.read_line(&mut reader, chunk_bytes).unwrap();
            assert_eq!(buffer.long_value, Some(expected.repeat(9)), "{chunk_bytes}");
            assert_eq!(buffer.text, line.replace(&escaped.repeat(9), "").as_bytes());
            assert_eq!(
                (buffer.stored_len, reader),
                (line.len() as u64, &b"next"[..])
            );
        }
    }
}
