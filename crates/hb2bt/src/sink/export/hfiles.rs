//! The sink that writes each part as HFiles: one or more for each family that has cells in the part.

use hb2bt_core::{
    Acknowledger, Cell, CellBatch, CellCounts, Error, Location, PartitionWriter, Result,
    RowCounter, SelectedFamily, Sink, SinkRequirements, Task, bail,
};
use hb2bt_storage::AtomicFileWriter;
use hfile_parse::are_bytes_equal;
use hfile_write::{Options, Writer};

use super::output::ExportOutput;
use super::tag_filter::{TagFilter, TagPolicy};
use crate::sink::output_directory::{add_file_context, create_file};

pub(crate) struct HFileSink<'a> {
    pub output: &'a ExportOutput<'a>,
    pub writer_options: Options,
    pub tag_policy: TagPolicy,
    /// A file ends with the row in which it reaches this size.
    pub max_file_size: u64,
    /// The number of files that one task may have open. A task reads its rows once for each group
    /// of this many families.
    pub families_per_pass: usize,
}

impl HFileSink<'_> {
    /// The maximum memory of one open file: a data block and its compressed copy, a leaf index
    /// block and a bloom filter chunk.
    pub const BYTES_PER_OPEN_FILE: usize = 1 << 20;

    /// Fails if HFiles cannot be written with `writer_options`.
    pub fn check_options(writer_options: &Options) -> Result<()> {
        let writer = Writer::new(std::io::sink(), writer_options);
        writer
            .map(drop)
            .map_err(|error| Error::InvalidArgument(error.to_string()))
    }

    fn families(&self) -> &[SelectedFamily] {
        self.output.file_namer.families
    }

    /// Creates a writer for each family of pass `pass_index`, in family order.
    fn create_family_writers(&self, part_index: usize, pass_index: usize) -> Vec<FamilyWriter<'_>> {
        let families = self
            .families()
            .chunks(self.families_per_pass)
            .nth(pass_index);
        (families.into_iter().flatten())
            .map(|family| FamilyWriter::new(self, &family.name, part_index))
            .collect()
    }
}

impl Sink for HFileSink<'_> {
    fn requirements(&self) -> SinkRequirements {
        self.output.requirements()
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(PartWriter {
            sink: self,
            task,
            pass_index: 0,
            family_writers: self.create_family_writers(task.partition_index, 0),
            family_index: 0,
            tag_filter: TagFilter::new(self.tag_policy),
            row_counter: RowCounter::default(),
            last_pass_counts: CellCounts::default(),
            committed_cell_count: 0,
        }))
    }

    /// Writes one empty HFile if the first shard has no cells. The file distinguishes an empty
    /// export from one whose files are missing, and a bulk load skips it.
    fn commit_job(&self) -> Result<()> {
        if self.output.file_count() == 0
            && self.output.file_namer.shard_index() == 0
            && let Some(family) = self.families().first()
        {
            let mut writer = FamilyWriter::new(self, &family.name, 0);
            writer.open_file = Some(writer.create_next_file()?);
            writer.commit_file()?;
        }
        Ok(())
    }
}

/// Routes the cells of one part to the writers of their families.
struct PartWriter<'a> {
    sink: &'a HFileSink<'a>,
    task: &'a Task<'a>,
    pass_index: usize,
    /// The writers of the current pass, sorted by family.
    family_writers: Vec<FamilyWriter<'a>>,
    /// The index in `family_writers` of the writer that received the previous cell.
    family_index: usize,
    tag_filter: TagFilter,
    /// Counts the cells of all families in the current pass.
    row_counter: RowCounter,
    last_pass_counts: CellCounts,
    /// The number of cells in the files of all finished passes.
    committed_cell_count: u64,
}

