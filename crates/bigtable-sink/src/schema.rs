//! The schema and clusters of a table, and the restrictions that they impose.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin;
use tonic::Code;

use crate::error::{Error, Result};
use crate::gc_rule::GcRule;
use crate::rpc::{Method, TableContext, call_admin_method};
use admin::table::View;

/// The longest `max_age` to which Bigtable relaxes the rule of a replicated family.
const MAX_RELAXED_AGE: Duration = Duration::from_hours(90 * 24);
/// Bounds the admin reads of many concurrent readers, because those reads have a per-minute quota.
const FAMILY_CACHE_TTL: Duration = Duration::from_secs(5);

/// The result of [`Table::get_schema`](crate::Table::get_schema).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableSchema {
    /// The GC rule of each column family.
    pub families: BTreeMap<String, GcRule>,
    /// The families with an aggregate type, which do not store ordinary cells.
    pub aggregate_families: BTreeSet<String>,
    /// Whether the table has a schema with which SQL queries decode its row keys.
    pub has_row_key_schema: bool,
    /// The clusters that hold the table. An emulator lists none.
    pub cluster_ids: Vec<String>,
}

impl TableSchema {
    /// Returns the parts of the schema that `view` selects, or `None` if the table does not exist.
    pub(crate) fn fetch(table: &Arc<TableContext>, view: View) -> Result<Option<Self>> {
        let request = admin::GetTableRequest {
            name: table.table_name.clone(),
            view: view.into(),
        };
        let response = call_admin_method(table, Method::GetTable, &request, Some(Code::NotFound))?;
        Ok(response.map(Self::from_proto))
    }

    fn from_proto(table: admin::Table) -> Self {
        let mut schema = Self {
            has_row_key_schema: table.row_key_schema.is_some(),
            cluster_ids: table.cluster_states.into_keys().collect(),
            ..Self::default()
        };
        for (name, family) in table.column_families {
            let kind = family.value_type.and_then(|value_type| value_type.kind);
            if matches!(kind, Some(admin::r#type::Kind::AggregateType(_))) {
                schema.aggregate_families.insert(name.clone());
            }
            schema
                .families
                .insert(name, GcRule::from_proto(family.gc_rule.unwrap_or_default()));
        }
        schema
    }

    /// Whether a read can miss acknowledged writes, because another cluster may serve it.
    pub fn is_replicated(&self) -> bool {
        self.cluster_ids.len() > 1
    }

    /// Whether `new_rule` keeps older cells than the current rule of `family`, in a replicated table.
    /// Bigtable warns about such a change, because its clusters collect garbage independently.
    pub fn relaxes_replicated_max_age(&self, family: &str, new_rule: &GcRule) -> bool {
        let max_age = self.families.get(family).and_then(GcRule::max_age);
        self.is_replicated()
            && max_age
                .is_some_and(|max_age| new_rule.max_age().is_none_or(|new_age| new_age > max_age))
    }

    /// Fails if Bigtable is known to reject `new_rule` for `family`, even with `ignore_warnings`.
    pub fn check_gc_rule_change(&self, family: &str, new_rule: &GcRule) -> Result<()> {
        if let Some(rule @ GcRule::MaxAge(_)) = self.families.get(family)
            && self.relaxes_replicated_max_age(family, new_rule)
            && new_rule
                .max_age()
                .is_none_or(|new_age| new_age > MAX_RELAXED_AGE)
        {
            return Err(Error::FailedPrecondition(format!(
                "cannot change the GC rule of family {family:?} from `{rule}` to `{new_rule}`: the \
                 table is replicated to {} clusters, where Bigtable relaxes an age rule to at most \
                 90 days; load a new table, or remove the other clusters first",
                self.cluster_ids.len()
            )));
        }
        Ok(())
    }
}

/// Returns the family names of `table`, or `None` if it does not exist. The result can be
/// `FAMILY_CACHE_TTL` old.
pub(crate) fn list_family_names(table: &Arc<TableContext>) -> Result<Option<BTreeSet<String>>> {
    let mut cache = table.cached_family_names.lock();
    if let Some((names, fetch_time)) = &*cache
        && fetch_time.elapsed() < FAMILY_CACHE_TTL
    {
        return Ok(Some(names.clone()));
    }
    let Some(schema) = TableSchema::fetch(table, View::SchemaView)? else {
        return Ok(None);
    };
    let names: BTreeSet<_> = schema.families.into_keys().collect();
    *cache = Some((names.clone(), Instant::now()));
    Ok(Some(names))
}
