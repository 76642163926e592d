//! Chooses a random sample of a table's rows, in ranges that are cheap to read.

use hb2bt_core::partitioner::split_to_size;
use hb2bt_core::{Error, Job, Partition, Result, TablePlan, compute_fingerprint, map_parallel};

/// A sample has about this many ranges, if the source can be split so finely.
const TARGET_RANGE_COUNT: f64 = 1000.0;
/// In a small table, one range may hold only deleted cells.
const MIN_RANGE_COUNT: usize = 3;
/// Bounds the cost of splitting for a tiny fraction.
const MAX_SPLIT_COUNT: f64 = 1e6;

const SPOT_CHECK_RANGE_COUNT: u64 = 32;
const SPOT_CHECK_RANGE_BYTES: u64 = 32 << 10;
/// A spot check has one range for this many bytes of the table, up to its maximum count.
const SPOT_CHECK_BYTES_PER_RANGE: u64 = 16 << 20;

/// Returns evenly spaced ranges with about `fraction` of the table's bytes, starting at an offset
/// that `seed` decides, and the number of ranges that they were chosen from.
pub(super) fn sample_partitions(
    table: &TablePlan,
    fraction: f64,
    seed: i64,
    job: &Job,
) -> Result<(Vec<Partition>, usize)> {
    let range_fraction = (fraction / TARGET_RANGE_COUNT).max(1.0 / MAX_SPLIT_COUNT);
    let range_bytes = ((table.bytes() as f64 * range_fraction) as u64).max(1);
    let split = |partition: &Partition| table.source.split_partition(&partition.rows, range_bytes);
    let ranges = map_parallel(job.thread_count(true), &table.partitions, split)?.concat();
    let sample_size = (ranges.len() as f64 * fraction).ceil() as usize;
    let sample_size = sample_size.max(MIN_RANGE_COUNT).min(ranges.len());
    let offset = hash_seed(seed);
    let to_index = |number| (number * ranges.len() + offset % ranges.len()) / sample_size;
    let sample = (0..sample_size).map(|number| ranges[to_index(number)].clone());
    Ok((sample.collect(), ranges.len()))
}

/// Returns up to [`SPOT_CHECK_RANGE_COUNT`] small ranges, evenly spaced by bytes from an offset that
/// varies with the time. Only the partitions that contain them are opened.
pub(super) fn sample_spot_check(table: &TablePlan, job: &Job) -> Result<Vec<Partition>> {
    let total_bytes = table.bytes();
    if total_bytes <= SPOT_CHECK_RANGE_COUNT * SPOT_CHECK_RANGE_BYTES {
        return Ok(table.partitions.clone());
    }
    // A range costs at least one block of each file, so a small table gets fewer.
    let range_count = (total_bytes / SPOT_CHECK_BYTES_PER_RANGE)
        .clamp(MIN_RANGE_COUNT as u64, SPOT_CHECK_RANGE_COUNT);
    let spacing = total_bytes / range_count;
    let first_offset = hash_seed(job.clock.now_millis()) as u64 % spacing;
    let offsets = Vec::from_iter((0..range_count).map(|index| first_offset + index * spacing));
    let mut ranges = map_parallel(job.thread_count(true), &offsets, |&offset| {
        let (mut range, mut offset) = find_by_offset(table.partitions.clone(), offset);
        loop {
            let splits = split_to_size(
                &*table.source,
                &range,
                (range.bytes / 64).max(SPOT_CHECK_RANGE_BYTES),
            )?;
            if splits.len() <= 1 {
                return Ok::<_, Error>(range);
            }
            (range, offset) = find_by_offset(splits, offset);
        }
    })?;
    ranges.dedup();
    Ok(ranges)
}

/// Returns the partition that contains the byte `offset`, or else the last, and the offset within it.
fn find_by_offset(mut partitions: Vec<Partition>, mut offset: u64) -> (Partition, u64) {
    let mut index = 0;
    while index + 1 < partitions.len() && offset >= partitions[index].bytes {
        offset -= partitions[index].bytes;
        index += 1;
    }
    (partitions.swap_remove(index), offset)
}

fn hash_seed(seed: i64) -> usize {
    let hash = compute_fingerprint([seed.to_be_bytes()]);
    usize::from_str_radix(&hash[..15], 16).expect("a fingerprint is hexadecimal")
}
