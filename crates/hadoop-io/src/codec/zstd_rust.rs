//! ZSTD backend in pure Rust.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};
use std::sync::Arc;

use ruzstd::decoding::{Dictionary, FrameDecoder, StreamingDecoder};
use ruzstd::encoding::CompressionLevel;

use super::backend::{DecodeError, DecodeResult, EncodeFn, MemberReader};
use super::stateless_decoders;

/// A validated dictionary's bytes. A decoder owns its dictionaries, so each thread parses its own
/// copy.
pub(super) type PreparedDictionary = Arc<[u8]>;

#[derive(Default)]
struct Context {
    decoder: FrameDecoder,
    /// The dictionary that was most recently added to `decoder`.
    loaded_dictionary: Option<PreparedDictionary>,
}

thread_local! {
    static CONTEXT: RefCell<Box<Context>> = RefCell::default();
}

pub(super) fn prepare_dictionary(dictionary: &Arc<[u8]>) -> Result<PreparedDictionary, String> {
    Dictionary::decode_dict(dictionary)
        .map(|_| Arc::clone(dictionary))
        .map_err(|error| error.to_string())
}

pub(super) fn decode_frame(
    input: &mut &[u8],
    output: &mut [u8],
    dictionary: Option<&PreparedDictionary>,
) -> DecodeResult {
    CONTEXT.with_borrow_mut(|context| {
        let Context {
            decoder,
            loaded_dictionary,
        } = &mut **context;
        if let Some(dictionary) = dictionary
            && !loaded_dictionary
                .as_ref()
                .is_some_and(|loaded| Arc::ptr_eq(loaded, dictionary))
        {
            let parsed = Dictionary::decode_dict(dictionary).map_err(DecodeError::corrupt)?;
            decoder.add_dict(parsed).map_err(DecodeError::corrupt)?;
            *loaded_dictionary = Some(Arc::clone(dictionary));
        }
        let frame = StreamingDecoder::new_with_decoder(input, &mut *decoder);
        let len = stateless_decoders::read_all(frame.map_err(DecodeError::corrupt)?, output)?;
        match has_checksum_mismatch(decoder) {
            true => Err(DecodeError::corrupt(CHECKSUM_MISMATCH)),
            false => Ok(len),
        }
    })
}

/// Opens the frame at the start of `input`.
pub(super) fn open_frame<'a, R: BufRead + 'a>(
    input: R,
) -> io::Result<Box<dyn MemberReader<R> + 'a>> {
    let frame = StreamingDecoder::new(input);
    let frame =
        frame.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.to_string()))?;
    Ok(Box::new(FrameReader(frame)))
}

struct FrameReader<R: Read>(StreamingDecoder<R, FrameDecoder>);

impl<R: Read> Read for FrameReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if has_checksum_mismatch(&self.0.decoder) => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                CHECKSUM_MISMATCH,
            )),
            len => Ok(len),
        }
    }
}

impl<R: Read> MemberReader<R> for FrameReader<R> {
    fn into_input(self: Box<Self>) -> R {
        self.0.into_inner()
    }
}

const CHECKSUM_MISMATCH: &str = "frame checksum mismatch";

fn has_checksum_mismatch(decoder: &FrameDecoder) -> bool {
    let expected = decoder.get_checksum_from_data();
    expected.is_some() && expected != decoder.get_calculated_checksum()
}

pub(super) fn create_encoder() -> EncodeFn {
    Box::new(|uncompressed, output| {
        ruzstd::encoding::compress(uncompressed, output, CompressionLevel::Fastest);
        Ok(())
    })
}
