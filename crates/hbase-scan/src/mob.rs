//! Resolves MOB references: cells whose large values HBase stores in separate MOB files.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use hb2bt_core::merge::BlockCursor;
use hfile_parse::Key;

use crate::block_stream::{FileSection, HFileBlockStream};
use crate::file_reader::FileResolver;
use crate::open_hfile::OpenHFile;
use crate::region::OpenRegion;
use crate::{
    Cell, CellBlock, Error, MemoryConsumer, RowRange, SelectedFamily, Snapshot, Table, TableName,
    Tag,
};

/// The file info key under which a store file lists its MOB files, since HBase 2.5. The value has
/// the form `table/file,file//table/file`.
pub(crate) const MOB_FILE_REFS: &str = "MOB_FILE_REFS";
/// The memory limit for one stream's open MOB files, excluding the file that was used last.
const MAX_OPEN_FILE_BYTES: usize = 16 << 20;
const READ_AHEAD_BYTES: usize = 1 << 20;

/// The identity of a MOB file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct MobFileId {
    table: TableName,
    family: String,
    name: String,
}

impl MobFileId {
    pub fn create_resolver(&self, snapshot: &Arc<Snapshot>) -> FileResolver {
        let (snapshot, id) = (snapshot.clone(), self.clone());
        Arc::new(move || Ok(snapshot.locate_mob(&id.table, &id.family, &id.name)?))
    }
}

/// The content of a reference cell.
pub(crate) struct MobReference {
    pub file_id: MobFileId,
    value_length: usize,
}

impl MobReference {
    /// Parses the value and the table tag of `cell`. Returns `None` if either is malformed.
    pub fn parse(cell: &Cell<'_>, family: &str) -> Option<Self> {
        let (value_length, file_name) = cell.value.split_first_chunk()?;
        let table_name = str::from_utf8(cell.find_tag(Tag::MOB_TABLE)?).ok()?;
        Some(Self {
            file_id: MobFileId {
                table: table_name.parse().ok()?,
                family: family.to_owned(),
                name: str::from_utf8(file_name).ok()?.to_owned(),
            },
            value_length: u32::from_be_bytes(*value_length) as usize,
        })
    }
}

/// Lists the MOB files that the store files of `region` name under [`MOB_FILE_REFS`].
pub(crate) fn list_declared_mob_files(
    region: &OpenRegion,
    families: &[SelectedFamily],
    default_table: &TableName,
) -> HashSet<MobFileId> {
    let mut file_ids = HashSet::new();
    for store_file in &region.files {
        let family = &families[store_file.family_index].settings.name;
        let references = store_file.file_info().get(MOB_FILE_REFS);
        let references = String::from_utf8_lossy(references.unwrap_or_default());
        for (table, names) in references.split("//").filter_map(|it| it.split_once('/')) {
            let table: TableName = table.parse().unwrap_or_else(|_| default_table.clone());
            file_ids.extend(names.split(',').map(|name| MobFileId {
                table: table.clone(),
                family: family.clone(),
                name: name.to_owned(),
            }));
        }
    }
    file_ids
}

/// Resolves the MOB references of one stream. The references arrive in key order, so each MOB file
/// is read sequentially.
pub(crate) struct MobReader<'a> {
    table: &'a Table,
    stop_row: Vec<u8>,
    memory: MemoryConsumer,
    /// The open MOB files, from the least to the most recently used.
    open_files: Vec<(MobFileId, BlockCursor<HFileBlockStream>)>,
    /// The cell that was resolved last.
    resolved_block: CellBlock,
    tag_buffer: Vec<u8>,
}

impl<'a> MobReader<'a> {
    pub fn new(table: &'a Table, rows: &RowRange, memory: &MemoryConsumer) -> Self {
        Self {
            table,
            stop_row: rows.stop.clone(),
            memory: memory.clone(),
            open_files: Vec::new(),
            resolved_block: CellBlock::default(),
            tag_buffer: Vec::new(),
        }
    }

