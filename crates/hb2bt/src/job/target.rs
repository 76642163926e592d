//! One destination table: its current schema, its checkpoint directory, and checks of its content.

use bigtable_sink::{GcRule, ReadQuery, Table, TableSchema};
use hb2bt_core::{
    CheckpointState, CheckpointValidity, DirectoryLock, Error, Job, Location, LockRequest, Result,
    RowRange, SentinelCell, bail, compute_fingerprint,
};
use hfile_parse::escape::escaped;

use super::destination::Destination;
use crate::bigtable::gc_rule::{GcRules, compute_age};
use crate::bigtable::{convert_error, find_first_row, query_rows, wait_for_replication};

/// A destination table, as it was when the job started.
pub(super) struct Target {
    pub table: Table,
    pub exists: bool,
    /// Empty if the table does not exist.
    pub gc_rules: GcRules,
    /// The table id with its server, project and instance.
    pub qualified_id: String,
    /// The lock on the table's checkpoints, which is held until this value is dropped.
    lock: Option<DirectoryLock>,
    /// The report's note on the wait for replication, if the table has several clusters.
    pub replication_note: Option<String>,
    schema: TableSchema,
}

impl Target {
    /// Creates a target without a call to Bigtable. Until [`read_schema`](Self::read_schema), which a
    /// shard omits for a table in which it has no rows, the table counts as existing with no families.
    pub fn new(destination: &Destination, table_id: &str) -> Self {
        Self {
            table: destination.get_table(table_id),
            exists: true,
            gc_rules: GcRules::new(),
            qualified_id: destination.instance.qualify_table_id(table_id),
            lock: None,
            replication_note: None,
            schema: TableSchema::default(),
        }
    }

    /// Creates the target `table_id` and reads its schema.
    pub fn open(destination: &Destination, table_id: &str) -> Result<Self> {
        Self::new(destination, table_id).read_schema()
    }

    /// Reads the table's schema, and waits until all its clusters have the earlier writes.
    pub fn read_schema(self) -> Result<Self> {
        let schema = self.table.get_schema().map_err(convert_error)?;
        let (exists, schema) = (schema.is_some(), schema.unwrap_or_default());
        Ok(Self {
            exists,
            gc_rules: schema.families.clone(),
            replication_note: wait_for_replication(&self.table, &schema)?,
            schema,
            ..self
        })
    }

    /// Like [`new`](Self::new), but locks the checkpoints of `table_id` in `state` for `command`.
    /// Distinct shards that pass the same `shared_by_job` hold the lock together.
    pub fn new_locked(
        destination: &Destination,
        table_id: &str,
        state: &Location,
        (command, shared_by_job): (&str, Option<&str>),
        job: &Job,
    ) -> Result<Self> {
        let name =
            format_directory_name(table_id, &destination.instance.qualify_table_id(table_id));
        // The lock is outside the checkpoint directory, which a job can remove.
        let request = LockRequest {
            directory: &state.join(&format!("{name}.lock")),
            resource: &format!("table {table_id:?}"),
            command,
            shared_by_job,
            waits: false,
        };
        let lock = DirectoryLock::acquire(request, job).map_err(|error| match error {
            Error::Storage(_) | Error::File { .. } => add_state_hint(&error),
            error => error,
        })?;
        Ok(Self {
            lock: Some(lock),
            ..Self::new(destination, table_id)
        })
    }

    /// Waits until all clusters have the writes since the schema was read, and returns the current
    /// GC rules.
    pub fn refresh_for_reading(&self) -> Result<GcRules> {
        let schema = self
            .table
            .get_schema()
            .map_err(convert_error)?
            .unwrap_or_default();
        wait_for_replication(&self.table, &schema)?;
        Ok(schema.families)
    }

