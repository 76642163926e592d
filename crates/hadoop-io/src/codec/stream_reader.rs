//! Decompresses a whole file as a stream, in bounded memory.

use std::io::{self, BufRead, Read};

use super::ZSTD_FRAME_MAGIC;
use super::backend::MemberReader;
use super::block_stream::ChunkReader;
use super::decompressor::select_chunk_decoder;
use super::{Codec, CodecError};

/// Reads the decompressed bytes of a file that a Hadoop codec wrote, or of several such files that
/// were concatenated.
///
/// Corrupt or truncated data is an error of kind [`io::ErrorKind::InvalidData`]. The reader's
/// position is undefined after an error, so the caller must drop the reader.
pub struct StreamReader<'a> {
    codec: Codec,
    decoder: Box<dyn Read + 'a>,
}

impl<'a> StreamReader<'a> {
    /// Creates a reader. Fails if the feature for `codec` is disabled.
    pub fn new(codec: Codec, mut input: impl BufRead + 'a) -> io::Result<Self> {
        // The magic number of a ZSTD frame or of a skippable frame, read as a group length, exceeds
        // 600 MB, so its first byte identifies bare frames.
        let is_magic = |byte: &u8| *byte == ZSTD_FRAME_MAGIC[0] || (0x50..=0x5F).contains(byte);
        let has_bare_frames =
            codec == Codec::Zstd && input.fill_buf()?.first().is_some_and(is_magic);
        let decoder: Box<dyn Read> = match select_chunk_decoder(codec) {
            Some(decode_chunk) if !has_bare_frames => {
                Box::new(ChunkReader::new(input, decode_chunk))
            }
            _ if codec == Codec::None => Box::new(input),
            _ => Box::new(ConcatenatedReader {
                codec,
                member: open_next_member(codec, input)?,
            }),
        };
        Ok(Self { codec, decoder })
    }
}

impl Read for StreamReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        if buffer.is_empty() {
            return Ok(0);
        }
        self.decoder.read(buffer).map_err(|error| {
            let reason = match error.kind() {
                UnexpectedEof => "the input is truncated".to_owned(),
                InvalidData | InvalidInput => error.to_string(),
                _ => return error,
            };
            io::Error::new(
                InvalidData,
                CodecError::Corrupt {
                    codec: self.codec,
                    reason,
                },
            )
        })
    }
}

type BoxedMemberReader<'a, R> = Box<dyn MemberReader<R> + 'a>;

/// Decodes consecutive streams of a format that has its own framing.
struct ConcatenatedReader<'a, R> {
    codec: Codec,
    /// `None` at the end of the input.
    member: Option<BoxedMemberReader<'a, R>>,
}

impl<'a, R: BufRead + 'a> Read for ConcatenatedReader<'a, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.member.take() {
            match member.read(buffer) {
                Ok(0) => self.member = open_next_member(self.codec, member.into_input())?,
                result => {
                    self.member = Some(member);
                    return result;
                }
            }
        }
        Ok(0)
    }
}

fn open_next_member<'a, R: BufRead + 'a>(
    codec: Codec,
    mut input: R,
) -> io::Result<Option<BoxedMemberReader<'a, R>>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    Ok(Some(match codec {
        #[cfg(feature = "gzip")]
        Codec::Zlib => Box::new(sirocco::inflate::Reader::new(sirocco::Format::Zlib, input)),
        #[cfg(feature = "gzip")]
        Codec::Gzip => Box::new(sirocco::inflate::Reader::new(sirocco::Format::Gzip, input)),
        #[cfg(feature = "bzip2")]
        Codec::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(input)),
        #[cfg(any(feature = "zstd", feature = "zstd-native"))]
        Codec::Zstd => super::zstd::open_frame(input)?,
        _ => return Err(io::Error::other(codec.not_compiled_error())),
    }))
}

#[cfg(feature = "bzip2")]
impl<R: BufRead> MemberReader<R> for bzip2::bufread::BzDecoder<R> {
    fn into_input(self: Box<Self>) -> R {
        self.into_inner()
    }
}
