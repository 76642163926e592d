//! The sources that a table holds, according to the checkpoints of all jobs on it.
//!
//! A job that converts the table to another source removes the old source's checkpoints, because
//! they would make a later run skip rows that have changed. A catch-up leaves a successor marker
//! in their place, so that catch-ups cannot run out of order.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{
    CheckpointState, Error, Location, Result, RowRange, RowSet, TableMetadata, bail,
    compute_fingerprint, map_io,
};
use hb2bt_storage::WriteOptions;
use serde::{Deserialize, Serialize};

use super::load_spec::LoadSpec;
use crate::bigtable::timestamp_mapping::TimestampMapping;
use crate::transform::CompatibilityPolicy;

const MARKER_FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-caught-up",
    version: 1,
};
const MARKER_PREFIX: &str = "left-";

pub(in crate::job) struct LoadHistory {
    pub directory: Location,
    marker_names: Vec<String>,
    pub loads: Vec<Load>,
    /// The loads of rejects files, which are not in `loads`.
    rejects_loads: Vec<Load>,
}

/// The checkpoint of a job that loaded a source into the table.
pub(in crate::job) struct Load {
    file: Location,
    pub spec: LoadSpec,
    pub state: CheckpointState,
}

/// The snapshot that a table was caught up to.
#[derive(PartialEq, Serialize, Deserialize)]
pub(in crate::job) struct Successor {
    pub label: String,
    #[serde(rename = "identity")]
    pub fingerprint: String,
    /// The proof that the first run of the catch-up found, for its other shards and later runs.
    #[serde(default)]
    pub base_proof: Option<BaseProof>,
}

/// What the checkpoints of a complete load say about the table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::job) struct BaseProof {
    /// The time at which the load evaluated TTLs.
    pub as_of: i64,
    pub policy: CompatibilityPolicy,
    /// The paths, relative to the history's directory, of the files with the load's rejected cells.
    pub staged_files: Vec<String>,
}

impl Load {
    /// Whether the staged files list every rejected cell that the table lacks. That holds for all
    /// imports, whether or not their checkpoints name a rejects file.
    fn lists_outstanding_rejects(&self) -> bool {
        self.spec.rejects_job.is_some() || self.file.name().starts_with("import-")
    }

    /// Lists the completed rows, except those in which the load skipped a damaged family.
    fn list_complete_rows(&self) -> Vec<RowRange> {
        let skipped_ranges = self.state.counts.skipped_ranges.iter();
        let skipped_rows: RowSet = skipped_ranges.map(|(_, _, rows)| rows.clone()).collect();
        (self.state.completed_rows.ranges())
            .flat_map(|rows| skipped_rows.find_gaps(rows))
            .collect()
    }

    fn list_staged_paths(&self) -> impl Iterator<Item = String> {
        let directory = self.file.name().trim_end_matches(".json");
        self.state
            .staged_file_names()
            .map(move |name| format!("{directory}/{name}"))
    }
}

/// Removes the checkpoints of `commands`, because the table is about to change.
pub(in crate::job) fn remove_checkpoints(directory: &Location, commands: &[&str]) -> Result<()> {
    for entry in directory.list()? {
        let command = entry.name.split_once('-').map(|(command, _)| command);
        if !entry.is_dir && command.is_some_and(|command| commands.contains(&command)) {
            directory.join(&entry.name).remove()?;
        }
    }
    Ok(())
}

impl LoadHistory {
    /// Reads a table's checkpoint directory.
    pub fn read(directory: &Location) -> Result<Self> {
        let files = directory.list()?.into_iter().filter(|entry| !entry.is_dir);
        let (marker_names, checkpoint_names): (Vec<_>, Vec<_>) = files
            .map(|entry| entry.name)
            .filter(|name| name.ends_with(".json"))
            .partition(|name| name.starts_with(MARKER_PREFIX));
        let loads = map_io(&checkpoint_names, directory.is_remote(), |name| {
            let file = directory.join(name);
            // Another shard may have removed the file. A damaged one cannot make a job skip rows.
            let state = match CheckpointState::load(&file) {
                Err(Error::File { .. }) => None,
                result => result?,
            };
            Ok::<_, Error>(state.and_then(|state| {
                let spec = LoadSpec::deserialize(state.metadata.as_ref()?).ok()?;
                Some(Load { file, spec, state })
            }))
        })?;
        let (rejects_loads, loads) = loads
            .into_iter()
            .flatten()
            .partition(|load| load.spec.is_rejects_file);
        Ok(Self {
            directory: directory.clone(),
            marker_names,
            loads,
            rejects_loads,
        })
    }

    /// Iterates over the loads of the source with `fingerprint`.
    pub fn find_loads<'a>(&'a self, fingerprint: &'a str) -> impl Iterator<Item = &'a Load> {
        (self.loads.iter()).filter(move |load| load.spec.source_fingerprint == fingerprint)
    }

    /// Returns the rows in which the finished loads that match `filter` have written all cells of `spec`.
    pub fn find_loaded_rows(&self, spec: &LoadSpec, filter: impl Fn(&Load) -> bool) -> RowSet {
        let loads = self
            .loads
            .iter()
            .filter(|it| it.state.is_finished && it.spec.includes(spec) && filter(it));
        loads.flat_map(Load::list_complete_rows).collect()
    }

