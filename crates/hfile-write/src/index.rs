//! Writes the block index. Leaf blocks are written between the data blocks, and the upper levels at
//! the end of the file.

use std::io::Write;

use hadoop_io::vlong;
use hfile_parse::{Key, KeyBoundary};

use crate::Error;
use crate::block_writer::{BlockHandle, BlockKind, BlockWriter};
use crate::prefix::common_prefix_len;

/// Minimum number of entries in a full index block. It guarantees this fan-out for any key length.
const MIN_ENTRY_COUNT: usize = 16;

/// Returns a short index key for the block that starts with `next`: it is at least `last`, the last
/// key of the previous block, and at most `next`.
pub(crate) fn compute_separator_key<'a>(
    last: &Key<'_>,
    next: &Key<'a>,
    boundary: KeyBoundary,
) -> Key<'a> {
    let shorten = |last, next: &'a [u8]| &next[..=common_prefix_len(last, next)];
    match boundary {
        KeyBoundary::Row => Key::first_on_row(shorten(last.row, next.row)),
        KeyBoundary::Column => Key {
            family: next.family,
            qualifier: shorten(last.qualifier, next.qualifier),
            ..Key::first_on_row(next.row)
        },
        KeyBoundary::Family | KeyBoundary::Version => *next,
    }
}

/// The entries of one index block.
#[derive(Default)]
pub(crate) struct IndexNode {
    entries: Vec<(Vec<u8>, BlockHandle)>,
    key_bytes: usize,
}

impl IndexNode {
    pub fn push(&mut self, key: Vec<u8>, handle: BlockHandle) {
        self.key_bytes += key.len();
        self.entries.push((key, handle));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    fn is_full(&self, block_size: usize) -> bool {
        self.len() >= MIN_ENTRY_COUNT
            && self.key_bytes + (4 + BlockHandle::LEN) * self.len() >= block_size
    }

    /// Serializes the entries in the root block format, which the bloom chunk index also uses.
    pub fn write_as_root(&self, output: &mut Vec<u8>) {
        for (key, handle) in &self.entries {
            handle.write_to(output);
            vlong::write(output, key.len() as i64);
            output.extend_from_slice(key);
        }
    }

    /// Serializes the entries in the non-root format: the count, the entry offsets, then the
    /// entries.
    fn to_non_root_payload(&self) -> Vec<u8> {
        let mut output = [self.len() as u32, 0].map(u32::to_be_bytes).concat();
        let mut end = 0;
        for (key, _) in &self.entries {
            end += BlockHandle::LEN + key.len();
            output.extend_from_slice(&(end as u32).to_be_bytes());
        }
        for (key, handle) in &self.entries {
            handle.write_to(&mut output);
            output.extend_from_slice(key);
        }
        output
    }
}

pub(crate) struct IndexWriter {
    block_size: usize,
    /// The node being filled. `parent` has one entry for each written node of the same level.
    current: IndexNode,
    parent: IndexNode,
    /// For each leaf, the number of data blocks before it.
    leaf_starts: Vec<usize>,
    data_block_count: usize,
    uncompressed_bytes: u64,
}

/// The properties of the index that the trailer records.
pub(crate) struct IndexSummary {
    pub offset: u64,
    pub entry_count: u32,
    pub level_count: u32,
    pub uncompressed_bytes: u64,
}

impl IndexWriter {
    pub fn new(block_size: usize) -> Self {
        IndexWriter {
            block_size,
            current: IndexNode::default(),
            parent: IndexNode::default(),
            leaf_starts: Vec::new(),
            data_block_count: 0,
            uncompressed_bytes: 0,
        }
    }

    /// Adds an entry for the data block that was just written.
    pub fn add_data_block(
        &mut self,
        key: Vec<u8>,
        handle: BlockHandle,
        block_writer: &mut BlockWriter<impl Write>,
    ) -> Result<(), Error> {
        if self.current.len() == 0 {
            self.leaf_starts.push(self.data_block_count);
        }
        self.data_block_count += 1;
        self.push(key, handle, BlockKind::LeafIndex, block_writer)
    }

    /// Writes the current leaf, unless it is the only leaf and therefore becomes the root.
    pub fn finish_leaves(
        &mut self,
        block_writer: &mut BlockWriter<impl Write>,
    ) -> Result<(), Error> {
        if self.parent.len() > 0 {
            self.flush_node(BlockKind::LeafIndex, block_writer)?;
        }
        Ok(())
    }

    /// Writes the intermediate levels and the root.
    pub fn finish(
        mut self,
        block_writer: &mut BlockWriter<impl Write>,
    ) -> Result<IndexSummary, Error> {
        let (mut root, mut level_count, mid_key_location) = match self.parent.len() {
            0 => (std::mem::take(&mut self.current), 1, Vec::new()),
            _ => {
                let mid_key_location = self.serialize_mid_key_location();
                (std::mem::take(&mut self.parent), 2, mid_key_location)
            }
        };
        while root.len() > MIN_ENTRY_COUNT && root.is_full(self.block_size) {
            for (key, handle) in root.entries {
                self.push(key, handle, BlockKind::IntermediateIndex, block_writer)?;
            }
            self.flush_node(BlockKind::IntermediateIndex, block_writer)?;
            root = std::mem::take(&mut self.parent);
            level_count += 1;
        }
        let mut payload = Vec::new();
        root.write_as_root(&mut payload);
        payload.extend(mid_key_location);
        Ok(IndexSummary {
            offset: block_writer
                .write_block(BlockKind::RootIndex, &payload)?
                .offset,
            entry_count: root.len() as u32,
            level_count,
            uncompressed_bytes: self.uncompressed_bytes + payload.len() as u64,
        })
    }

    fn push(
        &mut self,
        key: Vec<u8>,
        handle: BlockHandle,
        kind: BlockKind,
        block_writer: &mut BlockWriter<impl Write>,
    ) -> Result<(), Error> {
        self.current.push(key, handle);
        if self.current.is_full(self.block_size) {
            self.flush_node(kind, block_writer)?;
        }
        Ok(())
    }

    fn flush_node(
        &mut self,
        kind: BlockKind,
        block_writer: &mut BlockWriter<impl Write>,
    ) -> Result<(), Error> {
        let node = std::mem::take(&mut self.current);
        let payload = node.to_non_root_payload();
        if let Some((first_key, _)) = node.entries.into_iter().next() {
            self.parent
                .push(first_key, block_writer.write_block(kind, &payload)?);
            self.uncompressed_bytes += payload.len() as u64;
        }
        Ok(())
    }

    /// Serializes the mid-key location: the leaf and the entry index of the middle data block.
    /// HBase splits regions at that key.
    fn serialize_mid_key_location(&self) -> Vec<u8> {
        let middle = (self.data_block_count - 1) / 2;
        let leaf = self.leaf_starts.partition_point(|&start| start <= middle) - 1;
        let mut output = Vec::new();
        self.parent.entries[leaf].1.write_to(&mut output);
        output.extend_from_slice(&((middle - self.leaf_starts[leaf]) as u32).to_be_bytes());
        output
    }
}
