//! HashTable's manifest: the scan parameters as a Java properties file.

use std::collections::HashMap;
use std::str::FromStr;

use encoding_rs::UTF_8;
use java_properties::{PropertiesError, PropertiesIter, PropertiesWriter};

use crate::Error;

/// The parameters of the scan that HashTable hashed. Digests are comparable only between scans with
/// equal parameters.
// The `Debug` output, including the field names, is part of the job id of `hb2bt verify`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// Table name, qualified by its namespace unless that is `default`.
    pub table: String,
    /// The hashed families. An empty list selects all families.
    pub families: Vec<String>,
    /// Target size of a batch in bytes.
    pub batch_size: u64,
    /// Number of hash files, which is the number of partition keys plus one.
    pub hash_files: usize,
    /// Inclusive start row, or empty if unbounded.
    pub start_row: Vec<u8>,
    /// Exclusive stop row, or empty if unbounded.
    pub stop_row: Vec<u8>,
    /// Maximum number of versions hashed per column.
    pub versions: u32,
    /// Inclusive lower bound of the hashed timestamps.
    pub start_time: Option<i64>,
    /// Exclusive upper bound of the hashed timestamps.
    pub end_time: Option<i64>,
    /// Whether delete markers and the cells that they mask were hashed.
    pub raw_scan: bool,
    /// Whether the digests exclude timestamps. HashTable neither writes nor reads this property, so
    /// the field is `None` for a manifest that HashTable wrote.
    pub ignore_timestamps: Option<bool>,
}

impl Manifest {
    /// Creates a manifest with HashTable's defaults: all rows and families, one version, 8,000-byte
    /// batches and one hash file.
    pub fn new(table: &str) -> Self {
        Manifest {
            table: table.to_owned(),
            families: Vec::new(),
            batch_size: 8000,
            hash_files: 1,
            start_row: Vec::new(),
            stop_row: Vec::new(),
            versions: 1,
            start_time: None,
            end_time: None,
            raw_scan: false,
            ignore_timestamps: None,
        }
    }

    /// Parses the contents of a manifest file.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        // Validate the encoding first: `java_properties` panics on a truncated UTF-8 sequence.
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        if is_malformed {
            return Err(Error::InvalidManifest("the file is not UTF-8 text".into()));
        }
        let mut properties = Properties(HashMap::new());
        PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8)
            .read_into(|key, value| _ = properties.0.insert(key, value))
            .map_err(convert_properties_error)?;
        let algorithm = properties.parse_optional::<String>("hashAlgorithm")?;
        if let Some(other) = algorithm.filter(|name| !name.eq_ignore_ascii_case("MD5")) {
            return Err(Error::UnsupportedDigest(other));
        }
        let families = properties
            .parse_optional::<String>("columnFamilies")?
            .unwrap_or_default();
        let parse_time = |key| {
            Ok::<_, Error>(
                properties
                    .parse_optional(key)?
                    .filter(|&time: &i64| time != 0),
            )
        };
        Ok(Manifest {
            table: properties.parse_required("table")?,
            families: families.split_terminator(',').map(str::to_owned).collect(),
            batch_size: properties.parse_required("targetBatchSize")?,
            hash_files: properties
                .parse_required::<std::num::NonZeroUsize>("numHashFiles")?
                .get(),
            start_row: properties.parse_row_key("startRowHex")?,
            stop_row: properties.parse_row_key("stopRowHex")?,
            versions: properties.parse_optional("versions")?.unwrap_or(1),
            start_time: parse_time("startTimestamp")?,
            end_time: parse_time("endTimestamp")?,
            raw_scan: properties.parse_optional("rawScan")?.unwrap_or(false),
            ignore_timestamps: properties.parse_optional("ignoreTimestamps")?,
        })
    }

    /// Serializes the manifest. Fails if the format cannot represent one of the scan parameters.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        if self.families.iter().any(|family| family.contains(',')) {
            return Err(Error::InvalidManifest(
                "columnFamilies cannot represent a family name that contains a comma".into(),
            ));
        }
        if self.end_time == Some(0) {
            return Err(Error::InvalidManifest(
                "endTimestamp cannot be 0, which HashTable reads as unbounded".into(),
            ));
        }
        let format_time = |time: Option<i64>| time.map(|time| time.to_string()).unwrap_or_default();
        let pairs = [
            ("table", self.table.clone()),
            ("columnFamilies", self.families.join(",")),
            ("targetBatchSize", self.batch_size.to_string()),
            ("numHashFiles", self.hash_files.to_string()),
            ("startRowHex", hex::encode(&self.start_row)),
            ("stopRowHex", hex::encode(&self.stop_row)),
            ("versions", self.versions.min(i32::MAX as u32).to_string()),
            ("startTimestamp", format_time(self.start_time)),
            ("endTimestamp", format_time(self.end_time)),
            ("rawScan", self.raw_scan.to_string()),
            (
                "ignoreTimestamps",
                self.ignore_timestamps
                    .map(|flag| flag.to_string())
                    .unwrap_or_default(),
            ),
        ];
        let mut bytes = Vec::new();
        let mut writer = PropertiesWriter::new_with_encoding(&mut bytes, UTF_8);
        for (key, value) in pairs.iter().filter(|(_, value)| !value.is_empty()) {
            writer.write(key, value).map_err(convert_properties_error)?;
        }
        writer.finish().map_err(convert_properties_error)?;
        Ok(bytes)
    }
}

struct Properties(HashMap<String, String>);

impl Properties {
    fn parse_optional<T: FromStr>(&self, key: &str) -> Result<Option<T>, Error> {
        let parse = |value: &String| value.parse().map_err(|_| invalid_value_error(key, value));
        self.0.get(key).map(parse).transpose()
    }

    fn parse_required<T: FromStr>(&self, key: &str) -> Result<T, Error> {
        self.parse_optional(key)?
            .ok_or_else(|| Error::InvalidManifest(format!("missing property {key}")))
    }

    fn parse_row_key(&self, key: &str) -> Result<Vec<u8>, Error> {
        let hex_digits = self.0.get(key).map_or("", String::as_str);
        hex::decode(hex_digits).map_err(|_| invalid_value_error(key, hex_digits))
    }
}

fn invalid_value_error(key: &str, value: &str) -> Error {
    Error::InvalidManifest(format!("invalid value for {key}: {value:?}"))
}

fn convert_properties_error(error: PropertiesError) -> Error {
    Error::InvalidManifest(error.to_string())
}
