//! The providers for the images of `hbase backup`.
//!
//! ```text
//! ROOT/ID/.backup.manifest
//! ROOT/ID/NAMESPACE/TABLE/{.hbase-snapshot, archive}            a full image: an exported snapshot
//! ROOT/ID/NAMESPACE/TABLE/{.tabledesc, [REGION/]FAMILY/HFILE}   an incremental image
//! ```

use std::sync::Arc;

use hb2bt_core::{
    Error, Result, TableMetadata, TableName, TableProvider, TableSchema, bail, compute_fingerprint,
};
use hb2bt_storage::{Entry, Location};
use hbase_scan::Table;
use snapshot_manifest::{BackupImage, Snapshot, list_snapshots};
use wildmatch::WildMatch;

use super::files::source_file::{SourceFile, is_hidden, list_data_files};
use super::hfiles::{HFileProvider, to_standalone_hfile};
use super::options::InputOptions;
use super::schema::fingerprint_family;
use super::snapshot::{self, fingerprint_snapshot};

/// HBase starts every backup id with this.
const ID_PREFIX: &str = "backup_";
/// The depth of a table's directory below that of its image.
const TABLE_DEPTH: usize = 2;
/// The depth of a bulk-loaded file, the deepest path of an incremental image.
const MAX_FILE_DEPTH: usize = TABLE_DEPTH + 3;

type Providers = Vec<Result<Arc<dyn TableProvider>>>;

/// Opens the tables in `directory`, if it is a backup root, an image, or a namespace or table in an
/// image. Otherwise returns `None`.
pub(super) fn open_directory(
    directory: &Location,
    entries: &[Entry],
    options: &InputOptions,
) -> Result<Option<Providers>> {
    let canonical_directory = directory.canonicalize()?;
    let images = match find_enclosing_image(&canonical_directory, TABLE_DEPTH)? {
        Some(image) => {
            options.check_no_snapshot(directory)?;
            vec![image]
        }
        None => select_images(&canonical_directory, entries, &options.snapshots)?,
    };
    if images.is_empty() {
        return Ok(None);
    }
    options.check_not_text(directory, "a backup")?;
    let mut providers = Vec::new();
    for image in &images {
        for table in &image.manifest.tables {
            if canonical_directory.contains(&image.locate_table(table))? {
                providers.push(image.open_table(table, options));
            }
        }
    }
    if providers.is_empty() {
        return Err(Error::from_file(
            directory,
            "the backup's manifest lists no table in this directory",
        ));
    }
    Ok(Some(providers))
}

/// Fails if `location`, which has HFiles, is inside an incremental image.
pub(super) fn check_outside_increment(location: &Location) -> Result<()> {
    match find_enclosing_image(&location.canonicalize()?, MAX_FILE_DEPTH)? {
        Some(Image {
            directory,
            manifest,
        }) if manifest.is_incremental => Err(Error::from_file(
            location,
            format!(
                "the path is part of the incremental backup image {}, whose delete markers apply to \
                 the cells of its ancestors; pass {directory}, or a table's directory in it",
                manifest.id
            ),
        )),
        _ => Ok(()),
    }
}

/// Finds the image at `location` or at most `max_depth` levels above it.
fn find_enclosing_image(location: &Location, max_depth: usize) -> Result<Option<Image>> {
    let ancestors = std::iter::successors(Some(location.clone()), Location::parent);
    // The user may lack permission to read the ancestors. Old images repeat the manifest in each
    // table's directory, so the outermost one counts.
    let has_manifest = |directory: &Location| {
        (directory.join(BackupImage::MANIFEST_FILE).stat()).is_ok_and(|entry| entry.is_some())
    };
    match ancestors.take(max_depth + 1).filter(has_manifest).last() {
        Some(directory) => Image::read(directory),
        None => Ok(None),
    }
}

/// Reads the images in `root` whose ids match `patterns`. Returns none if `root` has no image.
fn select_images(root: &Location, entries: &[Entry], patterns: &[String]) -> Result<Vec<Image>> {
    let mut ids = Vec::new();
    for entry in (entries.iter()).filter(|entry| entry.is_dir && entry.name.starts_with(ID_PREFIX))
    {
        let manifest = root.join(&entry.name).join(BackupImage::MANIFEST_FILE);
        ids.extend(manifest.stat()?.map(|_| &entry.name));
    }
    if ids.len() > 1 && patterns.is_empty() {
        bail!(
            InvalidArgument,
            "{root} has the backup images {ids:?}; select one with --snapshot ID"
        );
    }
    let matches = |pattern: &String, id: &String| WildMatch::new(pattern).matches(id);
    let unmatched = (patterns.iter()).find(|pattern| !ids.iter().any(|id| matches(pattern, id)));
    if let Some(pattern) = unmatched.filter(|_| !ids.is_empty()) {
        bail!(
            InvalidArgument,
            "{root} has no backup image {pattern:?}; it has {ids:?}"
        );
    }
    ids.retain(|id| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, id)));
    (ids.iter()
        .filter_map(|id| Image::read(root.join(id)).transpose()))
    .collect()
}

struct Image {
    directory: Location,
    manifest: BackupImage,
}

impl Image {
    fn read(directory: Location) -> Result<Option<Self>> {
        Ok(BackupImage::read(&directory)?.map(|manifest| Self {
            directory,
            manifest,
        }))
    }

    fn locate_table(&self, table: &TableName) -> Location {
        self.directory.join(&table.namespace).join(&table.name)
    }

