//! Flags that select cells by row key, timestamp, version count and column family.

use anyhow::{Result, ensure};
use hb2bt::{FamilyProjection, RowRange, Selection, format_time, parse_time};
use hfile_parse::escape::{UnescapeError, unescape};

/// A newtype, because clap would treat a `Vec<u8>` field as multiple values.
#[derive(Clone, Default)]
pub struct RowKey(pub Vec<u8>);

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Selection")]
pub struct SelectionFlags {
    /// The start row key (inclusive). Escape a byte as \xNN
    #[arg(long, value_name = "ROW", value_parser = parse_row_key, allow_hyphen_values = true)]
    pub start_row: Option<RowKey>,
    /// The stop row key (exclusive)
    #[arg(long, value_name = "ROW", value_parser = parse_row_key, allow_hyphen_values = true)]
    pub stop_row: Option<RowKey>,
    /// The start timestamp (inclusive): epoch milliseconds, or a date (UTC unless it has a time
    /// zone)
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp, allow_negative_numbers = true)]
    pub start_time: Option<i64>,
    /// The end timestamp (exclusive)
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp, allow_negative_numbers = true)]
    pub end_time: Option<i64>,
    /// The maximum number of versions per column [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub versions: Option<u32>,
    /// The column families to read, each with an optional new name: a,b:renamed [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_family_projection)]
    pub families: Vec<FamilyProjection>,
    /// The time at which TTLs are evaluated [default: the start of the job's first run]
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
    pub as_of: Option<i64>,
}

impl SelectionFlags {
    /// Whether any selection flag is set.
    pub fn is_set(&self) -> bool {
        self.start_row.is_some()
            || self.stop_row.is_some()
            || self.start_time.is_some()
            || self.end_time.is_some()
            || self.versions.is_some()
            || !self.families.is_empty()
            || self.as_of.is_some()
    }

    pub fn to_selection(&self) -> Result<Selection> {
        let [start, stop] =
            [&self.start_row, &self.stop_row].map(|key| key.clone().unwrap_or_default().0);
        let rows = RowRange::new(start, stop);
        ensure!(
            !rows.is_empty(),
            "the selection ({rows}) is empty: --stop-row must sort after --start-row"
        );
        if let Some((start, end)) = self.start_time.zip(self.end_time) {
            ensure!(
                start < end,
                "--end-time {end} must be later than --start-time {start}"
            );
        }
        Ok(Selection {
            rows,
            start_time: self.start_time,
            end_time: self.end_time,
            versions: self.versions,
            families: self.families.clone(),
            as_of: self.as_of.unwrap_or(Selection::everything().as_of),
        })
    }
}

pub fn parse_row_key(text: &str) -> Result<RowKey, UnescapeError> {
    unescape(text).map(RowKey)
}

/// Parses epoch milliseconds or a date. A number that appears to be in another unit causes a
/// warning but is not converted, because some tables store timestamps in seconds.
pub fn parse_timestamp(text: &str) -> Result<i64> {
    let millis = parse_time(text)?;
    if text.trim().parse::<i64>().is_ok() {
        let hint = match millis {
            1970..=2100 | 19_700_101..=29_991_231 | 19_700_101_000_000..=29_991_231_235_959 => {
                "If it is a date, use the format YYYY-MM-DD".to_owned()
            }
            1_000_000_000_000_000..=9_999_999_999_999_999 => {
                format!("If it is in microseconds, pass {}", millis / 1000)
            }
            100_000_000..=9_999_999_999 => format!("If it is in seconds, pass {millis}000"),
            _ => return Ok(millis),
        };
        tracing::warn!(
            "Timestamps are in milliseconds, so {millis} means {}. {hint}.",
            format_time(millis)
        );
    }
    Ok(millis)
}

pub fn parse_family_projection(text: &str) -> Result<FamilyProjection> {
    let (name, renamed) = text.split_once(':').unwrap_or((text, text));
    let (name, renamed) = (name.trim().to_owned(), renamed.trim().to_owned());
    ensure!(
        !name.is_empty() && !renamed.is_empty() && !renamed.contains(':'),
        "expected a family as NAME or NAME:RENAMED"
    );
    Ok(FamilyProjection { name, renamed })
}