    /// Fails if one of `families` cannot store ordinary cells. Returns a note if the table has a row
    /// key schema.
    pub fn check_writable<'a>(
        &self,
        mut families: impl Iterator<Item = &'a String>,
    ) -> Result<Option<String>> {
        if let Some(family) = families.find(|name| self.schema.aggregate_families.contains(*name)) {
            bail!(
                FailedPrecondition,
                "family {family:?} of table {:?} has an aggregate type, so it cannot store HBase's cells; \
                 load another table, or choose another family with --rename-families",
                self.id()
            );
        }
        Ok(self.schema.has_row_key_schema.then(|| {
            format!(
                "table {:?} has a row key schema, against which the row keys were not validated",
                self.id()
            )
        }))
    }

    /// Fails if Bigtable would reject `rule` for `family`. Returns a note if the change overrides
    /// Bigtable's warning.
    pub fn check_gc_rule_change(&self, family: &str, rule: &GcRule) -> Result<Option<String>> {
        self.schema
            .check_gc_rule_change(family, rule)
            .map_err(convert_error)?;
        Ok(self.schema.relaxes_replicated_max_age(family, rule).then(|| {
            format!(
                "the rule `{rule}` relaxes an age limit of family {family:?} in the replicated table {:?}, \
                 which overrides Bigtable's warning; Bigtable may still reject it, before any cell is written",
                self.id()
            )
        }))
    }

    /// Returns the directory in `state` for the checkpoints of all jobs on this table. It cannot
    /// be modified after the loss of the lock.
    pub fn locate_checkpoints(&self, state: &Location) -> Location {
        let directory = state.join(&format_directory_name(self.id(), &self.qualified_id));
        match &self.lock {
            Some(lock) => lock.guard_location(&directory),
            None => directory,
        }
    }

    pub fn id(&self) -> &str {
        self.table.id()
    }

    /// Fails unless the table exists. It should hold the source `label`.
    pub fn require_exists(&self, label: &str) -> Result<()> {
        if !self.exists {
            bail!(
                FailedPrecondition,
                "there is no Bigtable table {:?}, which should hold {label}; \
                 check the project, the instance and the name, or import it first",
                self.id()
            );
        }
        Ok(())
    }

    /// Whether the table has no row in `rows`.
    pub fn is_empty(&self, rows: &RowRange) -> Result<bool> {
        Ok(!self.exists || find_first_row(&self.table, rows)?.is_none())
    }

    /// Fails if the table has a row in `rows`.
    pub fn require_empty(&self, rows: &RowRange) -> Result<()> {
        if self.exists
            && let Some(row) = find_first_row(&self.table, rows)?
        {
            bail!(
                FailedPrecondition,
                "table {:?} already has rows in the selected range, starting with \"{}\", and no checkpoint \
                 in the state directory accounts for them. An import over them would keep the cells that \
                 were deleted since they were written. Use an empty table; or --since-snapshot if it holds \
                 an older snapshot; or --merge to import anyway",
                self.id(),
                escaped(&row)
            );
        }
        Ok(())
    }

    /// Checks whether the table still has the sentinel cells of `previous`. Bigtable gives a table
    /// no unique id, so nothing else distinguishes it from a later table with the same name.
    pub fn validate_checkpoint(
        &self,
        previous: &CheckpointState,
        job: &Job,
    ) -> Result<CheckpointValidity> {
        if !self.exists {
            return Ok(CheckpointValidity::Stale);
        }
        let (now_millis, mut validity) = (job.clock.now_millis(), CheckpointValidity::Unconfirmed);
        for sentinel in &previous.sentinels {
            let Some(rule) = self.gc_rules.get(&sentinel.family) else {
                return Ok(CheckpointValidity::Stale);
            };
            if self.contains_cell(sentinel).map_err(convert_error)? {
                validity = CheckpointValidity::Valid;
            } else if !rule.is_gc_eligible(0, compute_age(sentinel.micros, now_millis)) {
                return Ok(CheckpointValidity::Stale);
            }
        }
        Ok(validity)
    }

    fn contains_cell(&self, sentinel: &SentinelCell) -> bigtable_sink::Result<bool> {
        let mut reader = self.table.read(ReadQuery {
            families: Some(vec![sentinel.family.clone()]),
            time_range: Some(sentinel.micros..sentinel.micros.saturating_add(1)),
            strip_values: true,
            ..query_rows(&RowRange::inclusive(&sentinel.row, &sentinel.row))
        });
        while let Some(row) = reader.next_row()? {
            if row.cells().any(|cell| cell.qualifier == sentinel.qualifier) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn format_directory_name(table_id: &str, qualified_id: &str) -> String {
    format!("{table_id}-{:.12}", compute_fingerprint([qualified_id]))
}

/// Adds the remedy to an `error` that shows the state directory to be unusable.
pub(super) fn add_state_hint(error: &Error) -> Error {
    Error::FailedPrecondition(format!(
        "{error}. Checkpoints are stored there; pass --state to use another directory"
    ))
}
