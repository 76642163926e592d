//! HBase's rules for which store files a scan reads, and which file wins if two have the same key.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use hfile_parse::FileInfo;
use snapshot_manifest::{SplitReference, StoreFile};

use crate::open_hfile::OpenHFile;
use crate::table::StoreFileEntry;
use crate::{Family, RowRange, Selection, TableSchema};

/// An open HFile, with the properties that it has in one store.
pub(crate) struct OpenStoreFile {
    pub file: Arc<OpenHFile>,
    /// The path of the HFile after resolving links and references, which is the same in every
    /// snapshot. `None` for a standalone HFile.
    pub target_path: Option<String>,
    /// The index of the file's family among the selected families.
    pub family_index: usize,
    /// The name of the store's family, which the file's cells need not have.
    pub family_name: Arc<str>,
    /// The rows that the store reads from the file.
    pub rows: RowRange,
    /// For a bulk-loaded file, the sequence id that replaces the stored id of every cell.
    pub sequence_id_override: Option<i64>,
    /// The sequence id of the file itself.
    sequence_id: i64,
    name: String,
}

impl OpenStoreFile {
    pub fn new(
        file: OpenHFile,
        entry: &StoreFileEntry<'_>,
        family_index: usize,
        rows: RowRange,
    ) -> Self {
        let is_top_half = matches!(entry.split_reference, Some(SplitReference::Top(_)));
        let (sequence_id, sequence_id_override) = match entry.assigned_sequence_id {
            Some(id) => (id, Some(id)),
            None => compute_sequence_ids(entry.name, is_top_half, file.hfile.info()),
        };
        Self {
            file: Arc::new(file),
            target_path: entry.manifest_entry.map(StoreFile::target_path),
            family_index,
            family_name: entry.family.into(),
            rows,
            sequence_id_override,
            sequence_id,
            name: entry.name.to_owned(),
        }
    }

    pub fn file_info(&self) -> &FileInfo {
        self.file.hfile.info()
    }
}

/// Returns the sequence id that HBase assigns to a file, and the id, if any, that HBase assigns to
/// all of the file's cells.
fn compute_sequence_ids(file_name: &str, is_top_half: bool, info: &FileInfo) -> (i64, Option<i64>) {
    let name_suffix = file_name.split_once("_SeqId_").map(|(_, suffix)| suffix);
    let id_in_name = name_suffix.and_then(|suffix| suffix.split('_').next()?.parse::<i64>().ok());
    let recorded_id = id_in_name.or(info.get_i64("MAX_SEQ_ID_KEY"));
    let file_id = recorded_id.map_or(-1, |id| id.saturating_add(is_top_half.into()));
    let is_bulk_loaded = name_suffix.is_some() || info.get("BULKLOAD_TIMESTAMP").is_some();
    match (is_bulk_loaded, info.get_bool("SKIP_RESET_SEQ_ID")) {
        (true, true) => (file_id.saturating_add(1), None),
        (true, false) => (file_id, Some(file_id)),
        (false, _) => (file_id, None),
    }
}

/// Removes the files of `store` that an HBase scan of `selection` would not read.
pub(crate) fn remove_skipped_files(
    store: &mut Vec<OpenStoreFile>,
    family: &Family,
    schema: &TableSchema,
    selection: &Selection,
) {
    let compacted_names: HashSet<_> = (store.iter())
        .flat_map(|file| file.file_info().compacted_files())
        .collect();
    // This setting can be cluster-wide, which no snapshot records. A historical file implies that it
    // was enabled, so it counts as enabled unless the table disables it.
    let setting = schema.get_setting(&family.name, "hbase.enable.historical.compaction.files");
    let skips_historical = selection.end_time.is_none()
        && !setting.is_some_and(|value| value.eq_ignore_ascii_case(b"false"));
    let max_timestamp = *selection.time_range().end();
    store.retain(|file| {
        let info = file.file_info();
        // HBase skips a file whose timestamps are all after the time range. That affects the result
        // only under NEW_VERSION_BEHAVIOR. Otherwise the file is read, so that its cells are counted.
        let is_after_time_range = family.new_version_behavior
            && (info.time_range()).is_some_and(|(min_timestamp, _)| min_timestamp > max_timestamp);
        !(compacted_names.contains(file.name.as_bytes())
            || is_after_time_range
            || skips_historical && info.get_bool("HISTORICAL"))
    });
}

/// Sorts `store` by ascending precedence: the later file wins if keys and sequence ids are equal.
pub(crate) fn sort_by_precedence(store: &mut [OpenStoreFile]) {
    store.sort_by_cached_key(|store_file| {
        let bulk_load_time = store_file.file_info().get_i64("BULKLOAD_TIMESTAMP");
        (
            store_file.sequence_id,
            Reverse(store_file.file.size),
            bulk_load_time.unwrap_or(i64::MAX),
            store_file.name.clone(),
        )
    });
}
