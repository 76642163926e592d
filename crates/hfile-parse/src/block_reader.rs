//! Reads, verifies and decompresses individual blocks.

use hadoop_io::Decompressor;

use crate::byte_source::read_range;
use crate::encoding::{self, CellLayout};
use crate::{
    BlockHeader, BlockKind, ByteSource, CellBlock, Checksum, Codec, Error, ErrorKind,
    MAX_BLOCK_BYTES, MAX_EXPANDED_BYTES, Options, Result, Trailer,
};

/// Reads individual blocks of one file. Create one with
/// [`HFile::block_reader`](crate::HFile::block_reader).
pub struct BlockReader {
    header_size: usize,
    blocks_end: u64,
    codec: Codec,
    decompressor: Decompressor,
    /// Whether the file has checksums. If so, a header with checksum type 0 is invalid, so that
    /// damage to that field cannot disable verification.
    pub(crate) has_checksums: bool,
    pub(crate) layout: CellLayout,
}

impl BlockReader {
    pub(crate) fn new(trailer: &Trailer, options: &Options) -> Result<Self> {
        let decompressor = Decompressor::new(trailer.codec, options.zstd_dictionary.as_ref())
            .map_err(|error| Error::new(trailer.offset, ErrorKind::Codec(error)))?;
        Ok(Self {
            header_size: trailer.block_header_size(),
            blocks_end: trailer.offset,
            codec: trailer.codec,
            decompressor,
            has_checksums: false,
            layout: CellLayout::default(),
        })
    }

    /// Reads the header of the block at `offset`.
    pub fn read_header(&self, source: &mut impl ByteSource, offset: u64) -> Result<BlockHeader> {
        if offset.saturating_add(self.header_size as u64) > self.blocks_end {
            return Err(Error::damaged(
                offset,
                format!(
                    "a block header would extend past the trailer's offset, {}",
                    self.blocks_end
                ),
            ));
        }
        let header = BlockHeader::parse(offset, read_range(source, offset, self.header_size)?)
            .filter(|header| header.end() <= self.blocks_end)
            .filter(|header| header.checksum != Checksum::None || !self.has_checksums)
            .filter(|header| self.is_payload_size_plausible(header))
            .ok_or_else(|| Error::damaged(offset, "the block header is invalid"))?;
        match header.size.max(header.payload_size) {
            ..=MAX_BLOCK_BYTES => Ok(header),
            size => Err(Error::unsupported(
                offset,
                format!("a block of {size} bytes (the limit is 1 GiB)"),
            )),
        }
    }

    /// Whether `payload_size` is within the codec's maximum compression ratio. This check keeps a
    /// damaged size from causing a large allocation.
    fn is_payload_size_plausible(&self, header: &BlockHeader) -> bool {
        let stored_size = header.checksummed_size - header.header_size;
        let max_ratio = match self.codec {
            Codec::None => return header.payload_size == stored_size,
            Codec::Snappy => 22,
            Codec::Lz4 | Codec::Lzo => 256,
            Codec::Gzip => 1032,
            _ => return true,
        };
        header.payload_size <= stored_size.saturating_mul(max_ratio)
    }

    /// Verifies the block's checksums and returns its payload without decompressing it.
    pub fn read_stored_payload<'s>(
        &self,
        source: &'s mut impl ByteSource,
        header: &BlockHeader,
    ) -> Result<&'s [u8]> {
        let block = read_range(source, header.offset, header.size)?;
        header.verify_checksums(block)?;
        Ok(&block[header.header_size..header.checksummed_size])
    }

    /// Verifies the block's checksums and returns its decompressed payload.
    pub fn read_payload(
        &mut self,
        source: &mut impl ByteSource,
        header: &BlockHeader,
    ) -> Result<Vec<u8>> {
        let mut payload = Vec::new();
        self.decompress_payload(source, header, &mut payload)?;
        payload.truncate(header.payload_size);
        Ok(payload)
    }

    /// Replaces the contents of `block` with the cells of the data block that `header` describes.
    pub fn read_cells(
        &mut self,
        source: &mut impl ByteSource,
        header: &BlockHeader,
        block: &mut CellBlock,
    ) -> Result<()> {
        block.clear_cell_headers();
        if !header.kind.is_data() {
            return Err(Error::damaged(
                header.offset,
                format!("expected a data block, found a {:?} block", header.kind),
            ));
        }
        self.decompress_payload(source, header, &mut block.payload)?;
        encoding::decode(header, self.layout, block)
    }

    /// Reads the header and payload of the block at `offset`. Fails if it is not of
    /// `expected_kind`.
    pub(crate) fn read_block_of_kind(
        &mut self,
        source: &mut impl ByteSource,
        offset: u64,
        expected_kind: BlockKind,
    ) -> Result<(BlockHeader, Vec<u8>)> {
        let header = self.read_header(source, offset)?;
        if header.kind != expected_kind {
            let actual_kind = header.kind;
            return Err(Error::damaged(
                offset,
                format!("expected a {expected_kind:?} block, found a {actual_kind:?} block"),
            ));
        }
        Ok((header, self.read_payload(source, &header)?))
    }

    /// Decompresses the payload into the start of `buffer`, which is reallocated if it is too small
    /// or exceeds the payload by more than `MAX_UNUSED_BYTES`.
    fn decompress_payload(
        &mut self,
        source: &mut impl ByteSource,
        header: &BlockHeader,
        buffer: &mut Vec<u8>,
    ) -> Result<()> {
        const MAX_HEADROOM_BYTES: usize = 4 << 10;
        const MAX_UNUSED_BYTES: usize = 1 << 20;

        let stored = self.read_stored_payload(source, header)?;
        let size = header.payload_size;
        check_expansion(header, stored.len())?;
        if !(size..=size + MAX_UNUSED_BYTES).contains(&buffer.len()) {
            // Free the old buffer before allocating, because both may be very large.
            drop(std::mem::take(buffer));
            *buffer = vec![0; size + MAX_HEADROOM_BYTES.min(size / 8)];
        }
        (self
            .decompressor
            .decompress_exact(stored, &mut buffer[..size]))
        .map_err(|error| Error::new(header.offset, ErrorKind::Codec(error)))
    }
}

/// Fails if the block is a decompression bomb: both large and highly compressed. The limit is lower
/// for metadata, whose parsed form is many times as large as its payload.
fn check_expansion(header: &BlockHeader, stored_size: usize) -> Result<()> {
    const MAX_METADATA_BYTES: usize = 16 << 20;
    const MAX_LARGE_BLOCK_RATIO: usize = 32;

    let limit = match header.kind.is_data() {
        true => MAX_EXPANDED_BYTES,
        false => MAX_METADATA_BYTES,
    };
    if header.payload_size <= limit.max(stored_size * MAX_LARGE_BLOCK_RATIO) {
        return Ok(());
    }
    Err(Error::unsupported(
        header.offset,
        format!(
            "a block that expands from {stored_size} to {} bytes (the limit is {} MiB)",
            header.payload_size,
            limit >> 20
        ),
    ))
}
