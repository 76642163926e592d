//! The description, stored in a checkpoint, of the cells that a job loads into a table.

use std::collections::BTreeSet;

use hb2bt_core::stored_format::escaped_bytes;
use hb2bt_core::{RowRange, Selection, Shard, Source, TableMetadata, TablePlan};
use serde::{Deserialize, Serialize};

use crate::bigtable::timestamp_mapping::TimestampMapping;
use crate::transform::CompatibilityPolicy;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::job) struct LoadSpec {
    #[serde(rename = "source")]
    pub source_fingerprint: String,
    /// The fingerprint that release 0.1.0 stored for the same source. Only a new spec has it.
    #[serde(skip)]
    legacy_source_fingerprint: Option<String>,
    pub label: String,
    /// The HBase table name, if the source records it.
    #[serde(rename = "table")]
    pub hbase_table: Option<String>,
    #[serde(with = "escaped_bytes")]
    start: Vec<u8>,
    #[serde(with = "escaped_bytes")]
    stop: Vec<u8>,
    /// Each family's name in the source and in the table.
    families: BTreeSet<(String, String)>,
    /// The selection's start time, end time and number of versions.
    limits: (Option<i64>, Option<i64>, Option<u32>),
    #[serde(rename = "selection")]
    selection_fingerprint: String,
    #[serde(rename = "fit")]
    pub policy: CompatibilityPolicy,
    /// The name of the row key transform.
    pub row_keys: Option<String>,
    pub shard: Option<Shard>,
    /// The job fingerprint in the header of this load's rejects file. It is set only if the staged
    /// files of the checkpoint list every rejected cell that the table lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejects_job: Option<String>,
    /// The mapping under which rejects of earlier loads were imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejects_mapping: Option<TimestampMapping>,
    /// Whether the source is a rejects file, which completes another load.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rejects_file: bool,
    /// Whether the source is a repair's undo file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undo_file: bool,
}

impl LoadSpec {
    /// `source` is the result of `selection` on the table `metadata`.
    pub fn new(
        metadata: &TableMetadata,
        selection: &Selection,
        source: &dyn Source,
        policy: CompatibilityPolicy,
        shard: Option<Shard>,
    ) -> Self {
        let families = source.families().iter();
        Self {
            source_fingerprint: metadata.fingerprint.as_str().to_owned(),
            legacy_source_fingerprint: metadata.fingerprint.legacy_value().map(str::to_owned),
            label: metadata.label.clone(),
            hbase_table: metadata.table.as_ref().map(ToString::to_string),
            start: selection.rows.start.clone(),
            stop: selection.rows.stop.clone(),
            families: families
                .map(|it| (it.settings.name.clone(), it.name.clone()))
                .collect(),
            limits: (selection.start_time, selection.end_time, selection.versions),
            selection_fingerprint: selection.fingerprint(),
            policy,
            row_keys: None,
            shard,
            rejects_job: None,
            rejects_mapping: None,
            is_rejects_file: !metadata.producer_jobs.is_empty(),
            is_undo_file: metadata.capabilities.is_supplement && metadata.producer_jobs.is_empty(),
        }
    }

    pub fn from_plan(plan: &TablePlan, policy: CompatibilityPolicy, shard: Option<Shard>) -> Self {
        Self::new(
            plan.metadata(),
            &plan.selection,
            &*plan.source,
            policy,
            shard,
        )
    }

    /// Converts the spec to a checkpoint's metadata.
    pub fn to_metadata(&self) -> Option<serde_json::Value> {
        Some(serde_json::json!(self))
    }

    pub fn rows(&self) -> RowRange {
        RowRange::new(&*self.start, &*self.stop)
    }

    /// Whether both loads share a row and a family of the table.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_shared = |(_, name): &(_, String)| other.families.iter().any(|(_, it)| it == name);
        self.rows().intersect(&other.rows()).is_some() && self.families.iter().any(is_shared)
    }

    /// Whether both loads have the same source, as far as their releases could identify it.
    pub fn has_same_source(&self, other: &Self) -> bool {
        self.source_fingerprint == other.source_fingerprint
            || self.legacy_source_fingerprint.as_ref() == Some(&other.source_fingerprint)
            || other.legacy_source_fingerprint.as_ref() == Some(&self.source_fingerprint)
    }

    /// Whether the sources are neither the same nor snapshots of the same HBase table.
    pub fn is_other_table(&self, other: &Self) -> bool {
        !self.has_same_source(other)
            && (self.hbase_table.is_none() || self.hbase_table != other.hbase_table)
    }

    /// Whether each row that this load has completed holds the cells that `other` selects.
    pub fn includes(&self, other: &Self) -> bool {
        (&self.source_fingerprint, self.limits, &self.row_keys)
            == (&other.source_fingerprint, other.limits, &other.row_keys)
            && self.families.is_superset(&other.families)
            && (self.policy.timestamps)
                .is_none_or(|mapping| other.policy.timestamps == Some(mapping))
    }

    /// Whether a load of `selection` from `source` under `policy` rewrites all cells of this load.
    pub fn is_superseded_by(
        &self,
        source: &TableMetadata,
        selection: &Selection,
        policy: CompatibilityPolicy,
    ) -> bool {
        source.fingerprint.matches_stored(&self.source_fingerprint)
            && self.selection_fingerprint == selection.fingerprint()
            && policy.accepts_all_of(self.policy)
    }
}
