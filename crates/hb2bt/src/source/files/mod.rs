//! What all sources that consist of plain files share: listing, validating and splitting the files.

pub(super) mod completeness;
pub(super) mod content_hash;
pub(super) mod line_memory;
pub(super) mod metadata;
pub(super) mod pattern;
pub(super) mod source_file;
pub(super) mod split;
