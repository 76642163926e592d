//! The description of a table, and the factory of its sources.

use std::sync::Arc;
use std::time::Duration;

use hb2bt_storage::Location;
use snapshot_manifest::{TableName, TableSchema};

use crate::{
    ChangeSource, Error, Job, Result, RowRange, Selection, Source, SourceFingerprint, bail,
};

/// A table of any kind. Jobs ask a provider for its metadata and capabilities, never for its type.
pub trait TableProvider: Send + Sync {
    /// The facts that are known without reading cells.
    fn metadata(&self) -> &TableMetadata;

    /// Lists the names of all families. A provider without a schema may read all of its data.
    ///
    /// The default lists the families of [`TableMetadata::schema`].
    fn list_families(&self, _job: &Job) -> Result<Vec<String>> {
        let families = self.metadata().schema.iter().flat_map(|it| &it.families);
        Ok(families.map(|family| family.name.clone()).collect())
    }

    /// Creates a source of the selected cells. Cancelling `job` interrupts the source's I/O.
    fn create_source(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>>;

    /// Creates the changes from the table `base` under `base_selection` to this table under
    /// `selection`. Both tables must have [`Capabilities::supports_diff`].
    fn create_change_source(
        &self,
        base: &TableMetadata,
        _base_selection: &Selection,
        _selection: &Selection,
    ) -> Result<Arc<dyn ChangeSource>> {
        let label = &self.metadata().label;
        bail!(
            InvalidArgument,
            "{label} cannot be compared with {} file by file",
            base.label
        )
    }

    /// Lists notes for the report on how the table is read. Call it after `create_source`.
    fn list_notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns the retention policy of `family` (its source name), if the policy is not the one
    /// that the family's HBase settings imply. Call it after `create_source`.
    fn get_retention_policy(&self, _family: &str) -> Option<RetentionPolicy> {
        None
    }

    /// Reads the metadata of each data file that overlaps `rows`. The default lists no files.
    fn list_files(&self, _rows: &RowRange, _job: &Job) -> Result<FileInventory> {
        Ok(FileInventory::default())
    }

    /// Whether writing to `output` would modify this table's files.
    fn contains_location(&self, output: &Location) -> Result<bool> {
        let location = self.metadata().location.as_ref();
        Ok(location.map_or(Ok(false), |location| location.contains(output))?)
    }
}

/// The facts about a table that are known without reading its cells.
#[derive(Clone, Debug, Default)]
pub struct TableMetadata {
    /// The table's name in messages and reports, such as a snapshot name or a location.
    pub label: String,
    /// The kind of source, such as `snapshot`. It is for display only.
    pub kind: &'static str,
    /// The HBase table that the cells belong to, if the source records it.
    pub table: Option<TableName>,
    /// The creation time in epoch milliseconds, if the source records it.
    pub created: Option<i64>,
    /// The identity of the cells.
    pub fingerprint: SourceFingerprint,
    /// The location of the source's files, which no job writes to.
    pub location: Option<Location>,
    /// HBase's schema, if the source has one.
    pub schema: Option<TableSchema>,
    /// The row range of each HBase region, if the source records them.
    pub regions: Option<Arc<[RowRange]>>,
    /// Set if the cells can differ from those that HBase's clients see.
    pub warning: Option<ConsistencyWarning>,
    /// The fingerprints of the jobs that rejected these cells, if the source is their rejects files.
    pub producer_jobs: Vec<String>,
    /// The properties that jobs adapt to.
    pub capabilities: Capabilities,
}

impl TableMetadata {
    /// Returns a note that names the table's coprocessors, if it has any.
    pub fn describe_coprocessors(&self) -> Option<String> {
        let classes = self.schema.as_ref()?.coprocessors();
        (!classes.is_empty()).then(|| {
            format!(
                "{} has the coprocessors {classes:?}. Bigtable runs none, and cells are copied as stored, \
                 regardless of what the coprocessors returned to clients",
                self.label
            )
        })
    }

    /// Fails if the table [skips damage](Capabilities::skips_damaged). `job` names a job that would
    /// take the skipped cells as deleted, such as `a catch-up`.
    pub fn check_no_skipping(&self, job: &str) -> Result<()> {
        if self.capabilities.skips_damaged {
            bail!(
                InvalidArgument,
                "{job} needs every cell of {}, because a skipped cell cannot be distinguished from a \
                 deleted one; omit --skip-damaged, and copy any damaged file again",
                self.label
            );
        }
        Ok(())
    }
}

/// The properties of a table that change how a job runs. All are false by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// Reads wait on a network, so more threads than cores help.
    pub is_remote: bool,
    /// The cells and partitions can change between runs, so the table cannot be sharded.
    pub is_mutable: bool,
    /// The table holds only cells that an earlier import rejected, so its destination has other rows.
    pub is_supplement: bool,
    /// Some cells were rejected because they would not be older than a version with a mapped timestamp.
    pub has_timestamp_collisions: bool,
    /// The cells take [`Selection::as_of`] as their timestamp.
    pub uses_as_of_timestamp: bool,
    /// [`TableProvider::create_change_source`] works with this table on either side.
    pub supports_diff: bool,
    /// Streams leave out the rows of damaged blocks, so a cell's absence does not prove that the
    /// table lacks it. A job that compares or deletes must refuse such a table.
    pub skips_damaged: bool,
}

/// The reason that a source can differ from the table that HBase's clients see.
#[derive(Clone, Debug)]
pub struct ConsistencyWarning {
    /// The cause and its effect.
    pub message: String,
    /// How to proceed. `None` if the user has accepted the risk.
    pub hint: Option<&'static str>,
}

/// The cells that a family may discard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RetentionPolicy {
    /// Discards nothing.
    KeepAll,
    /// Discards all but this many of a column's newest versions.
    MaxVersions(u32),
    /// Discards cells older than this.
    MaxAge(Duration),
    /// Discards a cell that any of the policies discards.
    Union(Vec<Self>),
    /// Discards a cell that all of the policies discard.
    Intersection(Vec<Self>),
}

/// The data files of a table, each listed once.
#[derive(Debug, Default)]
pub struct FileInventory {
    /// The readable files.
    pub files: Vec<FileStats>,
    /// The source name of the family, and the error, for each unreadable file.
    pub errors: Vec<(String, Error)>,
}

/// The metadata of one data file.
#[derive(Clone, Debug)]
pub struct FileStats {
    /// The source name of the file's family.
    pub family: String,
    /// The stored size.
    pub bytes: u64,
    /// The size before compression.
    pub uncompressed_bytes: u64,
    /// The number of stored cells, including delete markers.
    pub cell_count: u64,
    /// The maximum timestamp, if the file records it.
    pub max_timestamp: Option<i64>,
    /// Whether the file has checksums.
    pub has_checksums: bool,
    /// Whether any cell has tags.
    pub has_tags: bool,
}
