//! Parses the names of regions, HFile links and split references.

use std::str::FromStr;

use anyhow::{Context, Result};
use hb2bt_storage::Location;
use snapshot_manifest::TableName;

/// A region's full name, as HBase's shell and web UI print it.
#[derive(Clone)]
pub struct RegionName {
    table: TableName,
    encoded_name: String,
}

impl FromStr for RegionName {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let parts = name.split_once(',').and_then(|(table, rest)| {
            let (_, encoded_name) = rest.trim_end_matches('.').rsplit_once('.')?;
            is_encoded_name(encoded_name).then(|| (table, encoded_name.to_ascii_lowercase()))
        });
        let (table, encoded_name) =
            parts.context("expected TABLE,START,ID.HASH. (or pass the region's directory)")?;
        Ok(Self {
            table: table.parse()?,
            encoded_name,
        })
    }
}

impl RegionName {
    /// Returns the region's directory under `data`, or under `archive/data` in an exported
    /// snapshot.
    pub fn find_directory(&self, root: &Location) -> Result<Location> {
        let Self {
            table,
            encoded_name,
        } = self;
        let path = format!("data/{}/{}/{encoded_name}", table.namespace, table.name);
        let live = root.join(&path);
        Ok(if live.stat()?.is_some() {
            live
        } else {
            root.join("archive").join(&path)
        })
    }
}

/// Whether `name` is that of an HFile link or a split reference, which refer to another region's
/// HFile.
pub fn is_link_or_reference(name: &str) -> bool {
    let linked_region = name
        .rsplit_once('=')
        .and_then(|(_, rest)| rest.split_once('-'));
    let linked_region = linked_region.map(|(region, _)| region);
    let parent_region = name.rsplit_once('.').map(|(_, region)| region);
    linked_region.or(parent_region).is_some_and(is_encoded_name)
}

fn is_encoded_name(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
