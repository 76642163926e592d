//! Formats a progress sample as text.

use std::time::Duration;

use hb2bt_core::{ProgressSample, Rate};
use indicatif::{HumanBytes, HumanCount, HumanDuration};

const MAX_LISTED_TABLES: usize = 3;

/// Formats the phase and the tables, such as `importing orders`.
pub fn format_activity(sample: &ProgressSample) -> String {
    let mut text = sample.phase.as_deref().unwrap_or("running").to_owned();
    let (listed, omitted) = (sample.tables).split_at(sample.tables.len().min(MAX_LISTED_TABLES));
    if !listed.is_empty() {
        text += &format!(" {}", listed.join(", "));
    }
    if !omitted.is_empty() {
        text += &format!(" and {} more", omitted.len());
    }
    text
}

/// Formats the stall or the rates, the completed bytes, the limits, the retries and the lag.
pub fn format_progress(sample: &ProgressSample) -> String {
    let mut parts = Vec::new();
    // A stall comes first, because a terminal truncates the line.
    if let Some(stall) = &sample.stall {
        parts.push(format!("STALLED for {} s ({})", stall.seconds, stall.cause));
    }
    if sample.total_bytes > 0 {
        let [bytes, total_bytes] = [sample.bytes, sample.total_bytes].map(HumanBytes);
        parts.push(format!("{bytes} of {total_bytes}"));
    }
    if let Some(lag) = sample.replication_lag {
        parts.push(format!(
            "lag {:.1} s ({})",
            lag.seconds,
            HumanBytes(lag.bytes)
        ));
    }
    if sample.stall.is_none() {
        parts.push(format!("{} cells/s", HumanCount(sample.cells_per_second)));
        if sample.written_bytes > 0 {
            parts.push(format!(
                "writing {} rows/s ({}/s)",
                HumanCount(sample.written_rows_per_second),
                HumanBytes(sample.written_bytes_per_second)
            ));
        }
    }
    if let Some(seconds) = sample.remaining_seconds {
        let remaining = HumanDuration(Duration::from_secs(seconds));
        parts.push(format!("{remaining} remaining"));
    }
    parts.extend(sample.max_rate.map(|rate| match rate {
        Rate::BytesPerSecond(bytes) => format!("max rate {}/s", HumanBytes(bytes)),
        Rate::RowsPerSecond(rows) => format!("max rate {} rows/s", HumanCount(rows)),
    }));
    if let Some(limit) = sample.flow_control_limit {
        parts.push(format!("flow control limit {}/s", HumanBytes(limit)));
    }
    if sample.retries > 0 {
        let [retries, throttled] = [sample.retries, sample.throttled_calls].map(HumanCount);
        parts.push(format!("{retries} retries ({throttled} throttled)"));
    }
    parts.join(", ")
}
