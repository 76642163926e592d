//! Splits cells into batches and computes the MD5 digest of each batch.

use hfile_parse::are_bytes_equal;
use md5::{Digest as _, Md5};

use crate::Cell;

/// An MD5 digest.
pub type Digest = [u8; 16];

/// A range of complete rows and the digest of their cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// Inclusive start key. It need not be an existing row key, and is empty at the start of a
    /// table.
    pub start: Vec<u8>,
    /// MD5 digest of the cells in the range.
    pub digest: Digest,
}

/// Computes batch digests with HashTable's algorithm.
#[derive(Clone, Debug)]
pub struct Hasher {
    md5: Md5,
    ignore_timestamps: bool,
    batch_bytes: u64,
}

impl Hasher {
    /// Creates a hasher. With `ignore_timestamps`, digests exclude cell timestamps.
    pub fn new(ignore_timestamps: bool) -> Self {
        Hasher {
            md5: Md5::new(),
            ignore_timestamps,
            batch_bytes: 0,
        }
    }

    /// Adds `cell` to the current batch. Cells must be in HBase's scan order and have their HBase
    /// timestamps.
    pub fn add(&mut self, cell: &Cell<'_>) {
        let timestamp = cell.timestamp.to_le_bytes();
        self.md5.update(cell.row);
        self.md5.update(cell.family);
        self.md5.update(cell.qualifier);
        if !self.ignore_timestamps {
            self.md5.update(timestamp);
        }
        self.md5.update(cell.value);
        let key_len = cell.row.len() + cell.family.len() + cell.qualifier.len();
        self.batch_bytes += (key_len + timestamp.len() + cell.value.len()) as u64;
    }

    /// Returns the digest of the current batch and resets the hasher.
    pub fn finish_batch(&mut self) -> Digest {
        self.batch_bytes = 0;
        self.md5.finalize_reset().into()
    }
}

/// Splits the cells of one region into batches at the same row boundaries as HashTable.
#[derive(Clone, Debug)]
pub struct BatchSplitter {
    hasher: Hasher,
    batch_size: u64,
    start: Vec<u8>,
    current_row: Vec<u8>,
}

impl BatchSplitter {
    /// Creates a splitter. `start` is the greater of the region's start key and the scan's start
    /// row. A batch ends after the row with which it reaches `batch_size` bytes.
    pub fn new(start: &[u8], batch_size: u64, ignore_timestamps: bool) -> Self {
        BatchSplitter {
            hasher: Hasher::new(ignore_timestamps),
            batch_size,
            start: start.to_vec(),
            current_row: Vec::new(),
        }
    }

    /// Adds `cell`, in scan order. Returns the previous batch if `cell` starts a new one.
    pub fn add(&mut self, cell: &Cell<'_>) -> Option<Batch> {
        let mut finished_batch = None;
        if !are_bytes_equal(cell.row, &self.current_row) {
            cell.row.clone_into(&mut self.current_row);
            if self.hasher.batch_bytes >= self.batch_size {
                let start = std::mem::replace(&mut self.start, cell.row.to_vec());
                finished_batch = Some(Batch {
                    start,
                    digest: self.hasher.finish_batch(),
                });
            }
        }
        self.hasher.add(cell);
        finished_batch
    }

    /// Returns the last batch of the region. An empty region has one empty batch.
    pub fn finish(mut self) -> Batch {
        Batch {
            start: self.start,
            digest: self.hasher.finish_batch(),
        }
    }
}