impl PartitionWriter for PartWriter<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.row_counter.count_batch(batch);
        let writers = &mut self.family_writers[..];
        for cell in batch.cells() {
            let is_same_family = (writers.get(self.family_index))
                .is_some_and(|writer| are_bytes_equal(writer.family.as_bytes(), cell.family));
            if !is_same_family {
                match writers.binary_search_by(|writer| writer.family.as_bytes().cmp(cell.family)) {
                    Ok(index) => self.family_index = index,
                    // Another pass writes this family.
                    Err(_) => continue,
                }
            }
            writers[self.family_index].append_cell(&self.tag_filter.filter_cell(cell))?;
        }
        Ok(())
    }

    fn pass_count(&self) -> usize {
        (self
            .sink
            .families()
            .len()
            .div_ceil(self.sink.families_per_pass))
        .max(1)
    }

    fn end_stream(&mut self) -> Result<()> {
        for writer in &mut self.family_writers {
            writer.commit_file()?;
            self.committed_cell_count += writer.committed_cell_count;
        }
        self.last_pass_counts = std::mem::take(&mut self.row_counter).counts;
        self.pass_index += 1;
        self.family_writers =
            (self.sink).create_family_writers(self.task.partition_index, self.pass_index);
        Ok(())
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        let mut counts = self.last_pass_counts;
        if self.committed_cell_count != counts.written {
            bail!(
                FailedPrecondition,
                "{} changed during the export of {}: the files have {} cells, but the last pass \
                 read {}; stop writes to the source, and export again",
                self.task.table.metadata().label,
                self.task.rows,
                self.committed_cell_count,
                counts.written
            );
        }
        self.tag_filter.add_to_counters(&mut counts.counts);
        acknowledger.acknowledge(counts);
        Ok(())
    }
}

/// Writes the HFiles of one family in one part, and starts a new file at the size limit.
struct FamilyWriter<'a> {
    sink: &'a HFileSink<'a>,
    family: &'a str,
    part_index: usize,
    open_file: Option<(Location, Writer<AtomicFileWriter>)>,
    /// The row in which the open file reached the size limit. The file ends after that row.
    last_row: Option<Vec<u8>>,
    committed_file_count: u64,
    committed_cell_count: u64,
}

impl<'a> FamilyWriter<'a> {
    fn new(sink: &'a HFileSink<'a>, family: &'a str, part_index: usize) -> Self {
        Self {
            sink,
            family,
            part_index,
            open_file: None,
            last_row: None,
            committed_file_count: 0,
            committed_cell_count: 0,
        }
    }

    #[inline]
    fn append_cell(&mut self, cell: &Cell<'_>) -> Result<()> {
        if self.last_row.as_ref().is_some_and(|row| row != cell.row) {
            self.commit_file()?;
        }
        let (file, writer) = match &mut self.open_file {
            Some(open_file) => open_file,
            None => self.open_file.insert(self.create_next_file()?),
        };
        writer.append(cell).map_err(add_file_context(file))?;
        if writer.bytes_written() >= self.sink.max_file_size {
            self.last_row.get_or_insert_with(|| cell.row.to_vec());
        }
        Ok(())
    }

    #[cold]
    fn create_next_file(&self) -> Result<(Location, Writer<AtomicFileWriter>)> {
        let ExportOutput {
            directory,
            file_namer,
            ..
        } = self.sink.output;
        let path =
            file_namer.format_hfile_path(self.family, self.part_index, self.committed_file_count);
        let file = directory.join(&path);
        let writer = Writer::new(create_file(&file)?, &self.sink.writer_options)
            .map_err(add_file_context(&file))?;
        Ok((file, writer))
    }

    /// Finishes and commits the open file, if there is one.
    fn commit_file(&mut self) -> Result<()> {
        self.last_row = None;
        if let Some((file, writer)) = self.open_file.take() {
            self.committed_cell_count += writer.cell_count();
            self.committed_file_count += 1;
            let finished_file = writer.finish().map_err(add_file_context(&file))?;
            self.sink.output.commit_file(finished_file)?;
        }
        Ok(())
    }
}
