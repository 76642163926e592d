//! Selects the decoder and framing for a codec, and sizes the output buffer.

use super::backend::{DecodeChunkFn, DecodeError, DecodeResult, decode_concatenated};
use super::{Codec, CodecError, ZstdDictionary, block_stream, stateless_decoders};

/// Decompresses complete buffers, such as an HFile block or a SequenceFile value.
///
/// The struct is small. The libraries' large contexts are thread-local, so thousands of open files
/// share a few contexts that stay in the CPU cache.
#[derive(Clone, Debug)]
pub struct Decompressor {
    codec: Codec,
    decode: DecodeFn,
    dictionary: Option<ZstdDictionary>,
}

type DecodeFn = fn(&[u8], &mut [u8], Option<&ZstdDictionary>) -> DecodeResult;

impl Decompressor {
    /// Creates a decompressor. Fails if the feature for `codec` is disabled. Only ZSTD uses
    /// `dictionary`.
    pub fn new(codec: Codec, dictionary: Option<&ZstdDictionary>) -> Result<Self, CodecError> {
        Ok(Decompressor {
            codec,
            decode: select_decoder(codec).ok_or_else(|| codec.not_compiled_error())?,
            dictionary: dictionary.cloned(),
        })
    }

    /// Returns the codec of this decompressor.
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// Decompresses `compressed` into `output`. Fails unless the result has exactly `output.len()`
    /// bytes.
    pub fn decompress_exact(
        &mut self,
        compressed: &[u8],
        output: &mut [u8],
    ) -> Result<(), CodecError> {
        let expected_len = output.len();
        let reason = match self.decode(compressed, output)? {
            Some(len) if len == expected_len => return Ok(()),
            Some(len) => format!("decompressed to {len} bytes, expected {expected_len}"),
            None => format!("decompressed to more than the expected {expected_len} bytes"),
        };
        Err(CodecError::Corrupt {
            codec: self.codec,
            reason,
        })
    }

    /// Decompresses data of unknown size, up to `limit` bytes, and replaces the contents of
    /// `output`.
    ///
    /// `output` grows with the decoded bytes, never with an untrusted length from the input. Reuse
    /// the vector for inputs of similar size: its length is the initial size estimate.
    pub fn decompress_to_vec(
        &mut self,
        compressed: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), CodecError> {
        self.decompress_with_growth_callback(compressed, output, limit, |_| {})
    }

    /// Like [`decompress_to_vec`](Self::decompress_to_vec), but calls `on_growth` with each new
    /// length of `output` before it allocates.
    pub(crate) fn decompress_with_growth_callback(
        &mut self,
        compressed: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
        mut on_growth: impl FnMut(usize),
    ) -> Result<(), CodecError> {
        const MAX_UNUSED_BYTES: usize = 16 << 20;

        let estimated_len = output.len() + output.len() / 8;
        let mut buffer_len = estimated_len
            .max(compressed.len().saturating_mul(4))
            .max(1024);
        loop {
            buffer_len = buffer_len.min(limit);
            on_growth(buffer_len);
            output.reserve_exact(buffer_len.saturating_sub(output.len()));
            output.resize(buffer_len, 0);
            match self.decode(compressed, output)? {
                Some(len) => {
                    output.truncate(len);
                    output.shrink_to(len + MAX_UNUSED_BYTES);
                    return Ok(());
                }
                None if buffer_len >= limit => return Err(CodecError::TooLarge { limit }),
                None => buffer_len = buffer_len.saturating_mul(2),
            }
        }
    }

    /// Returns the decompressed length, or `None` if `output` is too small.
    fn decode(&self, compressed: &[u8], output: &mut [u8]) -> Result<Option<usize>, CodecError> {
        match (self.decode)(compressed, output, self.dictionary.as_ref()) {
            Ok(len) => Ok(Some(len)),
            Err(DecodeError::OutputTooSmall) => Ok(None),
            Err(DecodeError::Corrupt(reason)) => Err(CodecError::Corrupt {
                codec: self.codec,
                reason,
            }),
            Err(DecodeError::MissingDictionary(id)) => Err(match &self.dictionary {
                None => CodecError::MissingDictionary { id },
                Some(dictionary) => CodecError::DictionaryMismatch {
                    id,
                    available_ids: dictionary.ids().collect(),
                },
            }),
        }
    }
}

