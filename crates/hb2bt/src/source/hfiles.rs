//! The provider for HFiles outside a snapshot: single files, bulk-load directories, and the table,
//! region and store directories of a live table.

use std::collections::BTreeSet;
use std::sync::Arc;

use hb2bt_core::{
    ConsistencyWarning, Error, Family, FileInventory, Job, Result, RowRange, Selection, Source,
    TableMetadata, TableName, TableProvider, TableSchema, map_io,
};
use hb2bt_storage::{Entry, Location};
use hbase_scan::{StandaloneHFile, StoreFileMetadata, Table};
use hfile_parse::ErrorKind;

use super::files::metadata::build_metadata;
use super::files::pattern::contains_output;
use super::files::source_file::{
    SourceFile, has_data_blocks, is_any_remote, list_data_files, starts_with_128_bit_hex,
};
use super::options::InputOptions;
use super::schema::{build_default_schema, fingerprint_family};
use super::store_files::list_store_files;

/// The file that identifies a live region's directory.
const REGION_INFO_FILE: &str = ".regioninfo";
/// Subdirectories of Hadoop's jobs and HBase's regions. One that has HFiles is a family of that name.
const AUXILIARY_DIRECTORIES: [&str; 4] =
    ["_temporary", "_logs", "recovered.edits", "recovered.wals"];
/// The number of files or directories that detection examines, so that one damaged file does not
/// prevent recognizing the format.
pub(super) const MAX_PROBE_COUNT: usize = 8;

pub(super) struct HFileProvider {
    metadata: TableMetadata,
    table: Table,
    /// The families of Phoenix local indexes whose references were left out of `table`.
    referenced_index_families: BTreeSet<String>,
}

impl HFileProvider {
    pub fn new(mut metadata: TableMetadata, table: Table, options: &InputOptions) -> Self {
        Self {
            table: table.with_policy(options.apply_scan_policy(&mut metadata)),
            metadata,
            referenced_index_families: BTreeSet::new(),
        }
    }
}

impl TableProvider for HFileProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    fn create_source(&self, selection: &Selection, _: &Job) -> Result<Arc<dyn Source>> {
        let scan = self.table.scan(selection)?;
        let mut names = scan.families().iter().map(|family| &family.settings.name);
        if let Some(family) = names.find(|&name| self.referenced_index_families.contains(name)) {
            let (table, family) = (self.table.schema().table.clone(), family.clone());
            return Err(hbase_scan::Error::LocalIndexReference { table, family }.into());
        }
        Ok(Arc::new(scan))
    }

    fn list_files(&self, rows: &RowRange, job: &Job) -> Result<FileInventory> {
        list_store_files(&self.table, rows, job)
    }

    fn contains_location(&self, output: &Location) -> Result<bool> {
        contains_output(&self.metadata, output)
    }
}

/// A file, and the name of its family directory if it is in one.
type ListedFile = (SourceFile, Option<String>);

pub(super) fn to_standalone_hfile(file: &SourceFile, family: String) -> StandaloneHFile {
    StandaloneHFile {
        family,
        location: file.location.clone(),
        size: file.size,
    }
}

fn read_metadata(
    file: &SourceFile,
    options: &InputOptions,
) -> hbase_scan::Result<StoreFileMetadata> {
    to_standalone_hfile(file, String::new()).read_metadata(&options.to_hfile_options())
}

/// Whether `file` is an HFile. Fails if it is an HFile whose metadata cannot be read.
pub(super) fn is_hfile(file: &SourceFile, options: &InputOptions) -> Result<bool> {
    match read_metadata(file, options) {
        Ok(_) => Ok(true),
        Err(hbase_scan::Error::File { error, .. })
            if matches!(error.kind(), ErrorKind::NotAnHFile) =>
        {
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}

/// Lists the names of the subdirectories that can be regions or families.
pub(super) fn list_subdirectories<'a>(
    directory: &Location,
    entries: &'a [Entry],
) -> Result<Vec<&'a str>> {
    let mut names = Vec::new();
    for Entry { name, .. } in entries
        .iter()
        .filter(|entry| entry.is_dir && !entry.name.starts_with('.'))
    {
        if !AUXILIARY_DIRECTORIES.contains(&&name[..]) || has_data_blocks(&directory.join(name))? {
            names.push(&name[..]);
        }
    }
    Ok(names)
}

fn is_region_directory(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.name == REGION_INFO_FILE)
}

