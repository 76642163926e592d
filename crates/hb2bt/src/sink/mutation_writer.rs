//! Sends one task's puts and deletes to Bigtable, and acknowledges the task when they are applied.

use std::ops::RangeInclusive;

use bigtable_sink::{Batcher, CellError, RejectedRow, Table, Writer, WriterOptions};
use hb2bt_core::{Acknowledger, CellBatch, DiffCell, Error, Job, Rate, Result, TaskResult};
use hfile_parse::are_bytes_equal;
use hfile_parse::escape::escaped;

use crate::bigtable::monitor::{convert_rate, register_writer};
use crate::bigtable::{Instance, convert_error};

/// The counter of rows whose mutations the server rejected.
pub(crate) const REJECTED_ROWS: &str = "refused_rows";

/// How fast a job writes. The default adapts to Bigtable's capacity, with no cap.
#[derive(Clone, Copy, Debug, Default)]
pub struct RateLimitOptions {
    /// A hard cap. [`Progress::set_max_rate`](hb2bt_core::Progress::set_max_rate) replaces it.
    pub max_rate: Option<Rate>,
    /// Ignores the server's rate limit information and its latency.
    pub no_flow_control: bool,
}

impl RateLimitOptions {
    pub(crate) fn create_writer(self, instance: &Instance, job: &Job) -> Writer {
        let options = WriterOptions {
            max_memory_bytes: job.sink_memory(),
            max_rate: self.max_rate.map(convert_rate),
            flow_control: !self.no_flow_control,
        };
        let writer = Writer::new(instance.client(), options);
        register_writer(&writer, &job.progress);
        writer
    }
}

/// Takes mutations grouped by row. The mutations of one row are applied in order.
pub(crate) struct MutationWriter<'a> {
    /// `None` if nothing is sent, as in a dry run.
    batcher: Option<Batcher>,
    table_id: &'a str,
    row: Vec<u8>,
}

impl<'a> MutationWriter<'a> {
    pub fn new(writer: Option<&Writer>, table: &'a Table) -> Self {
        Self {
            batcher: writer.map(|writer| writer.batcher(table)),
            table_id: table.id(),
            row: Vec::new(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.batcher.is_none()
    }

    /// Puts all cells of `batch`, and returns the number of rows that start in it.
    #[inline]
    pub fn put_batch(&mut self, batch: CellBatch<'_>) -> Result<u64> {
        let (mut row_count, mut last_row) = (0, None);
        for (row, cells) in batch.rows() {
            let starts_row = last_row.replace(row).is_some() || !are_bytes_equal(row, &self.row);
            row_count += u64::from(starts_row);
            if let Some(batcher) = &mut self.batcher {
                if starts_row {
                    batcher.begin_row(row).map_err(convert_cell_error)?;
                }
                put_cells(batcher, cells)?;
            }
        }
        if let Some(row) = last_row.filter(|_| row_count > 0) {
            row.clone_into(&mut self.row);
        }
        Ok(row_count)
    }

    pub fn put_cell(&mut self, cell: &DiffCell<'_>) -> Result<()> {
        self.add_mutation(cell.row, |batcher| {
            batcher.set_cell(
                cell.family,
                cell.qualifier,
                cell.stored_micros(),
                cell.value,
            )
        })
    }

    pub fn delete_cell(&mut self, cell: &DiffCell<'_>) -> Result<()> {
        let micros = cell.stored_micros();
        // Only a table with microsecond granularity has a fractional millisecond, and such a table
        // accepts a range of one microsecond.
        let width = if micros % 1000 == 0 { 999 } else { 0 };
        self.delete_versions(cell, micros..=micros.saturating_add(width))
    }

    /// Deletes the versions in `micros` from the column of `cell`.
    pub fn delete_versions(
        &mut self,
        cell: &DiffCell<'_>,
        micros: RangeInclusive<i64>,
    ) -> Result<()> {
        self.add_mutation(cell.row, |batcher| {
            batcher.delete_versions(cell.family, cell.qualifier, micros)
        })
    }

    fn add_mutation(
        &mut self,
        row: &[u8],
        add: impl FnOnce(&mut Batcher) -> Result<(), CellError>,
    ) -> Result<()> {
        let Some(batcher) = &mut self.batcher else {
            return Ok(());
        };
        if row != self.row {
            row.clone_into(&mut self.row);
            batcher.begin_row(row).map_err(convert_cell_error)?;
        }
        add(batcher).map_err(convert_cell_error)
    }

    /// Discards the current row, and waits for the earlier rows, so that their mutations cannot
    /// interleave with those of the task's next attempt.
    pub fn abort(self) -> Result<()> {
        let Some(mut batcher) = self.batcher else {
            return Ok(());
        };
        batcher.rollback_row();
        batcher.flush().map(drop).map_err(convert_error)
    }

    /// Acknowledges `result` once all mutations are applied or rejected. `handle_rejected_rows` adds
    /// any rejected rows to the result.
    pub fn finish(
        self,
        mut result: TaskResult,
        acknowledger: Acknowledger,
        handle_rejected_rows: fn(&mut TaskResult, Vec<RejectedRow>),
    ) -> Result<()> {
        let Some(batcher) = self.batcher else {
            acknowledger.acknowledge(result);
            return Ok(());
        };
        let table_id = self.table_id.to_owned();
        let finished = batcher.finish(move |outcome| {
            if let Some(RejectedRow { key, reason, .. }) = outcome.rejected_rows.first() {
                tracing::warn!(
                    "Bigtable rejected row \"{}\" of table {table_id:?}: {reason}",
                    escaped(key)
                );
                handle_rejected_rows(&mut result, outcome.rejected_rows);
            }
            acknowledger.acknowledge(result);
        });
        finished.map_err(convert_error)
    }
}

/// Counts `rows` under [`REJECTED_ROWS`], and makes a resumed job repeat the task.
pub(crate) fn repeat_rejected_rows(result: &mut TaskResult, rows: Vec<RejectedRow>) {
    let row_count = rows.chunk_by(|a, b| a.key == b.key).count();
    result.counts.counts.add(REJECTED_ROWS, row_count as u64);
    result.must_repeat = true;
}

/// Encodes the cells of one row. This is the hot loop of an import; it is not inlined, so that it
/// has the registers to itself.
#[inline(never)]
fn put_cells(batcher: &mut Batcher, cells: CellBatch<'_>) -> Result<()> {
    let mut index = 0;
    while index < cells.len() {
        if let Some(family) = cells.family() {
            let remaining = cells.headers()[index..]
                .iter()
                .map(|header| cells.cell(header));
            let fields = remaining.map(|cell| (cell.qualifier, cell.timestamp * 1000, cell.value));
            index += batcher.set_cells(family, fields);
        }
        if let Some(cell) = cells.get(index) {
            let (family, micros) = (cells.decode_family(&cell)?, cell.timestamp * 1000);
            (batcher.set_cell(family, cell.qualifier, micros, cell.value))
                .map_err(convert_cell_error)?;
            index += 1;
        }
    }
    Ok(())
}

#[cold]
fn convert_cell_error(error: CellError) -> Error {
    match error {
        CellError::LimitViolation(violation) => Error::CountMismatch(format!(
            "the cell converter accepted a cell, but {violation}"
        )),
        CellError::WriterFailed(error) => convert_error(error),
    }
}
