//! Classifies the store files of two scans as changed or unchanged, from their metadata.

use std::sync::Arc;

use super::expiry_window::ExpiryWindow;
use crate::open_hfile::OpenHFile;
use crate::region::{OpenRegion, find_family_index};
use crate::scan_context::ScanContext;
use crate::store_file::OpenStoreFile;
use crate::{Family, RowRange};

/// The store files of a row range that lies within one region of each scan.
#[derive(Default)]
pub(super) struct StoreFileDiff {
    /// The files in which any row can differ.
    pub changed: Vec<FileRows>,
    /// The files that both scans read with the same settings and precedence.
    pub unchanged: Vec<FileRows>,
    /// The files of `unchanged` in which cells can have expired.
    pub expiring: Vec<(FileRows, ExpiryWindow)>,
}

/// A file, and the part of the compared row range between the file's first and last rows.
#[derive(Clone)]
pub(super) struct FileRows {
    pub file: Arc<OpenHFile>,
    pub rows: RowRange,
}

impl StoreFileDiff {
    /// Compares `rows` in a region of the `base` scan and in a region of the `current` scan.
    pub fn new(
        base: (&ScanContext, &OpenRegion),
        current: (&ScanContext, &OpenRegion),
        rows: &RowRange,
    ) -> Self {
        let scans = [base, current];
        let families = scans.iter().flat_map(|(context, _)| &context.families);
        let mut family_names: Vec<_> = families.map(|family| &family.settings.name).collect();
        family_names.sort();
        family_names.dedup();
        let [base_as_of, current_as_of] = scans.map(|(context, _)| context.selection.as_of);
        let mut diff = Self::default();
        for family_name in family_names {
            let [base, current] =
                scans.map(|(context, region)| Store::new(context, region, family_name, rows));
            let (common, added) = current.partition_files(&base);
            let (common_in_base_order, removed) = base.partition_files(&current);
            // If the order of the common files changes, equal keys can have a different winner.
            let has_same_rules = base.visibility_settings() == current.visibility_settings()
                && common == common_in_base_order;
            let to_file_rows = |file: &ComparedFile<'_>| file.file_rows.clone();
            (diff.changed).extend(added.into_iter().chain(removed).map(to_file_rows));
            let common = common.into_iter().map(to_file_rows);
            let Some(family) = current.family.filter(|_| has_same_rules) else {
                diff.changed.extend(common);
                continue;
            };
            let window = ExpiryWindow::new(family, base_as_of..current_as_of);
            for file_rows in common {
                if window.may_expire_in_file(&file_rows.file) {
                    diff.expiring.push((file_rows.clone(), window.clone()));
                }
                diff.unchanged.push(file_rows);
            }
        }
        diff
    }
}

/// The files of one family in one scan that overlap the compared rows, by ascending precedence.
struct Store<'a> {
    /// `None` if the scan does not have the family.
    family: Option<&'a Family>,
    files: Vec<ComparedFile<'a>>,
}

struct ComparedFile<'a> {
    store_file: &'a OpenStoreFile,
    file_rows: FileRows,
}

/// Two files are equal if they yield the same cells with the same sequence ids.
impl PartialEq for ComparedFile<'_> {
    fn eq(&self, other: &Self) -> bool {
        let (left, right) = (self.store_file, other.store_file);
        left.target_path.is_some()
            && left.target_path == right.target_path
            && left.file.size == right.file.size
            && left.sequence_id_override == right.sequence_id_override
            && self.file_rows.rows == other.file_rows.rows
    }
}

impl<'a> Store<'a> {
    fn new(
        context: &'a ScanContext,
        region: &'a OpenRegion,
        family_name: &str,
        rows: &RowRange,
    ) -> Self {
        let family_index = find_family_index(&context.families, family_name);
        let clip_file = |store_file: &'a OpenStoreFile| {
            let (file, rows) = (store_file.file.clone(), store_file.rows.intersect(rows)?);
            let rows = match file.rows() {
                Some(file_rows) => file_rows.intersect(&rows)?,
                None if file.hfile.trailer().entry_count == 0 => return None,
                // The file has cells, but does not record its last key.
                None => rows,
            };
            Some(ComparedFile {
                store_file,
                file_rows: FileRows { file, rows },
            })
        };
        Self {
            family: family_index.map(|index| &context.families[index].settings),
            files: (region.files.iter())
                .filter(|store_file| Some(store_file.family_index) == family_index)
                .filter_map(clip_file)
                .collect(),
        }
    }

    /// The family settings that determine which cells are visible.
    fn visibility_settings(&self) -> Option<impl Eq> {
        self.family.map(|family| {
            (
                family.versions,
                family.min_versions,
                family.ttl_seconds,
                family.keep_deleted_cells.is_enabled(),
                family.new_version_behavior,
            )
        })
    }

    /// Returns the files that `other` also has, and the files that it does not have.
    fn partition_files(&self, other: &Self) -> (Vec<&ComparedFile<'a>>, Vec<&ComparedFile<'a>>) {
        (self.files.iter()).partition(|file| other.files.contains(file))
    }
}
