//! Opens a snapshot and locates its files.

use hb2bt_storage::Location;

use crate::error::{Error, Result};
use crate::locator::{LocatedFile, Locator, build_mob_path};
use crate::parse_error::ParseError;
use crate::{Region, Store, StoreFile, TableName, TableSchema};
use crate::{catalog, manifest_v1, manifest_v2, proto};

/// The snapshot type, which determines whether memstores were flushed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SnapshotKind {
    /// Each region was flushed first. A snapshot of a disabled table can also have this type.
    Flush,
    /// The table was disabled, so its memstores were empty.
    Disabled,
    /// No region was flushed, so the snapshot lacks the puts and deletes that were in memstores.
    SkipFlush,
}

/// The metadata of a snapshot, with methods that locate its files.
#[derive(Debug)]
pub struct Snapshot {
    /// The name of the snapshot's directory.
    pub name: String,
    /// The snapshot's source table.
    pub table: TableName,
    /// The snapshot type.
    pub kind: SnapshotKind,
    /// Creation time in milliseconds since the Unix epoch, if recorded.
    pub created_at_millis: Option<i64>,
    /// The manifest format version: 1 or 2.
    pub manifest_version: u8,
    /// The table's schema when the snapshot was taken.
    pub schema: TableSchema,
    /// The regions to read, in key order. Every possible row key belongs to exactly one region.
    ///
    /// Split parents, replicas and the dummy region for MOB files are excluded.
    pub regions: Vec<Region>,
    /// The stores of the MOB region. The files of each store are sorted by target name.
    mob_stores: Vec<Store>,
    locator: Locator,
}

impl Snapshot {
    /// Reads the snapshot `name` in an HBase root or export directory.
    ///
    /// This function accesses no HFile, and a valid manifest does not imply a complete export. Use
    /// [`Self::locate`] to verify that a file exists.
    pub fn open(root: &Location, name: &str) -> Result<Self> {
        let (directory, file, bytes) = catalog::read_snapshot_info(root, name)?;
        let add_file_context = |error: ParseError| error.in_file(&file);
        let unknown_value_error = |field_name: &str, value: i32| {
            add_file_context(ParseError(format!("unknown {field_name} {value}")))
        };

        let description: proto::SnapshotDescription =
            proto::decode(&*bytes).map_err(add_file_context)?;
        let table: TableName = description.table.parse().map_err(add_file_context)?;
        let kind = match description.kind {
            Some(0) => SnapshotKind::Disabled,
            Some(1) | None => SnapshotKind::Flush,
            Some(2) => SnapshotKind::SkipFlush,
            Some(other) => return Err(unknown_value_error("snapshot type", other)),
        };
        let locator = Locator::new(root.clone());
        let (manifest_version, mut contents) = match description.version {
            0 => (1, manifest_v1::read_manifest(&directory, &locator)?),
            2 => (2, manifest_v2::read_manifest(&directory, &locator)?),
            other => return Err(unknown_value_error("manifest version", other)),
        };
        if contents.schema.table != table {
            let manifest_table = &contents.schema.table;
            return Err(add_file_context(ParseError(format!(
                ".snapshotinfo specifies table {table}, but the manifest specifies table \
                 {manifest_table}"
            ))));
        }
        for store in &mut contents.mob_stores {
            store
                .files
                .sort_by(|a, b| a.target_name().cmp(b.target_name()));
            // For a MOB link, HBase may record the link's own size, 0, instead of its target's
            // size.
            for file in &mut store.files {
                file.size = file.size.filter(|&size| size > 0);
            }
        }
        Ok(Self {
            name: name.to_owned(),
            table,
            kind,
            created_at_millis: Some(description.creation_time).filter(|&time| time > 0),
            manifest_version,
            schema: contents.schema,
            regions: contents.regions,
            mob_stores: contents.mob_stores,
            locator,
        })
    }

    /// Returns the root directory that contains the snapshot.
    pub fn root(&self) -> &Location {
        &self.locator.root
    }

    /// Returns the store files of all regions. An HFile occurs once for each region that references
    /// it.
    pub fn files(&self) -> impl Iterator<Item = &StoreFile> {
        let stores = self.regions.iter().flat_map(|region| &region.stores);
        stores.flat_map(|store| &store.files)
    }

    /// Returns the MOB files that the manifest lists. They supply values to MOB references and are
    /// not scanned for rows.
    ///
    /// The list can include files whose cells are all deleted, and omits files that a cloned table
    /// inherited.
    pub fn mob_files(&self) -> impl Iterator<Item = &StoreFile> {
        self.mob_stores.iter().flat_map(|store| &store.files)
    }

    /// Locates the HFile of `file` and validates its size. In an export directory, this takes one
    /// `stat` call.
    ///
    /// A live cluster can move the HFile to its archive at any time, so call this method again if a
    /// read fails with "not found".
    pub fn locate(&self, file: &StoreFile) -> Result<LocatedFile> {
        self.locator.find_file(&file.target_path(), file.size)
    }

    /// Locates the MOB file that a cell references, and validates its size if the manifest lists
    /// it.
    ///
    /// `table` is the table name in the cell's tag, which differs from [`Self::table`] in a clone.
    pub fn locate_mob(
        &self,
        table: &TableName,
        family: &str,
        file_name: &str,
    ) -> Result<LocatedFile> {
        let path = build_mob_path(table, family, file_name)?;
        let listed_file = self
            .mob_stores
            .iter()
            .find(|store| store.family == family)
            .and_then(|store| {
                let index = store
                    .files
                    .binary_search_by(|file| file.target_name().cmp(file_name));
                Some(&store.files[index.ok()?]).filter(|file| file.target_path() == path)
            });
        let is_mob_disabled = (self.schema.find_family(family))
            .is_some_and(|family| !family.is_mob)
            && !self.mob_stores.iter().any(|store| store.family == family);
        match self
            .locator
            .find_file(&path, listed_file.and_then(|file| file.size))
        {
            Err(Error::MissingFile { root, path }) if listed_file.is_none() && is_mob_disabled => {
                let family = family.to_owned();
                Err(Error::MobDisabled { root, path, family })
            }
            Err(Error::MissingFile { root, path }) if listed_file.is_none() => {
                Err(Error::MissingMobFile {
                    root,
                    path,
                    table: table.clone(),
                })
            }
            result => result,
        }
    }
}
