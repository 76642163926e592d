//! Parses and searches the block index, a tree that maps keys to data blocks.
//!
//! The trailer gives the number of levels. With one level, the root's entries point to data blocks.
//! With more, they point to leaf blocks, or to intermediate blocks above the leaves.
//!
//! ```text
//! root -> [intermediate -> ...] -> [leaf] -> data block
//!
//! root block   per entry: u64 offset | u32 size | vlong key length | key
//!              then, with two or more levels, the location of the mid-key:
//!              u64 leaf offset | u32 leaf size | u32 entry index in that leaf
//!
//! other block  u32 entry count n | n + 1 u32 offsets into the entries |
//!              per entry: u64 offset | u32 size | key
//! ```
//!
//! The root's entry count is in the trailer. An entry's key is a separator: HBase shortens it, so
//! it is often not the key of a cell.

use std::ops::Range;
use std::sync::Arc;

use crate::byte_source::read_range;
use crate::field_reader::FieldReader;
use crate::{BlockKind, BlockReader, ByteSource, Error, Key, Result};

/// Size of the mid-key location that follows the entries of a multi-level index's root.
const MID_KEY_LOCATION_SIZE: usize = 16;

/// One node of the index.
#[derive(Clone, Debug)]
pub struct IndexBlock {
    offset: u64,
    levels_below: u32,
    payload: Vec<u8>,
    entries: Vec<RawEntry>,
}

/// A parsed index entry whose key is a range in the block's payload.
#[derive(Clone, Debug)]
struct RawEntry {
    offset: u64,
    size: u32,
    key: Range<u32>,
}

/// An index entry, which points to a data block or to an index block one level down.
#[derive(Clone, Copy, Debug)]
pub struct IndexEntry<'a> {
    /// A lower bound for the target block's keys that no key of an earlier block exceeds. It is
    /// often synthetic.
    pub key: Key<'a>,
    /// File offset of the target block.
    pub offset: u64,
    /// On-disk size of the target block.
    pub size: u32,
}

impl IndexBlock {
    pub(crate) fn parse_root(
        offset: u64,
        payload: Vec<u8>,
        entry_count: u32,
        level_count: u32,
    ) -> Result<Self> {
        let parse_entries = || {
            let mut fields = FieldReader(&payload);
            let entries = (0..entry_count).map(|_| {
                let (offset, size, key) = (
                    fields.read_u64()?,
                    fields.read_u32()?,
                    fields.read_length_prefixed()?,
                );
                let end = (payload.len() - fields.0.len()) as u32;
                Some(RawEntry {
                    offset,
                    size,
                    key: end - key.len() as u32..end,
                })
            });
            let entries = entries.collect::<Option<_>>()?;
            let trailing_size = usize::from(level_count > 1) * MID_KEY_LOCATION_SIZE;
            (fields.0.len() == trailing_size).then_some(entries)
        };
        let entries = parse_entries();
        Self::from_entries(offset, level_count - 1, payload, entries)
    }

    fn parse_non_root(offset: u64, payload: Vec<u8>, levels_below: u32) -> Result<Self> {
        let parse_entries = || {
            let mut fields = FieldReader(&payload);
            let entry_count = fields.read_u32().filter(|&count| count > 0)? as usize;
            let (entry_offsets, _) = fields.read_bytes(4 * (entry_count + 1))?.as_chunks();
            let base = (payload.len() - fields.0.len()) as u32;
            let entries = entry_offsets.array_windows().map(|&[start, end]| {
                let (start, end) = (u32::from_be_bytes(start), u32::from_be_bytes(end));
                let mut entry = FieldReader(fields.0.get(start as usize..end as usize)?);
                let (offset, size) = (entry.read_u64()?, entry.read_u32()?);
                Some(RawEntry {
                    offset,
                    size,
                    key: base + start + 12..base + end,
                })
            });
            entries.collect()
        };
        let entries = parse_entries();
        Self::from_entries(offset, levels_below, payload, entries)
    }

    /// Validates `entries`, which is `None` if parsing failed, and builds the block.
    fn from_entries(
        offset: u64,
        levels_below: u32,
        payload: Vec<u8>,
        entries: Option<Vec<RawEntry>>,
    ) -> Result<Self> {
        // Require targets in file order and before this block, so that a traversal cannot loop.
        let are_valid = |entries: &Vec<RawEntry>| {
            let ends = entries
                .iter()
                .skip(1)
                .map(|next| next.offset)
                .chain([offset]);
            entries.iter().zip(ends).all(|(raw_entry, end)| {
                Key::parse_metadata(
                    &payload[raw_entry.key.start as usize..raw_entry.key.end as usize],
                )
                .is_some()
                    && raw_entry.size > 0
                    && raw_entry.offset.saturating_add(raw_entry.size.into()) <= end
            })
        };
        match entries.filter(are_valid) {
            Some(entries) => Ok(Self {
                offset,
                levels_below,
                payload,
                entries,
            }),
            None => Err(Error::damaged(offset, "the block index is malformed")),
        }
    }

