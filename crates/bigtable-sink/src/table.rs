//! The operations on one table: administration, row key sampling and reads.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
use tonic::Code;

use crate::error::{Error, Result};
use crate::gc_rule::GcRule;
use crate::limits::{self, MAX_FAMILY_BYTES, MAX_INITIAL_SPLITS, MAX_TABLE_ID_BYTES};
use crate::read::{ReadQuery, RowReader};
use crate::replication;
use crate::rpc::{Method, Operation, RpcFailure, TableContext, call_admin_method};
use crate::schema::TableSchema;
use admin::modify_column_families_request::{Modification, modification::Mod};
use admin::table::View;

/// A handle to a table. Clones are cheap. Every call retries transient failures.
#[derive(Clone)]
pub struct Table {
    pub(crate) context: Arc<TableContext>,
}

/// One result of [`Table::sample_row_keys`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeySample {
    /// A row key, which need not exist in the table. An empty key, if present, is the last sample
    /// and denotes the end of the table.
    pub key: Vec<u8>,
    /// The approximate number of bytes stored in the rows before `key`.
    pub offset_bytes: u64,
}

impl Table {
    pub(crate) fn new(context: TableContext) -> Self {
        Self {
            context: Arc::new(context),
        }
    }

    /// The table id, without the project and instance.
    pub fn id(&self) -> &str {
        &self.context.table_id
    }

    /// Returns the GC rule of each column family, or `None` if the table does not exist.
    pub fn get_families(&self) -> Result<Option<BTreeMap<String, GcRule>>> {
        let schema = TableSchema::fetch(&self.context, View::SchemaView)?;
        Ok(schema.map(|schema| schema.families))
    }

    /// Returns the column families and clusters, or `None` if the table does not exist.
    pub fn get_schema(&self) -> Result<Option<TableSchema>> {
        TableSchema::fetch(&self.context, View::Full)
    }

    /// Blocks until every cluster has all writes that were acknowledged before this call, and returns
    /// the time waited. Call it before reading a [replicated](TableSchema::is_replicated) table.
    ///
    /// Returns `None` if the server does not implement the consistency calls. Such an emulator has
    /// one cluster. If `timeout` expires, it fails with [`Error::FailedPrecondition`].
    pub fn wait_for_consistency(&self, timeout: Option<Duration>) -> Result<Option<Duration>> {
        replication::wait_for_consistency(&self.context, timeout)
    }

    /// Deletes the table and all its rows. It succeeds if the table does not exist.
    pub fn delete(&self) -> Result<()> {
        let request = admin::DeleteTableRequest {
            name: self.context.table_name.clone(),
        };
        call_admin_method::<()>(
            &self.context,
            Method::DeleteTable,
            &request,
            Some(Code::NotFound),
        )?;
        Ok(())
    }

    /// Creates the table, pre-split at up to [`MAX_INITIAL_SPLITS`] `split_keys` in any order.
    ///
    /// Returns false if the table already exists, possibly with other families. Either another
    /// client created it, or an earlier attempt of this call did and its response was lost.
    pub fn create(
        &self,
        families: &BTreeMap<String, GcRule>,
        split_keys: &[Vec<u8>],
    ) -> Result<bool> {
        check_name(
            "table id",
            self.id(),
            limits::is_valid_table_id,
            MAX_TABLE_ID_BYTES,
        )?;
        families
            .keys()
            .try_for_each(|name| check_family_name(name))?;
        // A split key is only a hint, so an oversized key is truncated instead of rejected.
        let split_keys: BTreeSet<&[u8]> = (split_keys.iter().filter(|key| !key.is_empty()))
            .map(|key| &key[..key.len().min(limits::MAX_ROW_KEY_BYTES)])
            .collect();
        if split_keys.len() > MAX_INITIAL_SPLITS {
            return Err(Error::InvalidArgument(format!(
                "cannot create table {} with {} split keys: the maximum is {MAX_INITIAL_SPLITS}",
                self.id(),
                split_keys.len()
            )));
        }
        let families = (families.iter()).map(|(name, rule)| (name.clone(), rule.to_family_proto()));
        let request = admin::CreateTableRequest {
            parent: self.context.instance_name.clone(),
            table_id: self.id().to_owned(),
            table: Some(admin::Table {
                column_families: families.collect(),
                ..Default::default()
            }),
            initial_splits: (split_keys.into_iter().map(Bytes::copy_from_slice))
                .map(|key| admin::create_table_request::Split { key })
                .collect(),
        };
        let table: Option<admin::Table> = call_admin_method(
            &self.context,
            Method::CreateTable,
            &request,
            Some(Code::AlreadyExists),
        )?;
        Ok(table.is_some())
    }

