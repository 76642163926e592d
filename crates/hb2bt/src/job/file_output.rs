//! The planning steps that are common to the jobs that write an output directory.

use hb2bt_core::partitioner::{divide_evenly, sum_bytes};
use hb2bt_core::{Partition, Result, Source, TablePlan, compute_fingerprint};

use super::report::Report;

/// Divides consecutive `partitions` into at most `part_count` output parts of about equal size. The
/// sizes of the parts add up to the size of `partitions`, so that progress reaches its total.
pub(super) fn divide_into_parts(
    source: &dyn Source,
    partitions: &[Partition],
    part_count: u64,
) -> Result<Vec<Partition>> {
    let ranges = divide_evenly(source, partitions, part_count as usize)?;
    let (total_bytes, range_count) = (sum_bytes(partitions), ranges.len() as u64);
    let to_part = |(rows, index)| Partition {
        rows,
        bytes: total_bytes / range_count + u64::from(index < total_bytes % range_count),
    };
    Ok(ranges.into_iter().zip(0..).map(to_part).collect())
}

/// Computes the fingerprint that identifies a job in its output directory. It includes `as_of` only
/// for a sharded job, because the rerun of an unsharded job replaces all of the earlier run's files.
pub(super) fn compute_output_fingerprint(
    report: &Report,
    table: &TablePlan,
    settings: &str,
) -> String {
    if report.shard.is_some() {
        return report.job.clone();
    }
    let (source, selection) = (
        table.metadata().fingerprint.as_str(),
        table.selection.fingerprint(),
    );
    compute_fingerprint([&*report.command, source, &selection, settings])
}
