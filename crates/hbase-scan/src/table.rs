//! A table's schema, its regions and the list of each region's store files.

use std::convert::Infallible;
use std::sync::Arc;

use hb2bt_core::map_io;
use snapshot_manifest::{LocatedFile, SplitReference, StoreFile};

use crate::file_reader::FileResolver;
use crate::open_hfile::OpenHFile;
use crate::{
    Location, Options, Result, RowRange, ScanPolicy, Snapshot, StoreFileMetadata, TableSchema,
};

/// A schema and the HFiles that hold its cells. It is cheap to clone.
#[derive(Clone)]
pub struct Table {
    layout: Layout,
    regions: Arc<[RowRange]>,
    increments: Option<Arc<Increments>>,
    pub(crate) options: Options,
    pub(crate) policy: ScanPolicy,
}

/// Exceeds every sequence id that a region server assigns.
const FIRST_INCREMENT_SEQUENCE_ID: i64 = 1 << 62;

/// The HFiles that are loaded on top of a snapshot, and the schema that replaces the snapshot's.
struct Increments {
    schema: TableSchema,
    files_by_region: Vec<Vec<Arc<IncrementFile>>>,
}

struct IncrementFile {
    file: StandaloneHFile,
    sequence_id: i64,
    /// The number of regions that the file overlaps.
    region_count: usize,
}

#[derive(Clone)]
enum Layout {
    Snapshot(Arc<Snapshot>),
    Standalone {
        schema: Arc<TableSchema>,
        files_by_region: Arc<[Vec<StandaloneHFile>]>,
    },
}

/// An HFile that no snapshot lists, such as one written for a bulk load.
#[derive(Clone, Debug)]
pub struct StandaloneHFile {
    /// The family that the file's cells belong to.
    pub family: String,
    /// The file's location.
    pub location: Location,
    /// The file's size in bytes.
    pub size: u64,
}

impl StandaloneHFile {
    /// Reads the file's metadata.
    pub fn read_metadata(&self, options: &Options) -> Result<StoreFileMetadata> {
        Ok(OpenHFile::open(self.create_resolver(), options)?.metadata())
    }

    fn create_resolver(&self) -> FileResolver {
        let file = LocatedFile {
            location: self.location.clone(),
            size: self.size,
        };
        Arc::new(move || Ok(file.clone()))
    }
}

/// The properties of a store file that are known without opening it.
pub(crate) struct StoreFileEntry<'a> {
    pub family: &'a str,
    pub name: &'a str,
    /// The size for estimates. `None` if the snapshot manifest records no size.
    pub size: Option<u64>,
    /// Set if the store has only the top or bottom half of another region's file.
    pub split_reference: Option<&'a SplitReference>,
    /// `None` for a standalone HFile.
    pub manifest_entry: Option<&'a StoreFile>,
    /// The sequence id of the file and of all its cells, if the file does not determine it.
    pub assigned_sequence_id: Option<i64>,
    pub resolver: FileResolver,
}

impl<'a> StoreFileEntry<'a> {
    fn from_manifest(snapshot: &Arc<Snapshot>, family: &'a str, file: &'a StoreFile) -> Self {
        let (snapshot, manifest_entry) = (snapshot.clone(), file.clone());
        Self {
            family,
            name: &file.name,
            size: file.size,
            split_reference: file.reference.as_ref(),
            manifest_entry: Some(file),
            assigned_sequence_id: None,
            resolver: Arc::new(move || Ok(snapshot.locate(&manifest_entry)?)),
        }
    }

    fn from_standalone(file: &'a StandaloneHFile) -> Self {
        Self {
            family: &file.family,
            name: file.location.name(),
            size: Some(file.size),
            split_reference: None,
            manifest_entry: None,
            assigned_sequence_id: None,
            resolver: file.create_resolver(),
        }
    }

    fn from_increment(increment: &'a IncrementFile) -> Self {
        Self {
            size: Some(increment.file.size / increment.region_count as u64),
            assigned_sequence_id: Some(increment.sequence_id),
            ..Self::from_standalone(&increment.file)
        }
    }

    /// Returns the part of `region` that the store reads from this file, or `None` if it is empty.
    pub fn clip_region(&self, region: &RowRange) -> Option<RowRange> {
        match self.split_reference {
            None => Some(region.clone()),
            Some(SplitReference::Top(row)) => region.intersect(&RowRange::new(&row[..], [])),
            Some(SplitReference::Bottom(row)) if row.is_empty() => None,
            Some(SplitReference::Bottom(row)) => region.intersect(&RowRange::new([], &row[..])),
        }
    }
}

impl Table {
    /// Creates the table that `snapshot` records. No store file is opened.
    pub fn from_snapshot(snapshot: Snapshot, options: Options) -> Self {
        let regions =
            (snapshot.regions.iter()).map(|region| RowRange::new(&*region.start, &*region.end));
        Self {
            regions: regions.collect(),
            layout: Layout::Snapshot(snapshot.into()),
            increments: None,
            options,
            policy: ScanPolicy::default(),
        }
    }

