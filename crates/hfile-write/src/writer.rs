//! The HFile writer: validates cells, splits them into blocks and writes the file's sections in
//! order.

use std::io::Write;

use hadoop_io::Compressor;
use hfile_parse::{Key, KeyBoundary, MAX_BLOCK_BYTES, Tag};

use crate::block_writer::{BlockKind, BlockWriter};
use crate::bloom::BloomWriter;
use crate::data_block::{DataBlockBuilder, unencoded_len};
use crate::file_info::CellStatistics;
use crate::index::{IndexWriter, compute_separator_key};
use crate::trailer::{self, Trailer};
use crate::{Cell, Encoding, Error, Options};

/// Maximum unencoded size of a data block. It is half the reader's limit, so that a block that
/// grows under compression is still readable.
const MAX_BLOCK_LEN: usize = MAX_BLOCK_BYTES / 2;

/// Writes one HFile, a block at a time. The file is complete only after [`finish`](Self::finish).
pub struct Writer<W> {
    options: Options,
    codec_id: u32,
    block_writer: BlockWriter<W>,
    data_block: DataBlockBuilder,
    /// The index key of `data_block`.
    index_key: Vec<u8>,
    index: IndexWriter,
    bloom: BloomWriter,
    statistics: CellStatistics,
    last_sequence_id: i64,
    allows_multiple_families: bool,
}

impl<W: Write> Writer<W> {
    /// Creates a writer. It writes whole blocks, so `sink` needs no buffering.
    pub fn new(sink: W, options: &Options) -> Result<Self, Error> {
        let compressor = Compressor::with_zstd_framing(options.codec, options.zstd_framing)?;
        Ok(Writer {
            options: options.clone(),
            codec_id: trailer::get_codec_id(options.codec)?,
            block_writer: BlockWriter::new(sink, compressor),
            data_block: DataBlockBuilder::new(options),
            index_key: Vec::new(),
            index: IndexWriter::new(options.index_block_size),
            bloom: BloomWriter::default(),
            statistics: CellStatistics::new(),
            last_sequence_id: 0,
            allows_multiple_families: false,
        })
    }

    /// Accepts cells of any family, for a temporary file that HBase does not read. Its reader needs
    /// [`DataBlocks::compare_families`](hfile_parse::DataBlocks::compare_families).
    ///
    /// # Panics
    ///
    /// Panics if the file has a data block encoding, which stores one family for each block.
    pub fn allow_multiple_families(mut self) -> Self {
        assert_eq!(self.options.encoding, Encoding::None);
        self.allows_multiple_families = true;
        self
    }

    /// Appends a put or a delete marker of at most 512 MiB. All cells of a file must have the same
    /// family.
    ///
    /// Cells must be sorted by [key](Cell::key). Among equal keys HBase returns the first, so if
    /// sequence ids are stored, they must be in descending order.
    pub fn append(&mut self, cell: &Cell<'_>) -> Result<(), Error> {
        let key = cell.key();
        let last = Key::parse(self.data_block.last_key());
        let boundary = self.validate_cell(cell, last.as_ref())?;

        let (buffered_len, cell_len) = (self.data_block.unencoded_len(), unencoded_len(cell));
        let ends_bloom_chunk = boundary == KeyBoundary::Row && self.bloom.is_full();
        let is_full =
            buffered_len >= self.options.block_size || buffered_len + cell_len > MAX_BLOCK_LEN;
        if buffered_len == 0 || is_full || ends_bloom_chunk {
            // HBase seeks to the last block that may contain a key, and would miss equal keys in
            // earlier blocks.
            let must_extend_block = self.options.bulk_load_time.is_some() && last == Some(key);
            if cell_len + if must_extend_block { buffered_len } else { 0 } > MAX_BLOCK_LEN {
                return Err(invalid_cell_error(
                    &key,
                    "the cells with this key exceed the limit of 512 MiB",
                ));
            }
            if !must_extend_block {
                let index_key =
                    last.map_or(key, |last| compute_separator_key(&last, &key, boundary));
                self.flush_data_block()?;
                index_key
                    .write_to(&mut self.index_key)
                    .expect("the lengths were validated");
            }
            if ends_bloom_chunk {
                self.bloom.flush_chunk(&mut self.block_writer)?;
            }
        }
        if boundary == KeyBoundary::Row && self.options.row_bloom {
            self.bloom.add_row(cell.row);
        }
        self.data_block.push(cell, boundary);
        self.statistics.add_cell(cell);
        self.last_sequence_id = cell.sequence_id;
        Ok(())
    }

    /// Number of cells appended so far.
    pub fn cell_count(&self) -> u64 {
        self.statistics.cell_count
    }

    /// Number of bytes written to the sink, which excludes the buffered block.
    pub fn bytes_written(&self) -> u64 {
        self.block_writer.bytes_written
    }

