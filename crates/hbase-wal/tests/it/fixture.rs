//! Loads the logs in `testdata/logs`, and serves bytes to a reader from memory.

use std::sync::{Arc, Mutex};
use std::{fs, io};

use hb2bt_storage::Location;
use hbase_wal::{Chunk, ChunkSource, FileReader, Options, Result};
use test_support::testdata;

pub const LOG_NAMES: [&str; 10] = [
    "plain",
    "dictionary",
    "raw-tags",
    "evictions",
    "value-gz",
    "value-snappy",
    "value-lz4",
    "value-zstd",
    "phoenix",
    "phoenix-dictionary",
];

pub fn read_log(name: &str) -> Vec<u8> {
    fs::read(testdata(&format!("logs/{name}.wal"))).unwrap()
}

pub fn read_hbase_output(name: &str) -> String {
    fs::read_to_string(testdata(&format!("logs/{name}.txt"))).unwrap()
}

/// Returns the end offsets that HBase printed. HBase omits entries without cells.
pub fn read_hbase_positions(name: &str) -> Vec<usize> {
    let text = read_hbase_output(name);
    let positions = text
        .lines()
        .filter_map(|line| line.strip_prefix("position: "));
    positions
        .map(|position| position.parse().unwrap())
        .collect()
}

/// One file in memory, whose contents a test can replace.
#[derive(Debug, Default)]
pub struct MemoryFile(Mutex<Vec<u8>>);

impl MemoryFile {
    pub fn new(bytes: &[u8]) -> Arc<Self> {
        Arc::new(Self(Mutex::new(bytes.to_vec())))
    }

    pub fn set_bytes(&self, bytes: &[u8]) {
        *self.0.lock().unwrap() = bytes.to_vec();
    }

    pub fn create_reader(self: &Arc<Self>, options: Options) -> FileReader {
        let source = self.clone();
        FileReader::new(
            Location::parse("/log").unwrap(),
            Options { source, ..options },
        )
    }
}

impl ChunkSource for MemoryFile {
    fn read_chunk(&self, _: &Location, offset: u64, max_bytes: usize) -> io::Result<Chunk> {
        let bytes = self.0.lock().unwrap();
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        Ok(Chunk {
            bytes: rest[..rest.len().min(max_bytes)].to_vec(),
            file_size: bytes.len() as u64,
            is_size_current: true,
        })
    }
}

pub fn create_reader(bytes: &[u8]) -> FileReader {
    MemoryFile::new(bytes).create_reader(Options::default())
}

/// An entry's end offset, and a hash of its contents.
pub type EntryDigest = (usize, u64);

/// Reads until there is no further entry.
pub fn read_digests(reader: &mut FileReader) -> Result<Vec<EntryDigest>> {
    use std::hash::{DefaultHasher, Hash, Hasher};

    let mut digests = Vec::new();
    while let Some(entry) = reader.next_entry()? {
        let mut hasher = DefaultHasher::new();
        (entry.table, entry.encoded_region_name, entry.offset).hash(&mut hasher);
        (entry.sequence_id, entry.marker.is_some()).hash(&mut hasher);
        for cell in entry.cells() {
            (cell.row, cell.family, cell.qualifier, cell.timestamp).hash(&mut hasher);
            (cell.kind, cell.value, cell.tags).hash(&mut hasher);
        }
        digests.push((entry.end_offset as usize, hasher.finish()));
    }
    Ok(digests)
}
