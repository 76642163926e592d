//! The trait through which the parser reads a file's bytes.

use std::io;

use crate::{Error, ErrorKind, Result};

/// Random access to the bytes of one file.
pub trait ByteSource {
    /// Returns exactly `length` bytes starting at `offset`, or an error.
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]>;
}

impl ByteSource for &[u8] {
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        usize::try_from(offset)
            .ok()
            .and_then(|offset| self.get(offset..)?.get(..length))
            .ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

impl<S: ByteSource + ?Sized> ByteSource for &mut S {
    fn read_at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        (**self).read_at(offset, length)
    }
}

/// Calls [`ByteSource::read_at`] and attaches `offset` to any error.
pub(crate) fn read_range(
    source: &mut impl ByteSource,
    offset: u64,
    length: usize,
) -> Result<&[u8]> {
    source
        .read_at(offset, length)
        .map_err(|error| Error::new(offset, ErrorKind::Io(error)))
}
