//! A table's schema and its protobuf serialization.

use hb2bt_storage::Location;
use prost::Message;

use crate::catalog::MAX_METADATA_BYTES;
use crate::parse_error::{ParseError, bail_parse};
use crate::{Attributes, Family, TableName, proto};

/// A table's families and settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSchema {
    /// The table's name.
    pub table: TableName,
    /// The families, sorted bytewise by name as in HBase.
    pub families: Vec<Family>,
    /// The table's attributes, such as `REGION_REPLICATION`.
    pub attributes: Attributes,
    /// Overrides of the site configuration. HBase 2 stores these as attributes.
    pub configuration: Attributes,
}

impl TableSchema {
    /// Name of the subdirectory of a table directory that contains the schema files.
    pub const DIRECTORY: &str = ".tabledesc";

    /// Creates a schema with `families` and no table-level settings.
    pub fn new(table: TableName, mut families: Vec<Family>) -> Self {
        families.sort_by(|a, b| a.name.cmp(&b.name));
        Self {
            table,
            families,
            attributes: Attributes::default(),
            configuration: Attributes::default(),
        }
    }

    /// Parses `PBUF` followed by a `TableSchema` message, the format of
    /// `TableDescriptor.toByteArray` and of `.tableinfo` files.
    pub fn from_protobuf(bytes: &[u8]) -> Result<Self, ParseError> {
        Self::from_proto(proto::decode(proto::strip_magic(bytes)?)?)
    }

    /// Reads the `.tableinfo.<sequence>[.<length>]` file with the highest sequence number under the
    /// table directory `directory`. Returns `None` if there is no such file.
    ///
    /// Unlike HBase, this function does not fall back to an older file if the newest one is
    /// corrupt, because an older schema could make different cells visible.
    pub fn from_table_directory(directory: &Location) -> crate::Result<Option<Self>> {
        let schema_directory = directory.join(Self::DIRECTORY);
        let schema_files = schema_directory.list()?.into_iter().filter_map(|entry| {
            let mut numbers = entry
                .name
                .strip_prefix(".tableinfo.")?
                .split('.')
                .map(str::parse::<u64>);
            let (sequence, length) = (numbers.next()?.ok()?, numbers.next().transpose().ok()?);
            Some((sequence, length, entry.name))
        });
        let Some((_, length, name)) = schema_files.max() else {
            return Ok(None);
        };
        let file = schema_directory.join(&name);
        let bytes = file.read_verified(MAX_METADATA_BYTES)?;
        if length.is_some_and(|length| length != bytes.len() as u64) {
            let message = format!(
                "the file size {} does not match the length in the file name",
                bytes.len()
            );
            return Err(ParseError(message).in_file(&file));
        }
        let schema = Self::from_protobuf(&bytes).map_err(|error| error.in_file(&file))?;
        Ok(Some(schema))
    }

    /// Serializes the schema, including all attributes, in the format of [`Self::from_protobuf`].
    pub fn to_protobuf(&self) -> Vec<u8> {
        let message = proto::TableSchema {
            table: Some(proto::TableName {
                namespace: self.table.namespace.clone(),
                name: self.table.name.clone(),
            }),
            attributes: self.attributes.clone().into_proto(),
            families: self.families.iter().map(Family::to_proto).collect(),
            configuration: self.configuration.clone().into_proto(),
        };
        [proto::MAGIC, &message.encode_to_vec()].concat()
    }

    /// Returns the family called `name`.
    pub fn find_family(&self, name: &str) -> Option<&Family> {
        self.families.iter().find(|family| family.name == name)
    }

    /// Returns the effective value of `key` for a store of `family`. The order of precedence is
    /// family attributes, family configuration, table attributes and table configuration.
    pub fn get_setting(&self, family: &str, key: &str) -> Option<&[u8]> {
        let family = self.find_family(family).into_iter();
        family
            .flat_map(|family| [&family.attributes, &family.configuration])
            .chain([&self.attributes, &self.configuration])
            .find_map(|layer| layer.get(key))
    }

    /// Returns the class names of the table's coprocessors, which can alter the results that HBase
    /// clients receive.
    pub fn coprocessors(&self) -> Vec<String> {
        let is_coprocessor = |key: &[u8]| key.to_ascii_lowercase().starts_with(b"coprocessor$");
        let specifications = self
            .attributes
            .iter()
            .filter(|(key, _)| is_coprocessor(key));
        let parse_class_name = |(_, value)| {
            // A coprocessor specification has the format `jar|class|priority|arguments`.
            let text = String::from_utf8_lossy(value);
            text.split('|').nth(1).unwrap_or(&text).trim().to_owned()
        };
        specifications.map(parse_class_name).collect()
    }

    /// Whether the table has a coprocessor of Apache Phoenix.
    pub fn is_phoenix(&self) -> bool {
        (self.coprocessors().iter()).any(|class| class.starts_with("org.apache.phoenix."))
    }

    /// Whether `family` holds Phoenix's local indexes, whose row keys start with the start key of
    /// the region that wrote them.
    pub fn is_local_index(&self, family: &str) -> bool {
        family.starts_with("L#") && self.is_phoenix()
    }

    pub(crate) fn from_proto(message: proto::TableSchema) -> Result<Self, ParseError> {
        let table = TableName::from_proto(message.table.as_ref())?;
        let families = message.families.into_iter().map(Family::from_proto);
        let schema = Self {
            attributes: Attributes::from_proto(message.attributes),
            configuration: Attributes::from_proto(message.configuration),
            ..Self::new(table, families.collect::<Result<_, _>>()?)
        };
        if schema.families.is_empty() {
            bail_parse!("table {} has no column families", schema.table);
        }
        if let Some([duplicate, _]) = schema
            .families
            .array_windows()
            .find(|[a, b]| a.name == b.name)
        {
            bail_parse!("family {:?} is defined twice", duplicate.name);
        }
        Ok(schema)
    }
}
