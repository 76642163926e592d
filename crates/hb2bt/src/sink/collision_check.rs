//! The sink that fails if a mapped timestamp would collide with a cell that a table already holds.

use bigtable_sink::Table;
use hb2bt_core::{
    Acknowledger, Cell, CellBatch, CellCounts, ColumnTracker, PartitionWriter, RejectReason,
    Result, Sink, SinkRequirements, Task, bail,
};
use hfile_parse::escape::escaped;

use super::row_lookup::{RowLookup, ValueDigest, digest_value};

pub(crate) struct CollisionCheckSink<'a> {
    pub table: &'a Table,
    /// Whether a timestamp that was above Bigtable's range must stay above all of the column's
    /// other versions, as it was in HBase. That holds for a rejects file.
    pub preserves_order: bool,
}

impl Sink for CollisionCheckSink<'_> {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            is_remote: true,
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(CollisionChecker {
            sink: self,
            source_label: &task.table.metadata().label,
            lookup: RowLookup::new(self.table),
            tracker: ColumnTracker::default(),
            column: None,
            counts: CellCounts::default(),
        }))
    }
}

struct CollisionChecker<'a> {
    sink: &'a CollisionCheckSink<'a>,
    source_label: &'a str,
    lookup: RowLookup<'a>,
    tracker: ColumnTracker,
    /// The current column, from its first mapped version on.
    column: Option<MappedColumn>,
    counts: CellCounts,
}

struct MappedColumn {
    row: Vec<u8>,
    family: String,
    qualifier: Vec<u8>,
    versions: Vec<MappedVersion>,
}

struct MappedVersion {
    micros: i64,
    was_above_range: bool,
    digest: ValueDigest,
}

impl CollisionChecker<'_> {
    fn add_mapped_cell(&mut self, cell: &Cell<'_>, family: &str, source_timestamp: i64) {
        let column = self.column.get_or_insert_with(|| MappedColumn {
            row: cell.row.to_vec(),
            family: family.to_owned(),
            qualifier: cell.qualifier.to_vec(),
            versions: Vec::new(),
        });
        column.versions.push(MappedVersion {
            micros: cell.timestamp * 1000,
            was_above_range: source_timestamp > cell.timestamp,
            digest: digest_value(cell.value),
        });
    }

    /// A stored version whose value the load writes again is not lost, even if it moves.
    fn check_column(&mut self) -> Result<()> {
        let Some(MappedColumn {
            row,
            family,
            qualifier,
            versions,
        }) = self.column.take()
        else {
            return Ok(());
        };
        for stored in self.lookup.get_versions(&row, &family, &qualifier)? {
            let conflicts = |mapped: &MappedVersion| {
                mapped.micros == stored.micros
                    || self.sink.preserves_order
                        && mapped.was_above_range
                        && mapped.micros < stored.micros
            };
            if versions.iter().any(conflicts)
                && !versions.iter().any(|it| it.digest == stored.digest)
            {
                bail!(
                    FailedPrecondition,
                    "a mapped timestamp of {} would overwrite or fall below the version at {} of row \"{}\", \
                     column {family}:{} in table {:?}; nothing was written. To map all versions together, \
                     run `hb2bt verify --repair` from the snapshot with the same --timestamps",
                    self.source_label,
                    stored.micros / 1000,
                    escaped(&row),
                    escaped(&qualifier),
                    self.sink.table.id()
                );
            }
        }
        Ok(())
    }
}

impl PartitionWriter for CollisionChecker<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.counts.written += batch.len() as u64;
        for (cell, source_header) in batch.cells().zip(batch.with_source_timestamps().headers()) {
            if cell.timestamp != source_header.timestamp {
                if self.tracker.enter_column(&cell) {
                    self.check_column()?;
                }
                self.add_mapped_cell(&cell, batch.decode_family(&cell)?, source_header.timestamp);
            }
        }
        Ok(())
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.counts.add_rejected(reason, batch.len() as u64);
        Ok(())
    }

    fn end_stream(&mut self) -> Result<()> {
        self.check_column()
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        acknowledger.acknowledge(self.counts);
        Ok(())
    }
}
