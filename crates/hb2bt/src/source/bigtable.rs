//! The provider and the source for a Bigtable table.

use std::sync::{Arc, OnceLock};

use bigtable_sink::{ReadQuery, RowReader, Table, TableSchema};
use hb2bt_core::{
    Capabilities, Cell, CellBatch, CellBlock, CellStream, Job, MemoryConsumer, MemoryReservation,
    Partition, Result, RetentionPolicy, RowRange, ScanStats, SelectedFamily, Selection, Source,
    TableMetadata, TableProvider, bail,
};
use hfile_parse::escape::escaped;

use super::schema::{build_default_schema, build_table_name};
use crate::bigtable::{
    Address, BigtableOptions, Instance, convert_error, gc_rule, query_rows, to_micros_range,
    wait_for_replication,
};

/// A stream collects whole rows until its block has this size.
const TARGET_BLOCK_BYTES: usize = 64 << 10;

/// Connects to the instance that the address `source` names, and opens its table.
pub(super) fn open_address(
    source: &str,
    options: &BigtableOptions,
) -> Result<Arc<dyn TableProvider>> {
    let address = Address::parse(source)?;
    let (Some(_), Some(table_id)) = (&address.instance, &address.table) else {
        bail!(
            InvalidArgument,
            "{source} names no table to read; write bigtable://PROJECT/INSTANCE/TABLE"
        );
    };
    let instance = Instance::connect(&address, options)?;
    Ok(Arc::new(BigtableProvider::new(&instance, table_id, source)))
}

pub(super) struct BigtableProvider {
    metadata: TableMetadata,
    instance: Instance,
    table_id: String,
    /// The families and clusters, fetched on first use.
    schema: OnceLock<TableSchema>,
    replication_note: OnceLock<Option<String>>,
}

impl BigtableProvider {
    pub fn new(instance: &Instance, table_id: &str, label: &str) -> Self {
        let metadata = TableMetadata {
            label: label.to_owned(),
            kind: "Bigtable table",
            table: Some(build_table_name(table_id)),
            fingerprint: instance.qualify_table_id(table_id).into(),
            capabilities: Capabilities {
                is_remote: true,
                is_mutable: true,
                ..Capabilities::default()
            },
            ..TableMetadata::default()
        };
        Self {
            metadata,
            instance: instance.clone(),
            table_id: table_id.to_owned(),
            schema: OnceLock::new(),
            replication_note: OnceLock::new(),
        }
    }

    /// Returns a handle to the table whose calls fail once `job` is cancelled.
    fn open_table(&self, job: &Job) -> Table {
        (self.instance.with_cancellation(job).client()).table(&self.table_id)
    }

    fn fetch_schema(&self, job: &Job) -> Result<&TableSchema> {
        if let Some(schema) = self.schema.get() {
            return Ok(schema);
        }
        match self.open_table(job).get_schema().map_err(convert_error)? {
            Some(schema) => Ok(self.schema.get_or_init(|| schema)),
            None => bail!(
                FailedPrecondition,
                "there is no Bigtable table {:?}; check the project, the instance and the table id",
                self.table_id
            ),
        }
    }
}

impl TableProvider for BigtableProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    fn list_families(&self, job: &Job) -> Result<Vec<String>> {
        Ok(self.fetch_schema(job)?.families.keys().cloned().collect())
    }

    fn create_source(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>> {
        let (table, table_schema) = (self.open_table(job), self.fetch_schema(job)?);
        let note = wait_for_replication(&table, table_schema)?;
        self.replication_note.get_or_init(|| note);
        let schema = build_default_schema(&self.table_id, table_schema.families.keys());
        Ok(Arc::new(BigtableSource {
            table,
            families: selection.resolve_families(&schema)?,
            selection: selection.clone(),
        }))
    }

    fn list_notes(&self) -> Vec<String> {
        self.replication_note
            .get()
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    fn get_retention_policy(&self, family: &str) -> Option<RetentionPolicy> {
        self.schema
            .get()?
            .families
            .get(family)
            .map(gc_rule::to_policy)
    }
}

struct BigtableSource {
    table: Table,
    families: Vec<SelectedFamily>,
    selection: Selection,
}

impl Source for BigtableSource {
    fn families(&self) -> &[SelectedFamily] {
        &self.families
    }

    /// Lists the ranges between the keys that `SampleRowKeys` returns.
    fn list_partitions(&self) -> Result<Vec<Partition>> {
        let (mut partitions, mut start_row) = (Vec::new(), Vec::new());
        let (mut start_offset, mut end_offset) = (0, 0);
        for sample in self.table.sample_row_keys().map_err(convert_error)? {
            end_offset = sample.offset_bytes.max(end_offset);
            if sample.key > start_row {
                partitions.push(Partition {
                    rows: RowRange::new(start_row, sample.key.clone()),
                    bytes: end_offset - start_offset,
                });
                (start_row, start_offset) = (sample.key, end_offset);
            }
        }
        partitions.push(Partition {
            rows: RowRange::new(start_row, []),
            bytes: end_offset - start_offset,
        });
        Ok(partitions)
    }

    /// Does not split, because the row keys between two samples are unknown.
    fn split_partition(&self, rows: &RowRange, target_bytes: u64) -> Result<Vec<Partition>> {
        Ok(vec![Partition {
            rows: rows.clone(),
            bytes: target_bytes.min(TARGET_BLOCK_BYTES as u64),
        }])
    }

    fn open_stream(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Box<dyn CellStream + '_>> {
        let projections = &self.selection.families;
        let query = ReadQuery {
            families: (!projections.is_empty())
                .then(|| projections.iter().map(|it| it.name.clone()).collect()),
            time_range: to_micros_range(&self.selection),
            max_versions: self.selection.versions,
            ..query_rows(rows)
        };
        Ok(Box::new(BigtableStream {
            source: self,
            reader: self.table.read(query),
            block: CellBlock::default(),
            reservation: memory.reserve(0),
            cell_count: 0,
            previous_row: Vec::new(),
            previous_family: Vec::new(),
        }))
    }
}

struct BigtableStream<'a> {
    source: &'a BigtableSource,
    reader: RowReader,
    block: CellBlock,
    reservation: MemoryReservation,
    cell_count: u64,
    /// The row and the family of the previous block's last cell.
    previous_row: Vec<u8>,
    previous_family: Vec<u8>,
}

