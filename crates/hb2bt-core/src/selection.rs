//! The rows, families, times and versions that a job reads.

use std::ops::RangeInclusive;

use hfile_parse::escape::escaped;
use snapshot_manifest::{Family, TableSchema};

use crate::{Clock, Result, RowRange, SystemClock, bail};

/// The cells to read. A selection means the same for every [`Source`](crate::Source).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The row range.
    pub rows: RowRange,
    /// The minimum timestamp, inclusive.
    pub start_time: Option<i64>,
    /// The maximum timestamp, exclusive.
    pub end_time: Option<i64>,
    /// The maximum number of versions of a column within the time range. `None` selects all.
    pub versions: Option<u32>,
    /// The families. An empty list selects all.
    pub families: Vec<FamilyProjection>,
    /// The time at which TTLs are evaluated, in epoch milliseconds.
    pub as_of: i64,
}

/// A family to read, and its name in the output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FamilyProjection {
    /// The family's name in the source.
    pub name: String,
    /// The family's name in the output.
    pub renamed: String,
}

/// A family that a [`Selection`] resolved against a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectedFamily {
    /// The family's name in the output.
    pub name: String,
    /// The family's name and settings in the source.
    pub settings: Family,
}

impl Selection {
    /// Selects every version of every cell that has not expired by the system clock.
    pub fn everything() -> Self {
        Self {
            rows: RowRange::default(),
            start_time: None,
            end_time: None,
            versions: None,
            families: Vec::new(),
            as_of: SystemClock.now_millis(),
        }
    }

    /// The selected timestamps.
    pub fn time_range(&self) -> RangeInclusive<i64> {
        let max_timestamp = self.end_time.map_or(i64::MAX, |end| end.saturating_sub(1));
        self.start_time.unwrap_or(i64::MIN)..=max_timestamp
    }

    /// A description that is stable across releases, for checkpoint keys. It omits `as_of`, which a
    /// resumed job takes from its checkpoint.
    pub fn fingerprint(&self) -> String {
        let mut families: Vec<_> = (self.families.iter())
            .map(|family| [&family.name, &family.renamed])
            .collect();
        families.sort();
        let rows = [&self.rows.start, &self.rows.stop].map(|key| escaped(key).to_string());
        let (start_time, end_time) = (self.start_time, self.end_time);
        serde_json::json!([rows, start_time, end_time, self.versions, families]).to_string()
    }

    /// Returns the selected families of `schema`, sorted by their output names.
    pub fn resolve_families(&self, schema: &TableSchema) -> Result<Vec<SelectedFamily>> {
        let select = |name: &str, settings: &Family| SelectedFamily {
            name: name.to_owned(),
            settings: settings.clone(),
        };
        let mut selected = Vec::new();
        if self.families.is_empty() {
            selected.extend((schema.families.iter()).map(|family| select(&family.name, family)));
        }
        for FamilyProjection { name, renamed } in &self.families {
            let Some(family) = schema.find_family(name) else {
                let known: Vec<_> = schema.families.iter().map(|family| &family.name).collect();
                let table = &schema.table;
                bail!(
                    InvalidArgument,
                    "table {table} has no family {name:?}; it has {known:?}"
                );
            };
            selected.push(select(renamed, family));
        }
        selected.sort_by(|a, b| a.name.cmp(&b.name));
        selected.dedup();
        for (index, family) in selected.iter().enumerate() {
            let (output_name, source_name) = (&family.name, &family.settings.name);
            let conflicts = |other: &SelectedFamily| {
                &other.name == output_name || &other.settings.name == source_name
            };
            if selected[..index].iter().any(conflicts) {
                bail!(
                    InvalidArgument,
                    "family {source_name:?} as {output_name:?} conflicts with another selected \
                     family: list each family once, and give each a distinct name"
                );
            }
        }
        Ok(selected)
    }
}
