//! Parses a file of split keys, including the forms that editors and spreadsheets save.

use hfile_parse::escape::unescape;

/// A first line that consists of these words is a header.
const HEADER_WORDS: [&str; 14] = [
    "key", "keys", "point", "points", "region", "regions", "row", "rowkey", "rowkeys", "split",
    "splitkey", "splits", "start", "startkey",
];

/// Parses the content of a split key file. An error is a message without the file name.
pub(super) fn parse_split_keys(bytes: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    const MAX_KEY_COUNT: usize = 1 << 20;

    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(
            "the file is not UTF-8 text; escape each non-text byte of a key as \\xNN".into(),
        );
    }
    let text = text.replace("\r\n", "\n");
    let mut lines: Vec<_> = (text.split(['\n', '\r']).map(str::trim_ascii).zip(1..))
        .filter(|(line, _)| !line.is_empty())
        .take(MAX_KEY_COUNT + 1)
        .collect();
    if lines.len() > MAX_KEY_COUNT {
        return Err(format!(
            "the file has more than {MAX_KEY_COUNT} lines; list fewer keys"
        ));
    }
    if lines.len() > 1 && is_header(lines[0].0) {
        let (header, _) = lines.remove(0);
        tracing::warn!("ignored the first line of the split key file, {header:?}, as a header");
    }
    match lines[..] {
        [] => return Err("the file contains no split keys; write one key on each line".into()),
        [(line, _)] if line.contains([',', ';', '\t']) => return Err(format_list_error(1)),
        [(first, line_number), .., (last, _)] if first.starts_with('[') && last.ends_with(']') => {
            return Err(format_list_error(line_number));
        }
        _ => {}
    }
    let parse_key = |&(line, line_number): &(&str, usize)| {
        unescape(&unquote_line(line)).map_err(|error| format!("line {line_number}: {error}"))
    };
    lines.iter().map(parse_key).collect()
}

fn format_list_error(line_number: usize) -> String {
    format!(
        "line {line_number} looks like a list; write one key on each line, and escape a separator or bracket \
         that is part of a key as \\xNN"
    )
}

fn is_header(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let mut words = (line.split([' ', '_', '-', ':', '#', '"']))
        .filter(|word| !word.is_empty())
        .peekable();
    words.peek().is_some() && words.all(|word| HEADER_WORDS.contains(&word))
}

/// Removes the quotes around `line`. Spreadsheets also double each quote inside a quoted field.
fn unquote_line(line: &str) -> String {
    let strip_quotes = |quote| line.strip_prefix(quote)?.strip_suffix(quote);
    match (strip_quotes('"'), strip_quotes('\'')) {
        (Some(key), _) => key.replace("\"\"", "\""),
        (_, key) => key.unwrap_or(line).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_headers_and_quotes_yield_same_keys() {
        let utf16 = "\u{feff}a,b\r\n\\xff\\x00\r\n".encode_utf16();
        let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
        let texts = [
            "a,b\n\\xFF\\x00",
            "\u{feff}a,b\r\n\r\n\\xff\\x00\r\n",
            "a,b\r\\xFF\\x00\r",
            "Split keys:\n\n  a,b \n\\xFF\\x00\t\n\n",
            "\"START_KEY\"\n\"a,b\"\n'\\xFF\\x00'\n",
        ];
        for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
            assert_eq!(
                parse_split_keys(bytes),
                Ok(vec![b"a,b".to_vec(), vec![0xFF, 0]])
            );
        }
    }

    #[test]
    fn ambiguous_or_invalid_file_is_rejected() {
        for (bytes, expected) in [
            (&b"\n \n"[..], "no split keys"),
            (b"a,b,c\n", "looks like a list"),
            (b"[\n'a',\n'b'\n]", "looks like a list"),
            (b"a\r\nb\\x4\n", "line 2: the backslash"),
            (b"a\n\xff\n", "UTF-8"),
        ] {
            let message = parse_split_keys(bytes).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