    /// Returns the proof that finished loads have written all cells of `spec`, if they have.
    pub fn build_proof(&self, spec: &LoadSpec) -> Option<BaseProof> {
        let loaded_rows = self.find_loaded_rows(spec, Load::lists_outstanding_rejects);
        let loads = || {
            self.find_loads(&spec.source_fingerprint)
                .filter(|load| load.lists_outstanding_rejects())
        };
        let latest = loads()
            .filter(|load| load.state.is_finished)
            .max_by_key(|load| load.state.started_at)?;
        loaded_rows
            .find_gaps(&spec.rows())
            .is_empty()
            .then(|| BaseProof {
                as_of: latest.state.as_of,
                policy: latest.spec.policy,
                staged_files: loads().flat_map(Load::list_staged_paths).collect(),
            })
    }

    /// Finds a load of another table, such as a merge, into the cells of `spec`.
    pub fn find_other_table(&self, spec: &LoadSpec) -> Option<&LoadSpec> {
        let mut specs = self.loads.iter().map(|load| &load.spec);
        specs.find(|other| other.is_other_table(spec) && other.overlaps(spec))
    }

    /// Whether another table was merged into the cells of `spec`, which explains cells that the source
    /// of `spec` lacks. An undo file explains none: it can restore cells that HBase has deleted.
    pub fn has_merged_table(&self, spec: &LoadSpec) -> bool {
        let mut specs = self.loads.iter().map(|load| &load.spec);
        specs.any(|other| !other.is_undo_file && other.is_other_table(spec) && other.overlaps(spec))
    }

    /// Whether the rejects files of `source` belong to loads that no later job has superseded.
    pub fn has_outstanding_rejects(&self, source: &TableMetadata) -> bool {
        let is_current = |job: &String| {
            self.loads
                .iter()
                .chain(&self.rejects_loads)
                .any(|load| match &load.spec.rejects_job {
                    Some(rejects_job) => rejects_job == job,
                    None => load.state.counts.set_aside.total() > 0,
                })
        };
        source.producer_jobs.iter().all(is_current)
            || self.rejects_loads.iter().any(|load| {
                source
                    .fingerprint
                    .matches_stored(&load.spec.source_fingerprint)
            })
    }

    /// Returns the mapping under which the table holds out-of-range timestamps, if one was used.
    pub fn find_timestamp_mapping(&self) -> Option<TimestampMapping> {
        self.loads
            .iter()
            .chain(&self.rejects_loads)
            .find_map(|load| {
                // A load of rejects under a mapping that fitted none of them leaves no trace.
                let is_used = !load.spec.is_rejects_file
                    || !load.state.is_finished
                    || load.state.counts.counts.get("timestamps_mapped") > 0;
                load.spec
                    .policy
                    .timestamps
                    .filter(|_| is_used)
                    .or(load.spec.rejects_mapping)
            })
    }

    /// Fails if `mapping` differs from the one that the table's cells already have.
    pub fn check_timestamp_mapping(
        &self,
        mapping: Option<TimestampMapping>,
        table_id: &str,
    ) -> Result<()> {
        match (self.find_timestamp_mapping(), mapping) {
            (Some(previous), Some(mapping)) if previous != mapping => bail!(
                FailedPrecondition,
                "table {table_id:?} holds cells that were loaded with --timestamps {0}, and a second mapping \
                 would reorder or duplicate versions; pass --timestamps {0}, or map every cell again with \
                 `hb2bt verify --repair` from the snapshot",
                serde_json::json!(previous).as_str().unwrap_or_default()
            ),
            _ => Ok(()),
        }
    }

    /// Returns the snapshot to which a catch-up has moved the cells of a source and a selection,
    /// both given by fingerprint.
    pub fn find_successor(&self, source: &str, selection: &str) -> Result<Option<Successor>> {
        MARKER_FORMAT.load(&self.locate_marker(source, selection))
    }

    /// Records that those cells are about to change to `successor`.
    pub fn mark_superseded(
        &self,
        source: &str,
        selection: &str,
        successor: &Successor,
    ) -> Result<()> {
        // Cloud Storage accepts one write a second to an object, and shards start together.
        if self
            .find_successor(source, selection)
            .ok()
            .flatten()
            .as_ref()
            != Some(successor)
        {
            let options = WriteOptions {
                overwrite: true,
                private: false,
            };
            let marker = MARKER_FORMAT.encode(successor);
            self.locate_marker(source, selection)
                .write(marker.as_bytes(), options)?;
        }
        self.locate_marker(&successor.fingerprint, selection)
            .remove()?;
        let mut superseded = self.find_loads(source).peekable();
        // Without checkpoints of `source`, any loads of rejects are from after the catch-up began.
        let rejects_loads = if superseded.peek().is_some() {
            &self.rejects_loads[..]
        } else {
            &[]
        };
        Ok(superseded
            .chain(rejects_loads)
            .try_for_each(|load| load.file.remove())?)
    }

    /// Records that the cells of `spec` are about to be made equal to their source, whatever the
    /// table held before.
    pub fn invalidate_overlapping(&self, spec: &LoadSpec) -> Result<()> {
        let is_new_source = !self
            .loads
            .iter()
            .any(|load| load.spec.has_same_source(spec));
        for load in self
            .loads
            .iter()
            .chain(self.rejects_loads.iter().filter(|_| is_new_source))
        {
            if load.spec.source_fingerprint != spec.source_fingerprint && load.spec.overlaps(spec) {
                load.file.remove()?;
            }
        }
        for marker in self
            .marker_names
            .iter()
            .map(|name| self.directory.join(name))
        {
            let successor: Option<Successor> = MARKER_FORMAT.load(&marker).unwrap_or_default();
            if successor.is_none_or(|it| it.fingerprint != spec.source_fingerprint) {
                marker.remove()?;
            }
        }
        Ok(())
    }

    fn locate_marker(&self, source: &str, selection: &str) -> Location {
        let hash = compute_fingerprint([source, selection]);
        self.directory
            .join(&format!("{MARKER_PREFIX}{hash:.12}.json"))
    }
}
