//! Fuzzes the reader of long lines in a rejects file. The input is a chunk size and the JSON text of
//! a value.
#![no_main]

#[path = "../../crates/hb2bt/src/format/long_line.rs"]
mod long_line;

use hfile_parse::escape::unescape;
use long_line::LineBuffer;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&chunk_bytes, text)) = input.split_first() else {
        return;
    };
    let chunk_bytes = usize::from(chunk_bytes) + 1;
    let mut buffer = LineBuffer::default();
    let _ = buffer.read_line(&mut &text[..], chunk_bytes);

    let string = [b"\"", text, b"\""].concat();
    let Some(expected) =
        (serde_json::from_slice::<String>(&string).ok()).and_then(|text| unescape(&text).ok())
    else {
        return;
    };
    let line = [br#"{"value":"#, &string[..], b"}\n"].concat();
    buffer.read_line(&mut &line[..], chunk_bytes).unwrap();
    assert_eq!(buffer.stored_len, line.len() as u64);
    match buffer.long_value {
        Some(actual) => assert!(actual == expected && buffer.text == b"{\"value\":\"\"}\n"),
        None => assert!(buffer.text == line),
    }
});
