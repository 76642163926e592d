//! The `ReadRows` handler.

use std::ops::Bound;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use tonic::{Code, Status};

use super::call::Call;
use super::chunk_writer::ChunkWriter;
use super::row_filter::{Filter, validate_filter_families};
use crate::fault_injector::InjectionPoint;
use crate::limits::{self, require};
use crate::storage::{CellRef, Row};
use crate::v2::row_range::{EndKey, StartKey};
use crate::{Fault, Table, grpc, rpc, v2};

/// Number of rows that the filter removes between two `last_scanned_row_key` responses.
const FILTERED_ROWS_PER_PROGRESS_RESPONSE: usize = 16;

pub async fn read_rows(call: &mut Call<'_>) -> Result<(), Status> {
    let request: v2::ReadRowsRequest = call.decode_request()?;
    let table = call.resolve_table(&request.table_name, &request.app_profile_id)?;
    require!(request.rows_limit >= 0, "rows_limit must not be negative");
    if request.reversed {
        return Err(Status::unimplemented(
            "the fake does not implement reversed scans",
        ));
    }
    let filter_proto = request.filter.unwrap_or_default();
    let filter = Filter::new(filter_proto.clone())?;
    validate_filter_families(&filter_proto, &table.families())?;
    let table = table.read_replica(call.state.replication_lag().unwrap_or_default())?;
    let mut rows = scan_rows(table, parse_row_set(request.rows.unwrap_or_default())?).peekable();
    let row_limit = if request.rows_limit == 0 {
        i64::MAX
    } else {
        request.rows_limit
    };

    // Google's Python client treats a message that starts without a row key as an out-of-order row,
    // whereas other clients reject a row key in the middle of a value.
    let repeats_row_key = call.is_python_client();

    // The fault is injected at a random row index on a logarithmic scale, or at the last row if the
    // scan ends before that index.
    let fault_plan = &mut call.fault_plan;
    let max_fault_index = 1 << fault_plan.rng.u32(..12);
    let mut fault_row_index = Some(fault_plan.rng.i64(0..max_fault_index).min(row_limit - 1));
    let is_mid_row = fault_plan.fault == Some(Fault::BrokenRead) || fault_plan.rng.bool();

    let mut writer = ChunkWriter::new(call.response_stream, repeats_row_key);
    let (mut sent_row_count, mut filtered_row_count) = (0, 0);
    while sent_row_count < row_limit
        && let Some((key, row)) = rows.next()
    {
        let cells: Vec<_> = filter
            .apply(Box::new(row.cells_in_response_order()))
            .collect();
        if cells.is_empty() {
            filtered_row_count += 1;
            if call.features.last_scanned_row_responses
                && filtered_row_count % FILTERED_ROWS_PER_PROGRESS_RESPONSE == 0
            {
                writer.send_last_scanned_key(key).await?;
            }
            continue;
        }
        let size = key.len() + cells.iter().map(CellRef::size).sum::<usize>();
        if size > call.state.options.max_row_bytes {
            writer.flush().await?;
            return Err(build_large_row_error(&key, size));
        }
        let is_fault_row = fault_row_index
            .take_if(|index| *index == sent_row_count || rows.peek().is_none())
            .is_some();
        if is_fault_row && fault_plan.injection_point == InjectionPoint::AfterExecution {
            if is_mid_row {
                writer.write_partial_row(&key, &cells).await?;
            }
            break;
        }
        if is_fault_row && fault_plan.fault == Some(Fault::ResetRow) {
            writer.write_partial_row(&key, &cells).await?;
            writer.reset_row();
        }
        writer.write_row(&key, &cells).await?;
        call.state.counters.lock().rows_read += 1;
        sent_row_count += 1;
    }
    writer.flush().await
}

/// Builds the error for an oversized row, with the details that Google's Java client expects.
fn build_large_row_error(key: &[u8], size: usize) -> Status {
    let info = rpc::ErrorInfo {
        reason: "LargeRowReadError".to_owned(),
        domain: "bigtable.googleapis.com".to_owned(),
        metadata: [("rowKeyBase64Encoded".to_owned(), STANDARD.encode(key))].into(),
    };
    let message =
        format!("a row of {size} bytes exceeds the read limit; use a filter to read fewer cells");
    grpc::build_status_with_detail(Code::FailedPrecondition, &message, "ErrorInfo", &info)
}

/// The row keys from `start` (inclusive) to `end` (exclusive). An `end` of `None` is unbounded.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct KeyRange {
    start: Vec<u8>,
    end: Option<Vec<u8>>,
}

/// Returns the smallest key that is greater than `key`.
fn compute_successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// Converts `row_set` to ranges that are sorted by start key. The ranges can overlap.
fn parse_row_set(row_set: v2::RowSet) -> Result<Vec<KeyRange>, Status> {
    let mut ranges = Vec::new();
    for key in row_set.row_keys {
        limits::validate_row_key(&key)?;
        ranges.push(KeyRange {
            start: key.to_vec(),
            end: Some(compute_successor(&key)),
        });
    }
    for range in row_set.row_ranges {
        let (start, is_start_closed) = match range.start_key {
            Some(StartKey::StartKeyClosed(key)) => (key, true),
            Some(StartKey::StartKeyOpen(key)) => (key, false),
            None => (Bytes::new(), true),
        };
        let (end, is_end_closed) = match range.end_key {
            Some(EndKey::EndKeyClosed(key)) => (key, true),
            Some(EndKey::EndKeyOpen(key)) => (key, false),
            None => (Bytes::new(), false),
        };
        require!(
            end.is_empty() || start < end || (start == end && is_start_closed && is_end_closed),
            "a row range's start key must be less than its end key"
        );
        ranges.push(KeyRange {
            start: if is_start_closed {
                start.to_vec()
            } else {
                compute_successor(&start)
            },
            end: (!end.is_empty()).then(|| {
                if is_end_closed {
                    compute_successor(&end)
                } else {
                    end.to_vec()
                }
            }),
        });
    }
    if ranges.is_empty() {
        ranges.push(KeyRange::default());
    }
    ranges.sort();
    Ok(ranges)
}

/// Iterates over the rows in `ranges`, once each in key order. Each row is read when the scan
/// reaches it.
fn scan_rows(table: Table, ranges: Vec<KeyRange>) -> impl Iterator<Item = (Bytes, Arc<Row>)> {
    let mut ranges = ranges.into_iter().peekable();
    let mut next_key = Vec::new();
    std::iter::from_fn(move || {
        loop {
            let range = ranges.peek()?;
            let lower_bound = Bound::Included(&(&next_key).max(&range.start)[..]);
            let table_data = table.lock();
            let (key, row) = table_data
                .rows
                .range::<[u8], _>((lower_bound, Bound::Unbounded))
                .next()?;
            if range.end.as_ref().is_none_or(|end| key < end) {
                next_key = compute_successor(key);
                return Some((key.clone(), row.clone()));
            }
            ranges.next();
        }
    })
}
