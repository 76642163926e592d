//! The provider for delimited text in the format of HBase's ImportTsv.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hadoop_io::Codec;
use hb2bt_core::sort::SpilledRuns;
use hb2bt_core::{
    Error, Job, Location, MemoryConsumer, Result, RowSample, Selection, Source, TableMetadata,
    TableProvider, map_parallel,
};
use hbase_formats::text::{self, Columns, ErrorKind, Hint, Layout, Reader};
use hfile_parse::escape::escaped;

use super::compression::{decompress, get_codec, open_checked_text};
use crate::source::files::line_memory::{CountingReader, LineMemory};
use crate::source::files::metadata::build_metadata;
use crate::source::files::pattern::contains_output;
use crate::source::files::source_file::SourceFile;
use crate::source::files::split::{
    FileSplit, READ_BUFFER_BYTES, RowSampler, compute_thread_count, create_record_pool,
};
use crate::source::options::TextOptions;
use crate::source::schema::build_default_schema;
use crate::source::sort::{CellFilter, FilteredSortWriter, SortCache, sort_files};

struct TextProvider {
    metadata: TableMetadata,
    files: Vec<SourceFile>,
    options: TextOptions,
    columns: Columns,
    /// The key is the timestamp that the cells were given.
    sort_cache: SortCache<i64>,
}

pub(crate) fn open_files(
    location: &Location,
    files: Vec<SourceFile>,
    options: &TextOptions,
) -> Result<Arc<dyn TableProvider>> {
    let columns: Columns = (options.columns.parse())
        .map_err(|error| Error::InvalidArgument(format!("--columns: {error}")))?;
    let mut metadata = build_metadata("text", location, &files, [options.fingerprint()]);
    metadata.capabilities.uses_as_of_timestamp =
        options.timestamp.is_none() && !columns.has_timestamp();
    Ok(Arc::new(TextProvider {
        metadata,
        files,
        options: options.clone(),
        columns,
        sort_cache: SortCache::default(),
    }))
}

impl TableProvider for TextProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    fn list_families(&self, _: &Job) -> Result<Vec<String>> {
        Ok(self.columns.families().map(str::to_owned).collect())
    }

    fn create_source(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>> {
        let schema = build_default_schema(&self.metadata.label, self.columns.families());
        let timestamp = self.options.timestamp.unwrap_or(selection.as_of);
        (self.sort_cache).create_source(&schema, selection, timestamp, |filter| {
            self.sort_cells(filter, timestamp, job)
        })
    }

    fn contains_location(&self, output: &Location) -> Result<bool> {
        contains_output(&self.metadata, output)
    }
}

impl TextProvider {
    fn sort_cells(&self, filter: &CellFilter, timestamp: i64, job: &Job) -> Result<SpilledRuns> {
        let options = text::Options {
            separator: self.options.separator,
            skip_empty_columns: self.options.skip_empty_columns,
            quoted: self.options.quoted,
            header: self.options.header,
            ..text::Options::new(self.columns.clone(), timestamp)
        };
        let (thread_count, pool) = (
            compute_thread_count(job, &self.files),
            create_record_pool(job),
        );
        let files = map_parallel(thread_count, &Vec::from_iter(&self.files), |&file| {
            job.progress.check_cancelled()?;
            TextFile::open(file, &options, &pool.register_consumer())
        })?;
        check_headers(&files, options.separator)?;
        // A quoted field can contain a newline, so a reader cannot start in the middle of the file.
        let is_splittable =
            |file: &_| options.quoted != Some(true) && get_codec(file) == Codec::None;
        let runs = sort_files(
            &self.files,
            is_splittable,
            Some(filter),
            job,
            |split, writer, memory| files[split.file_index].read_split(split, writer, memory, job),
        )?;
        files.iter().try_for_each(TextFile::check_data_fields)?;
        Ok(runs)
    }
}

/// One file during a sort.
struct TextFile<'a> {
    file: &'a SourceFile,
    layout: Layout,
    /// Whether a split has a line other than the header.
    has_line: AtomicBool,
    /// Whether a split has a line with a field for a data column.
    has_data_field: AtomicBool,
}

