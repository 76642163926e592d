//! Stages each task's rejected cells in the state directory, and enforces `--max-rejects`.

use std::collections::HashMap;
use std::io::Write;

use hb2bt_core::{
    Cell, CellCounts, Error, JobPlan, Location, RejectReason, Result, Task, bail,
    compute_fingerprint,
};
use hb2bt_storage::{AtomicFileWriter, WriteOptions};
use hfile_parse::escape::escaped;
use parking_lot::Mutex;

use crate::bigtable::reject_reason::find_flag;
use crate::format::rejects::append_line;

const BUFFER_BYTES: usize = 64 << 10;

/// Rejected cells are users' data, and may have had restricted visibility.
pub(crate) const OWNER_ONLY: WriteOptions = WriteOptions {
    overwrite: true,
    private: true,
};

/// Stops a job that rejects too many cells.
pub(crate) struct RejectLimit {
    max_count: u64,
    counts: Mutex<RejectCounts>,
}

#[derive(Default)]
struct RejectCounts {
    total: u64,
    /// The count of each task's latest attempt, by sequence number.
    by_task: HashMap<usize, u64>,
}

impl RejectLimit {
    /// The cells that previous runs of `plan` rejected count towards `max_count`.
    pub fn new(max_count: u64, plan: &JobPlan) -> Self {
        let previous =
            (plan.tables.iter()).map(|it| it.checkpoint.lock().counts().set_aside.total());
        let counts = RejectCounts {
            total: previous.sum(),
            by_task: HashMap::new(),
        };
        Self {
            max_count,
            counts: Mutex::new(counts),
        }
    }

    /// Discounts an earlier attempt of the task.
    fn reset_task(&self, sequence_number: usize) {
        let mut counts = self.counts.lock();
        counts.total -= counts.by_task.remove(&sequence_number).unwrap_or_default();
    }

    /// Counts one cell. Returns false if that exceeds the limit.
    fn try_add_cell(&self, sequence_number: usize) -> bool {
        let mut counts = self.counts.lock();
        *counts.by_task.entry(sequence_number).or_default() += 1;
        counts.total += 1;
        counts.total <= self.max_count
    }
}

/// Counts one task's rejected cells and writes them to its staged file.
pub(crate) struct RejectWriter<'a> {
    /// The limit and the staged file's location. `None` if cells are only counted.
    staging: Option<(&'a RejectLimit, Location)>,
    sequence_number: usize,
    table_id: &'a str,
    /// Created for the first cell.
    file: Option<AtomicFileWriter>,
    buffer: Vec<u8>,
}

impl<'a> RejectWriter<'a> {
    /// Without `limit`, as in a dry run, the writer stages nothing.
    pub fn new(task: &Task<'_>, table_id: &'a str, limit: Option<&'a RejectLimit>) -> Self {
        let name = format!(
            "{:.16}.jsonl",
            compute_fingerprint([&task.rows.start, &task.rows.stop])
        );
        let file = (task.table.checkpoint.lock().staging_directory()).map(|it| it.join(&name));
        limit.inspect(|limit| limit.reset_task(task.sequence_number));
        Self {
            staging: limit.zip(file),
            sequence_number: task.sequence_number,
            table_id,
            file: None,
            buffer: Vec::new(),
        }
    }

    /// Adds `cell`, which has its source timestamp, to `counts` and to the staged file.
    #[cold]
    pub fn reject_cell(
        &mut self,
        cell: &Cell<'_>,
        reason: RejectReason,
        counts: &mut CellCounts,
    ) -> Result<()> {
        counts.add_rejected(reason, 1);
        let (Some((limit, location)), None) = (&self.staging, reason.skip_counter) else {
            return Ok(());
        };
        if !limit.try_add_cell(self.sequence_number) {
            let row = escaped(&cell.row[..cell.row.len().min(100)]);
            let flag = find_flag(reason.name).map(|flag| format!("pass {flag}, or "));
            bail!(
                FailedPrecondition,
                "rejected more than {} cells; the last was in row \"{row}\" of table {:?} (reason: {}). \
                 `hb2bt check` counts them all. To continue, {}raise --max-rejects",
                limit.max_count,
                self.table_id,
                reason.name,
                flag.unwrap_or_default()
            );
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(location.create(OWNER_ONLY)?),
        };
        let flush = |buffer: &mut Vec<u8>| match buffer.len() < BUFFER_BYTES {
            true => Ok(()),
            false => file.write_all(buffer).map(|()| buffer.clear()),
        };
        append_line(cell, self.table_id, reason, &mut self.buffer, flush).map_err(Error::Output)
    }

    /// Makes the staged file durable and returns its name, or `None` if no cell was staged.
    pub fn commit(self) -> Result<Option<String>> {
        let Some(mut file) = self.file else {
            return Ok(None);
        };
        let name = file.location().name().to_owned();
        file.write_all(&self.buffer).map_err(Error::Output)?;
        file.commit()?;
        Ok(Some(name))
    }
}
