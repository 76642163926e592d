//! Reads user-written JSON files. As in Google's tools, comments and single quotes are allowed.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow, ensure};
use hb2bt::Location;
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Large enough for a schema file with a million regions.
const MAX_FILE_SIZE: u64 = 256 << 20;

/// Reads and parses `file`. `expected_format` describes a valid file in error messages.
pub fn read<T: DeserializeOwned>(file: &Location, expected_format: &str) -> Result<T> {
    let format_error =
        |message: &dyn fmt::Display| anyhow!("{file}: {message}. Expected {expected_format}");
    let size = file.stat()?.map_or(0, |entry| entry.size);
    ensure!(
        size <= MAX_FILE_SIZE,
        format_error(&"the file is larger than 256 MiB")
    );
    let bytes = file.read_verified(MAX_FILE_SIZE)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{file}: the file is not UTF-8 text; save it as UTF-8"
    );
    // Google's documented example of a mapping file contains curly quotes.
    json5::from_str(&text.replace(['“', '”'], "\"")).map_err(|error| format_error(&error))
}

/// A JSON object with string values. A duplicate key must have the same value.
#[derive(Default)]
pub struct StringMap(pub BTreeMap<String, String>);

impl StringMap {
    /// Inserts an entry. Fails if `key` already has a different value.
    pub fn insert(&mut self, key: &str, value: &str) -> Result<()> {
        let existing = self
            .0
            .entry(key.to_owned())
            .or_insert_with(|| value.to_owned());
        // The message omits the values, because configuration values can be secrets.
        ensure!(
            existing == value,
            "{key:?} is set twice with different values"
        );
        Ok(())
    }
}

impl<'de> Deserialize<'de> for StringMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for StringMap {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, Scalar(value))) = entries.next_entry::<String, _>()? {
            self.insert(key.trim(), value.trim())
                .map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}

/// A JSON string, unsigned integer or boolean, as a string. Arrays and objects are rejected without
/// recursion.
pub struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a quoted string")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_bool<E>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }
}
