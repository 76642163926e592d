//! Types and helper functions shared by the adapters for the compression libraries.

use std::fmt;

/// Compresses its first argument and appends the result to its second argument.
pub(super) type EncodeFn = Box<dyn FnMut(&[u8], &mut Vec<u8>) -> Result<(), String> + Send>;

/// A decoder's error, which `Decompressor` converts to a `CodecError`.
pub(super) enum DecodeError {
    /// The output buffer is too small for the decompressed data.
    OutputTooSmall,
    /// The input is corrupt, for the given reason.
    Corrupt(String),
    /// The frame requires the ZSTD dictionary with the given id.
    MissingDictionary(u32),
}

impl DecodeError {
    #[cold]
    pub(super) fn corrupt(reason: impl fmt::Display) -> DecodeError {
        DecodeError::Corrupt(reason.to_string())
    }
}

/// On success, the number of bytes that a decoder wrote to the start of its output buffer.
pub(super) type DecodeResult = Result<usize, DecodeError>;

/// Decodes one chunk of Hadoop's block framing into the start of an output buffer.
pub(super) type DecodeChunkFn = fn(&[u8], &mut [u8]) -> DecodeResult;

/// Decodes one stream of a streaming format, such as a gzip member, and reads no byte beyond it.
pub(super) trait MemberReader<R>: std::io::Read {
    /// Returns the input, which is positioned after the stream once `read` has returned 0.
    fn into_input(self: Box<Self>) -> R;
}

/// Decodes concatenated streams until the end of `compressed` or its zero padding. `decode` must
/// decode one stream and advance its input past that stream.
pub(super) fn decode_concatenated(
    mut compressed: &[u8],
    output: &mut [u8],
    mut decode: impl FnMut(&mut &[u8], &mut [u8]) -> DecodeResult,
) -> DecodeResult {
    let mut decoded_len = 0;
    while compressed.iter().any(|&byte| byte != 0) {
        decoded_len += decode(&mut compressed, &mut output[decoded_len..])?;
    }
    Ok(decoded_len)
}

/// Extends `output` by `max_len` bytes, calls `encode` to fill them, and truncates `output` to the
/// length that `encode` reports.
pub(super) fn append_with(
    output: &mut Vec<u8>,
    max_len: usize,
    encode: impl FnOnce(&mut [u8]) -> Result<usize, String>,
) -> Result<(), String> {
    let start = output.len();
    output.resize(start + max_len, 0);
    let encoded_len = encode(&mut output[start..])?;
    output.truncate(start + encoded_len);
    Ok(())
}