impl BigtableStream<'_> {
    /// Replaces the content of `block` with the next rows.
    fn read_block(&mut self) -> Result<()> {
        let (table_id, families) = (self.source.table.id(), &self.source.families);
        self.block.clear();
        while self.block.memory_bytes() < TARGET_BLOCK_BYTES
            && let Some(row) = self.reader.next_row().map_err(convert_error)?
        {
            let first_index = self.block.headers().len();
            // Families are copied in the order of their output names, which can differ from the
            // order in which Bigtable returns them.
            for family in families {
                for cell in (row.cells()).filter(|cell| cell.family == family.settings.name) {
                    let describe_cell = || {
                        let (row, qualifier) = (escaped(row.key()), escaped(cell.qualifier));
                        let family = cell.family;
                        format!("row \"{row}\", column {family}:{qualifier} of table {table_id:?}")
                    };
                    if cell.timestamp_micros % 1000 != 0 {
                        bail!(
                            FailedPrecondition,
                            "{} has the timestamp {} microseconds, but HBase timestamps are whole \
                             milliseconds. Rounding could merge versions; exclude such cells with \
                             --families or the row and time flags",
                            describe_cell(),
                            cell.timestamp_micros
                        );
                    }
                    let converted = Cell {
                        row: row.key(),
                        family: family.name.as_bytes(),
                        qualifier: cell.qualifier,
                        timestamp: cell.timestamp_micros / 1000,
                        value: cell.value,
                        ..Cell::default()
                    };
                    if self.block.push(&converted).is_none() {
                        bail!(
                            FailedPrecondition,
                            "{} is too large for HBase's formats; exclude the row with --start-row \
                             and --stop-row",
                            describe_cell()
                        );
                    }
                }
            }
            if self.block.headers().len() - first_index != row.cells().len() {
                bail!(
                    FailedPrecondition,
                    "a family was added to table {table_id:?} during the read; run the command again"
                );
            }
        }
        let has_renames = (families.iter()).any(|family| family.name != family.settings.name);
        if has_renames && !self.verify_block_order() {
            bail!(
                FailedPrecondition,
                "table {table_id:?} has a row that is too large to read whole, and the new family \
                 names would reorder its cells; read one family at a time"
            );
        }
        self.reservation.resize(self.block.memory_bytes());
        self.cell_count += self.block.headers().len() as u64;
        Ok(())
    }

    /// Returns whether `block` is sorted and follows the previous block, and saves its last key.
    /// A very large row arrives in chunks ordered by source family name, so renaming can unsort it.
    fn verify_block_order(&mut self) -> bool {
        let precedes_previous = self.block.cells().next().is_some_and(|cell| {
            cell.row == self.previous_row && cell.family < &self.previous_family[..]
        });
        if let Some(cell) = self.block.cells().next_back() {
            cell.row.clone_into(&mut self.previous_row);
            cell.family.clone_into(&mut self.previous_family);
        }
        !precedes_previous && self.block.first_unsorted_index().is_none()
    }
}

impl CellStream for BigtableStream<'_> {
    fn next_batch(&mut self) -> Result<Option<CellBatch<'_>>> {
        self.read_block()?;
        Ok(Some(CellBatch::from_block(&self.block)).filter(|batch| !batch.is_empty()))
    }

    fn stats(&self) -> ScanStats {
        ScanStats::from_visible_count(self.cell_count)
    }
}
