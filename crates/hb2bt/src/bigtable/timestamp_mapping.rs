//! Maps HBase timestamps that are outside Bigtable's range into it.

use bigtable_sink::limits::MAX_TIMESTAMP_MICROS;
use serde::{Deserialize, Serialize};

/// Bigtable's maximum timestamp in milliseconds.
pub(crate) const MAX_TIMESTAMP_MILLIS: i64 = MAX_TIMESTAMP_MICROS / 1000;

/// A mapping of out-of-range timestamps. A timestamp that is in range keeps its value.
///
/// A version is rejected if its mapped timestamp is not below that of the column's previous version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum TimestampMapping {
    /// Treat them as epoch nanoseconds, and truncate them to milliseconds
    #[cfg_attr(feature = "cli", value(alias = "nanoseconds"))]
    Nanos,
    /// Treat them as Long.MAX_VALUE minus a time, and use Bigtable's maximum minus that time
    Reversed,
    /// Use the nearest timestamp in range, as Google's tools do
    Clamp,
    /// Count down from Bigtable's maximum, which keeps all versions and their order
    KeepOrder,
}

impl TimestampMapping {
    /// Maps `timestamp`. `max_millis` is the highest value that is below the column's previous
    /// version. The result can still be out of range, or above `max_millis`.
    pub(crate) fn map_timestamp(self, timestamp: i64, max_millis: i64) -> i64 {
        match self {
            Self::KeepOrder => timestamp.min(max_millis).max(0),
            Self::Clamp => timestamp.clamp(0, MAX_TIMESTAMP_MILLIS),
            _ if timestamp <= MAX_TIMESTAMP_MILLIS => timestamp,
            Self::Nanos => timestamp / 1_000_000,
            Self::Reversed => timestamp - (i64::MAX - MAX_TIMESTAMP_MILLIS),
        }
    }
}

/// Whether Bigtable can store the timestamp `millis`.
#[inline(always)]
pub(crate) fn is_in_range(millis: i64) -> bool {
    (0..=MAX_TIMESTAMP_MILLIS).contains(&millis)
}

/// Whether some mapping can store the out-of-range `timestamp` at `micros`.
pub(crate) fn could_map_to(timestamp: i64, micros: i64) -> bool {
    let mappings = [
        TimestampMapping::Nanos,
        TimestampMapping::Reversed,
        TimestampMapping::Clamp,
    ];
    timestamp > MAX_TIMESTAMP_MILLIS && is_keep_order_position(micros)
        || micros % 1000 == 0
            && mappings.iter().any(|mapping| {
                mapping.map_timestamp(timestamp, MAX_TIMESTAMP_MILLIS) == micros / 1000
            })
}

/// Whether `micros` is one of the timestamps that `keep-order` counts down through. They span
/// HBase's maximum number of versions, which is far less than a reversed time.
pub(crate) fn is_keep_order_position(micros: i64) -> bool {
    micros / 1000 > MAX_TIMESTAMP_MILLIS - i64::from(i32::MAX)
}
