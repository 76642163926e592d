//! Builds the `.snapshotinfo` and `data.manifest` files of a snapshot.

use std::path::{Path, PathBuf};

use md5::{Digest, Md5};

use super::Message;
use crate::write_file;

/// A store file entry in a region's manifest.
#[derive(Clone)]
pub struct File {
    family: String,
    name: String,
    entry: Message,
}

impl File {
    /// Creates an entry for an HFile of `size` bytes.
    pub fn new(family: &str, name: &str, size: u64) -> Self {
        Self {
            family: family.to_owned(),
            name: name.to_owned(),
            entry: Message::default().bytes(1, name).number(3, size),
        }
    }

    /// Makes the entry a split reference to the top half: `row` and the rows after it.
    pub fn top(self, row: &[u8]) -> Self {
        self.with_reference(row, 0)
    }

    /// Makes the entry a split reference to the bottom half: the rows before `row`.
    pub fn bottom(self, row: &[u8]) -> Self {
        self.with_reference(row, 1)
    }

    fn with_reference(mut self, row: &[u8], range: u64) -> Self {
        let reference = Message::default()
            .bytes(1, encode_split_key(row))
            .number(2, range);
        self.entry = self.entry.bytes(2, reference);
        self
    }
}

/// Encodes the cell key that sorts before every cell of `row`.
pub fn encode_split_key(row: &[u8]) -> Vec<u8> {
    let length = (row.len() as u16).to_be_bytes();
    [&length, row, &[0], &i64::MAX.to_be_bytes(), &[0xFF]].concat()
}

/// The `RegionInfo` fields that distinguish special regions from open ones.
#[derive(Clone, Copy)]
pub struct RegionState {
    /// The region id, which is part of the region name. The dummy region of MOB files has id 0.
    pub id: u64,
    /// Whether the region is marked as offline.
    pub offline: bool,
    /// Whether the region is marked as a split parent.
    pub split: bool,
    /// The replica id, which is 0 for a primary region.
    pub replica: u64,
}

impl RegionState {
    /// The state of an open primary region.
    pub const OPEN: Self = Self {
        id: 1_652_120_363_846,
        offline: false,
        split: false,
        replica: 0,
    };
}

/// A builder for a snapshot with a version 2 manifest.
pub struct Snapshot {
    name: String,
    table: String,
    created: u64,
    snapshot_type: u64,
    schema: Message,
    regions: Message,
    store_file_paths: Vec<String>,
}

impl Snapshot {
    /// Creates a FLUSH snapshot of `table` (`name` or `namespace:name`) with no families or
    /// regions.
    pub fn new(name: &str, table: &str) -> Self {
        Self {
            name: name.to_owned(),
            table: table.to_owned(),
            created: 1_700_000_000_000,
            snapshot_type: 1,
            schema: Message::default().bytes(1, encode_table_name(table)),
            regions: Message::default(),
            store_file_paths: Vec::new(),
        }
    }

    /// Sets the creation time, in milliseconds since the Unix epoch.
    pub fn created(self, created: u64) -> Self {
        Self { created, ..self }
    }

    /// Sets the snapshot type to SKIPFLUSH.
    pub fn skip_flush(self) -> Self {
        Self {
            snapshot_type: 2,
            ..self
        }
    }

    /// Adds `attributes` to the table schema.
    pub fn attributes(mut self, attributes: &[(&str, &str)]) -> Self {
        self.schema = self.schema.append_pairs(2, attributes);
        self
    }

    /// Adds the column family `name` with `attributes` to the table schema.
    pub fn family(mut self, name: &str, attributes: &[(&str, &str)]) -> Self {
        let family = Message::default()
            .bytes(1, name)
            .append_pairs(2, attributes);
        self.schema = self.schema.bytes(3, family);
        self
    }

    /// Encodes the table schema as the content of a `.tableinfo` file.
    pub fn encode_table_info(&self) -> Vec<u8> {
        [b"PBUF", &self.schema.0[..]].concat()
    }

    /// Adds an open region for the row range `start..end`.
    pub fn region(self, start: &[u8], end: &[u8], files: &[File]) -> Self {
        self.region_in_state(RegionState::OPEN, start, end, files)
    }

    /// Adds a region in `state` for the row range `start..end`.
    pub fn region_in_state(
        mut self,
        state: RegionState,
        start: &[u8],
        end: &[u8],
        files: &[File],
    ) -> Self {
        let region_info = Message::default()
            .number(1, state.id)
            .bytes(2, encode_table_name(&self.table))
            .bytes(3, start)
            .bytes(4, end)
            .number(5, state.offline.into())
            .number(6, state.split.into())
            .number(7, state.replica);
        let mut region = Message::default().bytes(2, region_info);
        let mut sorted_files: Vec<_> = files.iter().collect();
        sorted_files.sort_by_key(|file| &file.family);
        for store in sorted_files.chunk_by(|a, b| a.family == b.family) {
            let family = Message::default().bytes(1, &store[0].family);
            let family = store
                .iter()
                .fold(family, |message, file| message.bytes(2, &file.entry));
            region = region.bytes(3, family);
        }
        self.regions = self.regions.bytes(2, region);

        let (namespace, table) = split_table_name(&self.table);
        let region = encode_region_name(&self.table, start, state.id);
        self.store_file_paths
            .extend(files.iter().map(|File { family, name, .. }| {
                format!("archive/data/{namespace}/{table}/{region}/{family}/{name}")
            }));
        self
    }

    /// Writes `.snapshotinfo` and `data.manifest` under `root`. Does not write the store files.
    ///
    /// Returns the path that each store file has in an exported snapshot, in insertion order. For a
    /// link or a reference, this is the path of the entry and not of its target.
    pub fn write(self, root: &Path) -> Vec<PathBuf> {
        let description = Message::default()
            .bytes(1, &self.name)
            .bytes(2, &self.table)
            .number(3, self.created)
            .number(4, self.snapshot_type)
            .number(5, 2);
        let manifest = [Message::default().bytes(1, self.schema).0, self.regions.0].concat();
        let directory = root.join(".hbase-snapshot").join(&self.name);
        write_file(&directory.join(".snapshotinfo"), description);
        write_file(&directory.join("data.manifest"), manifest);
        self.store_file_paths
            .iter()
            .map(|path| root.join(path))
            .collect()
    }
}

/// Returns the encoded region name, which is the name of the region's directory.
pub fn encode_region_name(table: &str, start: &[u8], id: u64) -> String {
    let name = [table.as_bytes(), start, id.to_string().as_bytes()].join(&b',');
    Md5::digest(name)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn split_table_name(table: &str) -> (&str, &str) {
    table.split_once(':').unwrap_or(("default", table))
}

pub(super) fn encode_table_name(table: &str) -> Message {
    let (namespace, name) = split_table_name(table);
    Message::default().bytes(1, namespace).bytes(2, name)
}
