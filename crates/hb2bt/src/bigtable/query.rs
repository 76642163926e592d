//! Builds Bigtable read queries from row ranges and selections.

use std::ops::Range;

use bigtable_sink::limits::MAX_TIMESTAMP_MICROS;
use bigtable_sink::{ReadQuery, Table};
use hb2bt_core::{Result, RowRange, Selection};

use super::instance::convert_error;

/// A query for all cells of `rows`.
pub(crate) fn query_rows(rows: &RowRange) -> ReadQuery {
    ReadQuery {
        start_key: rows.start.clone(),
        end_key: rows.stop.clone(),
        ..ReadQuery::default()
    }
}

/// The selected timestamps in microseconds, or `None` if all are selected.
pub(crate) fn to_micros_range(selection: &Selection) -> Option<Range<i64>> {
    let [start, end] = [selection.start_time, selection.end_time]
        .map(|millis| millis.map(|millis| millis.saturating_mul(1000)));
    (start.or(end)).map(|_| start.unwrap_or(0)..end.unwrap_or(MAX_TIMESTAMP_MICROS + 1))
}

/// Returns the key of the first row that `table` has in `rows`.
pub(crate) fn find_first_row(table: &Table, rows: &RowRange) -> Result<Option<Vec<u8>>> {
    let mut reader = table.read(ReadQuery {
        max_versions: Some(1),
        rows_limit: Some(1),
        strip_values: true,
        ..query_rows(rows)
    });
    match reader.next_row() {
        Ok(row) => Ok(row.map(|row| row.key().to_vec())),
        Err(bigtable_sink::Error::RowTooLarge { key }) => Ok(Some(key)),
        Err(error) => Err(convert_error(error)),
    }
}
