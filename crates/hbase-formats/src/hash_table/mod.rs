//! The output of HBase's HashTable: an MD5 digest for each batch of rows.
//!
//! ```text
//! manifest                         scan parameters (Manifest)
//! partitions                       start key of each hash file except the first
//! hashes/part-r-NNNNN/data, index  batch digests (BatchReader, BatchWriter)
//! ```
//!
//! A batch covers the rows from its start key to the start key of the next batch, which may be in
//! the next file. Use [`Hasher`] to verify a table against existing batches, and [`BatchSplitter`]
//! to create batches.

mod digest;
mod hash_file;
mod manifest;
mod partitions;
mod sorted_keys;

pub use digest::{Batch, BatchSplitter, Digest, Hasher};
pub use hash_file::{BatchReader, BatchWriter};
pub use manifest::Manifest;
pub use partitions::{read_partitions, select_partitions, write_partitions};

/// Name of the manifest file. HashTable renames the manifest to this name after the job succeeds.
pub const MANIFEST_FILE_NAME: &str = "manifest";
/// Name of the file that contains the partition keys.
pub const PARTITIONS_FILE_NAME: &str = "partitions";
/// Name of the directory that contains the hash files.
pub const HASHES_DIRECTORY_NAME: &str = "hashes";

/// Returns the `[data, index]` paths of hash file `file_index`, relative to the output directory.
pub fn build_hash_file_paths(file_index: usize) -> [String; 2] {
    use hadoop_io::map_file::{DATA_FILE_NAME, INDEX_FILE_NAME};
    [DATA_FILE_NAME, INDEX_FILE_NAME]
        .map(|name| format!("{HASHES_DIRECTORY_NAME}/part-r-{file_index:05}/{name}"))
}