/// Whether `directory` has HFiles in its subdirectories, or belongs to a live region or table.
pub(super) fn is_hfile_tree(
    directory: &Location,
    entries: &[Entry],
    options: &InputOptions,
) -> Result<bool> {
    for name in list_subdirectories(directory, entries)?
        .into_iter()
        .take(MAX_PROBE_COUNT)
    {
        let child = directory.join(name);
        let child_entries = child.list()?;
        for file in (list_data_files(&child, &child_entries).iter()).take(MAX_PROBE_COUNT) {
            if is_hfile(file, options)? {
                return Ok(true);
            }
        }
        if is_region_directory(&child_entries) {
            return Ok(true);
        }
    }
    Ok(is_region_directory(entries))
}

/// Opens a directory for which [`is_hfile_tree`] is true. `table_name` is set if the directory's
/// path names its table.
pub(super) fn open_tree(
    directory: &Location,
    entries: &[Entry],
    table_name: Option<TableName>,
    options: &InputOptions,
) -> Result<Arc<dyn TableProvider>> {
    let mut files = Vec::new();
    for file in list_data_files(directory, entries) {
        files.extend(is_hfile(&file, options)?.then_some((file, None)));
    }
    let mut is_live = is_region_directory(entries);
    for name in list_subdirectories(directory, entries)? {
        let child = directory.join(name);
        let child_entries = child.list()?;
        if is_region_directory(&child_entries) {
            is_live = true;
            for family in list_subdirectories(&child, &child_entries)? {
                let store = child.join(family);
                files.extend(list_family_files(&store, &store.list()?, true)?);
            }
        } else {
            files.extend(list_family_files(&child, &child_entries, is_live)?);
        }
    }
    create_provider(directory, files, is_live, table_name, options)
}

/// Opens the non-empty list of HFiles that `location` names, contains or matches.
pub(super) fn open_files(
    location: &Location,
    files: Vec<SourceFile>,
    options: &InputOptions,
) -> Result<Arc<dyn TableProvider>> {
    let store = files[0].location.canonicalize()?.parent();
    let region = store.and_then(|store| store.parent());
    let is_live = region.is_some_and(|region| is_accessible(&region.join(REGION_INFO_FILE)));
    let add_store_family = |file: SourceFile| -> Result<ListedFile> {
        let store = is_live.then(|| file.location.canonicalize()).transpose()?;
        let family = store.and_then(|path| Some(path.parent()?.name().to_owned()));
        Ok((file, family))
    };
    let files = files
        .into_iter()
        .map(add_store_family)
        .collect::<Result<_>>()?;
    create_provider(location, files, is_live, None, options)
}

/// Whether `location` exists. An error counts as absence, because the user may lack permission to
/// read the source's ancestors.
fn is_accessible(location: &Location) -> bool {
    location.stat().is_ok_and(|entry| entry.is_some())
}

fn list_family_files(
    directory: &Location,
    entries: &[Entry],
    is_live: bool,
) -> Result<Vec<ListedFile>> {
    if let Some(name) = list_subdirectories(directory, entries)?.first() {
        return Err(Error::from_file(
            directory.join(name),
            "a family directory must contain only files. Pass one table's directory of FAMILY/HFILE",
        ));
    }
    let temporary_directory = directory.join(".tmp");
    let has_temporary_directory = entries.iter().any(|entry| entry.name == ".tmp");
    if !is_live && has_temporary_directory && !temporary_directory.list()?.is_empty() {
        return Err(Error::from_file(
            temporary_directory,
            "a bulk load that failed left split HFiles in this directory, and deleted the originals. \
             Move them into the family directory, or generate the HFiles again",
        ));
    }
    let files = list_data_files(directory, entries).into_iter();
    let family = directory.name();
    Ok(files.map(|file| (file, Some(family.to_owned()))).collect())
}

/// Removes the reference files of region splits and merges. Fails if the target of a reference or
/// link is not among `files`. Also returns the families that had references.
fn remove_references(
    files: Vec<ListedFile>,
    options: &InputOptions,
) -> Result<(Vec<ListedFile>, BTreeSet<String>)> {
    let names: BTreeSet<_> = (files.iter())
        .map(|(file, _)| file.location.name().to_owned())
        .collect();
    let (mut hfiles, mut referenced_families) = (Vec::new(), BTreeSet::new());
    for (file, family) in files {
        let name = file.location.name();
        if !name.contains(['.', '=']) || is_hfile(&file, options)? {
            hfiles.push((file, family));
        } else if !(name.split_once('.')).is_some_and(|(target, _)| names.contains(target)) {
            return Err(file.build_error(
                "the file refers to an HFile outside the source. Take a snapshot, and read that",
            ));
        } else {
            referenced_families.extend(family);
        }
    }
    Ok((hfiles, referenced_families))
}

