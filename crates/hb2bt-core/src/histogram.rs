//! The distribution of a source's stored bytes over its row keys, from which partitions are split.

use crate::{Partition, RowRange};

/// A record's row key and its position, sampled from a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowSample {
    /// The row key.
    pub row: Vec<u8>,
    /// The byte offset from which the record can be read.
    pub offset: u64,
}

/// Stored bytes by row key. Its partitions depend on the buckets alone, not on their input order.
#[derive(Clone, Debug, Default)]
pub struct KeyHistogram {
    /// Each candidate split key, ascending, with the bytes that it accounts for.
    buckets: Vec<(Vec<u8>, u64)>,
    /// The first row key of each natural partition except the first.
    partition_boundaries: Vec<Vec<u8>>,
}

impl KeyHistogram {
    /// Creates a histogram with one natural partition. Each bucket is a row key, and the bytes of
    /// one file from that key to the file's next bucket.
    pub fn new(mut buckets: Vec<(Vec<u8>, u64)>) -> Self {
        buckets.sort_unstable();
        Self {
            buckets,
            partition_boundaries: Vec::new(),
        }
    }

    /// Creates a histogram from the end offset and the samples of each file or file split.
    pub fn from_samples<'a>(files: impl IntoIterator<Item = (u64, &'a [RowSample])>) -> Self {
        let mut buckets = Vec::new();
        for (file_end, samples) in files {
            let ends = samples.iter().skip(1).map(|next| next.offset);
            // A sampled row may start before its offset, so a bucket starts at the key after it.
            buckets.extend(
                samples
                    .iter()
                    .zip(ends.chain([file_end]))
                    .map(|(sample, end)| {
                        let successor = [&sample.row[..], &[0]].concat();
                        (successor, end.saturating_sub(sample.offset))
                    }),
            );
        }
        Self::new(buckets)
    }

    /// Starts a natural partition at each of `start_rows`. The first partition has no lower bound.
    pub fn with_partition_starts(mut self, mut start_rows: Vec<Vec<u8>>) -> Self {
        start_rows.sort_unstable();
        start_rows.dedup();
        self.partition_boundaries = start_rows.into_iter().skip(1).collect();
        self
    }

    /// Lists the natural partitions, which cover every row key.
    pub fn list_partitions(&self) -> Vec<Partition> {
        let ranges = RowRange::default().split_at_keys(&self.partition_boundaries);
        (ranges.iter())
            .flat_map(|rows| self.split_range(rows, u64::MAX))
            .collect()
    }

    /// Splits `rows` into partitions of about `target_bytes`, of which the last may be smaller.
    /// Each is estimated at one byte or more, because rows without a sample can have cells.
    pub fn split_range(&self, rows: &RowRange, target_bytes: u64) -> Vec<Partition> {
        let mut partitions = self.group_buckets(rows, target_bytes);
        if let Some(last) = partitions.last_mut() {
            last.bytes = last.bytes.max(1);
        }
        partitions
    }

    /// Splits `rows` into partitions of about equal size, which is at most about `max_bytes`.
    pub fn split_range_evenly(&self, rows: &RowRange, max_bytes: u64) -> Vec<Partition> {
        let total_bytes: u64 = self.find_buckets(rows).iter().map(|(_, bytes)| bytes).sum();
        let partition_count = total_bytes.div_ceil(max_bytes.max(1)).max(1);
        self.group_buckets(rows, total_bytes / partition_count)
    }

    fn find_buckets(&self, rows: &RowRange) -> &[(Vec<u8>, u64)] {
        let buckets = &self.buckets[self.buckets.partition_point(|(row, _)| *row < rows.start)..];
        &buckets[..buckets.partition_point(|(row, _)| !rows.ends_before(row))]
    }

    /// Ends each partition at the bucket boundary that brings it nearest to `target_bytes`.
    fn group_buckets(&self, rows: &RowRange, target_bytes: u64) -> Vec<Partition> {
        let mut partitions = Vec::new();
        let mut current = Partition {
            rows: rows.clone(),
            bytes: 0,
        };
        for (row, bytes) in self.find_buckets(rows) {
            let is_full = current.bytes > 0 && current.bytes + bytes / 2 > target_bytes;
            if is_full && *row > current.rows.start {
                let start = std::mem::replace(&mut current.rows.start, row.clone());
                partitions.push(Partition {
                    rows: RowRange::new(start, &row[..]),
                    bytes: std::mem::take(&mut current.bytes),
                });
            }
            current.bytes += bytes;
        }
        partitions.push(current);
        partitions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_sizes(partitions: Vec<Partition>) -> Vec<(String, u64)> {
        let to_pair = |it: Partition| (it.rows.start.escape_ascii().to_string(), it.bytes);
        partitions.into_iter().map(to_pair).collect()
    }

    #[test]
    fn even_split_has_no_small_last_partition() {
        let histogram = KeyHistogram::new((b'a'..=b'f').map(|row| (vec![row], 10)).collect());
        let rows = RowRange::default();
        assert_eq!(
            list_sizes(histogram.split_range(&rows, 50)),
            [("".into(), 50), ("f".into(), 10)]
        );
        assert_eq!(
            list_sizes(histogram.split_range_evenly(&rows, 50)),
            [("".into(), 30), ("d".into(), 30)]
        );
    }

    #[test]
    fn natural_partitions_cover_all_rows_and_are_never_zero_bytes() {
        let samples = [("b", 0), ("d", 30)].map(|(row, offset)| RowSample {
            row: row.into(),
            offset,
        });
        let histogram = KeyHistogram::from_samples([(100, &samples[..])])
            .with_partition_starts(vec!["x".into(), "b".into(), "d".into()]);
        assert_eq!(
            list_sizes(histogram.list_partitions()),
            [("".into(), 30), ("d".into(), 70), ("x".into(), 1)]
        );
    }
}