    /// Creates the table that results from restoring `snapshot`, altering it to `schema`, and
    /// bulk-loading each element of `increments` in order, as a restore of a backup does. It reads
    /// the metadata of each file in `increments`.
    pub fn from_increments(
        snapshot: Snapshot,
        schema: TableSchema,
        increments: Vec<Vec<StandaloneHFile>>,
        options: Options,
    ) -> Result<Self> {
        let mut table = Self::from_snapshot(snapshot, options);
        let mut files_by_region = vec![Vec::new(); table.regions.len()];
        for (files, sequence_id) in increments.into_iter().zip(FIRST_INCREMENT_SEQUENCE_ID..) {
            for (rows, file) in read_row_ranges(files, &table.options)? {
                let region_indexes = table.find_regions(&rows);
                let region_count = region_indexes.len();
                let file = Arc::new(IncrementFile {
                    file,
                    sequence_id,
                    region_count,
                });
                for region_files in &mut files_by_region[region_indexes] {
                    region_files.push(file.clone());
                }
            }
        }
        table.increments = Some(Arc::new(Increments {
            schema,
            files_by_region,
        }));
        Ok(table)
    }

    /// Replaces the policy of the table's scans.
    #[must_use]
    pub fn with_policy(self, policy: ScanPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Creates a table of `files`, whose row ranges may overlap. It reads each file's metadata, and
    /// starts a region at each file that overlaps no earlier file.
    pub fn from_files(
        schema: TableSchema,
        files: Vec<StandaloneHFile>,
        options: Options,
    ) -> Result<Self> {
        let mut files = read_row_ranges(files, &options)?;
        files.sort_by(|(a, _), (b, _)| a.start.cmp(&b.start));

        let (mut regions, mut files_by_region) = (Vec::new(), Vec::new());
        let (mut region_start, mut region_files) = (Vec::new(), Vec::new());
        let mut max_stop_row = Vec::new();
        for (rows, file) in files {
            if !region_files.is_empty() && rows.start >= max_stop_row {
                let start = std::mem::replace(&mut region_start, rows.start.clone());
                regions.push(RowRange::new(start, rows.start));
                files_by_region.push(std::mem::take(&mut region_files));
            }
            max_stop_row = max_stop_row.max(rows.stop);
            region_files.push(file);
        }
        regions.push(RowRange::new(region_start, []));
        files_by_region.push(region_files);
        Ok(Self {
            regions: regions.into(),
            layout: Layout::Standalone {
                schema: schema.into(),
                files_by_region: files_by_region.into(),
            },
            increments: None,
            options,
            policy: ScanPolicy::default(),
        })
    }

    /// The table's name and families.
    pub fn schema(&self) -> &TableSchema {
        match (&self.increments, &self.layout) {
            (Some(increments), _) => &increments.schema,
            (None, Layout::Snapshot(snapshot)) => &snapshot.schema,
            (None, Layout::Standalone { schema, .. }) => schema,
        }
    }

    /// The snapshot, if its manifest lists all of the table's files.
    pub(crate) fn complete_snapshot(&self) -> Option<&Arc<Snapshot>> {
        self.snapshot().filter(|_| self.increments.is_none())
    }

    /// The snapshot, if the table was created from one.
    pub fn snapshot(&self) -> Option<&Arc<Snapshot>> {
        match &self.layout {
            Layout::Snapshot(snapshot) => Some(snapshot),
            Layout::Standalone { .. } => None,
        }
    }

    /// The row range of each region, in key order.
    pub fn regions(&self) -> &[RowRange] {
        &self.regions
    }

    /// Whether the table's files are read over a network.
    pub fn is_remote(&self) -> bool {
        match &self.layout {
            Layout::Snapshot(snapshot) => snapshot.root().is_remote(),
            Layout::Standalone {
                files_by_region, ..
            } => (files_by_region[0].iter()).any(|file| file.location.is_remote()),
        }
    }

    /// Opens each store file of the region at `region_index` in [`regions`](Self::regions). Returns
    /// each file's family, and either its metadata or the error from opening it.
    pub fn read_file_metadata(
        &self,
        region_index: usize,
    ) -> Vec<(String, Result<StoreFileMetadata>)> {
        let entries = self.list_store_files(region_index);
        let Ok(results) = map_io(&entries, self.is_remote(), |entry| {
            let file = OpenHFile::open(entry.resolver.clone(), &self.options);
            Ok::<_, Infallible>((entry.family.to_owned(), file.map(|file| file.metadata())))
        });
        results
    }

    /// Returns the indexes of the regions that overlap `rows`.
    pub(crate) fn find_regions(&self, rows: &RowRange) -> std::ops::Range<usize> {
        rows.find_overlapping(&self.regions, |region| region)
    }

    /// Lists the store files of all families in one region.
    pub(crate) fn list_store_files(&self, region_index: usize) -> Vec<StoreFileEntry<'_>> {
        let increments = (self.increments.iter()).flat_map(|it| &it.files_by_region[region_index]);
        match &self.layout {
            Layout::Snapshot(snapshot) => (snapshot.regions[region_index].stores.iter())
                .flat_map(|store| {
                    (store.files.iter())
                        .map(|file| StoreFileEntry::from_manifest(snapshot, &store.family, file))
                })
                .chain(increments.map(|file| StoreFileEntry::from_increment(file)))
                .collect(),
            Layout::Standalone {
                files_by_region, ..
            } => (files_by_region[region_index].iter())
                .map(StoreFileEntry::from_standalone)
                .collect(),
        }
    }
}

/// Returns each of `files` that has cells, with the range from its first row to its last.
fn read_row_ranges(
    files: Vec<StandaloneHFile>,
    options: &Options,
) -> Result<Vec<(RowRange, StandaloneHFile)>> {
    let is_remote = files.iter().any(|file| file.location.is_remote());
    let row_ranges = map_io(&files, is_remote, |file| {
        file.read_metadata(options).map(|metadata| metadata.rows)
    })?;
    let files = row_ranges.into_iter().zip(files);
    Ok(files
        .filter_map(|(rows, file)| Some((rows?, file)))
        .collect())
}
