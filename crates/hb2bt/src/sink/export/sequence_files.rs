//! The sink that writes each part as one sequence file in the format of HBase's Export tool.

use hb2bt_core::{
    Acknowledger, CellBatch, Error, Location, PartitionWriter, Result, RowCounter, Sink,
    SinkRequirements, Task, map_io,
};
use hb2bt_storage::AtomicFileWriter;
use hbase_formats::export::{Compression, Writer};

use super::output::ExportOutput;
use super::tag_filter::{TagFilter, TagPolicy};
use crate::sink::output_directory::{add_file_context, create_file};

pub(crate) struct SequenceFileSink<'a> {
    pub output: &'a ExportOutput<'a>,
    pub compression: Compression,
    pub tag_policy: TagPolicy,
}

impl SequenceFileSink<'_> {
    /// The maximum memory of one open file: the copies of a record or block of about 1 MiB, in
    /// buffers whose capacity doubles.
    pub const BYTES_PER_OPEN_FILE: usize = 8 << 20;

    /// Fails if sequence files cannot be written with `compression`.
    pub fn check_compression(compression: Compression) -> Result<()> {
        let writer = Writer::new(std::io::sink(), compression);
        writer.map(drop).map_err(|error| {
            Error::InvalidArgument(match error {
                hbase_formats::Error::SequenceFile(error) => error.kind.to_string(),
                error => error.to_string(),
            })
        })
    }

    fn open_part(&self, part_index: usize) -> Result<SequenceFileWriter<'_>> {
        let name = self.output.file_namer.format_sequence_file_name(part_index);
        let file = self.output.directory.join(&name);
        let writer =
            Writer::new(create_file(&file)?, self.compression).map_err(add_file_context(&file))?;
        Ok(SequenceFileWriter {
            output: self.output,
            file,
            writer,
            tag_filter: TagFilter::new(self.tag_policy),
            row_counter: RowCounter::default(),
        })
    }
}

impl Sink for SequenceFileSink<'_> {
    fn requirements(&self) -> SinkRequirements {
        self.output.requirements()
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(self.open_part(task.partition_index)?))
    }

    /// Writes an empty file for each part that has no row range, so that the file numbers of all
    /// shards are consecutive.
    fn commit_job(&self) -> Result<()> {
        let part_count = self.output.file_namer.sequence_files_per_shard;
        let empty_parts = Vec::from_iter(self.output.file_count() as usize..part_count);
        let write_empty_file = |&part_index: &usize| self.open_part(part_index)?.commit_file();
        map_io(
            &empty_parts,
            self.output.directory.is_remote(),
            write_empty_file,
        )
        .map(drop)
    }
}

struct SequenceFileWriter<'a> {
    output: &'a ExportOutput<'a>,
    file: Location,
    writer: Writer<AtomicFileWriter>,
    tag_filter: TagFilter,
    row_counter: RowCounter,
}

impl SequenceFileWriter<'_> {
    fn commit_file(self) -> Result<()> {
        let file = self.writer.finish().map_err(add_file_context(&self.file))?;
        self.output.commit_file(file)
    }
}

impl PartitionWriter for SequenceFileWriter<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.row_counter.count_batch(batch);
        (batch.cells())
            .try_for_each(|cell| self.writer.append(&self.tag_filter.filter_cell(cell)))
            .map_err(add_file_context(&self.file))
    }

    fn finish(mut self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        let mut counts = std::mem::take(&mut self.row_counter.counts);
        self.tag_filter.add_to_counters(&mut counts.counts);
        self.commit_file()?;
        acknowledger.acknowledge(counts);
        Ok(())
    }
}
