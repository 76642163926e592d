//! Builders for the mutations, entries and filters of test requests.

use bytes::Bytes;

use crate::v2;
use crate::v2::mutate_rows_request::Entry;
use crate::v2::mutation::{self, Mutation};
use crate::v2::row_filter::{self, Filter};

pub fn to_bytes(data: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(data.as_ref())
}

pub fn build_entry(key: impl AsRef<[u8]>, mutations: impl IntoIterator<Item = Mutation>) -> Entry {
    let mutations = mutations.into_iter().map(|kind| v2::Mutation {
        mutation: Some(kind),
    });
    Entry {
        row_key: to_bytes(key),
        mutations: mutations.collect(),
        idempotency: None,
    }
}

/// Builds `row_count` entries of one cell each, with the row keys `r0000`, `r0001` and so on.
pub fn build_batch(row_count: usize) -> Vec<Entry> {
    (0..row_count)
        .map(|row| build_entry(format!("r{row:04}"), [set_cell("a", "q", 0, "value")]))
        .collect()
}

pub fn set_cell(
    family: &str,
    qualifier: impl AsRef<[u8]>,
    micros: i64,
    value: impl AsRef<[u8]>,
) -> Mutation {
    Mutation::SetCell(mutation::SetCell {
        family_name: family.into(),
        column_qualifier: to_bytes(qualifier),
        timestamp_micros: micros,
        value: to_bytes(value),
    })
}

pub fn delete_from_column(
    family: &str,
    qualifier: impl AsRef<[u8]>,
    range: v2::TimestampRange,
) -> Mutation {
    Mutation::DeleteFromColumn(mutation::DeleteFromColumn {
        family_name: family.into(),
        column_qualifier: to_bytes(qualifier),
        time_range: Some(range),
    })
}

pub fn build_time_range(
    start_timestamp_micros: i64,
    end_timestamp_micros: i64,
) -> v2::TimestampRange {
    v2::TimestampRange {
        start_timestamp_micros,
        end_timestamp_micros,
    }
}

pub fn wrap_filter(kind: Filter) -> v2::RowFilter {
    v2::RowFilter { filter: Some(kind) }
}

pub fn build_chain(filters: impl IntoIterator<Item = Filter>) -> Filter {
    Filter::Chain(row_filter::Chain {
        filters: filters.into_iter().map(wrap_filter).collect(),
    })
}

pub fn build_interleave(filters: impl IntoIterator<Item = Filter>) -> Filter {
    Filter::Interleave(row_filter::Interleave {
        filters: filters.into_iter().map(wrap_filter).collect(),
    })
}
