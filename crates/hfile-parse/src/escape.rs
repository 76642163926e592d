//! HBase's text form of byte strings: printable ASCII is unchanged, and the backslash and all other
//! bytes become `\xNN`.

use std::fmt::{self, Write};

#[inline]
fn is_literal(byte: u8) -> bool {
    (0x20..0x7F).contains(&byte) & (byte != b'\\')
}

/// Appends the escaped form of `bytes` to `text`.
#[inline]
pub fn escape_into(text: &mut Vec<u8>, bytes: &[u8]) {
    const HEX_DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    // Most input needs no escapes. This loop has no early exit so that it is vectorized.
    if bytes
        .iter()
        .fold(true, |all_literal, &byte| all_literal & is_literal(byte))
    {
        return text.extend_from_slice(bytes);
    }
    // Branches are unpredictable on binary data, so always write four bytes and advance by `width`.
    let mut end = text.len();
    text.resize(end + 4 * bytes.len(), 0);
    for &byte in bytes {
        let (first, width) = if is_literal(byte) {
            (byte, 1)
        } else {
            (b'\\', 4)
        };
        let (high, low) = (
            HEX_DIGITS[usize::from(byte >> 4)],
            HEX_DIGITS[usize::from(byte & 15)],
        );
        text[end..end + 4].copy_from_slice(&[first, b'x', high, low]);
        end += width;
    }
    text.truncate(end);
}

/// Formats `bytes` in escaped form, which contains no control characters.
pub fn escaped(bytes: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut text = Vec::new();
        escape_into(&mut text, bytes);
        f.pad(&String::from_utf8_lossy(&text))
    })
}

/// Whether `character` is a control character or changes the direction of text, so that a name that
/// contains it could move a terminal's cursor or forge an output line.
pub fn is_terminal_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Escapes each [terminal control](is_terminal_control) that JSON allows in a string as `\uXXXX`.
/// The result has the same value as the serialized document `json`.
pub fn escape_json_controls(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        if character > '~' && is_terminal_control(character) {
            write!(text, "\\u{:04x}", u32::from(character)).expect("a String accepts any write");
        } else {
            text.push(character);
        }
    }
    text
}

/// The error from [`unescape`]: a backslash does not start a `\xNN` sequence.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the backslash at position {position} does not start an escape sequence; \
     write a byte as \\x and two hex digits, and a backslash as \\x5C"
)]
pub struct UnescapeError {
    /// One-based byte position of the backslash in the text.
    pub position: usize,
}

/// Decodes escaped `text` to bytes. Non-ASCII characters become their UTF-8 bytes.
///
/// Hex digits may be in either case, whereas HBase reads `\xff` as the three letters `xff`.
pub fn unescape(text: &str) -> Result<Vec<u8>, UnescapeError> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((literal, escape)) = rest.split_once('\\') {
        let digit = |digit: &u8| char::from(*digit).to_digit(16);
        let byte = match escape.as_bytes() {
            [b'x' | b'X', high, low, ..] => digit(high).zip(digit(low)),
            _ => None,
        };
        let position = text.len() - escape.len();
        let (high, low) = byte.ok_or(UnescapeError { position })?;
        bytes.extend_from_slice(literal.as_bytes());
        bytes.push((high << 4 | low) as u8);
        rest = &escape[3..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_backslash_and_non_printable_bytes() {
        let text = escaped(b"a ~\\\x00\x1f\x7f\xff").to_string();
        assert_eq!(text, r"a ~\x5C\x00\x1F\x7F\xFF");
    }

    #[test]
    fn json_escapes_c1_controls_and_bidirectional_overrides() {
        let json = escape_json_controls("[\"é\u{7f}\u{9b}\u{202e}\u{2066}\"]\n");
        assert_eq!(json, "[\"é\\u007f\\u009b\\u202e\\u2066\"]\n");
    }

    #[test]
    fn round_trips_every_byte() {
        let bytes: Vec<u8> = (0..=255).collect();
        assert_eq!(unescape(&escaped(&bytes).to_string()), Ok(bytes.clone()));
    }

    #[test]
    fn unescape_accepts_lowercase_hex_and_utf8() {
        assert_eq!(unescape(r"\xffé"), Ok(vec![0xFF, 0xC3, 0xA9]));
    }

    #[test]
    fn unescape_reports_position_of_invalid_escape() {
        for text in [r"ab\", r"ab\x4", r"ab\n", r"ab\xé", r"ab\x+1"] {
            assert_eq!(unescape(text), Err(UnescapeError { position: 3 }), "{text}");
        }
    }
}
