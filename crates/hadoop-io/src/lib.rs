//! Hadoop's binary formats: compression framings, variable-length integers, and the container
//! formats [`sequence_file`] and [`map_file`]. The crate operates on slices, readers and writers,
//! and never opens a file.
//!
//! ```
//! use hadoop_io::{Codec, Compressor, Decompressor};
//!
//! let mut compressed = Vec::new();
//! Compressor::new(Codec::Snappy)?.compress(b"a block", &mut compressed)?;
//! let mut block = [0; 7];
//! Decompressor::new(Codec::Snappy, None)?.decompress_exact(&compressed, &mut block)?;
//! assert_eq!(&block, b"a block");
//! # Ok::<(), hadoop_io::CodecError>(())
//! ```
//!
//! Each codec is a cargo feature: `snappy` and `gzip` (the defaults), `lz4`, `lzo`, `bzip2`,
//! `lzma`, `brotli` and `zstd`. These codecs are pure Rust. The `zstd-native` feature uses the
//! faster C library for ZSTD, and `all-codecs` enables every codec with `zstd-native`.

mod codec;
pub mod leb128;
pub mod map_file;
pub mod sequence_file;
pub mod vlong;

pub use codec::{
    Codec, CodecError, Compressor, Decompressor, StreamReader, ZstdDictionary, ZstdFraming,
};
