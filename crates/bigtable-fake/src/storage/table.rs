//! The public handle to a table, through which a test reads and changes cells directly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tonic::Status;

use super::gc_rule::{FamilyRules, validate_family};
use super::mutation::{apply_entry, build_entry, validate_entry, validate_entry_families};
use super::row::Row;
use super::table_data::TableData;
use crate::v2::mutation::{Mutation, SetCell};
use crate::{Cell, Error, GcRule, limits, v2};

/// A shared handle to a table. Its methods are not RPCs, so they are neither counted nor subject to
/// faults.
#[derive(Clone)]
pub struct Table(Arc<TableInner>);

struct TableInner {
    name: String,
    instance: String,
    id: String,
    split_keys: Vec<Bytes>,
    table_data: Mutex<TableData>,
}

impl Table {
    pub(crate) fn new(
        name: &str,
        families: FamilyRules,
        mut split_keys: Vec<Bytes>,
    ) -> Result<Self, Status> {
        let (instance, id) = limits::parse_table_name(name)?;
        families
            .iter()
            .try_for_each(|(name, rule)| validate_family(name, rule))?;
        limits::check_limit("initial splits", split_keys.len(), limits::MAX_SPLITS)?;
        split_keys
            .iter()
            .try_for_each(|key| limits::validate_row_key(key))?;
        split_keys.sort();
        split_keys.dedup();
        Ok(Self(Arc::new(TableInner {
            name: name.to_owned(),
            instance: instance.to_owned(),
            id: id.to_owned(),
            split_keys,
            table_data: Mutex::new(TableData {
                families,
                ..TableData::default()
            }),
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, TableData> {
        self.0.table_data.lock()
    }

    /// Returns the table as a cluster with `lag` has it.
    pub(crate) fn read_replica(&self, lag: Duration) -> Result<Self, Status> {
        let mut table_data = self.lock();
        if table_data.replication_log.replicate_writes(lag)
            == table_data.replication_log.write_count()
        {
            return Ok(self.clone());
        }
        let mut rows = table_data.rows.clone();
        table_data.replication_log.undo_pending_writes(&mut rows);
        let families = table_data.families.clone();
        drop(table_data);
        let replica = Self::new(self.name(), families, Vec::new())?;
        replica.lock().rows = rows;
        Ok(replica)
    }

    pub(crate) fn instance(&self) -> &str {
        &self.0.instance
    }

    /// Returns the full table name, `projects/P/instances/I/tables/ID`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Returns the table id, which is the last segment of the full name.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Returns the initial split keys, in ascending order.
    pub fn split_keys(&self) -> Vec<Vec<u8>> {
        self.0.split_keys.iter().map(|key| key.to_vec()).collect()
    }

    /// Returns the GC rule of each column family.
    pub fn families(&self) -> BTreeMap<String, GcRule> {
        self.lock().families.clone()
    }

    /// Creates the column family `name` with `rule`, or replaces its rule.
    pub fn set_family(&self, name: &str, rule: GcRule) -> Result<(), Error> {
        validate_family(name, &rule).map_err(Error::from_status)?;
        self.lock().families.insert(name.to_owned(), rule);
        Ok(())
    }

    /// Creates the column family `name` with an aggregate type, or gives it that type. A `SetCell`
    /// in such a family fails with INVALID_ARGUMENT.
    pub fn set_aggregate_family(&self, name: &str) -> Result<(), Error> {
        self.set_family(name, GcRule::Never)?;
        self.lock().aggregate_families.insert(name.to_owned());
        Ok(())
    }

    /// Gives the table a row key schema. `GetTable` reports it, and writes ignore it.
    pub fn set_row_key_schema(&self) {
        self.lock().has_row_key_schema = true;
    }

    /// Returns the number of rows that have at least one cell.
    pub fn row_count(&self) -> usize {
        self.lock().rows.len()
    }

    /// Returns the number of cells, without copying them.
    pub fn cell_count(&self) -> usize {
        self.lock().cell_count()
    }

    /// Returns all cells, sorted by row key, family, qualifier and descending timestamp.
    pub fn cells(&self) -> Vec<Cell> {
        let table_data = self.lock();
        let rows = table_data.rows.iter().flat_map(|(key, row)| {
            let cells = row.cells();
            cells.map(move |cell| {
                Cell::new(key, cell.family, cell.qualifier, cell.timestamp, cell.value)
            })
        });
        rows.collect()
    }

    /// Formats [`cells`](Self::cells) with one line per cell, in the `Display` format of [`Cell`].
    pub fn to_tsv(&self) -> String {
        self.cells()
            .iter()
            .map(|cell| format!("{cell}\n"))
            .collect()
    }

    /// Writes `cell`, or returns [`Error::Rejected`] if Bigtable would reject it.
    pub fn put(&self, cell: Cell) -> Result<(), Error> {
        let mutation = Some(Mutation::SetCell(SetCell {
            family_name: cell.family,
            column_qualifier: cell.qualifier.into(),
            timestamp_micros: cell.timestamp_micros,
            value: cell.value.into(),
        }));
        let entry = build_entry(cell.row.into(), vec![v2::Mutation { mutation }]);
        validate_entry(&entry).map_err(Error::from_status)?;
        let mut table_data = self.lock();
        validate_entry_families(&entry, &table_data.families).map_err(Error::from_status)?;
        apply_entry(entry, &mut table_data);
        Ok(())
    }

    /// Deletes the cell that has the row key, column and timestamp of `cell`, regardless of its
    /// value. Returns whether that cell existed.
    pub fn delete(&self, cell: &Cell) -> bool {
        let timestamps = cell.timestamp_micros..=cell.timestamp_micros;
        let qualifier = cell.qualifier.clone().into();
        let delete = |row: &mut Row| row.delete_versions(&cell.family, &qualifier, timestamps);
        self.lock().edit_row(cell.row.clone().into(), delete) > 0
    }

    /// Deletes every row.
    pub fn clear(&self) {
        self.lock().rows.clear();
    }
}
