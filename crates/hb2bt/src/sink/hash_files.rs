//! The sink that writes the output of HBase's HashTable tool, except its manifest.
//!
//! Each pending partition is one region. Tasks hash regions concurrently into temporary buffers,
//! and the buffers are appended to the hash files in row key order.

use std::collections::BTreeMap;
use std::io::{BufReader, Seek};

use hb2bt_core::{
    Acknowledger, CellBatch, CellCounts, Error, PartitionWriter, Result, RowCounter, Sink,
    SinkRequirements, Task, TaskOrder,
};
use hb2bt_storage::{AtomicFileWriter, Location, WriteOptions};
use hbase_formats::hash_table::{
    BatchReader, BatchSplitter, BatchWriter, HASHES_DIRECTORY_NAME, Manifest, PARTITIONS_FILE_NAME,
    build_hash_file_paths, write_partitions,
};
use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::output_directory::{FileClass, add_file_context, create_file, parse_part_number};
use crate::format::job_output::SUCCESS_MARKER;

/// The maximum number of regions that are started and not yet appended to a hash file. Each one can
/// keep a temporary file open.
const MAX_BUFFERED_REGIONS: usize = 256;

pub(crate) struct HashFileSink<'a> {
    directory: &'a Location,
    manifest: &'a Manifest,
    /// The first row key of each hash file after the first. Each key is the start of a region.
    partition_keys: &'a [Vec<u8>],
    state: Mutex<ReorderBuffer>,
}

/// The hashed regions that wait for an earlier region, and the file that they are appended to.
struct ReorderBuffer {
    regions: BTreeMap<usize, HashedRegion>,
    next_region_index: usize,
    /// `None` after a write has failed or the job is committed.
    open_file: Option<HashFile>,
}

struct HashedRegion {
    start_row: Vec<u8>,
    /// The region's hash batches, in the format of a hash file.
    batches: SpooledTempFile,
    counts: CellCounts,
    acknowledger: Acknowledger,
}

impl<'a> HashFileSink<'a> {
    /// Writes the partitions file into `directory`, and creates the sink.
    pub fn create(
        directory: &'a Location,
        manifest: &'a Manifest,
        partition_keys: &'a [Vec<u8>],
    ) -> Result<Self> {
        let file = directory.join(PARTITIONS_FILE_NAME);
        let writer = write_partitions(create_file(&file)?, partition_keys);
        writer.map_err(add_file_context(&file))?.commit()?;
        Ok(Self {
            directory,
            manifest,
            partition_keys,
            state: Mutex::new(ReorderBuffer {
                regions: BTreeMap::new(),
                next_region_index: 0,
                open_file: Some(HashFile::create(directory, 0)?),
            }),
        })
    }

    /// Classifies `path`, which is relative to the output directory.
    pub fn classify_path(path: &str) -> FileClass {
        match path.split('/').collect::<Vec<_>>()[..] {
            [PARTITIONS_FILE_NAME] | [HASHES_DIRECTORY_NAME, SUCCESS_MARKER | ""] => {
                FileClass::Stale
            }
            [HASHES_DIRECTORY_NAME, part, "data" | "index" | ""]
                if parse_part_number("part-r-", part).is_some() =>
            {
                FileClass::Stale
            }
            _ => FileClass::Unrelated,
        }
    }

    /// Buffers `region`, and then appends and acknowledges each region that has no predecessor left.
    fn add_region(&self, region_index: usize, region: HashedRegion) -> Result<()> {
        let state = &mut *self.state.lock();
        state.regions.insert(region_index, region);
        while let Some(mut region) = state.regions.remove(&state.next_region_index)
            && let Some(mut file) = state.open_file.take()
        {
            if self.partition_keys.get(file.index) == Some(&region.start_row) {
                let next_index = file.index + 1;
                file.commit()?;
                file = HashFile::create(self.directory, next_index)?;
            }
            let batch_count = file.append_batches(region.batches)?;
            region.counts.counts.add("batches", batch_count);
            region.acknowledger.acknowledge(region.counts);
            state.open_file = Some(file);
            state.next_region_index += 1;
        }
        Ok(())
    }
}

