//! Bounds and reports the memory of a reader's current record or block.

use super::ErrorKind;
use crate::{CodecError, Decompressor};

/// The largest record or block that is not reported to the growth callback.
const MAX_UNREPORTED_BYTES: usize = 4 << 20;

pub(super) struct SizeLimit {
    pub max_bytes: usize,
    pub on_growth: Option<Box<dyn FnMut(usize) + Send>>,
}

impl SizeLimit {
    /// Fails if a record or buffer of `stored_len` bytes may not be read.
    #[inline]
    pub fn check_stored_len(&mut self, stored_len: usize) -> Result<(), ErrorKind> {
        if stored_len > self.max_bytes {
            return Err(ErrorKind::TooLarge {
                limit: self.max_bytes,
            });
        }
        self.report_growth(stored_len);
        Ok(())
    }

    /// Decompresses into `output`, which shares the limit with `used_len` bytes of other buffers.
    pub fn decompress(
        &mut self,
        decompressor: &mut Decompressor,
        compressed: &[u8],
        output: &mut Vec<u8>,
        used_len: usize,
    ) -> Result<(), CodecError> {
        let limit = self.max_bytes;
        let on_growth = |len| self.report_growth(compressed.len() + used_len + len);
        match decompressor.decompress_with_growth_callback(
            compressed,
            output,
            limit - used_len,
            on_growth,
        ) {
            Err(CodecError::TooLarge { .. }) => Err(CodecError::TooLarge { limit }),
            result => result,
        }
    }

    #[inline]
    fn report_growth(&mut self, len: usize) {
        if len > MAX_UNREPORTED_BYTES
            && let Some(on_growth) = &mut self.on_growth
        {
            on_growth(len);
        }
    }
}
