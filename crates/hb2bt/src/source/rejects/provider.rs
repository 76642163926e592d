//! The provider for rejects files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bigtable_sink::limits::{is_valid_family_name, is_valid_table_id};
use hb2bt_core::{
    Job, Location, Result, Selection, Source, TableMetadata, TableProvider, TableSchema,
};

use super::table_sorter::TableSorter;
use crate::bigtable::reject_reason::TIMESTAMP_COLLISION;
use crate::format::rejects::{RejectsHeader, build_line_error, for_each_line, read_header};
use crate::source::files::metadata::MetadataBuilder;
use crate::source::files::pattern::contains_output;
use crate::source::files::source_file::SourceFile;
use crate::source::files::split::READ_BUFFER_BYTES;
use crate::source::schema::build_default_schema;
use crate::source::sort::SortCache;

/// What the lines of one table have.
#[derive(Default)]
struct TableSummary {
    families: BTreeSet<String>,
    has_timestamp_collisions: bool,
}

/// The summary of each table, by table id.
type SummariesByTable = BTreeMap<String, TableSummary>;

/// The cells of one table, in files that can also contain the cells of other tables.
struct RejectsProvider {
    metadata: TableMetadata,
    sorter: Arc<TableSorter>,
    table_index: usize,
    schema: TableSchema,
    sort_cache: SortCache<()>,
}

/// Returns a provider for each table that has cells in the non-empty list `files`.
pub(crate) fn open_files(
    location: &Location,
    files: Vec<SourceFile>,
) -> Result<Vec<Arc<dyn TableProvider>>> {
    let (mut tables, mut producer_jobs) = (SummariesByTable::new(), Vec::new());
    for file in &files {
        let header = summarize_tables(file, &mut tables)?;
        producer_jobs.extend((!header.is_undo).then_some(header.job_fingerprint));
    }
    if tables.is_empty() {
        return Err(files[0].build_error("the rejects file contains no cells"));
    }
    let table_count = tables.len();
    let metadata_builder = MetadataBuilder::new(&files);
    let sorter = Arc::new(TableSorter::new(files, tables.keys().cloned().collect()));
    let create_provider =
        |(table_index, (table_id, summary)): (usize, (String, TableSummary))| -> Arc<dyn TableProvider> {
            let schema = build_default_schema(&table_id, summary.families);
            let mut metadata = metadata_builder.build("rejects", location, [table_id.clone()]);
            metadata.table = Some(schema.table.clone());
            metadata.capabilities.is_supplement = true;
metadata.capabilities.has_timestamp_collisions = summary.has_timestamp_collisions;
            metadata.producer_jobs.clone_from(&producer_jobs);
            if table_count > 1 {
                metadata.label = format!("{table_id} in {location}");
            }
            Arc::new(RejectsProvider {
                metadata,
                sorter: sorter.clone(),
                table_index,
                schema,
                sort_cache: SortCache::default(),
            })
        };
    Ok(tables
        .into_iter()
        .enumerate()
        .map(create_provider)
        .collect())
}

/// Adds the lines of `file` to `tables`, and returns its header once the
/// cell count is checked.
fn summarize_tables(file: &SourceFile, tables: &mut SummariesByTable) -> Result<RejectsHeader> {
    let Some(header) = read_header(&file.location)? else {
        return Err(
            file.build_error("the file is not a rejects file, unlike other files of the source")
        );
    };
    let (reader, mut cell_count) = (file.open_reader(0, READ_BUFFER_BYTES)?, 0);
    for_each_line(&file.location, reader, 0..file.size, |line, offset| {
        let (table_id, family) = (&*line.table, &*line.family);
        if !(tables.get(table_id)).is_some_and(|summary| summary.families.contains(family)) {
            if !is_valid_table_id(table_id) || !is_valid_family_name(family) {
                let cause = "its table id or family name is not valid in Bigtable";
                return Err(build_line_error(&file.location, offset, cause));
            }
            (tables.entry(table_id.to_owned()).or_default())
                .families
                .insert(family.to_owned());
        }
        if line.reason == TIMESTAMP_COLLISION.name
            && let Some(summary) = tables.get_mut(table_id)
        {
            summary.has_timestamp_collisions = true;
        }
        cell_count += 1;
        Ok(())
    })?;
    if cell_count != header.cell_count {
        return Err(file.build_error(format!(
            "the file has {cell_count} cells, but its first line says {}. Copy the file again; or, \
             if you have edited it, correct that number",
            header.cell_count
        )));
    }
    Ok(header)
}

impl TableProvider for RejectsProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    fn list_families(&self, _: &Job) -> Result<Vec<String>> {
        let families = self.schema.families.iter();
        Ok(families.map(|family| family.name.clone()).collect())
    }

    fn create_source(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>> {
        (self.sort_cache).create_source(&self.schema, selection, (), |filter| {
            self.sorter.sort_table(self.table_index, filter, job)
        })
    }

    fn contains_location(&self, output: &Location) -> Result<bool> {
        contains_output(&self.metadata, output)
    }
}
