//! Streams the visible cells of a row range, region by region, and resolves their MOB references.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use hb2bt_core::Result;

use crate::mob::{MobFileId, MobReader, MobReference};
use crate::region::{OpenRegion, StoreFileInput};
use crate::row_expiry::RowExpiry;
use crate::scan_context::ScanContext;
use crate::visibility::{VisibleCellStream, VisibleCells};
use crate::{
    Cell, CellBatch, CellStream, Error, FilterDecision, FilterReason, MemoryConsumer,
    MemoryReservation, RowRange, RowSet, ScanStats, VisibilityFilter,
};

pub(crate) struct ScanStream<'a> {
    context: &'a ScanContext,
    memory: MemoryConsumer,
    /// The rows to leave out, for each selected family.
    skipped_rows: Vec<RowSet>,
    /// The region index and the rows of each range that has not been opened. A family is skipped in
    /// all of a range or in none of it.
    remaining_ranges: std::vec::IntoIter<(usize, RowRange)>,
    /// The region being merged, and the reservation for its metadata.
    current_region: Option<(Arc<OpenRegion>, MemoryReservation)>,
    visible_cells: VisibleCellStream<StoreFileInput>,
    mob_reader: MobReader<'a>,
    row_expiry: Option<RowExpiry<'a>>,
    /// The indexes of the visible cells that `row_expiry` has not evaluated.
    unevaluated: Range<usize>,
    /// The counts that `visible_cells` lacks.
    extra_stats: ScanStats,
}

impl<'a> ScanStream<'a> {
    pub fn new(
        context: &'a ScanContext,
        rows: &RowRange,
        skipped_rows: Vec<RowSet>,
        memory: &MemoryConsumer,
    ) -> Self {
        let mut split_keys: Vec<_> = (skipped_rows.iter().flat_map(RowSet::ranges))
            .flat_map(|range| [range.start.clone(), range.stop.clone()])
            .collect();
        split_keys.sort();
        let mut ranges = Vec::new();
        for region_index in context.table.find_regions(rows) {
            let region_rows = context.table.regions()[region_index].intersect(rows);
            let parts = region_rows
                .into_iter()
                .flat_map(|rows| rows.split_at_keys(&split_keys));
            ranges.extend(parts.map(|rows| (region_index, rows)));
        }
        let filters = (context.families.iter())
            .map(|family| VisibilityFilter::new(&family.settings, &context.selection));
        Self {
            context,
            memory: memory.clone(),
            skipped_rows,
            remaining_ranges: ranges.into_iter(),
            current_region: None,
            visible_cells: VisibleCellStream::new(filters.collect()),
            mob_reader: MobReader::new(&context.table, rows, memory),
            row_expiry: RowExpiry::new(context),
            unevaluated: 0..0,
            extra_stats: ScanStats::default(),
        }
    }

    /// Reads the stream to its end, and lists the family index and the row of each visible cell
    /// whose value is in a damaged part of a MOB file.
    pub fn list_damaged_mob_rows(mut self) -> Result<Vec<(usize, RowRange)>> {
        let mut damaged_rows = Vec::new();
        while let (Some(cells), Some(cursor)) = (self.next_visible()?, self.visible_cells.cursor())
        {
            let VisibleCells::MobReference(index) = cells else {
                continue;
            };
            let (cell, input) = (
                cursor.block().cell(&cursor.block().headers()[index]),
                cursor.stream(),
            );
            let family = &self.context.families[input.family_index].settings.name;
            match self
                .mob_reader
                .resolve_reference(&cell, family, &input.blocks.file)
            {
                Err(error) if Error::downcast(&error).is_some_and(Error::is_damage) => {
                    damaged_rows
                        .push((input.family_index, RowRange::inclusive(cell.row, cell.row)));
                }
                result => drop(result?),
            }
        }
        Ok(damaged_rows)
    }

    /// Reads the stream to its end, and lists the MOB files that its visible cells reference. No MOB
    /// file is opened.
    pub fn list_referenced_mob_files(mut self) -> Result<HashSet<MobFileId>> {
        let mut file_ids = HashSet::new();
        while let (Some(cells), Some(cursor)) = (self.next_visible()?, self.visible_cells.cursor())
        {
            if let VisibleCells::MobReference(index) = cells {
                let cell = cursor.block().cell(&cursor.block().headers()[index]);
                let family = &self.context.families[cursor.stream().family_index];
                let reference = MobReference::parse(&cell, &family.settings.name);
                file_ids.extend(reference.map(|reference| reference.file_id));
            }
        }
        Ok(file_ids)
    }

