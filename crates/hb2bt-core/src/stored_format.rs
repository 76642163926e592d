//! The envelope of stored JSON documents: each one names its format and version.

use hb2bt_storage::Location;
use hfile_parse::escape::escape_json_controls;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The name and current version of a stored format.
#[derive(Clone, Copy, Debug)]
pub struct StoredFormat {
    /// The value of the `format` key.
    pub name: &'static str,
    /// The version that is written. All earlier versions are read.
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct IgnoredContent {}

impl StoredFormat {
    /// Encodes `content` as one line of JSON.
    pub fn encode(&self, content: &impl Serialize) -> String {
        let envelope = Envelope {
            format: self.name.to_owned(),
            version: self.version,
            content,
        };
        escape_json_controls(&serde_json::to_string(&envelope).expect("all map keys are strings"))
            + "\n"
    }

    /// Decodes `bytes`, which were read from `file`.
    pub fn decode<T: DeserializeOwned>(&self, file: &Location, bytes: &[u8]) -> Result<T> {
        let Self { name, version } = *self;
        let to_error = |error| {
            Error::from_file(
                file,
                format!("the file is damaged, or is not an {name} file: {error}"),
            )
        };
        let envelope: Envelope<IgnoredContent> = serde_json::from_slice(bytes).map_err(to_error)?;
        if envelope.format != name {
            let message = format!(
                "the file is an {:?} file, not an {name} file",
                envelope.format
            );
            return Err(Error::from_file(file, message));
        }
        if envelope.version > version {
            let message = format!(
                "the file has format version {}, and this release reads up to version {version}; \
                 use the newer hb2bt that wrote it",
                envelope.version
            );
            return Err(Error::from_file(file, message));
        }
        serde_json::from_slice(bytes).map_err(to_error)
    }

    /// Reads and decodes `file`. Returns `None` if it does not exist.
    pub fn load<T: DeserializeOwned>(&self, file: &Location) -> Result<Option<T>> {
        match file.read() {
            Err(error) if error.is_not_found() => Ok(None),
            bytes => self.decode(file, &bytes?).map(Some),
        }
    }

    /// Whether a file that starts with `prefix` names this format.
    pub fn matches_prefix(&self, prefix: &[u8]) -> bool {
        String::from_utf8_lossy(prefix).contains(&format!("\"{}\"", self.name))
    }

    /// Fails if `file` exists and holds anything other than a document of this format.
    pub fn check_replaceable(&self, file: &Location) -> Result<()> {
        match read_prefix(file)? {
            Some(prefix) if !prefix.is_empty() && !self.matches_prefix(&prefix) => {
                let name = self.name;
                let message =
                    format!("the file exists and is not an {name} file; choose another name");
                Err(Error::from_file(file, message))
            }
            _ => Ok(()),
        }
    }
}

/// Reads the first 4 KiB of `file`. Returns `None` if it does not exist.
pub fn read_prefix(file: &Location) -> Result<Option<Vec<u8>>> {
    match file.stat()? {
        Some(entry) if entry.is_dir => Err(Error::from_file(
            file,
            "the path is a directory; name a file",
        )),
        Some(entry) => Ok(Some(file.read_range(0..entry.size.min(4096))?)),
        None => Ok(None),
    }
}

/// A serde adapter that stores bytes as a string, escaped as `hb2bt scan` prints them.
pub mod escaped_bytes {
    use hfile_parse::escape::{escaped, unescape};
    use serde::{Deserialize, Deserializer, Serializer, de};

    /// Serializes `bytes` as an escaped string.
    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&escaped(bytes))
    }

    /// Deserializes an escaped string.
    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        unescape(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
