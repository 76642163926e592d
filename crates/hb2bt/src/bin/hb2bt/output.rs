//! Writes results to standard output, as text or JSON.

use std::io::{self, Write};

use anyhow::Result;
use hb2bt::{DiffWriter, Error, TextFormat};
use hfile_parse::escape::escape_json_controls;
use serde::Serialize;

use crate::terminal::{escape_control_chars, hide_progress_bar};

/// Prints `text` as one line, with control characters escaped.
pub fn print_line(text: impl AsRef<str>) -> Result<()> {
    print_raw(&(escape_control_chars(text.as_ref()) + "\n"))
}

/// Prints `value` as one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_raw(&(escape_json_controls(&serde_json::to_string(value)?) + "\n"))
}

/// Prints `text` without escaping it or appending a newline.
pub fn print_raw(text: &str) -> Result<()> {
    Ok(write_bytes(text.as_bytes()).map_err(Error::Output)?)
}

/// Writes `bytes` to standard output. A broken pipe is not an error.
pub fn write_bytes(bytes: &[u8]) -> io::Result<()> {
    hide_progress_bar();
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Discards a broken-pipe error, so that the exit status still reflects the job's outcome.
pub fn ignore_broken_pipe(result: hb2bt::Result<()>) -> Result<()> {
    match result {
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}

/// Creates a writer that prints each difference as it is found, as JSON Lines or TSV.
pub fn create_diff_writer(as_json: bool) -> DiffWriter<'static> {
    struct StdoutWriter;
    impl Write for StdoutWriter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            write_bytes(bytes).map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let format = match as_json {
        true => TextFormat::Jsonl,
        false => TextFormat::Tsv,
    };
    DiffWriter::new(format, StdoutWriter)
}