impl Sink for HashFileSink<'_> {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            needs_sorted_input: true,
            keeps_partitions: true,
            task_order: TaskOrder::Sequential {
                max_unacknowledged: MAX_BUFFERED_REGIONS,
            },
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        let buffer_count = task.table.pending.len().min(MAX_BUFFERED_REGIONS);
        let [data, index] = [task.job.sink_memory() / buffer_count; 2].map(SpooledTempFile::new);
        let ignore_timestamps = self.manifest.ignore_timestamps == Some(true);
        Ok(Box::new(RegionHasher {
            sink: self,
            task,
            splitter: BatchSplitter::new(
                &task.rows.start,
                self.manifest.batch_size,
                ignore_timestamps,
            ),
            batches: BatchWriter::new(data, index).map_err(convert_temporary_file_error)?,
            row_counter: RowCounter::default(),
        }))
    }

    fn commit_job(&self) -> Result<()> {
        (self.state.lock().open_file.take()).map_or(Ok(()), HashFile::commit)?;
        let marker = self
            .directory
            .join(HASHES_DIRECTORY_NAME)
            .join(SUCCESS_MARKER);
        Ok(marker.write(b"", WriteOptions::default())?)
    }
}

/// Hashes one region into a buffer that spills to a temporary file.
struct RegionHasher<'a> {
    sink: &'a HashFileSink<'a>,
    task: &'a Task<'a>,
    splitter: BatchSplitter,
    batches: BatchWriter<SpooledTempFile>,
    row_counter: RowCounter,
}

impl PartitionWriter for RegionHasher<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.row_counter.count_batch(batch);
        (batch.cells())
            .filter_map(|cell| self.splitter.add(&cell))
            .try_for_each(|hash_batch| self.batches.append(&hash_batch))
            .map_err(convert_temporary_file_error)
    }

    fn finish(mut self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        let last_batch = self.splitter.finish();
        (self.batches.append(&last_batch)).map_err(convert_temporary_file_error)?;
        let (mut batches, _) = (self.batches.finish()).map_err(convert_temporary_file_error)?;
        batches.rewind().map_err(convert_temporary_file_error)?;
        let region = HashedRegion {
            start_row: self.task.rows.start.clone(),
            batches,
            counts: self.row_counter.counts,
            acknowledger,
        };
        self.sink.add_region(self.task.partition_index, region)
    }
}

fn convert_temporary_file_error(error: impl std::fmt::Display) -> Error {
    Error::from_file(
        std::env::temp_dir().display(),
        format!("cannot use a temporary file: {error}; set TMPDIR to a directory with free space"),
    )
}

/// One open hash file, which is a Hadoop MapFile: a data file and its index.
struct HashFile {
    index: usize,
    data_file: Location,
    writer: BatchWriter<AtomicFileWriter>,
}

impl HashFile {
    fn create(directory: &Location, index: usize) -> Result<Self> {
        let [data_file, index_file] =
            build_hash_file_paths(index).map(|path| directory.join(&path));
        let writer = BatchWriter::new(create_file(&data_file)?, create_file(&index_file)?);
        let writer = writer.map_err(add_file_context(&data_file))?;
        Ok(Self {
            index,
            data_file,
            writer,
        })
    }

    /// Appends one region's `batches`, and returns their number.
    fn append_batches(&mut self, batches: SpooledTempFile) -> Result<u64> {
        let mut reader =
            BatchReader::new(BufReader::new(batches)).map_err(convert_temporary_file_error)?;
        let mut batch_count = 0;
        while let Some(batch) = reader.next_batch().map_err(convert_temporary_file_error)? {
            self.writer
                .append(&batch)
                .map_err(add_file_context(&self.data_file))?;
            batch_count += 1;
        }
        Ok(batch_count)
    }

    fn commit(self) -> Result<()> {
        let (data, index) = self
            .writer
            .finish()
            .map_err(add_file_context(&self.data_file))?;
        data.commit()?;
        Ok(index.commit()?)
    }
}
