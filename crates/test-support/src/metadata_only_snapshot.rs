//! Writes a snapshot of any nominal size that has block indexes but no cells, for testing shard
//! planning.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::hfile_builder::{EncodedHFile, HFileBuilder, Put};
use crate::synthetic::{File, Snapshot};
use crate::write_file;

const FILES_PER_REGION: usize = 10;
const BLOCK_BYTES: u32 = 64 << 10;

/// Writes the snapshot `metadata-only` under `root`. Each of its `region_count` regions has ten
/// store files and between 0.5 and 1.5 times `region_bytes`.
///
/// Store files are created only for a region that contains a boundary between `shard_count` equal
/// shards, at least 2% of a shard from the region's ends. The files are sparse: they have a
/// complete index of 64 KiB blocks and no data blocks.
pub fn write_metadata_only_snapshot(
    root: &Path,
    region_count: usize,
    region_bytes: u64,
    shard_count: u64,
) {
    let mean_block_count = region_bytes / FILES_PER_REGION as u64 / u64::from(BLOCK_BYTES);
    let count_blocks = |region_index: usize| {
        let hash = (region_index as u64)
            .pow(2)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            >> 48;
        mean_block_count / 2 + mean_block_count * hash / (1 << 16)
    };
    let blocks_per_shard = (0..region_count).map(count_blocks).sum::<u64>() / shard_count;
    let format_start_key = |region_index: usize| match region_index % region_count {
        0 => String::new(),
        _ => format!("{region_index:06}"),
    };

    let mut snapshot = Snapshot::new("metadata-only", "metadata-only").family("f", &[]);
    let (mut tails, mut start_block) = (Vec::new(), 0);
    for region_index in 0..region_count {
        let (end_block, margin) = (
            start_block + count_blocks(region_index),
            blocks_per_shard / 50,
        );
        let has_shard_boundary = (start_block + margin) / blocks_per_shard
            < end_block.saturating_sub(margin) / blocks_per_shard;
        let tail =
            has_shard_boundary.then(|| build_file_tail(region_index, count_blocks(region_index)));
        let size = match &tail {
            Some(tail) => (tail.start_offset + tail.bytes.len()) as u64,
            None => count_blocks(region_index) * u64::from(BLOCK_BYTES),
        };
        let build_file =
            |file_index| File::new("f", &format!("{region_index:024x}{file_index:08x}"), size);
        let files: Vec<_> = (0..FILES_PER_REGION).map(build_file).collect();
        snapshot = snapshot.region(
            format_start_key(region_index).as_bytes(),
            format_start_key(region_index + 1).as_bytes(),
            &files,
        );
        tails.push(tail);
        start_block = end_block;
    }
    for (paths, tail) in snapshot.write(root).chunks(FILES_PER_REGION).zip(tails) {
        let Some(tail) = tail else { continue };
        write_file(&paths[0], []);
        let file = fs::File::create(&paths[0]).unwrap();
        file.write_all_at(&tail.bytes, tail.start_offset as u64)
            .unwrap();
        for path in &paths[1..] {
            fs::hard_link(&paths[0], path).unwrap();
        }
    }
}

fn build_file_tail(region_index: usize, block_count: u64) -> EncodedHFile {
    let build_block = |index| vec![Put::new(format!("{region_index:06}-{index:09}"))];
    let file = HFileBuilder {
        blocks: (0..block_count).map(build_block).collect(),
        ..HFileBuilder::from_rows("")
    };
    file.build_tail(BLOCK_BYTES)
}
