//! The table metadata of a list of source files.

use std::sync::Arc;

use hb2bt_core::{Capabilities, SourceFingerprint, TableMetadata, compute_fingerprint};
use hb2bt_storage::Location;

use super::content_hash::identify_contents;
use super::source_file::{SourceFile, is_any_remote};
use crate::source::cache::SingleEntryCache;

/// Builds the metadata of the `files` at `location`. `settings` must describe everything other than
/// the files' content that the cells depend on.
pub(crate) fn build_metadata(
    kind: &'static str,
    location: &Location,
    files: &[SourceFile],
    settings: impl IntoIterator<Item = String>,
) -> TableMetadata {
    MetadataBuilder::new(files).build(kind, location, settings)
}

/// Builds the metadata of tables that share their files, whose content is then hashed only once.
pub(crate) struct MetadataBuilder {
    files: Arc<[SourceFile]>,
    content_ids: Arc<SingleEntryCache<(), Vec<String>>>,
}

impl MetadataBuilder {
    pub fn new(files: &[SourceFile]) -> Self {
        Self {
            files: files.into(),
            content_ids: Arc::default(),
        }
    }

    /// Like [`build_metadata`].
    pub fn build(
        &self,
        kind: &'static str,
        location: &Location,
        settings: impl IntoIterator<Item = String>,
    ) -> TableMetadata {
        let (files, content_ids, settings) = (
            self.files.clone(),
            self.content_ids.clone(),
            Vec::from_iter(settings),
        );
        let listing = files.iter().map(SourceFile::describe_listing);
        let listing_fingerprint = compute_fingerprint(listing.chain(settings.clone()));
        let fingerprint = SourceFingerprint::from_content(listing_fingerprint, move |job| {
            let contents = content_ids.get_or_compute((), |()| identify_contents(&files, job))?;
            let parts = (files.iter().zip(contents))
                .map(|(file, content)| format!("{} {content}", file.describe_name()));
            Ok(compute_fingerprint(parts.chain(settings.clone())))
        });
        TableMetadata {
            label: location.to_string(),
            kind,
            fingerprint,
            location: Some(location.clone()),
            capabilities: Capabilities {
                is_remote: is_any_remote(&self.files),
                ..Capabilities::default()
            },
            ..TableMetadata::default()
        }
    }
}
