//! Writes SequenceFiles.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;

use super::block::Block;
use super::{Compression, Error, ErrorKind, Header, SYNC_ESCAPE, SYNC_MARKER_LEN};
use crate::{Codec, Compressor};

/// Minimum number of bytes between sync markers. This is Hadoop's default.
const SYNC_INTERVAL: u64 = 102_400;
/// Uncompressed length at which a block is written. This is Hadoop's default.
const BLOCK_LEN: usize = 1_000_000;

/// Maximum uncompressed record length. It is below Java's 2 GiB limit because compression can
/// expand a record.
const MAX_RECORD_LEN: usize = 3 << 29;
/// Number of buffered bytes that triggers a write to the sink.
const FLUSH_THRESHOLD: usize = 256 << 10;

/// A buffered writer for Hadoop's SequenceFile format. The file is complete only after
/// [`finish`](Self::finish).
pub struct Writer<W> {
    sink: W,
    header: Header,
    compressor: Compressor,
    /// Number of bytes written to `sink`.
    written_len: u64,
    /// Encoded bytes that have not been written to `sink`.
    buffer: Vec<u8>,
    last_sync_marker_end: u64,
    block: Block,
}

impl<W: Write> Writer<W> {
    /// Creates a writer for keys of the Java class `key_class` and values of `value_class`.
    pub fn new(
        sink: W,
        key_class: &str,
        value_class: &str,
        compression: Compression,
    ) -> Result<Self, Error> {
        let codec = compression.codec();
        let header = Header {
            key_class: key_class.to_owned(),
            value_class: value_class.to_owned(),
            compression: if codec == Codec::None {
                Compression::None
            } else {
                compression
            },
            sync_marker: generate_sync_marker(),
        };
        let to_header_error = |error| ErrorKind::Codec(error).at_offset(0);
        Ok(Writer {
            sink,
            compressor: Compressor::new(codec).map_err(to_header_error)?,
            written_len: 0,
            buffer: header.to_bytes().map_err(to_header_error)?,
            header,
            last_sync_marker_end: 0,
            block: Block::default(),
        })
    }

    /// Returns the current file length, excluding the records of an unfinished block.
    pub fn position(&self) -> u64 {
        self.written_len + self.buffer.len() as u64
    }

    /// Appends a record of at most 1.5 GiB. `key` and `value` must be in the serialized form of
    /// their Java classes.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        let offset = self.position();
        self.try_append(key, value)
            .map_err(|kind| kind.at_offset(offset))
    }

    /// Writes all buffered records, flushes the sink and returns it.
    pub fn finish(mut self) -> Result<W, Error> {
        let result = self.finish_block().and_then(|()| self.flush_buffer());
        let result = result.and_then(|()| Ok(self.sink.flush()?));
        result.map_err(|kind| kind.at_offset(self.written_len))?;
        Ok(self.sink)
    }

    fn try_append(&mut self, key: &[u8], value: &[u8]) -> Result<(), ErrorKind> {
        if key.len() + value.len() > MAX_RECORD_LEN {
            return Err(ErrorKind::TooLarge {
                limit: MAX_RECORD_LEN,
            });
        }
        if let Compression::Block(_) = self.header.compression {
            self.block.push(key, value);
            if self.block.uncompressed_len() >= BLOCK_LEN {
                self.finish_block()?;
            }
        } else {
            self.encode_record(key, value)?;
        }
        if self.buffer.len() >= FLUSH_THRESHOLD {
            self.flush_buffer()?;
        }
        Ok(())
    }

    fn encode_record(&mut self, key: &[u8], value: &[u8]) -> Result<(), ErrorKind> {
        if self.position() >= self.last_sync_marker_end + SYNC_INTERVAL {
            self.buffer.extend_from_slice(&self.header.sync_marker);
            self.last_sync_marker_end = self.position();
        }
        let start = self.buffer.len();
        self.buffer.extend_from_slice(&[0; 4]);
        self.buffer
            .extend_from_slice(&(key.len() as u32).to_be_bytes());
        self.buffer.extend_from_slice(key);
        self.compressor.compress(value, &mut self.buffer)?;
        let len = (self.buffer.len() - start - 8) as u32;
        self.buffer[start..start + 4].copy_from_slice(&len.to_be_bytes());
        Ok(())
    }

    fn finish_block(&mut self) -> Result<(), ErrorKind> {
        if self.block.is_empty() {
            return Ok(());
        }
        self.buffer.extend_from_slice(&self.header.sync_marker);
        self.block
            .drain_into(&mut self.buffer, &mut self.compressor)
    }

    fn flush_buffer(&mut self) -> Result<(), ErrorKind> {
        self.sink.write_all(&self.buffer)?;
        self.written_len += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

/// Generates a sync marker. The sync bytes are random because they must not occur in the records,
/// which may themselves contain SequenceFiles from this writer.
fn generate_sync_marker() -> [u8; SYNC_MARKER_LEN] {
    let random = RandomState::new();
    let sync = u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1));
    let mut sync_marker = [0xFF; SYNC_MARKER_LEN];
    sync_marker[SYNC_ESCAPE.len()..].copy_from_slice(&sync.to_be_bytes());
    sync_marker
}
