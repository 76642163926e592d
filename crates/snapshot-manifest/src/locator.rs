//! Locates a file in the directories among which HBase moves files.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hb2bt_storage::Location;

use crate::TableName;
use crate::error::{Error, Result};
use crate::path_segment::is_path_segment;
use crate::table_name::MOB_START_KEY;

/// The directories to search, in the order in which a live cluster moves files, so that a search
/// cannot miss a file that is moved concurrently.
const SEARCH_PREFIXES: [&str; 4] = ["", "mobdir/", ".tmp/", "archive/"];

/// The current location and size of a file.
#[derive(Debug, Clone)]
pub struct LocatedFile {
    /// Location of the file.
    pub location: Location,
    /// Size of the file in bytes.
    pub size: u64,
}

/// Searches the HBase root or export directory `root` for the MOB file that a cell references.
///
/// [`Snapshot::locate_mob`](crate::Snapshot::locate_mob) also validates the file size against the
/// manifest.
pub fn find_mob_file(
    root: &Location,
    table: &TableName,
    family: &str,
    file_name: &str,
) -> Result<Option<LocatedFile>> {
    match Locator::new(root.clone()).find_file(&build_mob_path(table, family, file_name)?, None) {
        Err(Error::MissingFile { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Returns the relative path of a MOB file, starting with `data/`.
pub(crate) fn build_mob_path(table: &TableName, family: &str, file_name: &str) -> Result<String> {
    if !is_path_segment(family) || !is_path_segment(file_name) {
        return Err(Error::InvalidMobFileName {
            name: format!("{family}/{file_name}"),
        });
    }
    let region = table.compute_encoded_region_name(MOB_START_KEY, 0);
    Ok(format!(
        "{}/{file_name}",
        table.build_store_path(&region, family)
    ))
}

#[derive(Debug)]
pub(crate) struct Locator {
    pub root: Location,
    /// Index in `SEARCH_PREFIXES` of the last match, which is tried first. The initial value
    /// selects `archive/`, where an export has all its files.
    last_prefix_index: AtomicUsize,
}

impl Locator {
    pub fn new(root: Location) -> Self {
        let last_prefix_index = AtomicUsize::new(SEARCH_PREFIXES.len() - 1);
        Self {
            root,
            last_prefix_index,
        }
    }

    /// Locates `path`, which starts with `data/`. A candidate whose size differs from
    /// `expected_size` is skipped, and is reported if no other candidate matches.
    pub fn find_file(&self, path: &str, expected_size: Option<u64>) -> Result<LocatedFile> {
        let mut size_mismatch = None;
        let cached_index =
            Some(self.last_prefix_index.load(Relaxed)).filter(|&cached_index| cached_index != 0);
        for prefix_index in cached_index.into_iter().chain(0..SEARCH_PREFIXES.len()) {
            let location = self
                .root
                .join(&format!("{}{path}", SEARCH_PREFIXES[prefix_index]));
            let Some(entry) = location.stat()?.filter(|entry| !entry.is_dir) else {
                continue;
            };
            if let Some(expected) = expected_size.filter(|&size| size != entry.size) {
                let (file, actual) = (location.to_string(), entry.size);
                size_mismatch = Some(Error::SizeMismatch {
                    file,
                    expected,
                    actual,
                });
                continue;
            }
            self.last_prefix_index.store(prefix_index, Relaxed);
            return Ok(LocatedFile {
                location,
                size: entry.size,
            });
        }
        Err(size_mismatch.unwrap_or_else(|| Error::MissingFile {
            root: self.root.to_string(),
            path: path.to_owned(),
        }))
    }
}
