//! The selection of a read, and its conversion to Bigtable row filters.

use std::ops::Range;

use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;

use crate::limits::{MAX_TIMESTAMP_MICROS, is_valid_family_name};
use data::row_filter::Filter;

/// Selects the rows and cells to read. The default selects the whole table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadQuery {
    /// The inclusive start of the row key range.
    pub start_key: Vec<u8>,
    /// The exclusive end of the row key range. An empty key denotes the end of the table.
    pub end_key: Vec<u8>,
    /// The column families to read. `None` selects all families. A family that the table lacks
    /// matches no cell.
    pub families: Option<Vec<String>>,
    /// The timestamp range in microseconds. `None` selects all timestamps.
    pub time_range: Option<Range<i64>>,
    /// Maximum number of cells per column, newest first, applied after `time_range`.
    pub max_versions: Option<u32>,
    /// Maximum number of rows.
    pub rows_limit: Option<u64>,
    /// Whether the server replaces each cell value with an empty value.
    pub strip_values: bool,
    /// A row that exceeds approximately this size is read in pages, even if the server could send
    /// it whole.
    pub max_page_bytes: Option<usize>,
}

impl ReadQuery {
    /// Returns the filters to chain, or `None` if no cell can match the query.
    pub(super) fn build_filters(&self) -> Option<Vec<Filter>> {
        let mut filters = Vec::new();
        if let Some(families) = &self.families {
            filters.push(build_family_filter(families)?);
        }
        if let Some(range) = &self.time_range {
            // The server requires whole milliseconds, and treats an end of 0 as unbounded.
            let round_up_to_millis = |timestamp_micros: i64| {
                (timestamp_micros <= MAX_TIMESTAMP_MICROS).then(|| {
                    timestamp_micros
                        .max(0)
                        .cast_unsigned()
                        .next_multiple_of(1000)
                        .cast_signed()
                })
            };
            let (start, end) = (
                round_up_to_millis(range.start)?,
                round_up_to_millis(range.end),
            );
            if end.is_some_and(|end| end <= start) {
                return None;
            }
            filters.push(Filter::TimestampRangeFilter(data::TimestampRange {
                start_timestamp_micros: start,
                end_timestamp_micros: end.unwrap_or(0),
            }));
        }
        match self.max_versions.map(i32::try_from) {
            Some(Ok(0)) => return None,
            Some(Ok(versions)) => filters.push(Filter::CellsPerColumnLimitFilter(versions)),
            _ => {}
        }
        if self.strip_values {
            filters.push(Filter::StripValueTransformer(true));
        }
        Some(filters)
    }
}

/// Returns a filter that matches the valid family names in `names`, or `None` if there is none. `.`
/// is the only regex metacharacter that a valid name can contain.
pub(super) fn build_family_filter(names: &[String]) -> Option<Filter> {
    let valid_names = names.iter().filter(|name| is_valid_family_name(name));
    let patterns: Vec<_> = valid_names.map(|name| name.replace('.', "\\.")).collect();
    (!patterns.is_empty()).then(|| Filter::FamilyNameRegexFilter(patterns.join("|")))
}
