//! Statistics of key, value and row sizes (`-s`, `-d`). They are exact, whereas HBase samples 1,028
//! values.

use std::collections::BTreeMap;

use anyhow::Result;
use hfile_parse::Cell;
use serde_json::{Value, json};

use crate::fields::escape_to_string;
use crate::output::Output;

/// Inclusive upper bounds of the histogram buckets of `--details`.
const BUCKET_BOUNDS: [u64; 18] = [
    1,
    3,
    10,
    50,
    100,
    500,
    1_000,
    5_000,
    10_000,
    50_000,
    100_000,
    500_000,
    750_000,
    1_000_000,
    5_000_000,
    10_000_000,
    50_000_000,
    100_000_000,
];

const PERCENTILES: [(&str, f64); 5] = [
    ("75%", 0.75),
    ("95%", 0.95),
    ("98%", 0.98),
    ("99%", 0.99),
    ("99.9%", 0.999),
];

/// Size of a serialized key excluding its row, family and qualifier.
const KEY_OVERHEAD: usize = 12;

#[derive(Default)]
pub struct SizeStats {
    key_lengths: Histogram,
    value_lengths: Histogram,
    row_bytes: Histogram,
    row_cells: Histogram,
    current_row: RowStats,
    largest_row: RowStats,
}

#[derive(Clone, Default)]
struct RowStats {
    key: Vec<u8>,
    bytes: u64,
    cell_count: u64,
    /// HBase's key length statistic counts only the last key of each row.
    last_key_length: u64,
}

impl SizeStats {
    pub fn add_cell(&mut self, cell: &Cell<'_>) {
        if cell.row != self.current_row.key {
            self.end_row();
            cell.row.clone_into(&mut self.current_row.key);
        }
        let key_length = KEY_OVERHEAD + cell.row.len() + cell.family.len() + cell.qualifier.len();
        let tags_length = if cell.tags.is_empty() {
            0
        } else {
            2 + cell.tags.len()
        };
        self.value_lengths.add(cell.value.len() as u64);
        self.current_row.bytes += (8 + key_length + cell.value.len() + tags_length) as u64;
        self.current_row.cell_count += 1;
        self.current_row.last_key_length = key_length as u64;
    }

    fn end_row(&mut self) {
        let row = &mut self.current_row;
        if row.cell_count == 0 {
            return;
        }
        self.key_lengths.add(row.last_key_length);
        self.row_bytes.add(row.bytes);
        self.row_cells.add(row.cell_count);
        if row.bytes > self.largest_row.bytes {
            self.largest_row = row.clone();
        }
        (row.bytes, row.cell_count) = (0, 0);
    }

    pub fn print(mut self, with_buckets: bool, output: &mut Output) -> Result<()> {
        self.end_row();
        output.write_text("Stats:")?;
        if self.largest_row.cell_count == 0 {
            return output.write_item("stats", json!({}), "no data available for statistics");
        }
        let largest_row = escape_to_string(&self.largest_row.key);
        let mut record = json!({ "biggestRow": largest_row });
        for (title, name, histogram) in [
            ("Key length", "keyLength", &self.key_lengths),
            ("Val length", "valueLength", &self.value_lengths),
            ("Row size (bytes)", "rowBytes", &self.row_bytes),
            ("Row size (columns)", "rowCells", &self.row_cells),
        ] {
            output.write_text(format_args!("   {title}:"))?;
            record[name] = histogram.print(output)?;
            if with_buckets {
                record[name]["buckets"] = histogram.print_buckets(output)?;
            }
        }
        output.write_item(
            "stats",
            record,
            format_args!("\n\nKey of biggest row: {largest_row}"),
        )
    }
}

/// The number of occurrences of each size. A file of n bytes has at most about √(2n) distinct
/// sizes.
#[derive(Default)]
struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    fn add(&mut self, size: u64) {
        *self.0.entry(size).or_default() += 1;
    }

    fn count(&self) -> u64 {
        self.0.values().sum()
    }

    fn sum_by(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.0
            .iter()
            .map(|(&size, &frequency)| term(size as f64) * frequency as f64)
            .sum()
    }

    /// Returns the size at one-based `rank` in sorted order, with `rank` clamped to the valid
    /// range.
    fn get_size_at_rank(&self, rank: u64) -> u64 {
        let mut cumulative_count = 0;
        let found = self.0.iter().find(|&(_, frequency)| {
            cumulative_count += frequency;
            cumulative_count >= rank
        });
        found
            .or(self.0.last_key_value())
            .map_or(0, |(&size, _)| size)
    }

    /// Computes a quantile with the same interpolation as HBase's metrics library.
    fn compute_quantile(&self, fraction: f64) -> f64 {
        let rank = fraction * (self.count() + 1) as f64;
        let [lower, upper] =
            [0, 1].map(|increment| self.get_size_at_rank(rank as u64 + increment) as f64);
        lower + rank.fract() * (upper - lower)
    }

    fn print(&self, output: &mut Output) -> Result<Value> {
        let count = self.count();
        let mean = self.sum_by(|size| size) / count as f64;
        let variance = self.sum_by(|size| (size - mean).powi(2)) / (count.max(2) - 1) as f64;
        let mut metrics = vec![
            ("min", "=", json!(self.get_size_at_rank(1))),
            ("max", "=", json!(self.get_size_at_rank(count))),
            ("mean", "=", json!(mean)),
            ("stddev", "=", json!(variance.sqrt())),
            ("median", "=", json!(self.compute_quantile(0.5))),
        ];
        metrics.extend(
            PERCENTILES
                .map(|(name, fraction)| (name, "<=", json!(self.compute_quantile(fraction)))),
        );
        metrics.push(("count", "=", json!(count)));
        for (name, operator, value) in &metrics {
            let value = match value.as_f64().filter(|_| value.is_f64()) {
                // Java rounds halves up.
                Some(decimal) => format!("{:.2}", (decimal * 100.0).round() / 100.0),
                None => value.to_string(),
            };
            output.write_text(format_args!("{:>20} {value}", format!("{name} {operator}")))?;
        }
        Ok(metrics
            .into_iter()
            .map(|(name, _, value)| (name, value))
            .collect())
    }

    /// Prints the non-empty buckets and, as HBase does, the bucket before the first of them.
    fn print_buckets(&self, output: &mut Output) -> Result<Value> {
        let mut counts = BTreeMap::new();
        for (size, frequency) in &self.0 {
            *counts
                .entry(BUCKET_BOUNDS.partition_point(|end| end < size))
                .or_insert(0) += frequency;
        }
        if let Some(previous_bucket) = counts.keys().next().and_then(|first| first.checked_sub(1)) {
            counts.insert(previous_bucket, 0);
        }
        output.write_text("           (range <= count):")?;
        let mut buckets = Vec::new();
        for (bucket, count) in counts {
            let end = BUCKET_BOUNDS.get(bucket);
            output.write_text(format_args!(
                "{:>17} <= {count}",
                end.map_or("inf".to_owned(), u64::to_string)
            ))?;
            buckets.push(json!({ "atMost": end, "count": count }));
        }
        Ok(buckets.into())
    }
}