    /// Returns a block of one cell: `cell`, which was read from `store_file`, with the referenced
    /// value and without its MOB tags.
    ///
    /// HBase returns whichever cell its seek finds. Here the key and the value length must match.
    pub fn resolve_reference(
        &mut self,
        cell: &Cell<'_>,
        family: &str,
        store_file: &OpenHFile,
    ) -> hb2bt_core::Result<&CellBlock> {
        let create_error = |reason: &str| Error::Mob {
            file: store_file.location.clone(),
            cell: cell.key().to_string(),
            reason: reason.to_owned(),
        };
        let snapshot = self.table.snapshot().ok_or_else(|| {
            create_error(
                "MOB files can only be located through a snapshot; \
                 take a snapshot of the table and read that",
            )
        })?;
        let MobReference {
            file_id,
            value_length,
        } = MobReference::parse(cell, family)
            .ok_or_else(|| create_error("the MOB reference is malformed"))?;
        let create_not_found_error = || {
            create_error(&format!(
                "MOB file {:?} has no cell with this key and a value of {value_length} bytes",
                file_id.name
            ))
        };

        let open_index = self.open_files.iter().rposition(|(id, _)| *id == file_id);
        let mut open_cursor = open_index.map(|index| self.open_files.remove(index).1);
        if let Some(cursor) = &mut open_cursor {
            match seek_to_key(cursor, cell.key()) {
                // The damaged block may precede the cell, so that a lookup in the index avoids it.
                Err(error) if Error::downcast(&error).is_some_and(Error::is_damage) => {
                    open_cursor = None
                }
                result => drop(result?),
            }
        }
        let mut cursor = match open_cursor {
            Some(cursor) => cursor,
            None => {
                let file = OpenHFile::open(file_id.create_resolver(snapshot), &self.table.options)?;
                let rows = RowRange::new(cell.row, &*self.stop_row);
                let section = FileSection::find(&Arc::new(file), &rows)?
                    .ok_or_else(create_not_found_error)?;
                let blocks = HFileBlockStream::open(section, READ_AHEAD_BYTES, &self.memory)?;
                BlockCursor::new(blocks, rows)
            }
        };
        if !seek_to_key(&mut cursor, cell.key())? || cursor.cell().value.len() != value_length {
            return Err(create_not_found_error().into());
        }

        self.tag_buffer.clear();
        cell.iter_tags()
            .filter(|tag| !matches!(tag.code, Tag::MOB_REFERENCE | Tag::MOB_TABLE))
            .for_each(|tag| tag.write_to(&mut self.tag_buffer));
        let resolved_cell = Cell {
            value: cursor.cell().value,
            tags: &self.tag_buffer,
            ..*cell
        };
        self.resolved_block.clear();
        (self.resolved_block.push(&resolved_cell)).ok_or_else(create_not_found_error)?;

        self.evict_files();
        self.open_files.push((file_id, cursor));
        Ok(&self.resolved_block)
    }

    /// Closes the least recently used files until the rest fit in [`MAX_OPEN_FILE_BYTES`].
    fn evict_files(&mut self) {
        let streams = self.open_files.iter().map(|(_, cursor)| cursor.stream());
        let mut memory_bytes: usize = streams.map(HFileBlockStream::memory_bytes).sum();
        while memory_bytes > MAX_OPEN_FILE_BYTES {
            let (_, cursor) = self.open_files.remove(0);
            memory_bytes -= cursor.stream().memory_bytes();
        }
    }
}

/// Advances `cursor` to the first cell at or after `key`, ignoring family names. Returns whether
/// that cell has `key`.
fn seek_to_key(
    cursor: &mut BlockCursor<HFileBlockStream>,
    key: Key<'_>,
) -> hb2bt_core::Result<bool> {
    while cursor.refill()? {
        let cell_key = Key {
            family: key.family,
            ..cursor.cell().key()
        };
        match cell_key.cmp(&key) {
            Ordering::Less => cursor.advance(),
            order => return Ok(order.is_eq()),
        }
    }
    Ok(false)
}
