//! The key-value settings of a table or column family.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::parse_error::{ParseError, bail_parse};
use crate::proto;

/// The key-value settings of a table or family. HBase allows arbitrary bytes, although nearly all
/// settings are text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Attributes(BTreeMap<Vec<u8>, Vec<u8>>);

impl Attributes {
    /// Returns the value for `key`. As in HBase, an empty value is treated as absent.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let value = self.0.get(key.as_bytes())?;
        (!value.is_empty()).then_some(value)
    }

    /// Inserts or replaces the value for `key`.
    pub fn set(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(key.into(), value.into());
    }

    /// Returns all keys and values, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (&key[..], &value[..]))
    }

    pub(crate) fn from_proto(pairs: Vec<proto::Pair>) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|pair| (pair.key, pair.value))
                .collect(),
        )
    }

    pub(crate) fn into_proto(self) -> Vec<proto::Pair> {
        let pairs = self.0.into_iter();
        pairs
            .map(|(key, value)| proto::Pair { key, value })
            .collect()
    }

    /// Parses the value for `key` like Java's `Boolean.parseBoolean`: any value except `true`,
    /// ignoring case, is false.
    pub(crate) fn parse_bool(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.eq_ignore_ascii_case(b"true"))
    }

    /// Parses the value for `key` as an integer in `valid_range`.
    pub(crate) fn parse_integer(
        &self,
        key: &str,
        valid_range: RangeInclusive<i32>,
    ) -> Result<Option<i32>, ParseError> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        match String::from_utf8_lossy(value).parse() {
            Ok(number) if valid_range.contains(&number) => Ok(Some(number)),
            _ => bail_parse!(
                "{key} is \"{}\", expected an integer from {} to {}",
                value.escape_ascii(),
                valid_range.start(),
                valid_range.end()
            ),
        }
    }
}
