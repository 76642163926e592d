//! Reads manifest version 1: a copy of the table's directory tree with an empty file for each
//! HFile.

use hb2bt_storage::Location;
use prost::Message;

use crate::catalog::{MAX_METADATA_BYTES, list_subdirectories, read_required_file};
use crate::error::Result;
use crate::locator::Locator;
use crate::parse_error::ParseError;
use crate::region_collector::{ListedStore, ManifestContents, RegionCollector};
use crate::{TableSchema, proto, reference};

/// The only non-hidden subdirectory of a region that is not a family.
const RECOVERED_EDITS: &str = "recovered.edits";

pub(crate) fn read_manifest(directory: &Location, locator: &Locator) -> Result<ManifestContents> {
    let mut collector = RegionCollector::new(read_schema(directory)?, directory, locator);
    for name in list_subdirectories(directory)? {
        let region_directory = directory.join(&name);
        let file = region_directory.join(".regioninfo");
        let add_file_context = |error: ParseError| error.in_file(&file);
        let bytes = read_required_file(
            &file,
            MAX_METADATA_BYTES,
            directory,
            "a region's .regioninfo is missing",
        )?;
        let message = proto::strip_magic(&bytes).map_err(add_file_context)?;
        let info = proto::RegionInfo::decode_length_delimited(message);
        let info = info
            .map_err(proto::convert_decode_error)
            .map_err(add_file_context)?;
        if info.replica <= 0
            && collector
                .compute_encoded_name(&info)
                .map_err(add_file_context)?
                != name
        {
            return Err(add_file_context(ParseError(
                "the encoded region name does not match the directory name".to_owned(),
            )));
        }
        let families = list_subdirectories(&region_directory)?.into_iter();
        let families = families.filter(|family| family != RECOVERED_EDITS);
        let families = families.map(|family| read_store(&region_directory, family));
        collector.add_region(info, families.collect::<Result<_>>()?)?;
    }
    collector.finish()
}

fn read_schema(directory: &Location) -> Result<TableSchema> {
    let message =
        ".snapshotinfo specifies manifest version 1, but .tabledesc/.tableinfo is missing";
    TableSchema::from_table_directory(directory)?
        .ok_or_else(|| ParseError(message.to_owned()).in_file(directory))
}

fn read_store(region_directory: &Location, family: String) -> Result<ListedStore> {
    let store_directory = region_directory.join(&family);
    let mut files = Vec::new();
    for entry in store_directory.list()? {
        if entry.is_dir || entry.name.starts_with('.') {
            continue;
        }
        // Only a reference file is non-empty.
        let mut reference = None;
        if entry.size > 0 {
            let file = store_directory.join(&entry.name);
            let parsed = reference::parse_reference_file(&file.read_verified(MAX_METADATA_BYTES)?);
            reference = Some(parsed.map_err(|error| error.in_file(&file))?);
        }
        files.push(proto::StoreFile {
            name: entry.name,
            reference,
            size: None,
        });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(ListedStore { family, files })
}
