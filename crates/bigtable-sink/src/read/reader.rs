//! The public row reader, which switches from a scan to paging for each oversized row.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use super::large_row_reader::LargeRowReader;
use super::query::ReadQuery;
use super::row::Row;
use super::scan::{Scan, ScanResult};
use crate::error::{Error, Result};
use crate::rpc::TableContext;
use crate::schema::list_family_names;

/// Reads the rows of a [`ReadQuery`] in key order, and resumes after stream failures and idle
/// timeouts.
///
/// The reader holds one row, and prefetches about 1 MiB of the response.
pub struct RowReader {
    scan: Scan,
    /// The query, until the first result, if it selects families that the table may lack.
    family_query: Option<ReadQuery>,
    large_row_reader: Option<LargeRowReader>,
    row: Row,
    error: Option<Error>,
}

impl RowReader {
    pub(crate) fn new(table: &Arc<TableContext>, query: ReadQuery) -> Self {
        let family_query = query.families.is_some().then(|| query.clone());
        let filters = query.build_filters();
        let rows_limit = filters.as_ref().map_or(Some(0), |_| query.rows_limit);
        let end_bound = if query.end_key.is_empty() {
            Unbounded
        } else {
            Excluded(query.end_key)
        };
        let key_range = (Included(query.start_key), end_bound);
        let scan = Scan::new(table, key_range, filters.unwrap_or_default(), rows_limit);
        Self {
            scan: scan.with_max_page_bytes(query.max_page_bytes),
            family_query,
            large_row_reader: None,
            row: Row::default(),
            error: None,
        }
    }

    /// Returns the next row, or `None` after the last row.
    ///
    /// A row that is too large to read whole is returned as consecutive pages, which have the same
    /// key and keep the cell order. After [`Error::RowTooLarge`], the next call continues with the
    /// following row. After any other error, every call returns that error.
    pub fn next_row(&mut self) -> Result<Option<&Row>> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let mut result = self.read_next_row();
        if self.family_query.is_some() {
            result = self.retry_with_existing_families(result);
        }
        match result {
            Ok(has_row) => Ok(has_row.then_some(&self.row)),
            Err(Error::RowTooLarge { key }) => {
                self.large_row_reader = None;
                self.scan.skip_row(&key);
                Err(Error::RowTooLarge { key })
            }
            Err(error) => Err(self.error.insert(error).clone()),
        }
    }

    /// The row that [`next_row`](Self::next_row) last returned.
    #[inline]
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Repeats the first read if it failed because the filter names a family that the table lacks.
    /// The service returns NOT_FOUND for that, whereas the emulator returns no cells.
    #[cold]
    fn retry_with_existing_families(&mut self, first_result: Result<bool>) -> Result<bool> {
        let table = self.scan.table().clone();
        if let (Some(mut query), Err(Error::NotFound { .. })) =
            (self.family_query.take(), &first_result)
            && let Some(families) = &mut query.families
            && let Some(existing_names) = list_family_names(&table)?
            && !families.iter().all(|name| existing_names.contains(name))
        {
            families.retain(|name| existing_names.contains(name));
            self.scan = Self::new(&table, query).scan;
            return self.read_next_row();
        }
        first_result
    }

    fn read_next_row(&mut self) -> Result<bool> {
        loop {
            if let Some(large_row_reader) = &mut self.large_row_reader {
                if large_row_reader.read_page(&mut self.row)? {
                    return Ok(true);
                }
                self.scan.skip_row(large_row_reader.key());
                self.large_row_reader = None;
            }
            match self.scan.read_row(&mut self.row)? {
                ScanResult::Row => return Ok(true),
                ScanResult::End => return Ok(false),
                ScanResult::TooLarge(_) => {
                    match LargeRowReader::open_next_row(&self.scan, &mut self.row)? {
                        None => return Ok(false),
                        reader => self.large_row_reader = reader,
                    }
                }
            }
        }
    }
}
