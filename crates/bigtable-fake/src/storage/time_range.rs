//! Validates and converts the `TimestampRange` of a filter or a delete.

use std::ops::RangeInclusive;

use tonic::Status;

use crate::limits;
use crate::v2::TimestampRange;

pub fn validate_time_range(range: TimestampRange) -> Result<(), Status> {
    limits::validate_timestamp(range.start_timestamp_micros)?;
    limits::validate_timestamp(range.end_timestamp_micros)
}

/// Converts the half-open `range` to inclusive bounds. An end of zero means unbounded.
pub fn to_inclusive_range(range: TimestampRange) -> RangeInclusive<i64> {
    match range.end_timestamp_micros {
        0 => range.start_timestamp_micros..=i64::MAX,
        end => range.start_timestamp_micros..=end - 1,
    }
}
