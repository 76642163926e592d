//! Writes a file that becomes visible atomically on commit.

use std::{fmt, io};

use crate::backend::BackendWriter;
use crate::error::ErrorKind;
use crate::{Location, Result};

/// A buffered writer of one file. Dropping it before [`commit`](Self::commit) discards the data.
pub struct AtomicFileWriter {
    location: Location,
    /// `None` after a failed write, so that a file with missing bytes cannot be committed.
    writer: Option<Box<dyn BackendWriter>>,
}

impl AtomicFileWriter {
    pub(crate) fn new(location: Location, writer: Box<dyn BackendWriter>) -> Self {
        let writer = Some(writer);
        Self { location, writer }
    }

    /// The location of the file after the commit.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Makes the file visible at its location, atomically and durably.
    pub fn commit(mut self) -> Result<()> {
        self.location.check_write_guard()?;
        let writer = self.take_writer()?;
        writer
            .commit()
            .map_err(|error| error.with_location(&self.location))
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let mut writer = self.take_writer()?;
        writer
            .write(bytes)
            .map_err(|error| error.with_location(&self.location))?;
        self.writer = Some(writer);
        Ok(())
    }

    fn take_writer(&mut self) -> Result<Box<dyn BackendWriter>> {
        self.writer
            .take()
            .ok_or_else(|| ErrorKind::PreviousWriteFailed.with_location(&self.location))
    }
}

impl io::Write for AtomicFileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    /// Does nothing: no byte is visible or durable before [`AtomicFileWriter::commit`].
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for AtomicFileWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AtomicFileWriter")
            .field(&self.location)
            .finish()
    }
}