/// Reads the schema of the live table whose table, region or store directory or file is `location`.
fn read_live_schema(location: &Location) -> Result<Option<TableSchema>> {
    let ancestors = std::iter::successors(Some(location.canonicalize()?), Location::parent);
    let has_schema = |directory: &Location| is_accessible(&directory.join(TableSchema::DIRECTORY));
    match ancestors.take(4).find(has_schema) {
        Some(directory) => Ok(TableSchema::from_table_directory(&directory)?),
        None => Ok(None),
    }
}

/// Validates and returns the family that the cells of `file` have.
fn decode_family(
    file: &SourceFile,
    family: Vec<u8>,
    directory_family: Option<String>,
) -> Result<String> {
    let family = String::from_utf8(family).ok();
    let Some(family) = family.filter(|name| !name.is_empty()) else {
        return Err(file.build_error(
            "the file's cells have an invalid family name, so they belong to no table; print them \
             with hfile-dump",
        ));
    };
    if let Some(directory_family) = directory_family.filter(|name| *name != family) {
        return Err(file.build_error(format!(
            "the file contains the family {family:?}, but is in the directory of family \
             {directory_family:?}. Pass a directory of FAMILY/HFILE, or this file's own directory"
        )));
    }
    Ok(family)
}

fn create_provider(
    location: &Location,
    files: Vec<ListedFile>,
    has_region_info: bool,
    table_name: Option<TableName>,
    options: &InputOptions,
) -> Result<Arc<dyn TableProvider>> {
    let (files, mut referenced_index_families) = match has_region_info {
        true => remove_references(files, options)?,
        false => (files, BTreeSet::new()),
    };
    let (files, directory_families): (Vec<_>, Vec<_>) = files.into_iter().unzip();
    let file_metadata = map_io(&files, is_any_remote(&files), |file| {
        read_metadata(file, options)
    })?;
    let is_live = has_region_info || file_metadata.iter().any(|file| file.is_written_by_server);
    // A store can hold files that name another family. Without a region around it, a directory is a
    // store if a region server wrote a file of that directory's family into it.
    let store_families: BTreeSet<String> = (directory_families.iter().zip(&file_metadata))
        .filter_map(|(name, file)| {
            let is_flushed = |name: &String| {
                file.is_written_by_server && file.family.as_deref() == Some(name.as_bytes())
            };
            name.clone()
                .filter(|name| has_region_info || is_flushed(name))
        })
        .collect();

    let (mut hfiles, mut data_files) = (Vec::new(), Vec::new());
    for ((file, directory_family), metadata) in
        files.iter().zip(directory_families).zip(file_metadata)
    {
        // A file with no cells has no family.
        if let Some(family) = metadata.family {
            let family = match directory_family {
                Some(name) if store_families.contains(&name) => name,
                _ => decode_family(file, family, directory_family)?,
            };
            let mut data_file = file.clone();
            data_file.family = Some(family.clone());
            // An HFile is immutable, so its generated name and its write time identify its content.
            if let Some(created) = metadata.created
                && starts_with_128_bit_hex(file.location.name())
            {
                data_file.content_id = Some(format!("created {created}"));
            }
            data_files.push(data_file);
            hfiles.push(to_standalone_hfile(file, family));
        }
    }

    let live_schema = match is_live {
        true => read_live_schema(location)?,
        false => None,
    };
    let table_name = live_schema
        .as_ref()
        .map(|schema| schema.table.clone())
        .or(table_name);
    let mut schema =
        live_schema.unwrap_or_else(|| build_default_schema(&location.to_string(), None::<String>));
    for StandaloneHFile { family, .. } in &hfiles {
        if schema.find_family(family).is_none() {
            schema.families.push(Family::unlimited(family));
        }
    }
    schema.families.sort_by(|a, b| a.name.cmp(&b.name));
    let settings = schema.families.iter().map(fingerprint_family);

    let warning = is_live.then(|| ConsistencyWarning {
        message: format!(
            "{location} contains a live table's store files. They lack the writes that are still in \
             memory, and may include files that a compaction has replaced, so deleted cells could \
             return"
        ),
        hint: (!options.store_files)
            .then_some("Take a snapshot and read that, or pass --store-files to salvage the files"),
    });
    let metadata = TableMetadata {
        table: table_name,
        schema: Some(schema.clone()),
        warning,
        ..build_metadata("HFiles", location, &data_files, settings)
    };
    referenced_index_families.retain(|family| schema.is_local_index(family));
    let table = Table::from_files(schema, hfiles, options.to_hfile_options())?;
    Ok(Arc::new(HFileProvider {
        referenced_index_families,
        ..HFileProvider::new(metadata, table, options)
    }))
}