fn select_decoder(codec: Codec) -> Option<DecodeFn> {
    Some(match codec {
        Codec::None => {
            |compressed, output, _| stateless_decoders::copy_uncompressed(compressed, output)
        }
        #[cfg(feature = "gzip")]
        Codec::Zlib => |compressed, output, _| super::deflate::decode_zlib(compressed, output),
        #[cfg(feature = "gzip")]
        Codec::Gzip => |compressed, output, _| super::deflate::decode_gzip(compressed, output),
        #[cfg(feature = "snappy")]
        Codec::Snappy => |compressed, output, _| {
            block_stream::decode(compressed, output, stateless_decoders::decode_snappy)
        },
        #[cfg(feature = "lz4")]
        Codec::Lz4 => |compressed, output, _| {
            block_stream::decode(compressed, output, stateless_decoders::decode_lz4)
        },
        #[cfg(feature = "lzo")]
        Codec::Lzo => |compressed, output, _| {
            block_stream::decode(compressed, output, stateless_decoders::decode_lzo)
        },
        #[cfg(feature = "bzip2")]
        Codec::Bzip2 => |compressed, output, _| {
            decode_concatenated(compressed, output, stateless_decoders::decode_bzip2)
        },
        #[cfg(any(feature = "zstd", feature = "zstd-native"))]
        Codec::Zstd => decode_zstd,
        #[cfg(feature = "lzma")]
        Codec::Lzma => |compressed, output, _| {
            block_stream::decode(compressed, output, stateless_decoders::decode_lzma)
        },
        #[cfg(feature = "brotli")]
        Codec::Brotli => |compressed, output, _| {
            block_stream::decode(compressed, output, stateless_decoders::decode_brotli)
        },
        #[allow(unreachable_patterns)]
        _ => return None,
    })
}

/// Returns the decoder of one chunk of Hadoop's block framing, if `codec` uses that framing.
pub(super) fn select_chunk_decoder(codec: Codec) -> Option<DecodeChunkFn> {
    match codec {
        #[cfg(feature = "snappy")]
        Codec::Snappy => Some(stateless_decoders::decode_snappy),
        #[cfg(feature = "lz4")]
        Codec::Lz4 => Some(stateless_decoders::decode_lz4),
        #[cfg(feature = "lzo")]
        Codec::Lzo => Some(stateless_decoders::decode_lzo),
        #[cfg(any(feature = "zstd", feature = "zstd-native"))]
        Codec::Zstd => Some(|chunk, output| decode_zstd(chunk, output, None)),
        #[cfg(feature = "lzma")]
        Codec::Lzma => Some(stateless_decoders::decode_lzma),
        #[cfg(feature = "brotli")]
        Codec::Brotli => Some(stateless_decoders::decode_brotli),
        _ => None,
    }
}

#[cfg(any(feature = "zstd", feature = "zstd-native"))]
fn decode_zstd(
    compressed: &[u8],
    output: &mut [u8],
    dictionary: Option<&ZstdDictionary>,
) -> DecodeResult {
    let decode_frames = |compressed: &[u8], output: &mut [u8]| {
        decode_concatenated(compressed, output, |frame, output| {
            let entry = super::zstd_dictionary::find_frame_dictionary(frame, dictionary)?;
            super::zstd::decode_frame(frame, output, entry.map(|entry| &entry.prepared))
        })
    };
    // The frame magic number, read as a group length, would be 683 MB. No writer produces such a
    // group, so the magic number identifies bare frames.
    if compressed.starts_with(&super::ZSTD_FRAME_MAGIC) {
        decode_frames(compressed, output)
    } else {
        block_stream::decode(compressed, output, decode_frames)
    }
}
