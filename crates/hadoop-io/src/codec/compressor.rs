//! Selects the encoder and framing for a codec.

use std::fmt;

use super::backend::{EncodeFn, append_with};
use super::{Codec, CodecError, block_stream};

/// The two ZSTD framings of the Java codecs. Each Java codec reads only its own framing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ZstdFraming {
    /// Plain frames: Hadoop's native `ZStandardCodec`, which is also HBase's default.
    #[default]
    Bare,
    /// Frames in Hadoop's block framing: the `ZstdCodec` classes of `hbase-compression`.
    Blocks,
}

/// Compresses complete buffers in the format that Hadoop's codec of the same name reads.
pub struct Compressor {
    codec: Codec,
    encode: EncodeFn,
}

impl Compressor {
    /// Creates a compressor. Fails if `codec` supports only decompression or its feature is
    /// disabled.
    pub fn new(codec: Codec) -> Result<Self, CodecError> {
        Self::with_zstd_framing(codec, ZstdFraming::default())
    }

    /// Like [`new`](Self::new), with an explicit ZSTD `framing`, which other codecs ignore.
    pub fn with_zstd_framing(codec: Codec, framing: ZstdFraming) -> Result<Self, CodecError> {
        let encode: EncodeFn = match codec {
            Codec::None => Box::new(|uncompressed, output| {
                output.extend_from_slice(uncompressed);
                Ok(())
            }),
            #[cfg(feature = "gzip")]
            Codec::Zlib => super::deflate::create_encoder(sirocco::Format::Zlib),
            #[cfg(feature = "gzip")]
            Codec::Gzip => super::deflate::create_encoder(sirocco::Format::Gzip),
            #[cfg(feature = "snappy")]
            Codec::Snappy => add_block_framing(create_snappy_encoder()),
            #[cfg(feature = "lz4")]
            Codec::Lz4 => add_block_framing(Box::new(encode_lz4)),
            #[cfg(feature = "bzip2")]
            Codec::Bzip2 => Box::new(encode_bzip2),
            #[cfg(any(feature = "zstd", feature = "zstd-native"))]
            Codec::Zstd => match framing {
                ZstdFraming::Bare => super::zstd::create_encoder(),
                ZstdFraming::Blocks => add_block_framing(super::zstd::create_encoder()),
            },
            Codec::Lzo | Codec::Lzma | Codec::Brotli => return Err(CodecError::ReadOnly(codec)),
            #[allow(unreachable_patterns)]
            _ => return Err(codec.not_compiled_error()),
        };
        Ok(Compressor { codec, encode })
    }

    /// Compresses `uncompressed` and appends the result to `output`.
    pub fn compress(
        &mut self,
        uncompressed: &[u8],
        output: &mut Vec<u8>,
    ) -> Result<(), CodecError> {
        let codec = self.codec;
        (self.encode)(uncompressed, output).map_err(|reason| CodecError::Compress { codec, reason })
    }
}

impl fmt::Debug for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compressor").field(&self.codec).finish()
    }
}

fn add_block_framing(mut encode_chunk: EncodeFn) -> EncodeFn {
    Box::new(move |uncompressed, output| {
        block_stream::encode(uncompressed, output, &mut encode_chunk)
    })
}

#[cfg(feature = "snappy")]
fn create_snappy_encoder() -> EncodeFn {
    let mut encoder = snap::raw::Encoder::new();
    Box::new(move |uncompressed, output| {
        append_with(
            output,
            snap::raw::max_compress_len(uncompressed.len()),
            |buffer| {
                encoder
                    .compress(uncompressed, buffer)
                    .map_err(|error| error.to_string())
            },
        )
    })
}

#[cfg(feature = "lz4")]
fn encode_lz4(uncompressed: &[u8], output: &mut Vec<u8>) -> Result<(), String> {
    append_with(
        output,
        lz4_flex::block::get_maximum_output_size(uncompressed.len()),
        |buffer| {
            lz4_flex::block::compress_into(uncompressed, buffer).map_err(|error| error.to_string())
        },
    )
}

#[cfg(feature = "bzip2")]
fn encode_bzip2(uncompressed: &[u8], output: &mut Vec<u8>) -> Result<(), String> {
    let mut encoder = bzip2::bufread::BzEncoder::new(uncompressed, bzip2::Compression::best());
    std::io::Read::read_to_end(&mut encoder, output)
        .map(drop)
        .map_err(|error| error.to_string())
}
