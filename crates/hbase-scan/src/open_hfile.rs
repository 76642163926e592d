//! An HFile whose trailer, file info and root index have been read.

use std::ops::Range;
use std::sync::Arc;

use hb2bt_storage::ChecksumFile;
use hfile_parse::HFile;
use snapshot_manifest::LocatedFile;

use crate::damage_locator::find_lost_rows;
use crate::file_reader::{FileResolver, IndexBlockCache, RandomAccessReader, SequentialReader};
use crate::{Error, Location, Options, Result, RowRange};

/// The metadata that one store file records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoreFileMetadata {
    /// The file's location.
    pub location: Location,
    /// The stored size.
    pub bytes: u64,
    /// The size before compression.
    pub uncompressed_bytes: u64,
    /// The number of cells, including delete markers. A split reference counts the whole file.
    pub cell_count: u64,
    /// The range from the first row to the last. `None` if the file has no cells.
    pub rows: Option<RowRange>,
    /// The family name in the last cell's key. `None` if the file has no cells.
    pub family: Option<Vec<u8>>,
    /// The maximum timestamp, if the file records it.
    pub max_timestamp: Option<i64>,
    /// The compression codec.
    pub codec: hfile_parse::Codec,
    /// Whether the blocks have checksums.
    pub has_checksums: bool,
    /// Whether any cell has tags.
    pub has_tags: bool,
    /// True if a region server's flush or compaction wrote the file, false if a bulk load job did.
    pub is_written_by_server: bool,
    /// The time at which the file was written, in epoch milliseconds, if the file records it.
    pub created: Option<i64>,
}

/// A parsed HFile, and the means to read its blocks. It holds no file handle.
pub(crate) struct OpenHFile {
    pub hfile: HFile,
    pub location: Location,
    pub size: u64,
    resolver: FileResolver,
    /// Hadoop's checksum file, which is used only if the blocks have no checksums.
    checksums: Option<ChecksumFile>,
    index_cache: Option<Arc<IndexBlockCache>>,
}

impl OpenHFile {
    pub fn open(resolver: FileResolver, options: &Options) -> Result<Self> {
        let LocatedFile { location, size } = resolver()?;
        let mut reader = RandomAccessReader::new(&location, &resolver, None);
        let hfile = HFile::open(&mut reader, size, options).map_err(|error| Error::File {
            file: location.clone(),
            error,
        })?;
        if !hfile.trailer().has_default_comparator() {
            return Err(Error::UnsupportedComparator {
                file: location,
                comparator: hfile.trailer().comparator.clone(),
            });
        }
        let checksums = match hfile.has_checksums() {
            true => None,
            false => verify_metadata(&hfile, &location, size).map_err(Error::ChecksumFile)?,
        };
        Ok(Self {
            hfile,
            checksums,
            location,
            size,
            resolver,
            index_cache: None,
        })
    }

    /// Caches recently read index blocks, if the file is remote and has a multi-level index.
    pub fn enable_index_cache(&mut self) {
        let has_remote_index_blocks =
            self.location.is_remote() && !self.hfile.root_index().points_to_data_blocks();
        self.index_cache = has_remote_index_blocks.then(Arc::default);
    }

    /// Adds the file's location to `error`.
    pub fn wrap_error(&self, error: hfile_parse::Error) -> Error {
        Error::File {
            file: self.location.clone(),
            error,
        }
    }

    /// Like [`wrap_error`](Self::wrap_error), for an error from reading the blocks of `read_rows`.
    /// If a block is damaged, the result names the block's rows.
    #[cold]
    pub fn wrap_block_error(&self, error: hfile_parse::Error, read_rows: &RowRange) -> Error {
        if !error.is_damage() {
            return self.wrap_error(error);
        }
        let (reader, file_rows) = (
            self.create_random_access_reader(),
            self.rows().unwrap_or_default(),
        );
        Error::DamagedBlock {
            rows: find_lost_rows(&self.hfile, reader, file_rows, read_rows, error.offset()).into(),
            file: self.location.clone(),
            error,
        }
    }

    /// The range from the first row to the last. `None` if the file records no first or last key.
    pub fn rows(&self) -> Option<RowRange> {
        let first_key = self.hfile.root_index().entries().next()?.key;
        let last_key = self.hfile.info().last_key()?;
        Some(RowRange::inclusive(first_key.row, last_key.row))
    }

    pub fn metadata(&self) -> StoreFileMetadata {
        let (trailer, info) = (self.hfile.trailer(), self.hfile.info());
        let time_range = info.time_range().filter(|_| trailer.entry_count > 0);
        StoreFileMetadata {
            location: self.location.clone(),
            bytes: self.size,
            uncompressed_bytes: trailer.total_uncompressed_bytes,
            cell_count: trailer.entry_count,
            rows: self.rows(),
            family: info.last_key().map(|key| key.family.to_vec()),
            max_timestamp: time_range.map(|(_, max_timestamp)| max_timestamp),
            codec: trailer.codec,
            has_checksums: self.hfile.has_checksums(),
            has_tags: info
                .get_i64("hfile.MAX_TAGS_LEN")
                .is_some_and(|bytes| bytes > 0),
            created: ["hfile.CREATE_TIME_TS", "BULKLOAD_TIMESTAMP"]
                .into_iter()
                .find_map(|key| info.get_i64(key).filter(|&time| time > 0)),
            is_written_by_server: info.get("MAX_SEQ_ID_KEY").is_some(),
        }
    }

    /// The estimated size of the root index, the index cache and the other metadata.
    pub fn memory_bytes(&self) -> usize {
        let cache_bytes = (self.index_cache.as_ref()).map_or(0, |_| IndexBlockCache::MEMORY_BYTES);
        self.hfile.root_index().memory_bytes() + cache_bytes + (4 << 10)
    }

    /// Creates a reader for index blocks.
    pub fn create_random_access_reader(&self) -> RandomAccessReader {
        RandomAccessReader::new(&self.location, &self.resolver, self.index_cache.clone())
    }

    /// Creates a reader for the data blocks in `range`, which reads ahead by up to `buffer_bytes`.
    pub fn create_sequential_reader(
        &self,
        range: Range<u64>,
        buffer_bytes: usize,
    ) -> SequentialReader {
        SequentialReader::new(
            &self.location,
            &self.resolver,
            range,
            buffer_bytes,
            self.checksums,
        )
    }
}

/// Finds the checksum file of `hfile`, and verifies the bytes that opening `hfile` has parsed.
fn verify_metadata(
    hfile: &HFile,
    location: &Location,
    size: u64,
) -> std::io::Result<Option<ChecksumFile>> {
    let checksums = ChecksumFile::find(location, size)?;
    if let Some(checksums) = checksums {
        checksums.verify_range(location, hfile.trailer().load_on_open_offset..size)?;
    }
    Ok(checksums)
}
