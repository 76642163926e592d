//! Reserves the memory of a long line while it is read, so that the threads of a pass wait for each
//! other instead of each holding such a line.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead, Read};

use hb2bt_core::{MemoryConsumer, MemoryReservation};

/// The length of a line that needs no reservation, because each thread's base memory covers it.
const MAX_UNRESERVED_BYTES: usize = 1 << 20;

/// The reservation for one parser's line buffer, which doubles as it grows and never shrinks.
pub(crate) struct LineMemory {
    /// The bytes read since the end of the previous line.
    line_bytes: Cell<usize>,
    reservation: RefCell<MemoryReservation>,
}

impl LineMemory {
    pub fn new(memory: &MemoryConsumer) -> Self {
        Self {
            line_bytes: Cell::new(0),
            reservation: RefCell::new(memory.reserve(0)),
        }
    }

    /// Wraps the parser's input.
    pub fn wrap_reader<R>(&self, reader: R) -> CountingReader<R, impl Fn(usize)> {
        CountingReader::new(reader, |len| self.add_bytes(len))
    }

    /// Records that the parser has returned a line.
    #[inline]
    pub fn end_line(&self) {
        self.line_bytes.set(0);
    }

    #[inline]
    fn add_bytes(&self, len: usize) {
        let line_bytes = self.line_bytes.get() + len;
        self.line_bytes.set(line_bytes);
        if line_bytes > MAX_UNRESERVED_BYTES {
            self.reservation
                .borrow_mut()
                .grow_to(line_bytes.next_power_of_two());
        }
    }
}

/// Passes the length of each read to a callback.
pub(crate) struct CountingReader<R, F> {
    reader: R,
    on_read: F,
}

impl<R, F: Fn(usize)> CountingReader<R, F> {
    pub fn new(reader: R, on_read: F) -> Self {
        Self { reader, on_read }
    }
}

impl<R: Read, F: Fn(usize)> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&len| (self.on_read)(len))
    }
}

impl<R: BufRead, F: Fn(usize)> BufRead for CountingReader<R, F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.reader.consume(amount);
        (self.on_read)(amount);
    }
}
