//! Reads manifest version 2: the single protobuf file `data.manifest`.

use bytes::Bytes;
use hb2bt_storage::Location;

use crate::catalog::{MAX_METADATA_BYTES, read_required_file};
use crate::error::Result;
use crate::locator::Locator;
use crate::parse_error::{ParseError, bail_parse};
use crate::region_collector::{ListedStore, ManifestContents, RegionCollector};
use crate::{TableSchema, proto};

/// The size limit of `data.manifest`, which is enough for about five million store files.
const MAX_MANIFEST_BYTES: u64 = 256 << 20;

pub(crate) fn read_manifest(directory: &Location, locator: &Locator) -> Result<ManifestContents> {
    let file = directory.join("data.manifest");
    let bytes = Bytes::from(read_required_file(
        &file,
        MAX_MANIFEST_BYTES,
        directory,
        "data.manifest is missing",
    )?);
    let add_file_context = |error: ParseError| error.in_file(&file);

    let manifest: proto::DataManifest = proto::decode(bytes).map_err(add_file_context)?;
    let schema = decode_schema(manifest.schema).map_err(add_file_context)?;
    let mut collector = RegionCollector::new(schema, &file, locator);
    for region in manifest.regions {
        let region: proto::RegionManifest =
            proto::decode_strictly(region).map_err(add_file_context)?;
        let stores: Result<_, _> = region.families.into_iter().map(decode_store).collect();
        collector.add_region(
            proto::decode(region.info).map_err(add_file_context)?,
            stores.map_err(add_file_context)?,
        )?;
    }
    collector.finish()
}

fn decode_schema(bytes: Bytes) -> Result<TableSchema, ParseError> {
    if bytes.len() as u64 > MAX_METADATA_BYTES {
        bail_parse!(
            "the table schema has {} bytes (the limit is 4 MiB)",
            bytes.len()
        );
    }
    TableSchema::from_proto(proto::decode(bytes)?)
}

fn decode_store(bytes: Bytes) -> Result<ListedStore, ParseError> {
    let proto::FamilyFiles { family, files } = proto::decode_strictly(bytes)?;
    let files = files
        .into_iter()
        .map(proto::decode)
        .collect::<Result<_, _>>()?;
    Ok(ListedStore { family, files })
}
