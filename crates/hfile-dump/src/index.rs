//! Traverses the block index, to print it (`-b`, `--index`) or to list the data blocks.

use std::ops::Range;

use anyhow::Result;
use hfile_parse::{IndexBlock, IndexEntry, Key};
use serde_json::{Value, json};

use crate::input_file::{InputFile, add_flag_hint, require_index};
use crate::output::Output;

/// An item that an index traversal passes to its visitor.
enum IndexItem<'a> {
    Entry {
        depth: usize,
        entry: IndexEntry<'a>,
        is_data: bool,
    },
    Damaged(hfile_parse::Error),
}

/// Visits the entries of `block` and its descendants in pre-order.
fn visit_subtree(
    input: &mut InputFile,
    block: &IndexBlock,
    depth: usize,
    visit: &mut impl FnMut(IndexItem<'_>) -> Result<()>,
) -> Result<()> {
    for entry in block.entries() {
        let is_data = block.points_to_data_blocks();
        visit(IndexItem::Entry {
            depth,
            entry,
            is_data,
        })?;
        match block.read_child(entry.offset, &mut input.reader, &mut input.source) {
            Ok(Some(child)) => visit_subtree(input, &child, depth + 1, visit)?,
            Ok(None) => {}
            Err(error) if error.is_damage() => visit(IndexItem::Damaged(error))?,
            Err(error) => return Err(add_flag_hint(error)),
        }
    }
    Ok(())
}

/// Calls [`visit_subtree`] on the root, and fails if the entries of a level are not in file order.
/// Without that check, an index whose branches share blocks would take exponential time.
fn traverse_index(
    input: &mut InputFile,
    mut visit: impl FnMut(IndexItem<'_>) -> Result<()>,
) -> Result<()> {
    let root = require_index(&input.file)?.root_index().clone();
    let mut end_by_depth = Vec::new();
    visit_subtree(input, &root, 0, &mut |item| {
        if let IndexItem::Entry { depth, entry, .. } = &item {
            end_by_depth.resize(end_by_depth.len().max(depth + 1), 0);
            let end = std::mem::replace(&mut end_by_depth[*depth], get_block_range(entry).end);
            anyhow::ensure!(
                end <= entry.offset,
                "the index lists the block at byte {} out of order",
                entry.offset
            );
        }
        visit(item)
    })
}

fn get_block_range(entry: &IndexEntry<'_>) -> Range<u64> {
    entry.offset..entry.offset + u64::from(entry.size)
}

/// Serializes `key`. This succeeds for every key within HBase's length limits; for any other key
/// the result is empty.
pub fn serialize_key(key: &Key<'_>) -> Vec<u8> {
    let mut serialized = Vec::new();
    key.write_to(&mut serialized);
    serialized
}

fn entry_to_json(entry: &IndexEntry<'_>, depth: usize) -> Value {
    json!({ "depth": depth, "key": entry.key.to_string(), "offset": entry.offset, "size": entry.size })
}

pub fn print_root(input: &InputFile, output: &mut Output) -> Result<()> {
    let entries = require_index(&input.file)?.root_index().entries();
    output.write_text(format_args!("Block Index:\nsize={}", entries.len()))?;
    for entry in entries {
        let IndexEntry { key, offset, size } = entry;
        let text = format_args!("key={key}/vlen=0/mvcc=0\n  offset={offset}, dataSize={size}");
        output.write_item("index", entry_to_json(&entry, 0), text)?;
    }
    output.write_text("")
}

pub fn print_tree(input: &mut InputFile, output: &mut Output) -> Result<()> {
    output.write_text("Index:")?;
    traverse_index(input, |item| match item {
        IndexItem::Entry {
            depth,
            entry,
            is_data,
        } => {
            let IndexEntry { key, offset, size } = entry;
            let (indent, target) = (
                "    ".repeat(depth + 1),
                if is_data { "data" } else { "index" },
            );
            let text = format_args!("{indent}{target} offset={offset} size={size} key={key}");
            output.write_item("index", entry_to_json(&entry, depth), text)
        }
        IndexItem::Damaged(error) => {
            output.report_problem("damaged_index", &error, json!({ "offset": error.offset() }))
        }
    })
}

/// A data block's index entry.
pub struct IndexedBlock {
    pub range: Range<u64>,
    pub key: Vec<u8>,
}

/// The data blocks that the readable part of the index lists, in file order.
#[derive(Default)]
pub struct FlatIndex {
    pub data_blocks: Vec<IndexedBlock>,
    pub is_complete: bool,
    /// Byte ranges of the index blocks below the root.
    index_blocks: Vec<Range<u64>>,
    /// The errors from index blocks that could not be read.
    pub errors: Vec<hfile_parse::Error>,
}

impl FlatIndex {
    pub fn read(input: &mut InputFile) -> Result<Self> {
        let mut index = Self::default();
        if input.file.is_none() {
            return Ok(index);
        }
        traverse_index(input, |item| {
            match item {
                IndexItem::Entry {
                    entry,
                    is_data: true,
                    ..
                } => {
                    index.data_blocks.push(IndexedBlock {
                        range: get_block_range(&entry),
                        key: serialize_key(&entry.key),
                    });
                }
                IndexItem::Entry { entry, .. } => index.index_blocks.push(get_block_range(&entry)),
                IndexItem::Damaged(error) => index.errors.push(error),
            }
            Ok(())
        })?;
        index.index_blocks.sort_by_key(|block| block.start);
        index.is_complete = index.errors.is_empty();
        Ok(index)
    }

    /// Returns the first data block that ends after `offset`.
    pub fn find_data_block(&self, offset: u64) -> Option<&IndexedBlock> {
        self.data_blocks.get(
            self.data_blocks
                .partition_point(|block| block.range.end <= offset),
        )
    }

    /// Whether `range` overlaps a data block, or `None` if the readable part of the index does not
    /// determine that.
    pub fn overlaps_data_block(&self, range: Range<u64>) -> Option<bool> {
        let listed = self
            .find_data_block(range.start)
            .is_some_and(|block| block.range.start < range.end);
        (listed || self.is_complete || self.find_index_block(range.start) == Some(&range))
            .then_some(listed)
    }

    /// Returns the lowest known block start or end that is greater than `offset`.
    pub fn find_next_boundary(&self, offset: u64) -> Option<u64> {
        let data = self.find_data_block(offset).map(|block| &block.range);
        let ranges = data.into_iter().chain(self.find_index_block(offset));
        let boundaries = ranges.flat_map(|range| [range.start, range.end]);
        boundaries.filter(|&boundary| boundary > offset).min()
    }

    fn find_index_block(&self, offset: u64) -> Option<&Range<u64>> {
        self.index_blocks.get(
            self.index_blocks
                .partition_point(|block| block.end <= offset),
        )
    }
}
