//! Compression codecs with Hadoop's framing.

// The set of shared helper functions in use depends on the enabled codec features.
#![cfg_attr(not(feature = "all-codecs"), allow(unused))]

mod backend;
mod block_stream;
mod compressor;
mod decompressor;
#[cfg(feature = "gzip")]
mod deflate;
mod stateless_decoders;
mod stream_reader;
#[cfg(feature = "zstd-native")]
#[path = "zstd_native.rs"]
mod zstd;
#[cfg(all(feature = "zstd", not(feature = "zstd-native")))]
#[path = "zstd_rust.rs"]
mod zstd;
mod zstd_dictionary;

// `zstd-native` takes precedence if both ZSTD features are enabled, which leaves `ruzstd` unused.
#[cfg(all(feature = "zstd", feature = "zstd-native"))]
use ruzstd as _;

use std::fmt;
use std::str::FromStr;

pub use compressor::{Compressor, ZstdFraming};
pub use decompressor::Decompressor;
pub use stream_reader::StreamReader;
pub use zstd_dictionary::ZstdDictionary;

const ZSTD_FRAME_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// A compression algorithm. `Display` prints HBase's name for the algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Codec {
    /// No compression.
    #[default]
    None,
    /// A zlib stream: Hadoop's `DefaultCodec`. HFiles never use it.
    Zlib,
    /// A gzip member.
    Gzip,
    /// Raw Snappy in Hadoop's block framing.
    Snappy,
    /// Raw LZ4 blocks in Hadoop's block framing.
    Lz4,
    /// LZO1X in Hadoop's block framing. Decompression only.
    Lzo,
    /// A bzip2 stream.
    Bzip2,
    /// Zstandard frames, bare or in Hadoop's block framing.
    Zstd,
    /// Legacy `.lzma` data in Hadoop's block framing. Decompression only.
    Lzma,
    /// Brotli streams in Hadoop's block framing. Decompression only.
    Brotli,
}

impl Codec {
    /// All codecs, including those whose cargo feature is disabled.
    pub const ALL: [Codec; 10] = [
        Codec::None,
        Codec::Zlib,
        Codec::Gzip,
        Codec::Snappy,
        Codec::Lz4,
        Codec::Lzo,
        Codec::Bzip2,
        Codec::Zstd,
        Codec::Lzma,
        Codec::Brotli,
    ];

    /// Converts the algorithm id that HBase stores in an HFile's trailer and in a write-ahead log's
    /// header. Returns `None` if `id` is unknown.
    pub fn from_hbase_id(id: u32) -> Option<Self> {
        Some(match id {
            0 => Codec::Lzo,
            1 => Codec::Gzip,
            2 => Codec::None,
            3 => Codec::Snappy,
            4 => Codec::Lz4,
            5 => Codec::Bzip2,
            6 => Codec::Zstd,
            7 => Codec::Lzma,
            8 => Codec::Brotli,
            _ => return None,
        })
    }

    /// Selects the codec of a file from the extension of `name`, as Hadoop's
    /// `CompressionCodecFactory` does.
    pub fn from_file_name(name: &str) -> Self {
        let has_extension =
            |codec: &Codec| codec.list_extensions().iter().any(|it| name.ends_with(it));
        Codec::ALL
            .into_iter()
            .find(has_extension)
            .unwrap_or_default()
    }

