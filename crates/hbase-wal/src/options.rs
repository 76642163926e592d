//! The settings of the decoder and the readers.

use std::sync::Arc;

use hadoop_io::ZstdDictionary;

use crate::chunk_source::{ChunkSource, StorageSource};

/// The settings of a [`Decoder`](crate::Decoder) or a reader. Memory is allocated on demand, up to
/// the limits.
#[derive(Clone, Debug)]
pub struct Options {
    /// Maximum size of one entry, both stored and decoded. The default, 512 MiB, is twice HBase's
    /// default limit on a request. Values above 4 GiB are equivalent to 4 GiB.
    pub max_entry_bytes: usize,
    /// Maximum total size of the items in each of a file's six compression dictionaries. The
    /// default is 256 MiB.
    pub max_dictionary_bytes: usize,
    /// Size of one read. The default is 4 MiB.
    pub chunk_bytes: usize,
    /// The dictionaries that ZSTD values were compressed with, if any.
    pub zstd_dictionary: Option<ZstdDictionary>,
    /// Reads the files. The default is [`StorageSource`].
    pub source: Arc<dyn ChunkSource>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_entry_bytes: 512 << 20,
            max_dictionary_bytes: 256 << 20,
            chunk_bytes: 4 << 20,
            zstd_dictionary: None,
            source: Arc::new(StorageSource),
        }
    }
}
