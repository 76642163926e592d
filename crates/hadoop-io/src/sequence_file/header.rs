//! Parses and serializes the SequenceFile header.

use std::io::Read;

use super::input_buffer::InputBuffer;
use super::{Error, ErrorKind, SYNC_ESCAPE, SYNC_MARKER_LEN};
use crate::{Codec, CodecError, vlong};

const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;
/// Upper bound on the header length. A typical header has about 150 bytes.
const MAX_HEADER_LEN: u64 = 1 << 20;

/// The compression type and codec of a SequenceFile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// No compression.
    #[default]
    None,
    /// Each value is compressed separately.
    Record(Codec),
    /// Records are compressed in blocks of about 1 MB.
    Block(Codec),
}

impl Compression {
    /// Returns the codec, or [`Codec::None`] for an uncompressed file.
    pub fn codec(self) -> Codec {
        match self {
            Compression::None => Codec::None,
            Compression::Record(codec) | Compression::Block(codec) => codec,
        }
    }
}

/// The header of a SequenceFile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The Java class of the keys.
    pub key_class: String,
    /// The Java class of the values.
    pub value_class: String,
    /// The compression type and codec of the records.
    pub compression: Compression,
    /// The sync marker: `SYNC_ESCAPE` followed by this file's 16 sync bytes.
    pub(super) sync_marker: [u8; SYNC_MARKER_LEN],
}

impl Header {
    /// Parses the header at the start of `source`. Buffering may consume bytes beyond the header.
    pub fn read(source: impl Read) -> Result<Header, Error> {
        Header::read_from(&mut InputBuffer::new(source, 0)).map_err(|kind| kind.at_offset(0))
    }

    pub(super) fn read_from(input: &mut InputBuffer<impl Read>) -> Result<Header, ErrorKind> {
        let prefix = input.peek(MAGIC.len())?;
        if !prefix.starts_with(MAGIC) && !MAGIC.starts_with(prefix) {
            return Err(ErrorKind::NotSequenceFile);
        }
        match input.read_bytes(4)?[3] {
            VERSION => {}
            version => return Err(ErrorKind::UnsupportedVersion(version)),
        }
        let (key_class, value_class) = (read_text(input)?, read_text(input)?);
        let compression = match input.read_bytes(2)? {
            [0, 0] => Compression::None,
            [1, 0] => Compression::Record(parse_codec_class(read_text(input)?)?),
            [1, 1] => Compression::Block(parse_codec_class(read_text(input)?)?),
            _ => {
                return Err(ErrorKind::Corrupt(
                    "the header has invalid compression flags",
                ));
            }
        };
        for _metadata_pair in 0..input.read_len()? {
            read_text(input)?;
            read_text(input)?;
        }
        let mut sync_marker = [0xFF; SYNC_MARKER_LEN];
        sync_marker[SYNC_ESCAPE.len()..]
            .copy_from_slice(input.read_bytes(SYNC_MARKER_LEN - SYNC_ESCAPE.len())?);
        Ok(Header {
            key_class,
            value_class,
            compression,
            sync_marker,
        })
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, CodecError> {
        let mut output = [MAGIC, &[VERSION]].concat();
        write_text(&mut output, &self.key_class);
        write_text(&mut output, &self.value_class);
        output.push(u8::from(self.compression != Compression::None));
        output.push(u8::from(matches!(self.compression, Compression::Block(_))));
        if self.compression != Compression::None {
            write_text(&mut output, &format_codec_class(self.compression.codec())?);
        }
        let metadata_pair_count = 0_i32;
        output.extend_from_slice(&metadata_pair_count.to_be_bytes());
        output.extend_from_slice(&self.sync_marker[SYNC_ESCAPE.len()..]);
        Ok(output)
    }
}

/// Hadoop's built-in codec classes. The writer uses only these names.
const HADOOP_CLASSES: [(&str, Codec); 6] = [
    ("DefaultCodec", Codec::Zlib),
    ("GzipCodec", Codec::Gzip),
    ("SnappyCodec", Codec::Snappy),
    ("Lz4Codec", Codec::Lz4),
    ("BZip2Codec", Codec::Bzip2),
    ("ZStandardCodec", Codec::Zstd),
];

/// Other codec classes that the reader accepts, from Hadoop, hadoop-lzo, aircompressor and HBase.
const OTHER_CLASSES: [(&str, Codec); 8] = [
    ("DeflateCodec", Codec::Zlib),
    ("JdkDeflateCodec", Codec::Zlib),
    ("JdkGzipCodec", Codec::Gzip),
    ("ReusableStreamGzipCodec", Codec::Gzip),
    ("LzoCodec", Codec::Lzo),
    ("ZstdCodec", Codec::Zstd),
    ("LzmaCodec", Codec::Lzma),
    ("BrotliCodec", Codec::Brotli),
];

/// Maps a Java class name to its codec, ignoring the package. Classes with the same simple name
/// share a format, except for the two ZSTD framings, which the decompressor detects from the data.
fn parse_codec_class(class: String) -> Result<Codec, ErrorKind> {
    let name = class.rsplit('.').next();
    let mut classes = HADOOP_CLASSES.into_iter().chain(OTHER_CLASSES);
    match classes.find(|&(candidate, _)| Some(candidate) == name) {
        Some((_, codec)) => Ok(codec),
        None => Err(ErrorKind::UnknownCodec(class)),
    }
}

fn format_codec_class(codec: Codec) -> Result<String, CodecError> {
    let entry = HADOOP_CLASSES
        .into_iter()
        .find(|&(_, candidate)| candidate == codec);
    let (name, _) = entry.ok_or(CodecError::ReadOnly(codec))?;
    Ok(format!("org.apache.hadoop.io.compress.{name}"))
}

fn read_text(input: &mut InputBuffer<impl Read>) -> Result<String, ErrorKind> {
    let len = input.read_vlong_len()?;
    if input.offset() + len as u64 > MAX_HEADER_LEN {
        return Err(ErrorKind::Corrupt("the header exceeds 1 MiB"));
    }
    Ok(String::from_utf8_lossy(input.read_bytes(len)?).into_owned())
}

fn write_text(output: &mut Vec<u8>, text: &str) {
    vlong::write(output, text.len() as i64);
    output.extend_from_slice(text.as_bytes());
}