    #[inline]
    fn next_visible(&mut self) -> Result<Option<VisibleCells>> {
        match self.row_expiry {
            None => self.next_filtered(),
            Some(_) => self.next_unexpired(),
        }
    }

    /// Returns the next cells of [`next_filtered`](Self::next_filtered) that `row_expiry` keeps.
    #[inline(never)]
    fn next_unexpired(&mut self) -> Result<Option<VisibleCells>> {
        loop {
            if self.unevaluated.is_empty() {
                match self.next_filtered()? {
                    None => return Ok(None),
                    Some(VisibleCells::Range(indexes)) => self.unevaluated = indexes,
                    Some(VisibleCells::MobReference(index)) if self.count_if_expired(index)? => {}
                    reference => return Ok(reference),
                }
            }
            let mut live = self.unevaluated.start..self.unevaluated.start;
            while let Some(index) = self.unevaluated.next()
                && !self.count_if_expired(index)?
            {
                live.end += 1;
            }
            if !live.is_empty() {
                return Ok(Some(VisibleCells::Range(live)));
            }
        }
    }

    /// Returns whether `row_expiry` expires the cell at `index` of the current block, and counts it
    /// if so.
    fn count_if_expired(&mut self, index: usize) -> Result<bool> {
        let (Some(row_expiry), Some(cursor)) = (&mut self.row_expiry, self.visible_cells.cursor())
        else {
            return Ok(false);
        };
        let header = &cursor.block().headers()[index];
        let is_expired = row_expiry.is_expired(cursor.block().row(header), header.timestamp)?;
        if is_expired {
            (self.extra_stats).count_decision(FilterDecision::Filtered(FilterReason::Expired));
        }
        Ok(is_expired)
    }

    /// Returns the next cells that HBase's rules make visible.
    #[inline]
    fn next_filtered(&mut self) -> Result<Option<VisibleCells>> {
        loop {
            let cells = self.visible_cells.next_visible()?;
            if cells.is_some() || !self.open_next_range()? {
                return Ok(cells);
            }
        }
    }

    /// Starts to merge the next range. Returns false if no range remains.
    fn open_next_range(&mut self) -> Result<bool> {
        self.current_region = None;
        let Some((region_index, rows)) = self.remaining_ranges.next() else {
            return Ok(false);
        };
        let region = self.context.get_region(region_index)?;
        let reservation = self.memory.reserve(region.memory_bytes);
        let is_included: Vec<_> = (self.skipped_rows.iter())
            .map(|skipped| skipped.intersect(&rows).is_empty())
            .collect();
        let merge = region.open_merge(&rows, |index| is_included[index], &self.memory)?;
        self.visible_cells.set_merge(merge);
        if let Some(row_expiry) = &mut self.row_expiry
            && is_included.contains(&true)
        {
            row_expiry.open_range(region_index, &rows, &self.memory)?;
        }
        self.current_region = Some((region, reservation));
        Ok(true)
    }
}

impl CellStream for ScanStream<'_> {
    fn next_batch(&mut self) -> Result<Option<CellBatch<'_>>> {
        let (Some(cells), Some(cursor)) = (self.next_visible()?, self.visible_cells.cursor())
        else {
            return Ok(None);
        };
        let (block, input) = (cursor.block(), cursor.stream());
        let family = &self.context.families[input.family_index];
        let batch = match cells {
            VisibleCells::Range(indexes) => CellBatch::from_block(block).slice(indexes),
            VisibleCells::MobReference(index) => {
                CellBatch::from_block(self.mob_reader.resolve_reference(
                    &block.cell(&block.headers()[index]),
                    &family.settings.name,
                    &input.blocks.file,
                )?)
            }
        };
        if input.has_foreign_cells {
            let is_foreign = |cell: &Cell<'_>| cell.family != family.settings.name.as_bytes();
            self.extra_stats.foreign_family += batch.cells().filter(is_foreign).count() as u64;
        }
        Ok(Some(batch.with_family(&family.name)))
    }

    fn stats(&self) -> ScanStats {
        let mut stats = self.visible_cells.stats();
        stats += self.extra_stats;
        stats
    }

    fn list_skipped_ranges(&self) -> Vec<(&str, RowRange)> {
        (self.context.families.iter().zip(&self.skipped_rows))
            .flat_map(|(family, set)| set.ranges().map(|rows| (&family.name[..], rows.clone())))
            .collect()
    }
}
