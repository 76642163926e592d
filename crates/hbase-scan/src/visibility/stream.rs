//! Applies visibility filters to the output of a merge.

use std::ops::Range;

use hb2bt_core::Result;
use hb2bt_core::merge::{BlockCursor, CellRange, Merge, MergeInput};

use super::VisibilityFilter;
use crate::{Cell, FilterDecision, KeyBoundary, ScanStats, Tag};

/// Visible cells, identified by their indexes in the block of [`VisibleCellStream::cursor`].
pub(crate) enum VisibleCells {
    /// One or more consecutive cells, none of which is a MOB reference.
    Range(Range<usize>),
    /// One cell whose value is in a MOB file.
    MobReference(usize),
}

/// Yields the visible cells of a merge, and counts the others.
pub(crate) struct VisibleCellStream<S> {
    merge: Merge<S>,
    /// The merged cells that have not been passed to a filter.
    unfiltered: CellRange,
    /// One filter for each family index, or a single filter if the inputs have no family index.
    filters: Vec<VisibilityFilter>,
    /// The index of a visible MOB reference that follows the range that was returned last.
    pending_mob_reference: Option<usize>,
    stats: ScanStats,
}

impl<S: MergeInput> VisibleCellStream<S> {
    /// Creates a stream that is empty until [`set_merge`](Self::set_merge) is called.
    pub fn new(filters: Vec<VisibilityFilter>) -> Self {
        Self {
            merge: Merge::default(),
            unfiltered: CellRange {
                indexes: 0..0,
                boundary: KeyBoundary::Row,
            },
            filters,
            pending_mob_reference: None,
            stats: ScanStats::default(),
        }
    }

    /// Continues the stream with the rows of `merge`. The previous merge must have ended.
    pub fn set_merge(&mut self, merge: Merge<S>) {
        self.merge = merge;
    }

    /// The cursor whose block holds the cells that were returned last.
    #[inline]
    pub fn cursor(&self) -> Option<&BlockCursor<S>> {
        self.merge.current()
    }

    pub fn stats(&self) -> ScanStats {
        self.stats
    }

    /// Returns the next visible cells, or `None` at the end of the merge.
    #[inline]
    pub fn next_visible(&mut self) -> Result<Option<VisibleCells>> {
        loop {
            if let Some(index) = self.pending_mob_reference.take() {
                return Ok(Some(VisibleCells::MobReference(index)));
            }
            if self.unfiltered.indexes.is_empty() {
                let Some(range) = self.merge.next_range()? else {
                    return Ok(None);
                };
                self.stats.read += range.indexes.len() as u64;
                self.unfiltered = range;
            }
            let visible = self.filter_cells();
            if !visible.is_empty() {
                return Ok(Some(VisibleCells::Range(visible)));
            }
        }
    }

    /// Consumes unfiltered cells up to the end of their first visible range, and returns that range.
    /// A MOB reference also ends the range, so the range can be empty.
    #[inline]
    fn filter_cells(&mut self) -> Range<usize> {
        let Some(cursor) = self.merge.current() else {
            return 0..0;
        };
        let (block, input) = (cursor.block(), cursor.stream());
        let filter = &mut self.filters[input.family_index().unwrap_or(0)];
        let CellRange { indexes, boundary } = &mut self.unfiltered;
        let headers = &block.headers()[..indexes.end];
        let mut visible = indexes.start..indexes.start;
        while indexes.start < indexes.end {
            let fast_path_count = filter.match_fast_path(*boundary, &headers[indexes.start..]);
            let index = indexes.start + fast_path_count;
            let header = &headers[index];
            let cell = Cell {
                sequence_id: input.get_sequence_id(header),
                ..block.cell(header)
            };
            let cell_boundary = match fast_path_count {
                0 => *boundary,
                _ => header.boundary,
            };
            let decision = filter.match_cell(cell_boundary, &cell);
            indexes.start = index + 1;
            *boundary = (headers.get(indexes.start)).map_or(KeyBoundary::Row, |next| next.boundary);

            visible.end = index;
            if decision != FilterDecision::Visible {
                self.stats.count_decision(decision);
                if !visible.is_empty() {
                    break;
                }
                visible = indexes.start..indexes.start;
            } else if header.has_tags() && cell.find_tag(Tag::MOB_REFERENCE).is_some() {
                self.pending_mob_reference = Some(index);
                break;
            } else {
                visible.end += 1;
            }
        }
        visible
    }
}
