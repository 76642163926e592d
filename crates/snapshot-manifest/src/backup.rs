//! Reads the manifest of an image that `hbase backup create` wrote.

use hb2bt_storage::Location;

use crate::parse_error::{ParseError, bail_parse};
use crate::path_segment::is_path_segment;
use crate::{Error, Result, TableName, proto};

/// The manifest of a full or incremental backup image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackupImage {
    /// The backup id, which is the name of the image's directory.
    pub id: String,
    /// True if the image has only the changes since its ancestors, false if it has snapshots.
    pub is_incremental: bool,
    /// The tables in the image.
    pub tables: Vec<TableName>,
    /// The time at which the backup started, in epoch milliseconds.
    pub start_millis: i64,
    /// The earlier images that a restore needs.
    pub ancestors: Vec<Self>,
}

impl BackupImage {
    /// The name of the manifest in an image's directory. HBase writes it last.
    pub const MANIFEST_FILE: &str = ".backup.manifest";

    /// Reads the manifest of the image in `directory`. Returns `None` if there is no manifest.
    pub fn read(directory: &Location) -> Result<Option<Self>> {
        const MAX_MANIFEST_BYTES: u64 = 64 << 20;

        let file = directory.join(Self::MANIFEST_FILE);
        let bytes = match file.read_verified(MAX_MANIFEST_BYTES) {
            Err(error) if error.is_not_found() => return Ok(None),
            result => result?,
        };
        let image = Self::from_protobuf(&bytes).map_err(|cause| Error::CorruptBackup {
            file: file.to_string(),
            cause,
        })?;
        Ok(Some(image))
    }

    /// Parses a `BackupImage` message.
    pub fn from_protobuf(bytes: &[u8]) -> Result<Self, ParseError> {
        Self::from_proto(proto::decode(bytes)?)
    }

    /// Lists the ancestors that a restore of `table` applies before this image: the table's last
    /// full image, then its later incremental images in order. The list is empty for a full image.
    pub fn list_restore_chain(&self, table: &TableName) -> Result<Vec<&Self>, ParseError> {
        if !self.is_incremental {
            return Ok(Vec::new());
        }
        let (mut chain, mut unvisited) = (Vec::new(), Vec::from_iter(&self.ancestors));
        while let Some(image) = unvisited.pop() {
            unvisited.extend(&image.ancestors);
            chain.extend(image.tables.contains(table).then_some(image));
        }
        chain.sort_by_key(|image| (image.start_millis, &image.id));
        chain.dedup_by_key(|image| &image.id);
        match chain.iter().rposition(|image| !image.is_incremental) {
            Some(full_index) => Ok(chain.split_off(full_index)),
            None => bail_parse!(
                "incremental image {} lists no full image of table {table}",
                self.id
            ),
        }
    }

    fn from_proto(message: proto::BackupImage) -> Result<Self, ParseError> {
        let id = message.id;
        if !is_path_segment(&id) {
            bail_parse!("invalid backup id {id:?}");
        }
        let is_incremental = match message.kind {
            Some(0) => false,
            Some(1) => true,
            Some(other) => bail_parse!("image {id} has the unknown backup type {other}"),
            None => bail_parse!("image {id} has no backup type"),
        };
        if message.tables.is_empty() {
            bail_parse!("image {id} lists no tables");
        }
        let tables = (message.tables.iter()).map(|table| TableName::from_proto(Some(table)));
        let ancestors = message.ancestors.into_iter().map(Self::from_proto);
        Ok(Self {
            id,
            is_incremental,
            tables: tables.collect::<Result<_, _>>()?,
            start_millis: message.start_millis,
            ancestors: ancestors.collect::<Result<_, _>>()?,
        })
    }
}
