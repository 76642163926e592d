//! Loads ZSTD dictionaries and looks up the one that a frame requires.

use std::fmt;
use std::sync::Arc;

use super::backend::DecodeError;
use super::{CodecError, ZSTD_FRAME_MAGIC};

const DICTIONARY_MAGIC: [u8; 4] = [0x37, 0xA4, 0x30, 0xEC];

/// A set of ZSTD dictionaries. Each frame header has the id of the dictionary that it requires.
///
/// Cloning is cheap, because clones share the dictionary data.
#[derive(Clone, Default)]
pub struct ZstdDictionary {
    entries: Arc<[Arc<DictionaryEntry>]>,
}

pub(super) struct DictionaryEntry {
    id: u32,
    bytes: Arc<[u8]>,
    #[cfg(any(feature = "zstd", feature = "zstd-native"))]
    pub(super) prepared: super::zstd::PreparedDictionary,
}

impl ZstdDictionary {
    /// The size limit for reading a dictionary file. HBase's default limit is 10 MiB.
    pub const MAX_BYTES: u64 = 64 << 20;

    /// Loads a dictionary in the format that `zstd --train` writes.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, CodecError> {
        Ok(ZstdDictionary {
            entries: [DictionaryEntry::new(bytes.as_ref())?].into(),
        })
    }

    /// Adds a dictionary to the set. Fails if a different dictionary has the same id, because
    /// decompressing with the wrong dictionary can silently produce incorrect data.
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) -> Result<(), CodecError> {
        let entry = DictionaryEntry::new(bytes.as_ref())?;
        match self.find_entry(entry.id) {
            None => self.entries = self.entries.iter().cloned().chain([entry]).collect(),
            Some(existing) if existing.bytes == entry.bytes => {}
            Some(_) => {
                let reason = format!("two different dictionaries have the id {}", entry.id);
                return Err(CodecError::InvalidDictionary(reason));
            }
        }
        Ok(())
    }

    /// Returns the ids of the loaded dictionaries.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.entries.iter().map(|entry| entry.id)
    }

    fn find_entry(&self, id: u32) -> Option<&Arc<DictionaryEntry>> {
        self.entries.iter().find(|entry| entry.id == id)
    }
}

impl fmt::Debug for ZstdDictionary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ZstdDictionary ")?;
        f.debug_set().entries(self.ids()).finish()
    }
}

impl DictionaryEntry {
    fn new(bytes: &[u8]) -> Result<Arc<DictionaryEntry>, CodecError> {
        let id = bytes
            .strip_prefix(&DICTIONARY_MAGIC)
            .and_then(<[u8]>::first_chunk);
        let id = id.ok_or_else(|| {
            CodecError::InvalidDictionary("missing magic number 37 A4 30 EC".to_owned())
        })?;
        let shared_bytes = Arc::from(bytes);
        Ok(Arc::new(DictionaryEntry {
            id: u32::from_le_bytes(*id),
            #[cfg(any(feature = "zstd", feature = "zstd-native"))]
            prepared: super::zstd::prepare_dictionary(&shared_bytes)
                .map_err(CodecError::InvalidDictionary)?,
            bytes: shared_bytes,
        }))
    }
}

/// Returns the dictionary that the header of `frame` specifies, or `None` if it specifies none.
pub(super) fn find_frame_dictionary<'a>(
    frame: &[u8],
    dictionaries: Option<&'a ZstdDictionary>,
) -> Result<Option<&'a Arc<DictionaryEntry>>, DecodeError> {
    match parse_dictionary_id(frame) {
        None => Err(DecodeError::corrupt("missing or truncated frame header")),
        Some(0) => Ok(None),
        Some(id) => match dictionaries.and_then(|dictionaries| dictionaries.find_entry(id)) {
            None => Err(DecodeError::MissingDictionary(id)),
            entry => Ok(entry),
        },
    }
}

/// Parses the dictionary id from a frame header (RFC 8878, section 3.1.1.1).
fn parse_dictionary_id(frame: &[u8]) -> Option<u32> {
    let (descriptor, rest) = frame.strip_prefix(&ZSTD_FRAME_MAGIC)?.split_first()?;
    let window_len = usize::from(descriptor & 0x20 == 0);
    let id_len = [0, 1, 2, 4][usize::from(descriptor & 3)];
    let id = rest.get(window_len..window_len + id_len)?;
    Some(id.iter().rfold(0, |id, &byte| id << 8 | u32::from(byte)))
}
