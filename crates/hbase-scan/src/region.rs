//! Opens the store files of one region, and merges their cells.

use std::sync::Arc;

use hb2bt_core::map_io;
use hb2bt_core::merge::{BlockCursor, Merge, MergeInput};
use hfile_parse::CellHeader;

use crate::block_stream::{FileSection, HFileBlockStream};
use crate::open_hfile::OpenHFile;
use crate::store_file::{OpenStoreFile, remove_skipped_files, sort_by_precedence};
use crate::table::StoreFileEntry;
use crate::{
    BlockStream, CellBlock, Error, MemoryConsumer, Result, RowRange, SelectedFamily, Selection,
    Table,
};

/// A region with more files than this caches no index blocks, which bounds its memory.
const MAX_FILES_WITH_INDEX_CACHE: usize = 16;

/// The open store files of a region's selected families.
pub(crate) struct OpenRegion {
    /// The files by family index, then by ascending precedence.
    pub files: Vec<OpenStoreFile>,
    /// The family index and the rows of each file whose metadata is damaged. It is empty unless the
    /// scan skips damage.
    pub unreadable_files: Vec<(usize, RowRange)>,
    /// The size of the files' metadata.
    pub memory_bytes: usize,
}

impl OpenRegion {
    pub fn open(
        table: &Table,
        region_index: usize,
        families: &[SelectedFamily],
        selection: &Selection,
    ) -> Result<Self> {
        let entries = table.list_store_files(region_index);
        let is_local_index_reference = |entry: &&StoreFileEntry<'_>| {
            entry.split_reference.is_some()
                && table.schema().is_local_index(entry.family)
                && find_family_index(families, entry.family).is_some()
        };
        if let Some(entry) = entries.iter().find(is_local_index_reference) {
            return Err(Error::LocalIndexReference {
                table: table.schema().table.clone(),
                family: entry.family.to_owned(),
            });
        }
        let selected_entries: Vec<_> = (entries.into_iter())
            .filter_map(|entry| {
                let family_index = find_family_index(families, entry.family)?;
                let rows = entry.clip_region(&table.regions()[region_index])?;
                Some((entry, family_index, rows))
            })
            .collect();
        let files = map_io(
            &selected_entries,
            table.is_remote(),
            |(entry, family_index, rows)| -> Result<_> {
                let mut file = match OpenHFile::open(entry.resolver.clone(), &table.options) {
                    Err(error) if table.policy.skip_damaged && error.is_damage() => {
                        return Ok(None);
                    }
                    result => result?,
                };
                if selected_entries.len() <= MAX_FILES_WITH_INDEX_CACHE {
                    file.enable_index_cache();
                }
                Ok(Some(OpenStoreFile::new(
                    file,
                    entry,
                    *family_index,
                    rows.clone(),
                )))
            },
        )?;

        let mut stores: Vec<Vec<OpenStoreFile>> = families.iter().map(|_| Vec::new()).collect();
        let mut unreadable_files = Vec::new();
        for (file, (_, family_index, rows)) in files.into_iter().zip(selected_entries) {
            match file {
                Some(file) => stores[family_index].push(file),
                None => unreadable_files.push((family_index, rows)),
            }
        }
        for (store, family) in stores.iter_mut().zip(families) {
            remove_skipped_files(store, &family.settings, table.schema(), selection);
            sort_by_precedence(store);
        }
        let files: Vec<_> = stores.into_iter().flatten().collect();
        Ok(Self {
            memory_bytes: files.iter().map(|it| it.file.memory_bytes()).sum(),
            files,
            unreadable_files,
        })
    }

    /// Whether any file is read over a network.
    pub fn is_remote(&self) -> bool {
        self.files.iter().any(|it| it.file.location.is_remote())
    }

    /// Opens a merge of the stored cells in `rows`, whose buffers are reserved through `memory`. It
    /// reads the families whose indexes satisfy `includes_family`.
    pub fn open_merge(
        &self,
        rows: &RowRange,
        includes_family: impl Fn(usize) -> bool + Sync,
        memory: &MemoryConsumer,
    ) -> hb2bt_core::Result<Merge<StoreFileInput>> {
        let sections = map_io(&self.files, self.is_remote(), |store_file| -> Result<_> {
            let Some(rows) = store_file
                .rows
                .intersect(rows)
                .filter(|_| includes_family(store_file.family_index))
            else {
                return Ok(None);
            };
            Ok(FileSection::find(&store_file.file, &rows)?.map(|section| (section, rows)))
        })?;
        // The merge consumes each file at a rate proportional to the size of its section, so the
        // read-ahead is divided in the same proportion.
        let total_bytes: u64 = sections.iter().flatten().map(|(it, _)| it.bytes()).sum();
        let total_read_ahead = (memory.quota_bytes() / 4 * 3) as f64;
        let mut cursors = Vec::new();
        for (store_file, section) in self.files.iter().zip(sections) {
            let Some((section, rows)) = section else {
                continue;
            };
            let read_ahead_bytes = total_read_ahead * section.bytes() as f64 / total_bytes as f64;
            let input = StoreFileInput {
                blocks: HFileBlockStream::open(section, read_ahead_bytes as usize, memory)?,
                family_index: store_file.family_index,
                sequence_id_override: store_file.sequence_id_override,
                family_name: store_file.family_name.clone(),
                has_foreign_cells: false,
            };
            cursors.push(BlockCursor::new(input, rows));
        }
        Merge::from_cursors(cursors)
    }
}

/// Returns the index in `families` of the family whose name in the source is `source_name`.
pub(crate) fn find_family_index(families: &[SelectedFamily], source_name: &str) -> Option<usize> {
    (families.iter()).position(|family| family.settings.name == source_name)
}

/// One store file as an input of a region's merge.
pub(crate) struct StoreFileInput {
    pub blocks: HFileBlockStream,
    pub family_index: usize,
    sequence_id_override: Option<i64>,
    family_name: Arc<str>,
    /// Whether any cell of the current block names another family than `family_name`.
    pub has_foreign_cells: bool,
}

impl BlockStream for StoreFileInput {
    #[inline]
    fn next_block(&mut self, block: &mut CellBlock) -> hb2bt_core::Result<bool> {
        let has_block = self.blocks.next_block(block)?;
        self.has_foreign_cells = block.has_multiple_families()
            || (block.cells().next())
                .is_some_and(|cell| cell.family != self.family_name.as_bytes());
        Ok(has_block)
    }
}

impl MergeInput for StoreFileInput {
    #[inline(always)]
    fn family_index(&self) -> Option<usize> {
        Some(self.family_index)
    }

    #[inline(always)]
    fn get_sequence_id(&self, header: &CellHeader) -> i64 {
        self.sequence_id_override.unwrap_or(header.sequence_id)
    }
}
