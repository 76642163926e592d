//! Writes to the scratch table, and compares its rows with the expected cells.

use std::time::Duration;

use bigtable_sink::{
    Batcher, CellError, Client, ReadQuery, Table, Writer, WriterOptions, WriterStats,
};
use hb2bt_core::RowRange;
use hfile_parse::escape::escaped;

use crate::bigtable::query_rows;

/// The error describes how the instance differs from the assumed behaviour.
pub(super) type CheckResult<T> = Result<T, Box<dyn std::error::Error>>;

/// A cell's family, qualifier, timestamp in microseconds and value.
pub(super) type TestCell<'a> = (&'a str, &'a [u8], i64, &'a [u8]);

const CONSISTENCY_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct ScratchTable {
    client: Client,
    pub table: Table,
}

impl ScratchTable {
    pub fn new(client: Client, table_id: &str) -> Self {
        Self {
            table: client.table(table_id),
            client,
        }
    }

    /// Sends the rows that `add_rows` adds, with a new writer. Fails if a row is rejected.
    pub fn write_rows(
        &self,
        add_rows: impl FnOnce(&mut Batcher) -> Result<(), CellError>,
    ) -> CheckResult<WriterStats> {
        let writer = Writer::new(&self.client, WriterOptions::default());
        let mut batcher = writer.batcher(&self.table);
        add_rows(&mut batcher)?;
        match batcher.flush()?.rejected_rows.first() {
            Some(row) => Err(format!(
                "a row with a key of {} bytes was rejected: {}",
                row.key.len(),
                row.reason
            )
            .into()),
            None => Ok(writer.stats()),
        }
    }

    pub fn write_row(&self, key: &[u8], cells: &[TestCell]) -> CheckResult<WriterStats> {
        self.write_rows(|batcher| {
            batcher.begin_row(key)?;
            cells
                .iter()
                .try_for_each(|&(family, qualifier, timestamp_micros, value)| {
                    batcher.set_cell(family, qualifier, timestamp_micros, value)
                })
        })
    }

    /// Returns the time until all clusters have the earlier writes, or `None` if the server does not
    /// implement the consistency calls.
    pub fn wait_for_consistency(&self) -> CheckResult<Option<Duration>> {
        Ok(self.table.wait_for_consistency(Some(CONSISTENCY_TIMEOUT))?)
    }

    /// Waits as the other jobs do before they read: only if the table is replicated.
    pub fn wait_for_replication(&self) -> CheckResult<()> {
        if self
            .table
            .get_schema()?
            .is_some_and(|schema| schema.is_replicated())
        {
            self.wait_for_consistency()?;
        }
        Ok(())
    }

    /// Fails unless the row `key` has exactly the `expected` cells, which are in the order of a read.
    pub fn compare_row(&self, key: &[u8], expected: &[TestCell]) -> CheckResult<()> {
        self.wait_for_replication()?;
        let mut reader = self.table.read(query_row(key));
        let row = reader.next_row()?;
        let actual: Vec<TestCell> = (row.iter().flat_map(|row| row.cells()))
            .map(|cell| {
                (
                    cell.family,
                    cell.qualifier,
                    cell.timestamp_micros,
                    cell.value,
                )
            })
            .collect();
        let Some(index) = (0..actual.len().max(expected.len()))
            .find(|&index| actual.get(index) != expected.get(index))
        else {
            return Ok(());
        };
        let describe_cell = |cell: Option<&TestCell>| match cell {
            Some((family, qualifier, timestamp_micros, value)) => {
                let qualifier = escaped(&qualifier[..qualifier.len().min(20)]);
                format!(
                    "{family}:{qualifier} at {timestamp_micros} with {} bytes",
                    value.len()
                )
            }
            None => "no cell".to_owned(),
        };
        Err(format!(
            "a read returned {} at cell index {index}, expected {}",
            describe_cell(actual.get(index)),
            describe_cell(expected.get(index))
        )
        .into())
    }
}

pub(super) fn query_row(key: &[u8]) -> ReadQuery {
    query_rows(&RowRange::inclusive(key, key))
}