    /// Returns the file name extensions of the codec's Java classes, the most common one first.
    pub fn list_extensions(self) -> &'static [&'static str] {
        match self {
            Codec::None => &[],
            Codec::Zlib => &[".deflate"],
            Codec::Gzip => &[".gz"],
            Codec::Snappy => &[".snappy"],
            Codec::Lz4 => &[".lz4"],
            Codec::Lzo => &[".lzo_deflate", ".lzo"],
            Codec::Bzip2 => &[".bz2"],
            Codec::Zstd => &[".zst"],
            Codec::Lzma => &[".lzma"],
            Codec::Brotli => &[".br"],
        }
    }

    /// Whether data of this codec can start with `prefix`. Only decompression can confirm the codec.
    pub fn matches_prefix(self, prefix: &[u8]) -> bool {
        match (self, prefix) {
            (Codec::Zlib, &[first, second, ..]) => {
                first & 0x8F == 8 && u16::from_be_bytes([first, second]) % 31 == 0
            }
            (Codec::Gzip, _) => prefix.starts_with(b"\x1F\x8B\x08"),
            (Codec::Bzip2, _) => prefix.starts_with(b"BZh"),
            (Codec::None | Codec::Zlib, _) => false,
            (Codec::Zstd, _) if prefix.starts_with(&ZSTD_FRAME_MAGIC) => true,
            // The high byte of the first chunk's length.
            _ => prefix.get(4) == Some(&0),
        }
    }

    /// Returns the display name, followed by the aliases that `from_str` accepts.
    fn list_names(self) -> &'static [&'static str] {
        match self {
            Codec::None => &["NONE", "UNCOMPRESSED"],
            Codec::Zlib => &["ZLIB", "DEFLATE", "DEFAULT"],
            Codec::Gzip => &["GZ", "GZIP"],
            Codec::Snappy => &["SNAPPY"],
            Codec::Lz4 => &["LZ4"],
            Codec::Lzo => &["LZO"],
            Codec::Bzip2 => &["BZIP2", "BZ2"],
            Codec::Zstd => &["ZSTD", "ZSTANDARD"],
            Codec::Lzma => &["LZMA"],
            Codec::Brotli => &["BROTLI"],
        }
    }

    fn not_compiled_error(self) -> CodecError {
        let feature = match self {
            Codec::Zlib | Codec::Gzip => "gzip".to_owned(),
            _ => self.to_string().to_lowercase(),
        };
        CodecError::NotCompiled {
            codec: self,
            feature,
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.list_names()[0])
    }
}

impl FromStr for Codec {
    type Err = CodecError;

    fn from_str(name: &str) -> Result<Self, CodecError> {
        let normalized_name = name.trim().to_ascii_uppercase();
        let codec = Codec::ALL
            .into_iter()
            .find(|codec| codec.list_names().contains(&&*normalized_name));
        codec.ok_or_else(|| CodecError::UnknownName(name.to_owned()))
    }
}

/// A compression or decompression error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodecError {
    /// The string is not the name of a codec.
    #[error(
        "unknown compression codec {0:?}: expected none, zlib, gz, snappy, lz4, lzo, bzip2, zstd, \
         lzma or brotli"
    )]
    UnknownName(String),
    /// The codec's cargo feature is disabled in this build.
    #[error(
        "codec {codec} is not enabled in this build: rebuild with the cargo feature `{feature}`"
    )]
    NotCompiled {
        /// The requested codec.
        codec: Codec,
        /// The cargo feature that enables the codec.
        feature: String,
    },
    /// The codec supports only decompression.
    #[error("codec {0} supports only decompression: choose none, gz, snappy, lz4, bzip2 or zstd")]
    ReadOnly(Codec),
    /// The compressed data is invalid for the codec.
    #[error("corrupt {codec} data: {reason}")]
    Corrupt {
        /// The codec in use.
        codec: Codec,
        /// Description of the corruption.
        reason: String,
    },
    /// The decompressed size exceeds the caller's limit.
    #[error("the decompressed size exceeds the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// A frame requires a ZSTD dictionary, but the decompressor has none.
    #[error("the data requires the ZSTD dictionary with id {id}, but no dictionary was provided")]
    MissingDictionary {
        /// The dictionary id in the frame header.
        id: u32,
    },
    /// A frame requires a ZSTD dictionary that is not among the loaded dictionaries.
    #[error(
        "the data requires the ZSTD dictionary with id {id}, but the provided dictionaries have \
         the ids {available_ids:?}"
    )]
    DictionaryMismatch {
        /// The dictionary id in the frame header.
        id: u32,
        /// The ids of the loaded dictionaries.
        available_ids: Vec<u32>,
    },
    /// A ZSTD dictionary is malformed or conflicts with a loaded dictionary.
    #[error("invalid ZSTD dictionary: {0}")]
    InvalidDictionary(String),
    /// The compression library returned an error.
    #[error("{codec} compression failed: {reason}")]
    Compress {
        /// The codec in use.
        codec: Codec,
        /// The library's error message.
        reason: String,
    },
}
