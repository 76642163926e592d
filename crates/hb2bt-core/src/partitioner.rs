//! Divides a source's rows by stored bytes, for tasks, shards, output files and table splits.

use crate::{Partition, Result, RowRange, Source};

/// The fraction of one part by which a boundary may move to match an existing partition boundary.
const BOUNDARY_TOLERANCE: f64 = 0.025;
/// The granularity, as a fraction of one part, at which a boundary is placed inside a partition.
const SPLIT_RESOLUTION: f64 = 0.01;

/// Lists the natural partitions of `source`, clipped to `rows`.
pub fn list_partitions_in(source: &dyn Source, rows: &RowRange) -> Result<Vec<Partition>> {
    clip_partitions(source, &source.list_partitions()?, rows)
}

/// Clips sorted `partitions` to `rows`. Only a partition that is shortened is opened.
pub fn clip_partitions(
    source: &dyn Source,
    partitions: &[Partition],
    rows: &RowRange,
) -> Result<Vec<Partition>> {
    let mut clipped = Vec::new();
    for partition in &partitions[rows.find_overlapping(partitions, |partition| &partition.rows)] {
        let Some(rows) = partition.rows.intersect(rows) else {
            continue;
        };
        let bytes = match rows == partition.rows {
            true => partition.bytes,
            false => sum_bytes(&source.split_partition(&rows, u64::MAX)?),
        };
        clipped.push(Partition { rows, bytes });
    }
    Ok(clipped)
}

/// Splits `partition` into partitions of about `target_bytes`. Their sizes are scaled to add up to
/// the size of `partition`, so that progress reaches its total.
pub fn split_to_size(
    source: &dyn Source,
    partition: &Partition,
    target_bytes: u64,
) -> Result<Vec<Partition>> {
    if partition.bytes <= target_bytes {
        return Ok(vec![partition.clone()]);
    }
    let mut splits = source.split_partition(&partition.rows, target_bytes)?;
    let scale = partition.bytes as f64 / sum_bytes(&splits).max(1) as f64;
    for split in &mut splits {
        split.bytes = (split.bytes as f64 * scale) as u64;
    }
    Ok(splits)
}

/// Sums the sizes of `partitions`.
pub fn sum_bytes(partitions: &[Partition]) -> u64 {
    (partitions.iter()).fold(0, |sum, partition| sum.saturating_add(partition.bytes))
}

/// Returns the row range from the first to the last of sorted `partitions`, if there are any.
pub fn get_span(partitions: &[Partition]) -> Option<RowRange> {
    let (first, last) = partitions.first().zip(partitions.last())?;
    Some(RowRange::new(&*first.rows.start, &*last.rows.stop))
}

/// Divides consecutive `partitions` into at most `part_count` ranges of about equal bytes.
pub fn divide_evenly(
    source: &dyn Source,
    partitions: &[Partition],
    part_count: usize,
) -> Result<Vec<RowRange>> {
    let Some(span) = get_span(partitions) else {
        return Ok(Vec::new());
    };
    let partitions = partitions.iter().map(|partition| (source, partition));
    Ok(span.split_at_keys(&RangePartitioner::new(partitions, part_count).list_boundaries()?))
}

/// Divides a sequence of partitions, of one source or several, into parts of about equal bytes.
///
/// Each boundary depends on the sources alone, so machines agree on it without communicating. Only
/// a partition that contains a boundary is opened.
pub struct RangePartitioner<'a> {
    partitions: Vec<(&'a dyn Source, &'a Partition)>,
    /// The bytes before each partition, followed by the total.
    offsets: Vec<f64>,
    part_count: usize,
    tolerance: f64,
    /// The index and the splits of the partition that was split last.
    cached_splits: Option<(usize, Vec<Partition>)>,
}

/// A partition index and a row key in that partition. The end of the sequence has the index after
/// the last partition and an empty key.
type Boundary = (usize, Vec<u8>);

impl<'a> RangePartitioner<'a> {
    /// Prepares to divide `partitions` into `part_count` parts.
    pub fn new(
        partitions: impl IntoIterator<Item = (&'a dyn Source, &'a Partition)>,
        part_count: usize,
    ) -> Self {
        let partitions: Vec<_> = partitions.into_iter().collect();
        Self {
            offsets: compute_offsets(partitions.iter().map(|(_, partition)| *partition)),
            partitions,
            part_count: part_count.max(1),
            tolerance: BOUNDARY_TOLERANCE,
            cached_splits: None,
        }
    }

