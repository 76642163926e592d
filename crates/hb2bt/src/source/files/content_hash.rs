//! Identifies the content of source files, reading them only where no cheaper identity exists.

use std::hash::Hasher;

use hb2bt_core::{Job, Result, compute_fingerprint, map_parallel};
use twox_hash::XxHash64;

use super::source_file::{SourceFile, is_any_remote};

/// The unit of parallel hashing. Stored checkpoints depend on this value.
const CHUNK_BYTES: u64 = 32 << 20;
const BUFFER_BYTES: usize = 256 << 10;

/// Returns, for each file, a value that differs whenever its content differs.
pub(crate) fn identify_contents(files: &[SourceFile], job: &Job) -> Result<Vec<String>> {
    let unidentified_files = || files.iter().filter(|file| file.content_id.is_none());
    let list_offsets = |file: &SourceFile| (0..file.size).step_by(CHUNK_BYTES as usize);
    let chunks: Vec<_> = unidentified_files()
        .flat_map(|file| list_offsets(file).map(move |offset| (file, offset)))
        .collect();
    let total_bytes = unidentified_files().map(|file| file.size).sum();
    let _phase = job.progress.begin_phase("fingerprinting", total_bytes, 0);
    let thread_count = job.thread_count(is_any_remote(files));
    let hashes = map_parallel(thread_count, &chunks, |&(file, offset)| {
        hash_chunk(file, offset, job)
    })?;
    let mut hashes = hashes.into_iter().map(u64::to_be_bytes);
    let identify = |file: &SourceFile| {
        let chunk_count = list_offsets(file).count();
        (file.content_id.clone())
            .unwrap_or_else(|| compute_fingerprint(hashes.by_ref().take(chunk_count)))
    };
    Ok(files.iter().map(identify).collect())
}

fn hash_chunk(file: &SourceFile, start: u64, job: &Job) -> Result<u64> {
    let end = file.size.min(start + CHUNK_BYTES);
    file.check_unchanged()?;
    let mut reader = file.location.reader(start..end, 4 * BUFFER_BYTES);
    let mut hasher = XxHash64::with_seed(0);
    for offset in (start..end).step_by(BUFFER_BYTES) {
        let length = (end - offset).min(BUFFER_BYTES as u64);
        hasher.write(reader.read_at(offset, length as usize)?);
        job.progress.add_bytes(length)?;
    }
    Ok(hasher.finish())
}
