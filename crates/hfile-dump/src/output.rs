//! Writes text or JSON Lines to standard output and diagnostics to standard error, and tracks the
//! exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use hb2bt_storage::ChecksumFile;
use hb2bt_storage::Location;
use hfile_parse::escape::escape_json_controls;
use hfile_parse::escape::escaped;
use serde::Serialize;
use serde_json::{Value, json};

const BUFFER_BYTES: usize = 64 << 10;

/// A failure to write standard output. Unlike an error in one input file, it ends the run.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct OutputError(pub io::Error);

#[derive(Serialize)]
struct Record<'a, T> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(flatten)]
    fields: T,
}

pub struct Output {
    pub json: bool,
    buffer: Vec<u8>,
    /// The escaped path of the current file.
    file_path: String,
    file_problem_count: u64,
    status: u8,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            buffer: Vec::new(),
            file_path: String::new(),
            file_problem_count: 0,
            status: 0,
        }
    }

    pub fn set_file(&mut self, location: Option<&Location>) {
        let name = location.map(Location::to_string).unwrap_or_default();
        self.file_path = escaped(name.as_bytes()).to_string();
        self.file_problem_count = 0;
    }

    pub fn file_path(&self) -> &str {
        &self.file_path
    }

    pub fn file_problem_count(&self) -> u64 {
        self.file_problem_count
    }

    pub fn exit_code(&self) -> ExitCode {
        self.status.into()
    }

    /// The output buffer, for building a line incrementally. Call [`Self::end_line`] afterward.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    pub fn end_line(&mut self) -> Result<()> {
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    /// Writes `line` in text mode; does nothing in JSON mode.
    pub fn write_text(&mut self, line: impl Display) -> Result<()> {
        if self.json {
            return Ok(());
        }
        write!(self.buffer, "{line}")?;
        self.end_line()
    }

    /// Writes a record of type `kind` in JSON mode; does nothing in text mode.
    pub fn write_record(&mut self, kind: &str, fields: impl Serialize) -> Result<()> {
        if !self.json {
            return Ok(());
        }
        let start = self.buffer.len();
        serde_json::to_writer(&mut self.buffer, &Record { kind, fields })?;
        if !self.buffer[start..].iter().all(|&byte| byte <= b'~') {
            let json = String::from_utf8(self.buffer.split_off(start))?;
            self.buffer.extend(escape_json_controls(&json).bytes());
        }
        self.end_line()
    }

    /// Writes `fields` in JSON mode or `text` in text mode.
    pub fn write_item(&mut self, kind: &str, fields: Value, text: impl Display) -> Result<()> {
        self.write_record(kind, fields)?;
        self.write_text(text)
    }

    /// Reports a non-fatal problem in the current file and raises the exit status to at least 1.
    pub fn report_problem(
        &mut self,
        kind: &str,
        message: impl Display,
        mut fields: Value,
    ) -> Result<()> {
        self.file_problem_count += 1;
        self.status = self.status.max(1);
        fields["problem"] = kind.into();
        fields["message"] = message.to_string().into();
        self.write_record("problem", fields)?;
        self.flush()?;
        self.write_diagnostic(message);
        Ok(())
    }

    /// Reports a problem if the `size` bytes of `file` do not match Hadoop's checksum file.
    pub fn report_checksum_mismatch(&mut self, file: &Location, size: u64) -> Result<()> {
        let verify = || match ChecksumFile::find(file, size)? {
            Some(checksums) => checksums.verify_range(file, 0..size),
            None => Ok(()),
        };
        verify().or_else(|error| self.report_problem("mismatch", error, json!({})))
    }

    /// Reports an error that aborted the current file or the run, and sets the exit status to 2.
    pub fn report_error(&mut self, error: &anyhow::Error) {
        self.status = 2;
        let message = format!("{error:#}");
        // If standard output has failed too, standard error and the exit status still report the
        // error.
        let _ = self
            .write_record("error", json!({ "message": message }))
            .and_then(|()| self.flush());
        self.write_diagnostic(message);
    }

    /// Writes `message` to standard error. A failure of that write cannot be reported and is
    /// ignored.
    pub fn write_diagnostic(&self, message: impl Display) {
        let separator = if self.file_path.is_empty() { "" } else { ": " };
        let line = format!("hfile-dump: {}{separator}{message}\n", self.file_path);
        let _ = io::stderr().write_all(line.as_bytes());
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut stdout = io::stdout().lock();
        let result = stdout.write_all(&self.buffer).and_then(|()| stdout.flush());
        self.buffer.clear();
        Ok(result.map_err(OutputError)?)
    }
}
