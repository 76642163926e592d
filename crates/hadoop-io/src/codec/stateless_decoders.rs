//! Adapters for the decoders that keep no context between calls.

use super::backend::{DecodeError, DecodeResult};

pub(super) fn copy_uncompressed(compressed: &[u8], output: &mut [u8]) -> DecodeResult {
    let output = output
        .get_mut(..compressed.len())
        .ok_or(DecodeError::OutputTooSmall)?;
    output.copy_from_slice(compressed);
    Ok(compressed.len())
}

/// Decodes one Snappy chunk. Inlining this function into the framing loop makes it slower.
#[cfg(feature = "snappy")]
#[inline(never)]
pub(super) fn decode_snappy(chunk: &[u8], output: &mut [u8]) -> DecodeResult {
    // Snappy's maximum compression ratio is 64 to 3, so a larger declared length is corrupt.
    let max_decoded_len = chunk.len() as u64 * 22;
    match snap::raw::Decoder::new().decompress(chunk, output) {
        Err(snap::Error::BufferTooSmall { min, .. }) if min <= max_decoded_len => {
            Err(DecodeError::OutputTooSmall)
        }
        result => result.map_err(DecodeError::corrupt),
    }
}

#[cfg(feature = "lz4")]
pub(super) fn decode_lz4(chunk: &[u8], output: &mut [u8]) -> DecodeResult {
    lz4_flex::block::decompress_into(chunk, output).map_err(|error| match error {
        lz4_flex::block::DecompressError::OutputTooSmall { .. } => DecodeError::OutputTooSmall,
        error => DecodeError::corrupt(error),
    })
}

#[cfg(feature = "lzo")]
pub(super) fn decode_lzo(chunk: &[u8], output: &mut [u8]) -> DecodeResult {
    lzokay::decompress::decompress(chunk, output).map_err(|error| match error {
        lzokay::Error::OutputOverrun => DecodeError::OutputTooSmall,
        error => DecodeError::corrupt(error),
    })
}

#[cfg(feature = "bzip2")]
pub(super) fn decode_bzip2(stream: &mut &[u8], output: &mut [u8]) -> DecodeResult {
    read_all(bzip2::bufread::BzDecoder::new(stream), output)
}

#[cfg(feature = "lzma")]
pub(super) fn decode_lzma(chunk: &[u8], output: &mut [u8]) -> DecodeResult {
    let Some((&[properties, w0, w1, w2, w3, ref len @ ..], body)) = chunk.split_first_chunk::<13>()
    else {
        return Err(DecodeError::corrupt(
            "a chunk is shorter than the 13-byte LZMA header",
        ));
    };
    // A match distance cannot exceed the output length, so the window size from the untrusted
    // header is capped at that length.
    let max_window_len = u32::try_from(output.len() + 1).unwrap_or(u32::MAX);
    let window_len = u32::from_le_bytes([w0, w1, w2, w3]).min(max_window_len);
    let len = u64::from_le_bytes(*len);
    let reader = lzma_rust2::LzmaReader::new_with_props(body, len, properties, window_len, None);
    read_all(reader.map_err(DecodeError::corrupt)?, output)
}

#[cfg(feature = "brotli")]
pub(super) fn decode_brotli(chunk: &[u8], output: &mut [u8]) -> DecodeResult {
    use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};

    // Strict mode rejects the non-standard large windows of up to 1 GiB.
    let allocator = StandardAlloc::default();
    let mut state = BrotliState::new_strict(allocator, allocator, allocator);
    let mut decoded_len = 0;
    let result = BrotliDecompressStream(
        &mut chunk.len(),
        &mut 0,
        chunk,
        &mut output.len(),
        &mut decoded_len,
        output,
        &mut 0,
        &mut state,
    );
    match result {
        BrotliResult::ResultSuccess => Ok(decoded_len),
        BrotliResult::NeedsMoreOutput => Err(DecodeError::OutputTooSmall),
        BrotliResult::NeedsMoreInput => Err(DecodeError::corrupt("a chunk is truncated")),
        BrotliResult::ResultFailure => Err(DecodeError::corrupt(format!("{:?}", state.error_code))),
    }
}

/// Reads `reader` into `output` until end of stream, where the decoder verifies the checksum.
pub(super) fn read_all(mut reader: impl std::io::Read, output: &mut [u8]) -> DecodeResult {
    let mut decoded_len = 0;
    while decoded_len < output.len() {
        match reader
            .read(&mut output[decoded_len..])
            .map_err(DecodeError::corrupt)?
        {
            0 => return Ok(decoded_len),
            len => decoded_len += len,
        }
    }
    match reader.read(&mut [0]).map_err(DecodeError::corrupt)? {
        0 => Ok(decoded_len),
        _ => Err(DecodeError::OutputTooSmall),
    }
}
