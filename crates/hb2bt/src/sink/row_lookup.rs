//! Point lookups of the cells that a Bigtable table holds, for rows that need evidence from it.

use std::collections::BTreeMap;

use bigtable_sink::{ReadQuery, Table};
use hb2bt_core::{Result, RowRange};
use md5::{Digest, Md5};

use super::table_cursor::query_in_pages;
use crate::bigtable::convert_error;

/// One read fetches up to this many rows, so that lookups of neighbouring rows share a call.
const MAX_ROWS_PER_READ: u64 = 32;
/// A read ends at the first row boundary after this many bytes.
const MAX_BYTES_PER_READ: usize = 1 << 20;

/// The digest of a cell's value.
pub(crate) type ValueDigest = [u8; 16];

pub(crate) fn digest_value(value: &[u8]) -> ValueDigest {
    Md5::digest(value).into()
}

/// One version of a column in the table.
#[derive(Clone, Copy)]
pub(crate) struct StoredVersion {
    pub micros: i64,
    pub digest: ValueDigest,
}

/// Looks columns up in a table. It is fastest if the rows ascend.
pub(crate) struct RowLookup<'a> {
    table: &'a Table,
    /// The rows that `columns` describes completely.
    cached_rows: Option<RowRange>,
    /// The versions of each row, family and qualifier, newest first.
    columns: BTreeMap<[Vec<u8>; 3], Vec<StoredVersion>>,
}

impl<'a> RowLookup<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self {
            table,
            cached_rows: None,
            columns: BTreeMap::new(),
        }
    }

    /// Returns the versions of one column, newest first.
    pub fn get_versions(
        &mut self,
        row: &[u8],
        family: &str,
        qualifier: &[u8],
    ) -> Result<&[StoredVersion]> {
        if !self
            .cached_rows
            .as_ref()
            .is_some_and(|rows| rows.contains(row))
        {
            self.read_rows_from(row).map_err(convert_error)?;
        }
        let key = [row, family.as_bytes(), qualifier].map(<[u8]>::to_vec);
        Ok(self.columns.get(&key).map_or(&[], Vec::as_slice))
    }

    fn read_rows_from(&mut self, start: &[u8]) -> bigtable_sink::Result<()> {
        let mut rows = RowRange::new(start, []);
        let mut reader = self.table.read(ReadQuery {
            rows_limit: Some(MAX_ROWS_PER_READ + 1),
            ..query_in_pages(&rows, MAX_BYTES_PER_READ)
        });
        self.cached_rows = None;
        self.columns.clear();
        let (mut last_key, mut row_count, mut byte_count) = (Vec::new(), 0, 0);
        while let Some(row) = reader.next_row()? {
            if row.key() != last_key {
                if row_count == MAX_ROWS_PER_READ || byte_count >= MAX_BYTES_PER_READ {
                    rows.stop = row.key().to_vec();
                    break;
                }
                row.key().clone_into(&mut last_key);
                row_count += 1;
            }
            for cell in row.cells() {
                byte_count += row.key().len() + cell.qualifier.len() + cell.value.len();
                let key = [row.key(), cell.family.as_bytes(), cell.qualifier].map(<[u8]>::to_vec);
                self.columns.entry(key).or_default().push(StoredVersion {
                    micros: cell.timestamp_micros,
                    digest: digest_value(cell.value),
                });
            }
        }
        self.cached_rows = Some(rows);
        Ok(())
    }
}
