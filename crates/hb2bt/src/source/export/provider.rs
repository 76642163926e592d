//! The provider for Export files. It reads sorted files directly, and sorts other files first.

use std::sync::Arc;

use hb2bt_core::{
    Job, Location, MemoryConsumer, Result, RowSample, Selection, Source, TableMetadata,
    TableProvider,
};
use hbase_scan::SortedRunsSource;
use hfile_parse::ZstdDictionary;

use super::file::ExportFile;
use super::index::ExportIndex;
use super::presorted::PresortedRuns;
use crate::source::cache::SingleEntryCache;
use crate::source::files::metadata::build_metadata;
use crate::source::files::pattern::contains_output;
use crate::source::files::source_file::SourceFile;
use crate::source::files::split::{FileSplit, READ_BUFFER_BYTES, RowSampler};
use crate::source::options::InputOptions;
use crate::source::schema::build_default_schema;
use crate::source::sort::{FilteredSortWriter, SortCache, sort_files};

struct ExportProvider {
    metadata: TableMetadata,
    files: Vec<SourceFile>,
    dictionary: Option<ZstdDictionary>,
    index_cache: SingleEntryCache<(), Arc<ExportIndex>>,
    sort_cache: SortCache<()>,
}

pub(crate) fn open_files(
    location: &Location,
    files: Vec<SourceFile>,
    options: &InputOptions,
) -> Arc<dyn TableProvider> {
    Arc::new(ExportProvider {
        metadata: build_metadata("Export files", location, &files, []),
        files,
        dictionary: options.zstd_dictionary.clone(),
        index_cache: SingleEntryCache::default(),
        sort_cache: SortCache::default(),
    })
}

impl ExportProvider {
    /// Returns the index. The first call reads all files to build it.
    fn load_index(&self, job: &Job) -> Result<Arc<ExportIndex>> {
        self.index_cache.get_or_compute((), |()| {
            ExportIndex::build(&self.files, self.dictionary.as_ref(), job).map(Arc::new)
        })
    }
}

impl TableProvider for ExportProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    fn list_families(&self, job: &Job) -> Result<Vec<String>> {
        Ok(self.load_index(job)?.families.iter().cloned().collect())
    }

    fn create_source(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>> {
        let index = self.load_index(job)?;
        let schema = build_default_schema(&self.metadata.label, &index.families);
        let families = selection.resolve_families(&schema)?;
        let Some(runs) = PresortedRuns::new(index.clone(), &families) else {
            return (self.sort_cache).create_source(&schema, selection, (), |filter| {
                sort_files(
                    &self.files,
                    |_| true,
                    Some(filter),
                    job,
                    |split, writer, memory| {
                        let export_file = &index.files[split.file_index].export_file;
                        read_split(export_file, split, writer, memory, job)
                    },
                )
            });
        };
        Ok(Arc::new(SortedRunsSource::new(
            Arc::new(runs),
            families,
            selection,
        )))
    }

    fn contains_location(&self, output: &Location) -> Result<bool> {
        contains_output(&self.metadata, output)
    }
}

/// Writes the cells of `split` to `writer`, and returns samples of their rows.
fn read_split(
    export_file: &ExportFile,
    split: &FileSplit,
    writer: &mut FilteredSortWriter<'_>,
    memory: &MemoryConsumer,
    job: &Job,
) -> Result<Vec<RowSample>> {
    let to_error = |error| export_file.convert_error(error);
    let mut records =
        export_file.open_records(split.byte_range.clone(), READ_BUFFER_BYTES, memory)?;
    let mut sampler = RowSampler::new(split, job);
    while let Some(record) = records.next_record().map_err(to_error)? {
        let cell_count = record.cells().try_fold(0, |count, cell| {
            (writer.write_cell(&cell.map_err(to_error)?)).map(|()| count + 1)
        })?;
        sampler.add_record(record.row, record.sync_marker_offset, cell_count)?;
    }
    sampler.finish()
}
