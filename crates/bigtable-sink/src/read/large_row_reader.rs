//! Reads a row in pages when it is too large to read whole.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound::Included;
use std::ops::RangeBounds;
use std::sync::Arc;

use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::row_filter::Filter;

use super::query::build_family_filter;
use super::row::{Cell, Row};
use super::scan::{Scan, ScanResult};
use crate::error::{Error, Result};
use crate::rpc::{RpcFailure, TableContext};

/// The target page size if the query sets no `max_page_bytes`.
const DEFAULT_PAGE_BYTES: usize = 16 << 20;
const INITIAL_PAGE_CELL_COUNT: i32 = 16;

/// Pages through one row, one family at a time, because the server returns families in no fixed
/// order.
pub(super) struct LargeRowReader {
    table: Arc<TableContext>,
    key: Vec<u8>,
    filters: Vec<Filter>,
    remaining_families: BTreeSet<String>,
    cursor: PageCursor,
    /// The qualifier and timestamp of the last cell returned from the current family.
    last_cell: Option<(Vec<u8>, Reverse<i64>)>,
}

impl LargeRowReader {
    /// Looks up the key and families of the next row of `scan`, using `row` as a scratch buffer.
    /// Returns `None` if no row remains.
    pub fn open_next_row(scan: &Scan, row: &mut Row) -> Result<Option<Self>> {
        let table = scan.table();
        let extend_filters =
            |extra_filters: [Filter; 2]| [&scan.filters[..], &extra_filters].concat();
        let strip_values = Filter::StripValueTransformer(true);
        let first_cell_filters =
            extend_filters([Filter::CellsPerRowLimitFilter(1), strip_values.clone()]);
        match Scan::new(table, scan.key_range.clone(), first_cell_filters, Some(1)).read_row(row)? {
            ScanResult::Row => {}
            ScanResult::End => return Ok(None),
            ScanResult::TooLarge(Some(key)) if scan.key_range.contains(&key) => {
                return Err(Error::RowTooLarge { key });
            }
            ScanResult::TooLarge(_) => {
                let failure = RpcFailure::from_protocol_error(
                    "a row is too large to read, and the server did not report its key",
                );
                return Err(failure.into_error(&table.table_name));
            }
        }
        let key = row.key.clone();
        let column_filters = extend_filters([Filter::CellsPerColumnLimitFilter(1), strip_values]);
        let (mut cursor, mut remaining_families) =
            (PageCursor::new(scan.max_page_bytes), BTreeSet::new());
        while cursor.read_page(table, &key, column_filters.clone(), row)? {
            for cell in row.cells() {
                if !remaining_families.contains(cell.family) {
                    remaining_families.insert(cell.family.to_owned());
                }
            }
        }
        Ok(Some(Self {
            table: table.clone(),
            key,
            filters: scan.filters.clone(),
            remaining_families,
            cursor: PageCursor::new(scan.max_page_bytes),
            last_cell: None,
        }))
    }

    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// Reads the next page into `row`. Returns false if no page remains.
    pub fn read_page(&mut self, row: &mut Row) -> Result<bool> {
        while let Some(family) = self.remaining_families.first() {
            let to_error = || Error::RowTooLarge {
                key: self.key.clone(),
            };
            let family = build_family_filter(std::slice::from_ref(family)).ok_or_else(to_error)?;
            let filters = [&[family], &self.filters[..]].concat();
            if self
                .cursor
                .read_page(&self.table, &self.key, filters, row)?
            {
                if self.remove_duplicate_cells(row) {
                    return Ok(true);
                }
                continue;
            }
            self.remaining_families.pop_first();
            (self.cursor, self.last_cell) = (PageCursor::new(self.cursor.max_page_bytes), None);
        }
        Ok(false)
    }

    /// Removes the cells that the previous page returned: a concurrent write shifts the cell
    /// offsets. Returns false if `row` is then empty.
    fn remove_duplicate_cells(&mut self, row: &mut Row) -> bool {
        if let Some((qualifier, timestamp_micros)) = &self.last_cell {
            let is_duplicate = |cell: &Cell<'_>| {
                (cell.qualifier, Reverse(cell.timestamp_micros)) <= (qualifier, *timestamp_micros)
            };
            let duplicate_count = row.cells().take_while(is_duplicate).count();
            row.cells.drain(..duplicate_count);
        }
        let Some(last) = row.cells().last() else {
            return false;
        };
        self.last_cell = Some((last.qualifier.to_vec(), Reverse(last.timestamp_micros)));
        true
    }
}

/// An offset into the filtered cells of one row, and the adaptive page size.
struct PageCursor {
    cell_offset: i32,
    page_cell_count: i32,
    max_page_bytes: Option<usize>,
}

impl PageCursor {
    fn new(max_page_bytes: Option<usize>) -> Self {
        Self {
            cell_offset: 0,
            page_cell_count: INITIAL_PAGE_CELL_COUNT,
            max_page_bytes,
        }
    }

    fn read_page(
        &mut self,
        table: &Arc<TableContext>,
        key: &[u8],
        mut filters: Vec<Filter>,
        row: &mut Row,
    ) -> Result<bool> {
        if self.cell_offset > 0 {
            filters.push(Filter::CellsPerRowOffsetFilter(self.cell_offset));
        }
        loop {
            let key_range = (Included(key.to_vec()), Included(key.to_vec()));
            let page_filters = [
                &filters[..],
                &[Filter::CellsPerRowLimitFilter(self.page_cell_count)],
            ]
            .concat();
            let max_page_bytes = self.max_page_bytes.filter(|_| self.page_cell_count > 1);
            let mut scan = Scan::new(table, key_range, page_filters, Some(1))
                .with_max_page_bytes(max_page_bytes);
            match scan.read_row(row)? {
                ScanResult::Row => break,
                ScanResult::End => return Ok(false),
                ScanResult::TooLarge(_) if self.page_cell_count > 1 => {
                    self.page_cell_count = (self.page_cell_count / 8).max(1)
                }
                ScanResult::TooLarge(_) => return Err(Error::RowTooLarge { key: key.to_vec() }),
            }
        }
        let (cell_count, page_bytes) = (row.cells.len(), row.memory_bytes());
        let target_bytes = self
            .max_page_bytes
            .map_or(DEFAULT_PAGE_BYTES, |max_bytes| max_bytes / 2);
        self.cell_offset = self.cell_offset.saturating_add(cell_count as i32);
        self.page_cell_count =
            (target_bytes / page_bytes.div_ceil(cell_count)).clamp(1, 16 * cell_count) as i32;
        Ok(true)
    }
}
