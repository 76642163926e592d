//! Hadoop's block framing (`BlockCompressorStream`), used by codecs without a stream format.
//!
//! ```text
//! stream = group* [u32 0]
//! group  = u32 uncompressed_len, chunk+    chunks repeat until uncompressed_len is reached
//! chunk  = u32 compressed_len, bytes       each chunk is compressed independently
//! ```

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::backend::{DecodeChunkFn, DecodeError, DecodeResult};

/// Uncompressed length of a written chunk. Java's decompressors use a fixed buffer, 256 KiB by
/// default, which must also fit a chunk that compression has expanded.
const CHUNK_LEN: usize = 128 << 10;

/// The size limit of a chunk that [`ChunkReader`] reads, both stored and decompressed.
const MAX_CHUNK_LEN: usize = 32 << 20;
const GROUP_OVERFLOW: &str = "a chunk decompresses to more bytes than its group header declares";

pub(super) fn decode(
    mut compressed: &[u8],
    output: &mut [u8],
    mut decode_chunk: impl FnMut(&[u8], &mut [u8]) -> DecodeResult,
) -> DecodeResult {
    let mut decoded_len: usize = 0;
    while compressed.iter().any(|&byte| byte != 0) {
        let group_end = match read_len(&mut compressed)? {
            0 => break,
            uncompressed_len => decoded_len.saturating_add(uncompressed_len),
        };
        // The declared group length is untrusted: `output` counts as too small only if the decoded
        // bytes overflow it.
        let output_end = group_end.min(output.len());
        while decoded_len < group_end {
            let compressed_len = read_len(&mut compressed)?;
            let chunk = compressed
                .split_off(..compressed_len)
                .ok_or_else(truncation_error)?;
            decoded_len += match decode_chunk(chunk, &mut output[decoded_len..output_end]) {
                Err(DecodeError::OutputTooSmall) if output_end == group_end => {
                    return Err(DecodeError::corrupt(GROUP_OVERFLOW));
                }
                result => result?,
            };
        }
    }
    Ok(decoded_len)
}

pub(super) fn encode(
    uncompressed: &[u8],
    output: &mut Vec<u8>,
    mut append_chunk: impl FnMut(&[u8], &mut Vec<u8>) -> Result<(), String>,
) -> Result<(), String> {
    let uncompressed_len =
        i32::try_from(uncompressed.len()).map_err(|_| "the input exceeds 2 GiB")?;
    output.extend_from_slice(&uncompressed_len.to_be_bytes());
    for chunk in uncompressed.chunks(CHUNK_LEN) {
        output.extend_from_slice(&[0; 4]);
        let start = output.len();
        append_chunk(chunk, output)?;
        let compressed_len = (output.len() - start) as u32;
        output[start - 4..start].copy_from_slice(&compressed_len.to_be_bytes());
    }
    Ok(())
}

fn read_len(compressed: &mut &[u8]) -> Result<usize, DecodeError> {
    let (len, rest) = compressed
        .split_first_chunk()
        .ok_or_else(truncation_error)?;
    *compressed = rest;
    Ok(u32::from_be_bytes(*len) as usize)
}

fn truncation_error() -> DecodeError {
    DecodeError::corrupt("the input is truncated inside a group of chunks")
}

/// Decodes a stream of any length, one chunk at a time. It continues after a group of length 0,
/// which ends each of several concatenated streams.
pub(super) struct ChunkReader<R> {
    input: R,
    decode_chunk: DecodeChunkFn,
    compressed: Vec<u8>,
    decoded: Vec<u8>,
    /// The bytes of `decoded` that have not been returned.
    pending: Range<usize>,
    /// The number of bytes of the current group that have not been decoded.
    remaining_group_len: usize,
}

impl<R: BufRead> ChunkReader<R> {
    pub fn new(input: R, decode_chunk: DecodeChunkFn) -> Self {
        Self {
            input,
            decode_chunk,
            compressed: Vec::new(),
            decoded: vec![0; 2 * CHUNK_LEN],
            pending: 0..0,
            remaining_group_len: 0,
        }
    }

    fn read_len(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let build_error = |reason: String| io::Error::new(io::ErrorKind::InvalidData, reason);
        let build_limit_error = || {
            build_error(format!(
                "a chunk exceeds {} MiB, so the data is not in Hadoop's block framing",
                MAX_CHUNK_LEN >> 20
            ))
        };
        let compressed_len = self.read_len()?;
        if compressed_len > MAX_CHUNK_LEN {
            return Err(build_limit_error());
        }
        self.compressed.resize(compressed_len, 0);
        self.input.read_exact(&mut self.compressed)?;
        loop {
            let output_len = self.decoded.len().min(self.remaining_group_len);
            match (self.decode_chunk)(&self.compressed, &mut self.decoded[..output_len]) {
                Ok(len) => {
                    self.pending = 0..len;
                    self.remaining_group_len -= len;
                    return Ok(());
                }
                Err(DecodeError::OutputTooSmall) if output_len == self.remaining_group_len => {
                    return Err(build_error(GROUP_OVERFLOW.to_owned()));
                }
                Err(DecodeError::OutputTooSmall) if output_len >= MAX_CHUNK_LEN => {
                    return Err(build_limit_error());
                }
                Err(DecodeError::OutputTooSmall) => self.decoded.resize(2 * output_len, 0),
                Err(DecodeError::Corrupt(reason)) => return Err(build_error(reason)),
                Err(DecodeError::MissingDictionary(id)) => {
                    return Err(build_error(format!(
                        "a chunk requires the dictionary with id {id}"
                    )));
                }
            }
        }
    }
}

impl<R: BufRead> Read for ChunkReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pending.is_empty() {
            if self.remaining_group_len > 0 {
                self.read_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.remaining_group_len = self.read_len()?;
            }
        }
        let len = (&self.decoded[self.pending.clone()]).read(buffer)?;
        self.pending.start += len;
        Ok(len)
    }
}
