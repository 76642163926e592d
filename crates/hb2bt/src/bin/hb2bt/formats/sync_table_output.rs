//! Writes the output of Google's `sync-table`: one JSON `RangeHash` line per mismatched row range.

use std::io::Write;

use anyhow::{Result, ensure};
use hb2bt::{Error, HashTableOutput, Location, Mismatch, Report, Shard};
use hb2bt_storage::{AtomicFileWriter, WriteOptions};
use parking_lot::Mutex;
use serde::Serialize;

use crate::{output, summary};

pub const STANDARD_OUTPUT: &str = "-";
const LINE_PREFIX: &[u8] = br#"{"startInclusive":"#;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RangeHash {
    start_inclusive: BytesWritable,
    stop_exclusive: BytesWritable,
    hash: BytesWritable,
}

/// HBase's `ImmutableBytesWritable`, as Gson serializes it. Java's `byte` is signed.
#[derive(Serialize)]
struct BytesWritable {
    bytes: Vec<i8>,
    offset: usize,
    length: usize,
}

impl From<&[u8]> for BytesWritable {
    fn from(bytes: &[u8]) -> Self {
        Self {
            bytes: bytes.iter().map(|byte| byte.cast_signed()).collect(),
            offset: 0,
            length: bytes.len(),
        }
    }
}

pub struct SyncTableWriter {
    /// `None` for standard output.
    file: Option<Mutex<AtomicFileWriter>>,
}

impl SyncTableWriter {
    /// Creates the output file of `shard`. Committing it replaces the stale output of a previous
    /// run.
    pub fn create(prefix: &str, hashes: &HashTableOutput, shard: Option<Shard>) -> Result<Self> {
        if prefix == STANDARD_OUTPUT {
            return Ok(Self { file: None });
        }
        let (index, count) = shard.map_or((0, 1), |shard| (shard.index(), shard.count()));
        let location = Location::parse(&format!("{prefix}-{index:05}-of-{count:05}.txt"))?;
        hashes.check_not_written(&location)?;
        ensure!(
            is_replaceable(&location)?,
            "{location} exists and is not sync-table output; choose another prefix"
        );
        let file = location.create(WriteOptions {
            overwrite: true,
            private: false,
        })?;
        Ok(Self {
            file: Some(Mutex::new(file)),
        })
    }

    pub fn write_mismatches(&self, mismatches: &[Mismatch]) -> hb2bt::Result<()> {
        let mut lines = String::new();
        for Mismatch { rows, digest } in mismatches {
            let range = RangeHash {
                start_inclusive: rows.start[..].into(),
                stop_exclusive: rows.stop[..].into(),
                hash: digest[..].into(),
            };
            lines += &serde_json::to_string(&range).expect("RangeHash contains only numbers");
            lines.push('\n');
        }
        match &self.file {
            Some(file) => file.lock().write_all(lines.as_bytes()),
            None => output::write_bytes(lines.as_bytes()),
        }
        .map_err(Error::Output)
    }

    pub fn commit(self) -> Result<()> {
        if let Some(file) = self.file.map(Mutex::into_inner) {
            let location = file.location().clone();
            file.commit()?;
            tracing::info!("Wrote the mismatched ranges, if any, to {location}");
        }
        Ok(())
    }
}

fn is_replaceable(location: &Location) -> Result<bool> {
    let size = location.stat()?.map_or(0, |entry| entry.size);
    let start = 0..size.min(LINE_PREFIX.len() as u64);
    Ok(size == 0 || *location.read_range(start)? == *LINE_PREFIX)
}

pub fn print_counters(report: &Report) -> Result<()> {
    let counters = ["ranges_matched", "ranges_not_matched"]
        .map(|name| format!("{name}={}", report.total.counts.get(name)));
    output::print_line(counters.join(" "))?;
    summary::print_findings(report)
}
