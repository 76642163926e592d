//! The optional fields of a serialized cell.

/// Which optional fields follow each cell's value. Only the file info records this.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CellLayout {
    pub has_tags: bool,
    pub has_compressed_tags: bool,
    pub has_sequence_id: bool,
}
