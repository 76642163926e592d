//! Options for opening an HFile.

use crate::ZstdDictionary;

/// Settings that a reader needs and that the file does not store.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The dictionaries that the file's ZSTD blocks were compressed with, if any.
    pub zstd_dictionary: Option<ZstdDictionary>,
}
