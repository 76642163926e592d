//! Hashes a Bigtable table as HBase's HashTable would, and compares the digests.

use bigtable_sink::{GcRule, ReadQuery, Row, Table};
use hb2bt_core::{Cell, ColumnTracker, Job, Result, RowRange, Selection, SentinelCell, TaskResult};
use hbase_formats::hash_table::{Digest, Hasher};

use super::diff_writer::DiffWriter;
use super::table_cursor::query_in_pages;
use crate::bigtable::gc_rule::compute_age;
use crate::bigtable::{convert_error, to_micros_range};

pub(crate) const RANGES_MATCHED: &str = "ranges_matched";
pub(crate) const RANGES_NOT_MATCHED: &str = "ranges_not_matched";

/// A row range whose cells in Bigtable differ from those that were hashed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The row range.
    pub rows: RowRange,
    /// The MD5 digest of HBase's cells.
    pub digest: Digest,
}

impl DiffWriter<'_> {
    /// Writes a line with the start, stop and digest of each range that
    /// [`verify_hashes`](crate::verify_hashes) found to differ.
    pub fn write_mismatches(&self, table_id: &str, mismatches: &[Mismatch]) -> Result<()> {
        let mut lines = self.create_buffer(table_id);
        for Mismatch { rows, digest } in mismatches {
            let digest = hex::encode(digest);
            let fields = [
                ("start", &rows.start[..]),
                ("stop", &rows.stop),
                ("digest", digest.as_bytes()),
            ];
            lines.add_line("mismatch", &fields)?;
        }
        lines.flush()
    }
}

/// Repeats HashTable's scan on a Bigtable table.
pub(crate) struct HashComparator<'a> {
    pub table: &'a Table,
    pub selection: &'a Selection,
    /// Sorted by `hbase_name`.
    pub families: Vec<HashedFamily<'a>>,
    pub ignore_timestamps: bool,
}

pub(crate) struct HashedFamily<'a> {
    pub hbase_name: &'a str,
    pub bigtable_name: &'a str,
    pub gc_rule: &'a GcRule,
}

/// The digests of one range. Bigtable collects garbage late, and cells expire after they are hashed,
/// so the range is hashed both with and without its GC-eligible cells.
struct RangeHasher {
    all_cells: Hasher,
    /// `None` until a cell is GC-eligible.
    live_cells: Option<Hasher>,
    /// The range has a sub-millisecond timestamp or an unreadable row, so it cannot match.
    is_mismatch: bool,
}

impl RangeHasher {
    /// Ends the range, and returns whether either digest equals `expected`.
    fn finish_range(&mut self, expected: &Digest) -> bool {
        let all_cells = self.all_cells.finish_batch();
        let live_cells = self
            .live_cells
            .take()
            .map(|mut hasher| hasher.finish_batch());
        !std::mem::take(&mut self.is_mismatch)
            && (all_cells == *expected || live_cells == Some(*expected))
    }
}

/// The state between one row and the next.
struct ScanState {
    hasher: RangeHasher,
    column: ColumnTracker,
    version_index: u64,
    now_millis: i64,
    last_row: Vec<u8>,
    result: TaskResult,
}

impl HashComparator<'_> {
    /// Compares the consecutive `ranges` that make up `rows`, with one read.
    pub fn compare_ranges(
        &self,
        ranges: &[(RowRange, Digest)],
        rows: &RowRange,
        job: &Job,
    ) -> Result<(TaskResult, Vec<Mismatch>)> {
        let mut reader = self.table.read(self.build_query(rows, job));
        let mut state = ScanState {
            hasher: RangeHasher {
                all_cells: Hasher::new(self.ignore_timestamps),
                live_cells: None,
                is_mismatch: false,
            },
            column: ColumnTracker::default(),
            version_index: 0,
            now_millis: job.clock.now_millis(),
            last_row: Vec::new(),
            result: TaskResult::default(),
        };
        let (mut ranges, mut mismatches) = (ranges.iter().peekable(), Vec::new());
        let mut counter = job.progress.create_counter();
        while ranges.peek().is_some() {
            let row = reader.next_row();
            let key = match &row {
                Ok(row) => row.map(Row::key),
                Err(bigtable_sink::Error::RowTooLarge { key }) => Some(&key[..]),
                Err(error) => return Err(convert_error(error.clone())),
            };
            while let Some((rows, digest)) =
                ranges.next_if(|(rows, _)| key.is_none_or(|key| rows.ends_before(key)))
            {
                let is_match = state.hasher.finish_range(digest);
                let name = if is_match {
                    RANGES_MATCHED
                } else {
                    RANGES_NOT_MATCHED
                };
                state.result.counts.counts.add(name, 1);
                mismatches.extend((!is_match).then(|| Mismatch {
                    rows: rows.clone(),
                    digest: *digest,
                }));
            }
            match row {
                Ok(Some(row)) => {
                    self.hash_row(row, &mut state);
                    counter.add_cells(row.cells().len())?;
                }
                Ok(None) => {}
                Err(_) => state.hasher.is_mismatch = true,
            }
        }
        state.result.counts.read = state.result.counts.written;
        state.result.must_repeat = !mismatches.is_empty();
        Ok((state.result, mismatches))
    }

    fn build_query(&self, rows: &RowRange, job: &Job) -> ReadQuery {
        let names = self
            .families
            .iter()
            .map(|family| family.bigtable_name.to_owned());
        ReadQuery {
            families: (!self.selection.families.is_empty()).then(|| names.collect()),
            time_range: to_micros_range(self.selection),
            max_versions: self.selection.versions,
            ..query_in_pages(rows, job.sink_memory() / job.thread_count(true))
        }
    }

    fn hash_row(&self, row: &Row, state: &mut ScanState) {
        if row.key() != state.last_row {
            row.key().clone_into(&mut state.last_row);
            state.result.counts.rows += 1;
        }
        let hasher = &mut state.hasher;
        for family in &self.families {
            for stored in row
                .cells()
                .filter(|cell| cell.family == family.bigtable_name)
            {
                let micros = stored.timestamp_micros;
                let cell = Cell {
                    row: row.key(),
                    family: family.hbase_name.as_bytes(),
                    qualifier: stored.qualifier,
                    timestamp: micros / 1000,
                    value: stored.value,
                    ..Cell::default()
                };
                let is_new_column = state.column.enter_column(&cell);
                state.version_index = if is_new_column {
                    0
                } else {
                    state.version_index + 1
                };
                if family
                    .gc_rule
                    .is_gc_eligible(state.version_index, compute_age(micros, state.now_millis))
                {
                    hasher
                        .live_cells
                        .get_or_insert_with(|| hasher.all_cells.clone());
                } else if let Some(live_cells) = &mut hasher.live_cells {
                    live_cells.add(&cell);
                }
                hasher.all_cells.add(&cell);
                hasher.is_mismatch |= micros % 1000 != 0 && !self.ignore_timestamps;
                state.result.counts.written += 1;
                state.result.sentinel.get_or_insert_with(|| SentinelCell {
                    row: row.key().to_vec(),
                    family: family.bigtable_name.to_owned(),
                    qualifier: cell.qualifier.to_vec(),
                    micros,
                });
            }
        }
    }
}