    fn open_table(
        &self,
        table: &TableName,
        options: &InputOptions,
    ) -> Result<Arc<dyn TableProvider>> {
        let ancestors = self.read_ancestors(table)?;
        let Some((full_image, earlier_increments)) = ancestors.split_first() else {
            return Ok(snapshot::create_provider(
                self.open_snapshot(table)?,
                options,
            ));
        };
        let snapshot = full_image.open_snapshot(table)?;
        let schema = self.read_schema(table)?;
        let mut fingerprint_parts = vec![fingerprint_snapshot(&snapshot)];
        fingerprint_parts.extend(schema.families.iter().map(fingerprint_family));
        let mut increments = Vec::new();
        for image in earlier_increments.iter().chain([self]) {
            fingerprint_parts.push(image.manifest.id.clone());
            let mut hfiles = Vec::new();
            for (family, file) in image.list_increment_files(table)? {
                // As in a snapshot, HBase never reuses a file name, and a copy of the image is equal.
                fingerprint_parts.push(format!("{family} {} {}", file.location.name(), file.size));
                hfiles.push(to_standalone_hfile(&file, family));
            }
            increments.push(hfiles);
        }

        let directory = self.locate_table(table);
        let mut metadata = TableMetadata {
            label: format!("{}/{table}", self.manifest.id),
            table: Some(table.clone()),
            created: Some(self.manifest.start_millis),
            schema: Some(schema.clone()),
            kind: "backup image",
            fingerprint: compute_fingerprint(fingerprint_parts).into(),
            location: Some(directory.clone()),
            ..TableMetadata::default()
        };
        metadata.capabilities.is_remote = directory.is_remote();
        let table =
            Table::from_increments(snapshot, schema, increments, options.to_hfile_options())?;
        metadata.regions = Some(table.regions().into());
        Ok(Arc::new(HFileProvider::new(metadata, table, options)))
    }

    /// Reads the images beside this one that a restore of `table` applies first.
    fn read_ancestors(&self, table: &TableName) -> Result<Vec<Self>> {
        let chain = (self.manifest.list_restore_chain(table)).map_err(|error| {
            Error::from_file(&self.directory, format!("{error}; copy the image again"))
        })?;
        let root = self
            .directory
            .parent()
            .unwrap_or_else(|| self.directory.clone());
        let read_ancestor = |ancestor: &&BackupImage| {
            let image = Self::read(root.join(&ancestor.id))?;
            image.filter(|image| image.manifest.id == ancestor.id).ok_or_else(|| {
                let ids = Vec::from_iter(chain.iter().map(|image| &image.id));
                let message = format!(
                    "this is an incremental backup image, which has only the changes since its \
                     ancestors {ids:?}, and {} is not in {root}; copy all of them into that directory",
                    ancestor.id
                );
                Error::from_file(&self.directory, message)
            })
        };
        chain.iter().map(read_ancestor).collect()
    }

    fn open_snapshot(&self, table: &TableName) -> Result<Snapshot> {
        let directory = self.locate_table(table);
        match &list_snapshots(&directory)?[..] {
            [name] => Ok(Snapshot::open(&directory, name)?),
            names => Err(Error::from_file(
                directory,
                format!(
                    "a full backup image has one snapshot of table {table}, but this one has {names:?}; \
                     copy the image again, including its hidden directories"
                ),
            )),
        }
    }

    fn read_schema(&self, table: &TableName) -> Result<TableSchema> {
        let directory = self.locate_table(table);
        TableSchema::from_table_directory(&directory)?.ok_or_else(|| {
            let message = format!(
                "the incremental backup image has no {} of table {table}; copy the image again, \
                 including its hidden directories",
                TableSchema::DIRECTORY
            );
            Error::from_file(directory, message)
        })
    }

    /// Lists the HFiles of `table` in an incremental image, each with its family. The manifest lists
    /// no files, so any that the layout does not explain is an error.
    fn list_increment_files(&self, table: &TableName) -> Result<Vec<(String, SourceFile)>> {
        let create_layout_error = |location: &Location| {
            Error::from_file(
                location,
                "the path is not of the form NAMESPACE/TABLE/[REGION/]FAMILY/HFILE for a table and \
                 family of this incremental backup image, so its cells cannot be assigned; restore \
                 the image with HBase, and take a snapshot",
            )
        };
        let is_namespace = |name: &str| self.manifest.tables.iter().any(|it| it.namespace == name);
        let is_unknown =
            |entry: &Entry| entry.is_dir && !is_hidden(entry) && !is_namespace(&entry.name);
        if let Some(entry) = self.directory.list()?.into_iter().find(is_unknown) {
            return Err(create_layout_error(&self.directory.join(&entry.name)));
        }
        let (schema, mut files) = (self.read_schema(table)?, Vec::new());
        let mut unlisted = vec![(self.locate_table(table), TABLE_DEPTH)];
        while let Some((directory, depth)) = unlisted.pop() {
            let entries = directory.list()?;
            for file in list_data_files(&directory, &entries) {
                let family = schema
                    .find_family(directory.name())
                    .filter(|_| depth > TABLE_DEPTH);
                let family = family.ok_or_else(|| create_layout_error(&file.location))?;
                files.push((family.name.clone(), file));
            }
            for entry in entries
                .iter()
                .filter(|entry| entry.is_dir && !entry.name.starts_with('.'))
            {
                if depth + 1 == MAX_FILE_DEPTH {
                    return Err(create_layout_error(&directory.join(&entry.name)));
                }
                unlisted.push((directory.join(&entry.name), depth + 1));
            }
        }
        Ok(files)
    }
}