    /// Writes the remaining blocks and the trailer, then flushes and returns the sink. A file with
    /// no cells is valid.
    pub fn finish(mut self) -> Result<W, Error> {
        self.flush_data_block()?;
        let Writer {
            mut block_writer,
            mut index,
            mut bloom,
            options,
            statistics,
            data_block,
            ..
        } = self;
        let has_cells = statistics.cell_count > 0;
        let has_bloom = has_cells && options.row_bloom;
        index.finish_leaves(&mut block_writer)?;
        if has_bloom {
            bloom.flush_chunk(&mut block_writer)?;
        }

        // HBase requires exactly this block order, including the empty meta block index.
        let root = index.finish(&mut block_writer)?;
        block_writer.write_block(BlockKind::RootIndex, &[])?;
        let file_info = statistics.serialize_file_info(&options, data_block.last_key());
        let file_info_offset = block_writer
            .write_block(BlockKind::FileInfo, &file_info)?
            .offset;
        if has_bloom {
            block_writer.write_block(BlockKind::BloomMeta, &bloom.serialize_metadata())?;
        }
        let trailer = Trailer {
            file_info_offset,
            load_on_open_offset: root.offset,
            uncompressed_index_size: root.uncompressed_bytes,
            total_uncompressed_bytes: block_writer.uncompressed_bytes + trailer::LEN as u64,
            data_index_count: root.entry_count,
            meta_index_count: 0,
            entry_count: statistics.cell_count,
            index_levels: root.level_count,
            first_data_block_offset: if has_cells { 0 } else { -1 },
            last_data_block_offset: block_writer.last_offset(data_block.kind()),
            comparator: trailer::COMPARATOR.to_owned(),
            codec_id: self.codec_id,
        };
        block_writer.finish(&trailer.to_bytes())
    }

    /// Validates `cell` as the successor of `last`, and returns the boundary between their keys.
    #[inline]
    fn validate_cell(&self, cell: &Cell<'_>, last: Option<&Key<'_>>) -> Result<KeyBoundary, Error> {
        let key = cell.key();
        let are_tags_valid =
            || cell.tags.len() <= u16::MAX.into() && Tag::are_well_formed(cell.tags);
        if !cell.tags.is_empty() && !are_tags_valid() {
            return Err(invalid_cell_error(
                &key,
                "the tags must be well formed and total at most 65,535 bytes",
            ));
        }
        let boundary = match last {
            None => KeyBoundary::Row,
            Some(last) => {
                let is_sequence_id_unsorted = || {
                    self.options.sequence_ids
                        && cell.sequence_id > self.last_sequence_id
                        && key == *last
                };
                KeyBoundary::between(last, &key)
                    .filter(|&boundary| {
                        boundary != KeyBoundary::Version || !is_sequence_id_unsorted()
                    })
                    .ok_or_else(|| Error::OutOfOrder {
                        key: format_key(&key),
                        previous: format_key(last),
                    })?
            }
        };
        if boundary >= KeyBoundary::Family {
            validate_row_and_family(&key, last.filter(|_| !self.allows_multiple_families))
                .map_err(|reason| invalid_cell_error(&key, reason))?;
        }
        Ok(boundary)
    }

    fn flush_data_block(&mut self) -> Result<(), Error> {
        if self.data_block.unencoded_len() == 0 {
            return Ok(());
        }
        let handle = self
            .block_writer
            .write_block(self.data_block.kind(), self.data_block.finish_payload())?;
        self.data_block.clear();
        self.index.add_data_block(
            std::mem::take(&mut self.index_key),
            handle,
            &mut self.block_writer,
        )
    }
}

fn validate_row_and_family(key: &Key<'_>, last: Option<&Key<'_>>) -> Result<(), &'static str> {
    if !(1..=i16::MAX as usize).contains(&key.row.len()) {
        Err("the row key must have 1 to 32,767 bytes")
    } else if !(1..=i8::MAX as usize).contains(&key.family.len()) {
        Err("the family name must have 1 to 127 bytes")
    } else if last.is_some_and(|last| last.family != key.family) {
        Err("the file already contains another family; write each family to a separate file")
    } else {
        Ok(())
    }
}

#[cold]
fn invalid_cell_error(key: &Key<'_>, reason: &'static str) -> Error {
    Error::InvalidCell {
        key: format_key(key),
        reason,
    }
}

/// Formats `key` for an error message, truncating its row and qualifier to 200 bytes.
#[cold]
fn format_key(key: &Key<'_>) -> String {
    let [row, qualifier] = [key.row, key.qualifier].map(|name| name.get(..200).unwrap_or(name));
    Key {
        row,
        qualifier,
        ..*key
    }
    .to_string()
}