impl<'a> TextFile<'a> {
    /// Reads the header and the first line of `file`.
    fn open(
        file: &'a SourceFile,
        options: &text::Options,
        memory: &MemoryConsumer,
    ) -> Result<Self> {
        let line_memory = LineMemory::new(memory);
        let reader = Reader::new(
            line_memory.wrap_reader(open_checked_text(file)?),
            options.clone(),
        );
        let reader = reader.map_err(|error| convert_parse_error(file, error))?;
        Ok(Self {
            file,
            layout: reader.layout().clone(),
            has_line: AtomicBool::new(false),
            has_data_field: AtomicBool::new(false),
        })
    }

    /// Writes the cells of `split` to `writer`, and returns samples of their rows.
    fn read_split(
        &self,
        split: &FileSplit,
        writer: &mut FilteredSortWriter<'_>,
        memory: &MemoryConsumer,
        job: &Job,
    ) -> Result<Vec<RowSample>> {
        let to_error = |error| convert_parse_error(self.file, error);
        let (stored_bytes, line_memory) = (Cell::new(0), LineMemory::new(memory));
        let input = self
            .file
            .open_reader(split.byte_range.start, READ_BUFFER_BYTES)?;
        let input = CountingReader::new(input, |len| {
            stored_bytes.set(stored_bytes.get() + len as u64)
        });
        let text = line_memory.wrap_reader(decompress(self.file, input)?);
        let sampler = RowSampler::new(split, job);
        let (text_range, mut sampler) = match get_codec(self.file) {
            Codec::None => (split.byte_range.clone(), sampler),
            _ => (0..u64::MAX, sampler.with_compressed_offset(&stored_bytes)),
        };
        let mut lines = Reader::from_split(&self.layout, text, text_range).map_err(to_error)?;
        let (mut has_line, mut has_data_field) = (false, false);
        while let Some(line) = lines.next_line().map_err(to_error)? {
            line_memory.end_line();
            (has_line, has_data_field) = (true, has_data_field || line.has_data_field());
            let cell_count = (line.cells()).try_fold(0, |count, cell| {
                writer.write_cell(&cell).map(|()| count + 1)
            })?;
            sampler.add_record(line.row, line.offset, cell_count)?;
        }
        self.has_line.fetch_or(has_line, Relaxed);
        self.has_data_field.fetch_or(has_data_field, Relaxed);
        sampler.finish()
    }

    /// Fails if the file has lines, but all of them end before the first data column.
    fn check_data_fields(&self) -> Result<()> {
        if self.has_line.load(Relaxed) && !self.has_data_field.load(Relaxed) {
            return Err(self.file.build_error(
                "no line has a field for a family:qualifier column, so the file yields no cells; \
                 make --columns match the file's fields",
            ));
        }
        Ok(())
    }
}

/// Fails if a file's header differs from the first file's, as it does if that file starts with data.
fn check_headers(files: &[TextFile<'_>], separator: u8) -> Result<()> {
    let mut headers = (files.iter()).filter_map(|text| Some((text.file, text.layout.header()?)));
    let Some((first_file, expected)) = headers.next() else {
        return Ok(());
    };
    let Some((file, actual)) = headers.find(|(_, header)| *header != expected) else {
        return Ok(());
    };
    let [expected, actual] = [expected, actual].map(|fields| fields.join(&separator));
    Err(file.build_error(format!(
        "the first line, \"{:.200}\", differs from the header of {}, \"{:.200}\"; with --header every \
         file must start with the same header, so add it to each file, or remove it and omit --header",
        escaped(&actual),
        first_file.location,
        escaped(&expected)
    )))
}

/// Adds the file name, the line number and the relevant flags to a parse error.
fn convert_parse_error(file: &SourceFile, mut error: text::Error) -> Error {
    if error.line.is_none() && !matches!(error.kind, ErrorKind::Io(_)) {
        let preceding_bytes = file.location.reader(0..error.offset, READ_BUFFER_BYTES);
        error.line = text::find_line_number(preceding_bytes, error.offset).ok();
    }
    let flags = match (&error.kind, error.hint) {
        (ErrorKind::SuspectedHeader, _) => " (--header or --no-header)",
        (ErrorKind::SuspectedTitle, _) => " (--no-header)",
        (ErrorKind::SuspectedQuoting | ErrorKind::SuspectedMultilineField, _) => {
            " (--quoted or --unquoted)"
        }
        (_, Some(Hint::Title)) => " (--header)",
        (_, Some(Hint::Quoted)) => " (--quoted)",
        (_, Some(Hint::OtherSeparator(_))) => " (--separator)",
        _ => "",
    };
    file.build_error(format!("{error}{flags}"))
}