    /// Uses only existing partition boundaries, so that no file is opened. The parts are less even.
    pub fn without_splitting(self) -> Self {
        Self {
            tolerance: f64::MAX,
            ..self
        }
    }

    /// Returns part `part_index`: the index of each partition that it overlaps, and its rows in that
    /// partition. A part can be empty, as when there are more parts than blocks.
    pub fn get_part(&mut self, part_index: usize) -> Result<Vec<(usize, RowRange)>> {
        let (first, start) = self.find_boundary(part_index)?;
        let (last, stop) = self.find_boundary(part_index + 1)?;
        let overlapped = self
            .partitions
            .iter()
            .enumerate()
            .take(last + 1)
            .skip(first);
        let ranges = overlapped.filter_map(|(index, (_, Partition { rows, .. }))| {
            let start = if index == first { &start } else { &rows.start };
            let stop = if index == last { &stop } else { &rows.stop };
            (index < last || start < stop).then(|| (index, RowRange::new(&start[..], &stop[..])))
        });
        Ok(ranges.collect())
    }

    /// Lists the ascending row keys between the parts of one source. There are fewer than
    /// `part_count - 1` if the source cannot be split so finely.
    pub fn list_boundaries(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut boundaries = (0..self.part_count)
            .map(|part_index| self.find_boundary(part_index))
            .collect::<Result<Vec<_>>>()?;
        boundaries.dedup();
        boundaries.retain(|(index, _)| *index < self.partitions.len());
        Ok(boundaries.into_iter().skip(1).map(|(_, row)| row).collect())
    }

    /// Finds the start of part `part_index`.
    fn find_boundary(&mut self, part_index: usize) -> Result<Boundary> {
        let get_partition_start = |index: usize| {
            let partition = self.partitions.get(index);
            (
                index,
                partition.map_or_else(Vec::new, |(_, it)| it.rows.start.clone()),
            )
        };
        if part_index >= self.part_count {
            return Ok(get_partition_start(self.partitions.len()));
        }
        let part_bytes = self.offsets[self.partitions.len()] / self.part_count as f64;
        let target = part_bytes * part_index as f64;
        let nearest = find_nearest(&self.offsets, target);
        if (self.offsets[nearest] - target).abs() <= part_bytes * self.tolerance {
            return Ok(get_partition_start(nearest));
        }
        let index = nearest - usize::from(self.offsets[nearest] >= target);
        let (source, partition) = self.partitions[index];
        let splits = match &mut self.cached_splits {
            Some((cached_index, splits)) if *cached_index == index => splits,
            cache => {
                let split_bytes = (part_bytes * SPLIT_RESOLUTION) as u64;
                let splits = source.split_partition(&partition.rows, split_bytes)?;
                &mut cache.insert((index, splits)).1
            }
        };
        // The splits count data blocks only, so their sum differs from the partition's estimate.
        let split_offsets = compute_offsets(splits.iter());
        let fraction = (target - self.offsets[index]) / partition.bytes as f64;
        let split_index = find_nearest(&split_offsets, fraction * split_offsets[splits.len()]);
        Ok(match splits.get(split_index) {
            Some(split) => (index, split.rows.start.clone()),
            None => get_partition_start(index + 1),
        })
    }
}

fn compute_offsets<'a>(partitions: impl Iterator<Item = &'a Partition>) -> Vec<f64> {
    let sums = partitions.scan(0.0, |sum, partition| {
        *sum += partition.bytes as f64;
        Some(*sum)
    });
    [0.0].into_iter().chain(sums).collect()
}

/// Returns the index of the offset nearest to `target`. The result is monotonic in `target`.
fn find_nearest(offsets: &[f64], target: f64) -> usize {
    let upper = (offsets.partition_point(|&offset| offset < target)).min(offsets.len() - 1);
    match upper.checked_sub(1) {
        Some(lower) if target - offsets[lower] < offsets[upper] - target => lower,
        _ => upper,
    }
}
