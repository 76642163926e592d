//! Flags for reading a source of delimited text.

use anyhow::{Result, bail, ensure};
use hb2bt::TextOptions;
use hfile_parse::escape::unescape;

use super::selection::parse_timestamp;

const HEADING: &str = "Delimited text";

#[derive(clap::Args, Clone, Default)]
pub struct TextFlags {
    /// Read SOURCE as delimited text with these fields, as ImportTsv does:
    /// HBASE_ROW_KEY,d:name,d:note
    #[arg(long, value_name = "SPEC", help_heading = HEADING)]
    pub columns: Option<String>,
    /// The field separator: one character, or \xNN [default: tab]
    #[arg(long, value_name = "BYTE", value_parser = parse_separator, help_heading = HEADING)]
    pub separator: Option<u8>,
    /// The timestamp of all cells, unless a field is HBASE_TS_KEY [default: --as-of]
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp, help_heading = HEADING)]
    pub timestamp: Option<i64>,
    /// Do not create a cell for an empty field
    #[arg(long, help_heading = HEADING)]
    pub skip_empty_columns: bool,
    /// Parse double-quoted fields, as in CSV
    #[arg(long, help_heading = HEADING)]
    quoted: bool,
    /// Treat quotes as data, even if fields appear to be quoted
    #[arg(long, conflicts_with = "quoted", help_heading = HEADING)]
    unquoted: bool,
    /// Skip the first line of each file as a header
    #[arg(long, help_heading = HEADING)]
    header: bool,
    /// Treat the first line as data, even if it appears to be a header
    #[arg(long, conflicts_with = "header", help_heading = HEADING)]
    no_header: bool,
}

impl TextFlags {
    /// Returns `None` if the source is not text. The dependency on `--columns` is checked here
    /// and not by clap, because a Java property can also set that flag.
    pub fn options(&self) -> Result<Option<TextOptions>> {
        let Some(columns) = self.columns.clone() else {
            for (flag, is_set) in [
                ("--separator", self.separator.is_some()),
                ("--timestamp", self.timestamp.is_some()),
                ("--skip-empty-columns", self.skip_empty_columns),
                ("--quoted", self.quoted),
                ("--unquoted", self.unquoted),
                ("--header", self.header),
                ("--no-header", self.no_header),
            ] {
                ensure!(!is_set, "{flag} requires --columns");
            }
            return Ok(None);
        };
        let to_override = |enable: bool, disable: bool| (enable || disable).then_some(enable);
        let defaults = TextOptions::new(columns);
        Ok(Some(TextOptions {
            separator: self.separator.unwrap_or(defaults.separator),
            timestamp: self.timestamp,
            skip_empty_columns: self.skip_empty_columns,
            quoted: to_override(self.quoted, self.unquoted),
            header: to_override(self.header, self.no_header),
            ..defaults
        }))
    }
}

pub fn parse_separator(text: &str) -> Result<u8> {
    match (text.as_bytes(), unescape(text).as_deref()) {
        (&[byte], _) | (_, Ok(&[byte])) => Ok(byte),
        _ if text == r"\t" || text.eq_ignore_ascii_case("tab") => Ok(b'\t'),
        _ => bail!(r"the separator must be one byte, such as , or \t or \x01"),
    }
}
