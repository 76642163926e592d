//! Divides an export's rows into parts, and limits the number of files that are open at once.

use hb2bt_core::partitioner::{clip_partitions, list_partitions_in, sum_bytes};
use hb2bt_core::{
    Job, Location, Partition, Result, RowRange, Shard, TableMetadata, TablePlan, bail, map_parallel,
};
use hfile_write::Codec;

use super::options::{ExportOptions, Splits};
use crate::job::file_output::divide_into_parts;
use crate::sink::export::{ExportFormat, HFileSink, SequenceFileSink};

/// The minimum size of a part that exists only for parallelism.
const MIN_PART_BYTES: u64 = 16 << 20;
/// The maximum number of parts that are created only for parallelism. By default, a bulk load
/// accepts this many files for one family of one region.
const MAX_PARALLEL_PARTS: u64 = 32;
/// A multipart upload buffers three chunks, which start at 5 MiB and grow with the file.
const UPLOAD_BUFFER_BYTES: usize = 20 << 20;
/// The limit on open output files, which is well below the usual `ulimit -n` of 1024.
const MAX_OPEN_FILES: usize = 256;

/// Computes the number of parts into which each shard divides its rows. The result does not depend
/// on the machine, so shards agree on the file numbers, and a retry writes the same files.
pub(super) fn compute_parts_per_shard(
    table: &TablePlan,
    options: &ExportOptions,
    job: &Job,
) -> Result<u64> {
    let all_partitions = list_partitions_in(&*table.source, &table.selection.rows)?;
    let shard_bytes = sum_bytes(&all_partitions) / job.shard.map_or(1, Shard::count) as u64;
    let min_part_count = shard_bytes.div_ceil((options.max_file_size / 4).max(1));
    Ok((shard_bytes / MIN_PART_BYTES)
        .clamp(1, MAX_PARALLEL_PARTS)
        .max(min_part_count))
}

/// Resolves `options.splits` to a sorted list of row keys.
pub(super) fn list_split_keys(
    source: &TableMetadata,
    options: &ExportOptions,
) -> Result<Vec<Vec<u8>>> {
    let mut keys = match (&options.splits, &source.regions) {
        (None, _) => Vec::new(),
        _ if options.format != ExportFormat::HFile => bail!(
            InvalidArgument,
            "--splits requires --format hfile; HBase's Import loads a sequence file into any regions"
        ),
        (Some(Splits::Keys(keys)), _) => keys.clone(),
        (Some(Splits::Regions), Some(regions)) => {
            regions.iter().map(|region| region.start.clone()).collect()
        }
        (Some(Splits::Regions), None) => bail!(
            InvalidArgument,
            "{} is not a snapshot, so it has no regions; pass a file of row keys to --splits",
            source.label
        ),
    };
    keys.sort();
    Ok(keys)
}

/// Splits this shard's rows at `split_keys`, and divides each resulting range into a number of parts
/// that is proportional to its size. The parts number about `part_count`, or more for many keys.
pub(super) fn plan_parts(
    table: &TablePlan,
    split_keys: &[Vec<u8>],
    part_count: u64,
    job: &Job,
) -> Result<Vec<Partition>> {
    let Some(shard_rows) = table.rows() else {
        return Ok(Vec::new());
    };
    let shard_bytes = table.bytes().max(1) as f64;
    let divide_range = |rows: &RowRange| {
        let partitions = clip_partitions(&*table.source, &table.partitions, rows)?;
        let proportional_count = part_count as f64 * sum_bytes(&partitions) as f64 / shard_bytes;
        let range_part_count = (proportional_count.round() as u64).clamp(1, part_count);
        divide_into_parts(&*table.source, &partitions, range_part_count)
    };
    let thread_count = job.thread_count(table.metadata().capabilities.is_remote);
    Ok(map_parallel(
        thread_count,
        &shard_rows.split_at_keys(split_keys),
        divide_range,
    )?
    .concat())
}

/// The concurrency that fits into the job's memory.
pub(super) struct WriterLimits {
    pub max_writers: usize,
    pub open_files_per_writer: usize,
}

impl WriterLimits {
    /// Computes the limits, and logs a warning if they force several passes over the source.
    pub fn new(
        table: &TablePlan,
        directory: &Location,
        options: &ExportOptions,
        job: &Job,
    ) -> Self {
        let (format_bytes, files_per_part) = match options.format {
            ExportFormat::SequenceFile => (SequenceFileSink::BYTES_PER_OPEN_FILE, 1),
            ExportFormat::HFile => (
                HFileSink::BYTES_PER_OPEN_FILE,
                table.source.families().len(),
            ),
        };
        let compressor_bytes = match options.compression {
            Codec::None | Codec::Snappy | Codec::Lz4 => 0,
            Codec::Bzip2 => 8 << 20,
            _ => 1 << 20,
        };
        let upload_bytes = if directory.is_remote() {
            UPLOAD_BUFFER_BYTES
        } else {
            0
        };
        // These sizes are upper bounds, so the writers may also use the quarter of the job's memory
        // that otherwise covers overhead.
        let max_open_files =
            2 * job.sink_memory() / (format_bytes + compressor_bytes + upload_bytes);
        let max_open_files = max_open_files.clamp(1, MAX_OPEN_FILES);
        if max_open_files < files_per_part {
            tracing::warn!(
                "The export has {files_per_part} families and a limit of {max_open_files} open files, \
                 so the source is read {} times. Raise --memory to allow up to {MAX_OPEN_FILES} open files.",
                files_per_part.div_ceil(max_open_files)
            );
        }
        let open_files_per_writer = files_per_part.clamp(1, max_open_files);
        Self {
            max_writers: max_open_files / open_files_per_writer,
            open_files_per_writer,
        }
    }
}
