//! The job that describes a source from its metadata.

use std::collections::BTreeMap;

use hb2bt_core::{FileInventory, Job, Result, Selection, TablePlan};
use hfile_parse::escape::escaped;
use serde::Serialize;

use super::prepare::plan_scan;
use crate::source::Input;

/// The result of [`inspect`]. Sizes are stored bytes, and row keys are escaped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The snapshot name, or the location.
    pub source: String,
    /// The kind of source.
    pub kind: &'static str,
    /// The HBase table, if the source records it.
    pub table: Option<String>,
    /// The creation time in epoch milliseconds.
    pub created: Option<i64>,
    /// The estimated size.
    pub bytes: u64,
    /// The maximum timestamp that any file records.
    pub newest_timestamp: Option<i64>,
    /// The selected families.
    pub families: Vec<FamilySummary>,
    /// The regions, or the natural partitions of another kind of source.
    pub regions: Vec<RegionSummary>,
    /// The errors of unreadable files.
    pub problems: Vec<String>,
    /// The ways in which the source can differ from the table that HBase's clients see.
    pub notes: Vec<String>,
}

/// A family in a [`Summary`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FamilySummary {
    /// The family name.
    pub name: String,
    /// The settings, under HBase's names.
    pub settings: BTreeMap<String, String>,
    /// The number of HFiles.
    pub files: usize,
    /// The size of those files.
    pub bytes: u64,
    /// The number of cells in those files, including delete markers and hidden cells.
    pub stored_cells: u64,
}

/// A region in a [`Summary`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RegionSummary {
    /// The first row key. Empty means unbounded.
    pub start: String,
    /// The first row key after the region. Empty means unbounded.
    pub stop: String,
    /// The estimated size.
    pub bytes: u64,
}

/// Describes a source. It opens each HFile, and reads no data block.
pub fn inspect(input: &Input, selection: &Selection, job: &Job) -> Result<Summary> {
    let plan = plan_scan(std::slice::from_ref(input), selection, job)?
        .tables
        .remove(0);
    let inventory = list_selected_files(&plan, job)?;
    let escape = |bytes: &[u8]| escaped(bytes).to_string();
    let families = plan.source.families().iter().map(|family| {
        let files = || {
            inventory
                .files
                .iter()
                .filter(|file| file.family == family.settings.name)
        };
        let attributes = family.settings.attributes.iter();
        FamilySummary {
            name: family.name.clone(),
            settings: attributes
                .map(|(key, value)| (escape(key), escape(value)))
                .collect(),
            files: files().count(),
            bytes: files().map(|file| file.bytes).sum(),
            stored_cells: files().fold(0, |sum, file| sum.saturating_add(file.cell_count)),
        }
    });
    let regions = plan.partitions.iter().map(|partition| RegionSummary {
        start: escape(&partition.rows.start),
        stop: escape(&partition.rows.stop),
        bytes: partition.bytes,
    });
    let warning = input
        .warning
        .as_ref()
        .map(|warning| warning.message.clone());
    Ok(Summary {
        source: input.label.clone(),
        kind: input.kind,
        table: input.table.as_ref().map(ToString::to_string),
        created: input.created,
        bytes: plan.bytes(),
        newest_timestamp: inventory
            .files
            .iter()
            .filter_map(|file| file.max_timestamp)
            .max(),
        families: families.collect(),
        regions: regions.collect(),
        problems: inventory
            .errors
            .iter()
            .map(|(_, error)| error.to_string())
            .collect(),
        notes: warning
            .into_iter()
            .chain(input.describe_coprocessors())
            .collect(),
    })
}

/// Lists the data files of the plan's rows and families.
pub(super) fn list_selected_files(plan: &TablePlan, job: &Job) -> Result<FileInventory> {
    let Some(rows) = plan.rows() else {
        return Ok(FileInventory::default());
    };
    let is_selected = |name: &String| {
        plan.source
            .families()
            .iter()
            .any(|it| it.settings.name == *name)
    };
    let mut inventory = plan.provider.list_files(&rows, job)?;
    inventory.files.retain(|file| is_selected(&file.family));
    inventory.errors.retain(|(family, _)| is_selected(family));
    Ok(inventory)
}
