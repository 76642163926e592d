//! Table names and the directory names derived from them.

use std::{fmt, str::FromStr};

use md5::{Digest, Md5};

use crate::parse_error::{ParseError, bail_parse};
use crate::proto;

const DEFAULT_NAMESPACE: &str = "default";

/// Start key of the dummy region that contains a table's MOB files.
pub(crate) const MOB_START_KEY: &[u8] = b".mob";

/// A table name. Its string form is `namespace:name`, or `name` in the `default` namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    /// The namespace, which is `default` for an unqualified name.
    pub namespace: String,
    /// The name within the namespace.
    pub name: String,
}

impl TableName {
    /// Validates `namespace` and `name` with HBase's rules, which also prevent path traversal.
    pub(crate) fn new(namespace: Option<&str>, name: &str) -> Result<Self, ParseError> {
        let namespace = namespace.unwrap_or(DEFAULT_NAMESPACE);
        let has_valid_characters = |text: &str, allowed_punctuation: &str| {
            !text.is_empty()
                && text
                    .chars()
                    .all(|c| c.is_alphanumeric() || allowed_punctuation.contains(c))
        };
        if !has_valid_characters(namespace, "_") {
            bail_parse!("invalid namespace name {namespace:?}");
        }
        if !has_valid_characters(name, "_-.") || name.starts_with(['.', '-']) {
            bail_parse!("invalid table name {name:?}");
        }
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }

    pub(crate) fn from_proto(message: Option<&proto::TableName>) -> Result<Self, ParseError> {
        match message {
            Some(table) => Self::new(Some(&table.namespace), &table.name),
            None => bail_parse!("the table name is missing"),
        }
    }

    /// Computes the encoded name of the region with the start key `start` and the region id `id`.
    /// It names the region's directory and is not stored in the manifest.
    pub(crate) fn compute_encoded_region_name(&self, start: &[u8], id: i64) -> String {
        let digest = Md5::new()
            .chain_update(format!("{self},"))
            .chain_update(start)
            .chain_update(format!(",{id}"))
            .finalize();
        format!("{:032x}", u128::from_be_bytes(digest.into()))
    }

    pub(crate) fn build_store_path(&self, region: &str, family: &str) -> String {
        format!("data/{}/{}/{region}/{family}", self.namespace, self.name)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            DEFAULT_NAMESPACE => formatter.pad(&self.name),
            namespace => formatter.pad(&format!("{namespace}:{}", self.name)),
        }
    }
}

impl FromStr for TableName {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.split_once(':') {
            Some((namespace, name)) => Self::new(Some(namespace), name),
            None => Self::new(None, text),
        }
    }
}