    /// Adds a column family. Returns false, and keeps the existing GC rule, if the family exists.
    pub fn add_family(&self, family: &str, rule: &GcRule) -> Result<bool> {
        let modification = Mod::Create(rule.to_family_proto());
        self.modify_family(family, modification, false, Some(Code::AlreadyExists))
    }

    /// Replaces the GC rule of an existing column family.
    ///
    /// It sets `ignore_warnings` if the change
    /// [relaxes a replicated age rule](TableSchema::relaxes_replicated_max_age), so clusters can then
    /// differ in the cells that the previous rule had made eligible.
    pub fn set_gc_rule(&self, family: &str, rule: &GcRule) -> Result<()> {
        let schema = self.get_schema()?.unwrap_or_default();
        schema.check_gc_rule_change(family, rule)?;
        let ignore_warnings = schema.relaxes_replicated_max_age(family, rule);
        self.modify_family(
            family,
            Mod::Update(rule.to_family_proto()),
            ignore_warnings,
            None,
        )?;
        Ok(())
    }

    /// Returns ascending row keys that divide the table into ranges of similar size.
    pub fn sample_row_keys(&self) -> Result<Vec<KeySample>> {
        let result = self.context.block_on(self.call_sample_row_keys())?;
        let responses = result.map_err(|failure| failure.into_error(&self.context.table_name))?;
        let to_sample = |response: data::SampleRowKeysResponse| KeySample {
            key: response.row_key.to_vec(),
            offset_bytes: response.offset_bytes.try_into().unwrap_or(0),
        };
        Ok(responses.into_iter().map(to_sample).collect())
    }

    /// Returns a reader of the rows that `query` selects, in key order. The request is sent by the
    /// first [`next_row`](RowReader::next_row).
    pub fn read(&self, query: ReadQuery) -> RowReader {
        RowReader::new(&self.context, query)
    }

    pub(crate) async fn call_sample_row_keys(
        &self,
    ) -> Result<Result<Vec<data::SampleRowKeysResponse>, RpcFailure>> {
        let request = data::SampleRowKeysRequest {
            table_name: self.context.table_name.clone(),
            app_profile_id: self.context.app_profile_id().to_owned(),
            ..Default::default()
        };
        let operation = Operation::new(&self.context, Method::SampleRowKeys);
        operation.call_with_retries(&request).await
    }

    /// Returns false if the call fails with `expected_error`.
    fn modify_family(
        &self,
        family: &str,
        modification: Mod,
        ignore_warnings: bool,
        expected_error: Option<Code>,
    ) -> Result<bool> {
        check_family_name(family)?;
        let request = admin::ModifyColumnFamiliesRequest {
            name: self.context.table_name.clone(),
            modifications: vec![Modification {
                id: family.to_owned(),
                update_mask: None,
                r#mod: Some(modification),
            }],
            ignore_warnings,
        };
        let table: Option<admin::Table> = call_admin_method(
            &self.context,
            Method::ModifyColumnFamilies,
            &request,
            expected_error,
        )?;
        *self.context.cached_family_names.lock() = None;
        Ok(table.is_some())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table")
            .field(&self.context.table_name)
            .finish()
    }
}

fn check_family_name(name: &str) -> Result<()> {
    check_name(
        "family name",
        name,
        limits::is_valid_family_name,
        MAX_FAMILY_BYTES,
    )
}

fn check_name(
    name_type: &str,
    name: &str,
    is_valid: fn(&str) -> bool,
    max_length: usize,
) -> Result<()> {
    if is_valid(name) {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "{name:?} is not a valid {name_type}: expected 1 to {max_length} letters, digits, `_`, `-` \
         and `.`, not starting with `-` or `.`"
    )))
}
