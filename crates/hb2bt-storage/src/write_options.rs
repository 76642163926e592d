//! The options for creating a file.

/// Options for creating a file. By default, an existing file is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// Whether to replace an existing file of the same name.
    pub overwrite: bool,
    /// Whether only the owner may read the file. In a bucket, the bucket's policy applies instead.
    pub private: bool,
}
