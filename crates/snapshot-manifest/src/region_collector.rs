//! Validates the regions that a manifest lists and selects the regions to read.

use hb2bt_storage::Location;

use crate::catalog::MAX_METADATA_BYTES;
use crate::error::Result;
use crate::locator::Locator;
use crate::parse_error::{ParseError, bail_parse};
use crate::store_file::StoreFileResolver;
use crate::table_name::MOB_START_KEY;
use crate::{Region, Store, TableName, TableSchema, coverage, proto, reference};

/// An unvalidated store from a manifest of either version.
pub(crate) struct ListedStore {
    pub family: String,
    pub files: Vec<proto::StoreFile>,
}

/// The validated contents of a manifest of either version.
pub(crate) struct ManifestContents {
    pub schema: TableSchema,
    pub regions: Vec<Region>,
    pub mob_stores: Vec<Store>,
}

/// Accumulates the regions of a manifest.
pub(crate) struct RegionCollector<'a> {
    /// The manifest file or directory, for error messages.
    manifest: &'a Location,
    locator: &'a Locator,
    contents: ManifestContents,
    /// Regions that are marked as split but not as offline. HBase's own readers disagree about
    /// whether to read them.
    online_split_parents: Vec<Region>,
}

impl<'a> RegionCollector<'a> {
    pub fn new(schema: TableSchema, manifest: &'a Location, locator: &'a Locator) -> Self {
        let contents = ManifestContents {
            schema,
            regions: Vec::new(),
            mob_stores: Vec::new(),
        };
        Self {
            manifest,
            locator,
            contents,
            online_split_parents: Vec::new(),
        }
    }

    pub fn add_region(
        &mut self,
        info: proto::RegionInfo,
        families: Vec<ListedStore>,
    ) -> Result<()> {
        // A replica shares the files of its primary, and the daughters of a split parent contain
        // its cells.
        if info.replica > 0 || (info.split && info.offline) {
            return Ok(());
        }
        let encoded_name = self
            .compute_encoded_name(&info)
            .map_err(|error| error.in_file(self.manifest))?;
        let stores = self.resolve_stores(&encoded_name, &info, families)?;
        if info.id == 0 && info.start == MOB_START_KEY {
            self.contents.mob_stores.extend(stores);
            return Ok(());
        }
        let regions = if info.split {
            &mut self.online_split_parents
        } else {
            &mut self.contents.regions
        };
        regions.push(Region {
            start: info.start,
            end: info.end,
            encoded_name,
            stores,
        });
        Ok(())
    }

    pub fn finish(mut self) -> Result<ManifestContents> {
        coverage::sort_and_validate(&mut self.contents.regions, self.online_split_parents)
            .map_err(|error| error.in_file(self.manifest))?;
        Ok(self.contents)
    }

    pub fn compute_encoded_name(&self, info: &proto::RegionInfo) -> Result<String, ParseError> {
        let table = TableName::from_proto(info.table.as_ref())?;
        let expected = &self.contents.schema.table;
        if table != *expected {
            bail_parse!("a region belongs to table {table}, expected {expected}");
        }
        Ok(table.compute_encoded_region_name(&info.start, info.id))
    }

    fn resolve_stores(
        &self,
        encoded_name: &str,
        info: &proto::RegionInfo,
        mut families: Vec<ListedStore>,
    ) -> Result<Vec<Store>> {
        let schema = &self.contents.schema;
        let store_error = |message: &dyn std::fmt::Display, family: &str| {
            ParseError(format!(
                "region {encoded_name}, family {family:?}: {message}"
            ))
            .in_file(self.manifest)
        };
        families.retain(|store| !store.files.is_empty());
        families.sort_by(|a, b| a.family.cmp(&b.family));
        let mut stores: Vec<Store> = Vec::with_capacity(families.len());
        for ListedStore {
            family,
            files: listed_files,
        } in families
        {
            if schema
                .families
                .binary_search_by(|candidate| candidate.name.cmp(&family))
                .is_err()
            {
                return Err(store_error(
                    &"the family has files, but is not in the schema",
                    &family,
                ));
            }
            if stores.last().is_some_and(|store| store.family == family) {
                return Err(store_error(&"the family is listed twice", &family));
            }
            let resolver = StoreFileResolver::new(&schema.table, encoded_name, &family);
            let mut files = Vec::with_capacity(listed_files.len());
            for mut file in listed_files {
                if let Some(path) = resolver.find_reference_path(&file) {
                    let location = self.locator.find_file(&path, None)?.location;
                    let parsed = reference::parse_reference_file(
                        &location.read_verified(MAX_METADATA_BYTES)?,
                    );
                    file.reference = Some(parsed.map_err(|error| error.in_file(&location))?);
                }
                let file = resolver
                    .resolve(file)
                    .map_err(|error| store_error(&error, &family))?;
                if let Some(reference) = &file.reference
                    && !reference.overlaps(&info.start, &info.end)
                {
                    let message = format!(
                        "reference {:?} is corrupt: it selects no rows of the region",
                        file.name
                    );
                    return Err(store_error(&message, &family));
                }
                files.push(file);
            }
            stores.push(Store { family, files });
        }
        Ok(stores)
    }
}
