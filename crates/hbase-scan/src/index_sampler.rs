//! Samples the block indexes of a region's store files, to build a histogram of bytes by row key.

use hb2bt_core::map_io;
use hfile_parse::{BlockReader, IndexBlock};

use crate::file_reader::RandomAccessReader;
use crate::region::OpenRegion;
use crate::store_file::OpenStoreFile;
use crate::{Result, RowRange};

/// The number of histogram buckets for each partition. More buckets make the partitions more even.
const BUCKETS_PER_PARTITION: u64 = 8;

/// A row key, and the bytes of one file from that key to the file's next bucket.
type Bucket = (Vec<u8>, u64);

/// Returns the [`KeyHistogram`](crate::KeyHistogram) buckets of `rows` in `region`, fine enough for
/// partitions of `partition_bytes`. Each file's bytes are multiplied by its family's entry in
/// `family_weights`.
pub(crate) fn sample_region(
    region: &OpenRegion,
    rows: &RowRange,
    partition_bytes: u64,
    family_weights: &[f64],
) -> Result<Vec<Bucket>> {
    let region_bytes: u64 = region.files.iter().map(|it| it.file.size).sum();
    let sample_file = |store_file: &OpenStoreFile| -> Result<Vec<Bucket>> {
        let (file, weight) = (&store_file.file, family_weights[store_file.family_index]);
        let Some((rows, file_rows)) = store_file.rows.intersect(rows).zip(file.rows()) else {
            return Ok(Vec::new());
        };
        // The sampling errors of overlapping files add up, so the bucket size is divided among the
        // files in proportion to their sizes.
        let size_fraction = file.size as f64 / region_bytes as f64;
        let bucket_bytes =
            (partition_bytes / BUCKETS_PER_PARTITION) as f64 * size_fraction / weight;
        let block_reader = file.hfile.block_reader();
        let mut sampler = IndexSampler {
            block_reader: block_reader.map_err(|error| file.wrap_error(error))?,
            file_reader: file.create_random_access_reader(),
            rows,
            max_bucket_bytes: bucket_bytes as u64,
            buckets: Vec::new(),
        };
        sampler
            .sample_node(file.hfile.root_index(), 0, &file_rows.stop)
            .map_err(|error| file.wrap_error(error))?;
        let buckets = sampler.buckets.into_iter();
        Ok(buckets
            .map(|(row, bytes)| (row, (bytes as f64 * weight) as u64))
            .collect())
    };
    let buckets_by_file = map_io(&region.files, region.is_remote(), sample_file)?;
    Ok(buckets_by_file.into_iter().flatten().collect())
}

/// Traverses one file's index tree. It reads a leaf index block only if the block covers more than
/// `max_bucket_bytes` or crosses an end of `rows`.
struct IndexSampler {
    block_reader: BlockReader,
    file_reader: RandomAccessReader,
    rows: RowRange,
    max_bucket_bytes: u64,
    buckets: Vec<Bucket>,
}

impl IndexSampler {
    /// Adds the buckets of `node`, whose data starts at `data_offset` and has no row after `last_row`.
    fn sample_node(
        &mut self,
        node: &IndexBlock,
        mut data_offset: u64,
        last_row: &[u8],
    ) -> hfile_parse::Result<()> {
        // HBase writes each leaf index block directly after its data blocks, so the offsets of both
        // measure the data. Intermediate index blocks are at the end of the file, so their offsets
        // do not, and the traversal always descends through them.
        let has_intermediate_children = node.levels_below() > 1;
        let mut entries = node.entries().peekable();
        while let Some(entry) = entries.next() {
            let row = entry.key.row;
            let next_row = entries.peek().map_or(last_row, |next| next.key.row);
            let end_offset = entry.offset + u64::from(entry.size);
            let start_offset = match has_intermediate_children {
                true => 0,
                false => std::mem::replace(&mut data_offset, end_offset),
            };
            if self.rows.ends_before(row) || next_row < &self.rows.start[..] {
                continue;
            }
            let bytes = end_offset.saturating_sub(start_offset);
            let is_in_range = self.rows.contains(row) && self.rows.contains(next_row);
            if (has_intermediate_children || bytes > self.max_bucket_bytes || !is_in_range)
                && let Some(child) = self.read_child(node, entry.offset)?
            {
                let child_data_offset = self.find_first_data_offset(&child)?;
                self.sample_node(&child, child_data_offset, next_row)?;
                continue;
            }
            match self.buckets.last_mut() {
                Some((_, sum)) if sum.saturating_add(bytes) <= self.max_bucket_bytes => {
                    *sum += bytes;
                }
                _ => (self.buckets).push((row.max(&self.rows.start).to_vec(), bytes)),
            }
        }
        Ok(())
    }

    fn find_first_data_offset(&mut self, node: &IndexBlock) -> hfile_parse::Result<u64> {
        let Some(first_entry) = node.entries().next() else {
            return Ok(0);
        };
        match self.read_child(node, first_entry.offset)? {
            Some(child) => self.find_first_data_offset(&child),
            None => Ok(first_entry.offset),
        }
    }

    /// Reads the index block at `offset`. Returns `None` if `node` points to data blocks, or if the
    /// block is damaged, which the stream that reads its rows reports.
    fn read_child(
        &mut self,
        node: &IndexBlock,
        offset: u64,
    ) -> hfile_parse::Result<Option<IndexBlock>> {
        match node.read_child(offset, &mut self.block_reader, &mut self.file_reader) {
            Err(error) if error.is_damage() => Ok(None),
            result => result,
        }
    }
}