    fn resolve_entry(&self, raw_entry: &RawEntry) -> IndexEntry<'_> {
        let key = &self.payload[raw_entry.key.start as usize..raw_entry.key.end as usize];
        let key = Key::parse_metadata(key).expect("keys were validated when the block was parsed");
        IndexEntry {
            key,
            offset: raw_entry.offset,
            size: raw_entry.size,
        }
    }

    fn copy_key(&self, entry_index: usize) -> Option<Vec<u8>> {
        let key = &self.entries.get(entry_index)?.key;
        Some(self.payload[key.start as usize..key.end as usize].to_vec())
    }

    /// Iterates over the entries in key order.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = IndexEntry<'_>> + ExactSizeIterator {
        self.entries
            .iter()
            .map(|raw_entry| self.resolve_entry(raw_entry))
    }

    /// Whether any key ends after its row, which does not say where in that row a block starts.
    pub(crate) fn has_row_only_keys(&self) -> bool {
        (self.entries.iter()).any(|it| {
            Key::parse(&self.payload[it.key.start as usize..it.key.end as usize]).is_none()
        })
    }

    /// Whether the entries point to data blocks rather than to index blocks.
    pub fn points_to_data_blocks(&self) -> bool {
        self.levels_below == 0
    }

    /// Number of index levels below this block.
    pub fn levels_below(&self) -> u32 {
        self.levels_below
    }

    /// Size of this block in memory, in bytes.
    pub fn memory_bytes(&self) -> usize {
        self.payload.len() + size_of_val(&self.entries[..])
    }

    /// Reads the child index block at `entry_offset`. Returns `None` if this block's entries point
    /// to data blocks.
    pub fn read_child(
        &self,
        entry_offset: u64,
        reader: &mut BlockReader,
        source: &mut impl ByteSource,
    ) -> Result<Option<Self>> {
        let kind = match self.levels_below {
            0 => return Ok(None),
            1 => BlockKind::LeafIndex,
            _ => BlockKind::IntermediateIndex,
        };
        // Prefetch header and payload in one read, which saves a round trip on remote storage.
        if let Ok(index) = self
            .entries
            .binary_search_by_key(&entry_offset, |raw_entry| raw_entry.offset)
        {
            let size = (self.entries[index].size as usize).min(crate::MAX_BLOCK_BYTES);
            read_range(source, entry_offset, size)?;
        }
        let (_, payload) = reader.read_block_of_kind(source, entry_offset, kind)?;
        Self::parse_non_root(entry_offset, payload, self.levels_below - 1).map(Some)
    }
}

/// Searches a file's index. It caches the blocks on the path of the last lookup, so lookups of
/// nearby keys need no reads. Create one with [`HFile::index_reader`](crate::HFile::index_reader).
pub struct IndexReader {
    reader: BlockReader,
    /// The index blocks of the last lookup, starting with the root.
    path: Vec<Arc<IndexBlock>>,
}

impl IndexReader {
    pub(crate) fn new(root: Arc<IndexBlock>, reader: BlockReader) -> Self {
        Self {
            reader,
            path: vec![root],
        }
    }

    /// Reads the serialized index key of the middle data block, where HBase would split the file.
    pub fn read_mid_key(&mut self, source: &mut impl ByteSource) -> Result<Option<Vec<u8>>> {
        let root = &self.path[0];
        if root.points_to_data_blocks() {
            return Ok(root.copy_key(root.entries.len() / 2));
        }
        let mut mid_key_location =
            FieldReader(&root.payload[root.payload.len() - MID_KEY_LOCATION_SIZE..]);
        let (Some(offset), _size, Some(entry_index)) = (
            mid_key_location.read_u64(),
            mid_key_location.read_u32(),
            mid_key_location.read_u32(),
        ) else {
            return Ok(None);
        };
        let (_, leaf) = self
            .reader
            .read_block_of_kind(source, offset, BlockKind::LeafIndex)?;
        Ok(IndexBlock::parse_non_root(offset, leaf, 0)?.copy_key(entry_index as usize))
    }

    /// Returns the byte range of the last data block whose index key satisfies `predicate`. As for
    /// [`slice::partition_point`], `predicate` must hold for a prefix of the keys and for no
    /// others.
    pub fn find_last_block(
        &mut self,
        source: &mut impl ByteSource,
        predicate: impl Fn(&Key<'_>) -> bool,
    ) -> Result<Option<Range<u64>>> {
        let mut depth = 0;
        loop {
            let node = &self.path[depth];
            let match_count = node
                .entries
                .partition_point(|raw_entry| predicate(&node.resolve_entry(raw_entry).key));
            let Some(raw_entry) = node.entries[..match_count].last() else {
                return match depth {
                    0 => Ok(None),
                    _ => Err(Error::damaged(
                        node.offset,
                        "the index block's first key is greater than its key in the parent block",
                    )),
                };
            };
            depth += 1;
            if self
                .path
                .get(depth)
                .is_some_and(|child| child.offset == raw_entry.offset)
            {
                continue;
            }
            let Some(child) = node.read_child(raw_entry.offset, &mut self.reader, source)? else {
                return Ok(Some(
                    raw_entry.offset..raw_entry.offset + u64::from(raw_entry.size),
                ));
            };
            self.path.truncate(depth);
            self.path.push(Arc::new(child));
        }
    }
}
