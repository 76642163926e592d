//! ZSTD backend that uses the C library.

use std::cell::RefCell;
use std::io::{self, BufRead, Read};
use std::sync::Arc;

use zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd_safe::{CCtx, CLEVEL_DEFAULT, DCtx, DDict, InBuffer, OutBuffer, get_error_name};

use super::backend::{DecodeError, DecodeResult, EncodeFn, MemberReader, append_with};

/// A parsed dictionary, shared by all threads.
pub(super) type PreparedDictionary = DDict<'static>;

/// The error code for a too small output buffer. The library returns error codes negated.
const OUTPUT_TOO_SMALL: usize = (ZSTD_error_dstSize_tooSmall as usize).wrapping_neg();

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(super) fn prepare_dictionary(dictionary: &Arc<[u8]>) -> Result<PreparedDictionary, String> {
    DDict::try_create(dictionary).ok_or_else(|| "the entropy tables are corrupt".to_owned())
}

pub(super) fn decode_frame(
    input: &mut &[u8],
    output: &mut [u8],
    dictionary: Option<&PreparedDictionary>,
) -> DecodeResult {
    let convert_error = |code| match code {
        OUTPUT_TOO_SMALL => DecodeError::OutputTooSmall,
        _ => DecodeError::corrupt(get_error_name(code)),
    };
    let frame;
    (frame, *input) =
        input.split_at(zstd_safe::find_frame_compressed_size(input).map_err(convert_error)?);
    let result = CONTEXT.with_borrow_mut(|context| match dictionary {
        Some(dictionary) => context.decompress_using_ddict(output, frame, dictionary),
        None => context.decompress(output, frame),
    });
    result.map_err(convert_error)
}

/// Opens the frame at the start of `input`. The library rejects a window over 128 MiB.
pub(super) fn open_frame<'a, R: BufRead + 'a>(
    input: R,
) -> io::Result<Box<dyn MemberReader<R> + 'a>> {
    Ok(Box::new(FrameReader {
        input,
        context: DCtx::create(),
        is_finished: false,
    }))
}

struct FrameReader<R> {
    input: R,
    context: DCtx<'static>,
    is_finished: bool,
}

impl<R: BufRead> Read for FrameReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut output = OutBuffer::around(buffer);
        while !self.is_finished && output.pos() == 0 {
            let mut input = InBuffer::around(self.input.fill_buf()?);
            let remaining_len = (self.context.decompress_stream(&mut output, &mut input))
                .map_err(|code| io::Error::new(io::ErrorKind::InvalidData, get_error_name(code)))?;
            self.is_finished = remaining_len == 0;
            if input.src.is_empty() && output.pos() == 0 && !self.is_finished {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let consumed_len = input.pos();
            self.input.consume(consumed_len);
        }
        Ok(output.pos())
    }
}

impl<R: BufRead> MemberReader<R> for FrameReader<R> {
    fn into_input(self: Box<Self>) -> R {
        self.input
    }
}

pub(super) fn create_encoder() -> EncodeFn {
    let mut context = CCtx::create();
    Box::new(move |uncompressed, output| {
        append_with(
            output,
            zstd_safe::compress_bound(uncompressed.len()),
            |buffer| {
                let result = context.compress(buffer, uncompressed, CLEVEL_DEFAULT);
                result.map_err(|code| get_error_name(code).to_owned())
            },
        )
    })
}
