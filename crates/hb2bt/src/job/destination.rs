//! The Bigtable instance that a job writes to or compares with, and the creation of its tables.

use std::collections::BTreeMap;

use bigtable_sink::limits::MAX_INITIAL_SPLITS;
use bigtable_sink::{GcRule, Table};
use hb2bt_core::partitioner::{RangePartitioner, sum_bytes};
use hb2bt_core::{Job, Result, TablePlan, bail};
use hfile_parse::escape::escaped;
use serde::{Serialize, Serializer};

use super::name_mapping::NameMappingOptions;
use crate::bigtable::gc_rule::{GcRules, list_source_rules};
use crate::bigtable::{Address, BigtableOptions, Instance, convert_error};
use crate::source::{Input, open_bigtable_table};

/// Bigtable merges tablets that stay small, so too many splits have no lasting cost.
const MIN_TABLET_BYTES: u64 = 1 << 20;

/// A Bigtable instance, and the names of the tables in it.
#[derive(Clone)]
pub struct Destination {
    pub(super) instance: Instance,
    /// The table and the family names of each source.
    pub name_mapping: NameMappingOptions,
}

impl Destination {
    /// Parses `bigtable://PROJECT/INSTANCE[/TABLE]`, or `memory:[TABLE]` for an embedded Bigtable
    /// that lives as long as this value and its clones. No request is sent yet.
    pub fn open(address: &str, options: &BigtableOptions) -> Result<Self> {
        let address = Address::parse(address)?;
        Ok(Self {
            instance: Instance::connect(&address, options)?,
            name_mapping: NameMappingOptions {
                table: address.table,
                ..NameMappingOptions::default()
            },
        })
    }

    /// Whether this is the embedded Bigtable.
    pub fn is_embedded(&self) -> bool {
        self.instance.is_embedded()
    }

    /// Opens one of the instance's tables as a source.
    pub fn input(&self, table_id: &str) -> Input {
        open_bigtable_table(&self.instance, table_id, table_id)
    }

    /// Creates the table or adds its missing families, and returns a description of the change, if
    /// any. Several processes may call this at once.
    pub fn create(&self, layout: &TableLayout) -> Result<Option<String>> {
        let table = self.get_table(&layout.table);
        // Reading first saves the small quota of admin writes, and needs no write permission.
        if let Some(rules) = table.get_families().map_err(convert_error)? {
            return add_missing_families(&table, &rules, layout);
        }
        if table
            .create(&layout.families, &layout.splits)
            .map_err(convert_error)?
        {
            return Ok(Some(format!("created table {:?}", layout.table)));
        }
        match table.get_families().map_err(convert_error)? {
            Some(rules) => add_missing_families(&table, &rules, layout),
            None => bail!(
                FailedPrecondition,
                "table {:?} was deleted while it was being created; run this command again",
                layout.table
            ),
        }
    }

    /// Adds the families of `plan` that the table lacks, unless this shard has no rows in it.
    pub(super) fn add_families(&self, plan: &TablePlan, table_id: &str) -> Result<Option<String>> {
        match plan.rows() {
            Some(_) => self.create(&TableLayout::from_families(plan, table_id)),
            None => Ok(None),
        }
    }

    /// Returns a handle on the same instance whose calls fail once `job` is cancelled.
    pub(super) fn with_cancellation(&self, job: &Job) -> Self {
        Self {
            instance: self.instance.with_cancellation(job),
            name_mapping: self.name_mapping.clone(),
        }
    }

    pub(super) fn get_table(&self, table_id: &str) -> Table {
        self.instance.client().table(table_id)
    }
}

fn add_missing_families(
    table: &Table,
    existing: &GcRules,
    layout: &TableLayout,
) -> Result<Option<String>> {
    let mut added = Vec::new();
    for (name, rule) in &layout.families {
        if !existing.contains_key(name) && table.add_family(name, rule).map_err(convert_error)? {
            added.push(name);
        }
    }
    Ok((!added.is_empty())
        .then(|| format!("added the families {added:?} to table {:?}", layout.table)))
}

/// A Bigtable table, as a job would create it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TableLayout {
    /// The label of the source, such as a snapshot name.
    pub source: String,
    /// The table id.
    pub table: String,
    /// The families and their garbage-collection rules.
    #[serde(serialize_with = "serialize_rules")]
    pub families: BTreeMap<String, GcRule>,
    /// The row keys between the initial tablets.
    #[serde(serialize_with = "serialize_keys")]
    pub splits: Vec<Vec<u8>>,
}

impl TableLayout {
    /// The families of `plan`, with no split keys.
    pub(super) fn from_families(plan: &TablePlan, table_id: &str) -> Self {
        Self {
            source: plan.metadata().label.clone(),
            table: table_id.to_owned(),
            families: list_source_rules(plan),
            splits: Vec::new(),
        }
    }

    /// The families of `plan`, with keys that split all selected rows evenly. A shard must not open
    /// other shards' files, so it chooses among the natural partition boundaries.
    pub(super) fn from_plan(plan: &TablePlan, table_id: &str, job: &Job) -> Result<Self> {
        let source = &*plan.source;
        let partitions = match job.shard {
            Some(_) => source.list_partitions()?,
            None => plan.partitions.clone(),
        };
        let tablet_count = (sum_bytes(&partitions) / MIN_TABLET_BYTES).max(partitions.len() as u64);
        let mut partitioner = RangePartitioner::new(
            partitions.iter().map(|partition| (source, partition)),
            tablet_count.min(MAX_INITIAL_SPLITS as u64 + 1) as usize,
        );
        if job.shard.is_some() {
            partitioner = partitioner.without_splitting();
        }
        let keys = partitioner.list_boundaries()?.into_iter();
        Ok(Self {
            splits: keys.map(|key| plan.transforms.map_split_key(key)).collect(),
            ..Self::from_families(plan, table_id)
        })
    }
}

fn serialize_rules<S: Serializer>(rules: &GcRules, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(rules.iter().map(|(name, rule)| (name, rule.to_string())))
}

fn serialize_keys<S: Serializer>(keys: &[Vec<u8>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(keys.iter().map(|key| escaped(key).to_string()))
}
