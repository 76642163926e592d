//! Phoenix's rule for TTLs, under which a cell lives for as long as its row is updated.
//!
//! The rule depends on every family and on cells that a scan hides, so a second merge reads each row
//! ahead of the scan. No row is buffered.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use hb2bt_core::Result;
use hb2bt_core::merge::{CellRange, Merge, MergeInput};

use crate::region::{OpenRegion, StoreFileInput};
use crate::scan_context::ScanContext;
use crate::{Cell, FilterDecision, KeyBoundary, MemoryConsumer, RowRange, VisibilityFilter};

/// The qualifiers of the "empty column", which Phoenix writes with every update of a row: without
/// and with encoded column names.
const EMPTY_COLUMN_QUALIFIERS: [&[u8]; 2] = [b"_0", &[0; 4]];

/// Decides which cells have expired, for rows in ascending order.
pub(crate) struct RowExpiry<'a> {
    context: &'a ScanContext,
    ttl_millis: i64,
    filters: Vec<VisibilityFilter>,
    /// Keeps the region of `merge` open for other streams.
    region: Option<Arc<OpenRegion>>,
    merge: Merge<StoreFileInput>,
    unread: CellRange,
    /// The row that was evaluated last, and its minimum live timestamp if any cell is live.
    last_result: Option<(Vec<u8>, Option<i64>)>,
}

impl<'a> RowExpiry<'a> {
    /// Returns `None` unless `scan` expires whole rows.
    pub fn new(scan: &'a ScanContext) -> Option<Self> {
        let (context, ttl_seconds) = scan.get_row_ttl()?;
        let filters = context.families.iter().map(|family| {
            let mut settings = family.settings.clone();
            settings.ttl_seconds = None;
            VisibilityFilter::new(&settings, &context.selection)
        });
        Some(Self {
            context,
            ttl_millis: i64::from(ttl_seconds) * 1000,
            filters: filters.collect(),
            region: None,
            merge: Merge::default(),
            unread: CellRange {
                indexes: 0..0,
                boundary: KeyBoundary::Row,
            },
            last_result: None,
        })
    }

    /// Continues with `rows` of the region at `region_index`.
    pub fn open_range(
        &mut self,
        region_index: usize,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<()> {
        (self.merge, self.unread.indexes) = (Merge::default(), 0..0);
        let region = self.region.insert(self.context.get_region(region_index)?);
        self.merge = region.open_merge(rows, |_| true, memory)?;
        Ok(())
    }

    /// Whether the cell at `timestamp` in `row` has expired.
    pub fn is_expired(&mut self, row: &[u8], timestamp: i64) -> Result<bool> {
        let min_live_timestamp = match &self.last_result {
            Some((last_row, result)) if last_row == row => *result,
            _ => {
                let history = self.read_history(row)?;
                let result = history.find_min_live_timestamp(self.context.selection.as_of);
                self.last_result = Some((row.to_vec(), result));
                result
            }
        };
        Ok(min_live_timestamp.is_none_or(|min_timestamp| timestamp < min_timestamp))
    }

    /// Advances the merge to the end of `row`.
    fn read_history(&mut self, row: &[u8]) -> Result<RowHistory> {
        let mut history = RowHistory {
            ttl_millis: self.ttl_millis,
            ..RowHistory::default()
        };
        let time_range = self.context.selection.time_range();
        loop {
            if self.unread.indexes.is_empty() {
                match self.merge.next_range()? {
                    Some(range) => self.unread = range,
                    None => return Ok(history),
                }
            }
            let cursor = self.merge.current().expect("the merge returned a range");
            let (block, input) = (cursor.block(), cursor.stream());
            let CellRange { indexes, boundary } = &mut self.unread;
            let header = &block.headers()[indexes.start];
            let cell = Cell {
                sequence_id: input.get_sequence_id(header),
                ..block.cell(header)
            };
            match cell.row.cmp(row) {
                Ordering::Greater => return Ok(history),
                Ordering::Less => {}
                Ordering::Equal => {
                    let decision = self.filters[input.family_index].match_cell(*boundary, &cell);
                    if time_range.contains(&cell.timestamp) {
                        history.add_cell(&cell, decision == FilterDecision::Visible);
                    }
                }
            }
            indexes.start += 1;
            *boundary =
                (block.headers().get(indexes.start)).map_or(KeyBoundary::Row, |next| next.boundary);
        }
    }
}

/// The timestamps of one row that decide its expiry.
#[derive(Default)]
struct RowHistory {
    ttl_millis: i64,
    /// The minimum and maximum stored timestamp within each interval of `ttl_millis`. A gap longer
    /// than the TTL can lie only between two intervals.
    stored_bounds: BTreeMap<i64, (i64, i64)>,
    /// The minimum and maximum timestamp among the newest visible version of each column.
    visible_bounds: Option<(i64, i64)>,
    empty_column_timestamp: Option<i64>,
}

impl RowHistory {
    fn add_cell(&mut self, cell: &Cell<'_>, is_newest_visible: bool) {
        let timestamp = cell.timestamp;
        let extend_bounds = |(min, max): &mut (i64, i64)| {
            (*min, *max) = (timestamp.min(*min), timestamp.max(*max));
        };
        let interval = timestamp.div_euclid(self.ttl_millis.max(1));
        extend_bounds(
            self.stored_bounds
                .entry(interval)
                .or_insert((timestamp, timestamp)),
        );
        if is_newest_visible {
            extend_bounds(self.visible_bounds.get_or_insert((timestamp, timestamp)));
            if EMPTY_COLUMN_QUALIFIERS.contains(&cell.qualifier) {
                self.empty_column_timestamp = self.empty_column_timestamp.max(Some(timestamp));
            }
        }
    }

    /// Returns `None` if the whole row has expired at `as_of`. Otherwise the cells before the last
    /// gap between updates that exceeds the TTL have expired, because the row expired in that gap.
    fn find_min_live_timestamp(&self, as_of: i64) -> Option<i64> {
        let cutoff = as_of.saturating_sub(self.ttl_millis);
        if self
            .empty_column_timestamp
            .is_some_and(|timestamp| timestamp < cutoff)
        {
            return None;
        }
        let exceeds_ttl = |older: i64, newer: i64| newer.saturating_sub(older) > self.ttl_millis;
        // Phoenix keeps the newest versions, whatever follows them, if they lie within one TTL.
        let max_gap_end = match self.visible_bounds {
            Some((min, max)) if !exceeds_ttl(min, max) => min,
            _ => i64::MAX,
        };
        let bounds = self.stored_bounds.values();
        let gap_ends = (bounds.clone().zip(bounds.skip(1)))
            .filter(|&(&(_, older), &(newer, _))| exceeds_ttl(older, newer) && newer <= max_gap_end)
            .map(|(_, &(newer, _))| newer);
        Some(gap_ends.max().unwrap_or(i64::MIN))
    }
}
