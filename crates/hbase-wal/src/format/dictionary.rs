//! Dictionary compression, which replaces a repeated byte string with an index.
//!
//! ```text
//! item = 0xFF | varint length | bytes      a literal
//!      | u16 index                         a reference
//! ```
//!
//! A non-empty literal is inserted at the next free index or, if the dictionary is full, at the
//! index of the least recently used item. Insertions and references both count as uses. The
//! dictionaries start empty in each file and are shared by all tables, so every entry must be
//! decoded, in order.
//!
//! An incomplete entry is decoded again when the file grows, so it must leave no trace. Each
//! dictionary therefore records its changes in an undo log until the entry is complete.

use super::input::{Input, ParseError, ParseResult};

const LITERAL_PREFIX: u8 = 0xFF;
const SMALL_CAPACITY: u16 = 127;
const LARGE_CAPACITY: u16 = 32_767;
/// The node that closes the circular usage list. Item `i` is node `i + 1`.
const SENTINEL: u16 = 0;

/// The six dictionaries of a file.
pub(super) struct Dictionaries {
    pub region: Dictionary,
    /// Table names, and the values of the keys' attributes.
    pub table: Dictionary,
    pub family: Dictionary,
    pub row: Dictionary,
    pub qualifier: Dictionary,
    pub tag: Dictionary,
}

impl Dictionaries {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            region: Dictionary::new(LARGE_CAPACITY, max_bytes),
            table: Dictionary::new(LARGE_CAPACITY, max_bytes),
            family: Dictionary::new(SMALL_CAPACITY, max_bytes),
            row: Dictionary::new(LARGE_CAPACITY, max_bytes),
            qualifier: Dictionary::new(SMALL_CAPACITY, max_bytes),
            tag: Dictionary::new(LARGE_CAPACITY, max_bytes),
        }
    }

    /// Keeps the changes since the previous call if `is_complete`, and otherwise reverts them.
    pub fn finish_entry(&mut self, is_complete: bool) {
        for dictionary in [
            &mut self.region,
            &mut self.table,
            &mut self.family,
            &mut self.row,
            &mut self.qualifier,
            &mut self.tag,
        ] {
            if !is_complete {
                dictionary.roll_back();
            }
            dictionary.undo_log.clear();
            dictionary.evicted_bytes.clear();
        }
    }
}

#[derive(Default)]
struct Node {
    bytes: Vec<u8>,
    older: u16,
    newer: u16,
}

enum Change {
    /// A node was added.
    Appended,
    /// `node`, which preceded `newer`, became the most recently used node.
    Used { node: u16, newer: u16 },
    /// The `length` bytes of `node` were moved to the end of `evicted_bytes`.
    Evicted { node: u16, length: u32 },
}

/// An LRU dictionary with an undo log.
pub(super) struct Dictionary {
    nodes: Vec<Node>,
    capacity: u16,
    total_bytes: usize,
    max_bytes: usize,
    undo_log: Vec<Change>,
    evicted_bytes: Vec<u8>,
}

impl Dictionary {
    fn new(capacity: u16, max_bytes: usize) -> Self {
        Self {
            nodes: vec![Node::default()],
            capacity,
            total_bytes: 0,
            max_bytes,
            undo_log: Vec::new(),
            evicted_bytes: Vec::new(),
        }
    }

    /// Reads a literal or a reference, and returns its bytes.
    #[inline]
    pub fn read_item(&mut self, input: &mut Input<'_>) -> ParseResult<&[u8]> {
        let first_byte = input.read_u8()?;
        let node = if first_byte == LITERAL_PREFIX {
            match input.read_delimited()? {
                [] => return Ok(&[]),
                literal => self.insert_item(literal)?,
            }
        } else {
            let index = u16::from_be_bytes([first_byte, input.read_u8()?]);
            let item_count = self.nodes.len() - 1;
            if usize::from(index) >= item_count {
                return Err(ParseError::damaged(format!(
                    "a reference has index {index} in a dictionary of {item_count} items"
                )));
            }
            self.mark_used(index + 1);
            index + 1
        };
        Ok(&self.node(node).bytes)
    }

    fn insert_item(&mut self, literal: &[u8]) -> ParseResult<u16> {
        let node = if self.nodes.len() <= usize::from(self.capacity) {
            let node = self.nodes.len() as u16;
            self.nodes.push(Node::default());
            self.link_before(node, SENTINEL);
            self.undo_log.push(Change::Appended);
            node
        } else {
            let node = self.node(SENTINEL).newer;
            let bytes = &self.nodes[usize::from(node)].bytes;
            self.evicted_bytes.extend_from_slice(bytes);
            let length = bytes.len() as u32;
            self.undo_log.push(Change::Evicted { node, length });
            self.mark_used(node);
            node
        };
        self.replace_bytes(node, literal);
        if self.total_bytes > self.max_bytes {
            let quantity = "the size in bytes of a compression dictionary";
            return Err(ParseError::limit_exceeded(quantity, self.max_bytes));
        }
        Ok(node)
    }

    fn replace_bytes(&mut self, node: u16, new_bytes: &[u8]) {
        let bytes = &mut self.nodes[usize::from(node)].bytes;
        self.total_bytes = self.total_bytes - bytes.len() + new_bytes.len();
        bytes.clear();
        // Reuse the allocation, unless it is far larger than the size that `total_bytes` counts.
        bytes.shrink_to(2 * new_bytes.len() + 64);
        bytes.extend_from_slice(new_bytes);
    }

    #[inline]
    fn mark_used(&mut self, node: u16) {
        let newer = self.node(node).newer;
        if newer != SENTINEL {
            self.undo_log.push(Change::Used { node, newer });
            self.unlink_node(node);
            self.link_before(node, SENTINEL);
        }
    }

    fn roll_back(&mut self) {
        let mut evicted_bytes = std::mem::take(&mut self.evicted_bytes);
        while let Some(change) = self.undo_log.pop() {
            match change {
                Change::Appended => {
                    let node = (self.nodes.len() - 1) as u16;
                    self.unlink_node(node);
                    self.total_bytes -= self.node(node).bytes.len();
                    self.nodes.pop();
                }
                Change::Used { node, newer } => {
                    self.unlink_node(node);
                    self.link_before(node, newer);
                }
                Change::Evicted { node, length } => {
                    let start = evicted_bytes.len() - length as usize;
                    self.replace_bytes(node, &evicted_bytes[start..]);
                    evicted_bytes.truncate(start);
                }
            }
        }
        self.evicted_bytes = evicted_bytes;
    }

    #[inline]
    fn node(&self, node: u16) -> &Node {
        &self.nodes[usize::from(node)]
    }

    #[inline]
    fn join_nodes(&mut self, older: u16, newer: u16) {
        self.nodes[usize::from(older)].newer = newer;
        self.nodes[usize::from(newer)].older = older;
    }

    #[inline]
    fn unlink_node(&mut self, node: u16) {
        self.join_nodes(self.node(node).older, self.node(node).newer);
    }

    #[inline]
    fn link_before(&mut self, node: u16, newer: u16) {
        self.join_nodes(self.node(newer).older, node);
        self.join_nodes(node, newer);
    }
}
