//! Encoder and decoders for the zlib and gzip formats.

use std::cell::RefCell;
use std::io::BufRead;

use sirocco::Format;
use sirocco::deflate::{Encoder, Flush, Level, compress_bound};
use sirocco::inflate::{Decoder, Error, Reader};

use super::backend::{
    DecodeError, DecodeResult, EncodeFn, MemberReader, append_with, decode_concatenated,
};

thread_local! {
    static ZLIB_DECODER: RefCell<Box<Decoder>> = RefCell::new(Box::new(Decoder::new(Format::Zlib)));
    static GZIP_DECODER: RefCell<Box<Decoder>> = RefCell::new(Box::new(Decoder::new(Format::Gzip)));
}

pub(super) fn decode_zlib(compressed: &[u8], output: &mut [u8]) -> DecodeResult {
    ZLIB_DECODER.with_borrow_mut(|decoder| decode_streams(decoder, compressed, output))
}

pub(super) fn decode_gzip(compressed: &[u8], output: &mut [u8]) -> DecodeResult {
    GZIP_DECODER.with_borrow_mut(|decoder| decode_streams(decoder, compressed, output))
}

fn decode_streams(decoder: &mut Decoder, compressed: &[u8], output: &mut [u8]) -> DecodeResult {
    decode_concatenated(compressed, output, |stream, output| {
        decoder.reset();
        match decoder.decompress(stream, output, true) {
            Ok(progress) if progress.done => {
                *stream = &stream[progress.consumed..];
                Ok(progress.output.len())
            }
            Ok(_) | Err(Error::BufferFull) => Err(DecodeError::OutputTooSmall),
            Err(error) => Err(DecodeError::corrupt(error)),
        }
    })
}

impl<R: BufRead> MemberReader<R> for Reader<R> {
    fn into_input(self: Box<Self>) -> R {
        self.into_inner()
    }
}

pub(super) fn create_encoder(format: Format) -> EncodeFn {
    let mut encoder = Encoder::new(format, Level::DEFAULT);
    Box::new(move |uncompressed, output| {
        append_with(
            output,
            compress_bound(format, uncompressed.len()),
            |buffer| {
                encoder.reset();
                let progress = encoder.compress(uncompressed, buffer, Flush::Finish);
                let len = progress.done.then_some(progress.output.len());
                len.ok_or_else(|| {
                    "the compressed size exceeds the library's upper bound".to_owned()
                })
            },
        )
    })
}
