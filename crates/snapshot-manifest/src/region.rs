//! The regions and stores of a snapshot.

use crate::StoreFile;

/// A row range and its store files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Region {
    /// Inclusive start key, or empty at the start of the table.
    pub start: Vec<u8>,
    /// Exclusive end key, or empty at the end of the table.
    pub end: Vec<u8>,
    /// The encoded region name, which is the name of the region's directory.
    pub encoded_name: String,
    /// The non-empty stores, sorted by family name.
    pub stores: Vec<Store>,
}

/// The files of one family in one region.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Store {
    /// Name of the family, which exists in the schema.
    pub family: String,
    /// The files in manifest order. The list is never empty.
    pub files: Vec<StoreFile>,
}
