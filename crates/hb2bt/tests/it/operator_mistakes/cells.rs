//! The model's representation of a table's cells.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    pub row: String,
    pub family: String,
    pub qualifier: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub millis: i64,
    pub value: String,
}

/// The versions of each column, newest first. Keys and values keep the escapes of a scan's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cells(pub BTreeMap<Column, Vec<Version>>);

impl Cells {
    /// Parses the tab-separated output of a scan.
    pub fn from_tsv(text: &str) -> Self {
        let mut cells = Self::default();
        for line in text.lines() {
            let [row, family, qualifier, millis, value] =
                Vec::from_iter(line.split('\t')).try_into().unwrap();
            cells.insert([row, family, qualifier], millis.parse().unwrap(), value);
        }
        cells
    }

    /// Adds the cells of a rejects file.
    pub fn extend_from_jsonl(&mut self, text: &str) {
        for line in text.lines().skip(1) {
            let cell: serde_json::Value = serde_json::from_str(line).unwrap();
            let get_field = |name: &str| cell[name].as_str().unwrap();
            let column = ["row", "family", "qualifier"].map(get_field);
            self.insert(
                column,
                cell["timestamp"].as_i64().unwrap(),
                get_field("value"),
            );
        }
    }

    fn insert(&mut self, column: [&str; 3], millis: i64, value: &str) {
        let [row, family, qualifier] = column.map(str::to_owned);
        let versions = self
            .0
            .entry(Column {
                row,
                family,
                qualifier,
            })
            .or_default();
        let index = versions.partition_point(|version| version.millis > millis);
        versions.insert(
            index,
            Version {
                millis,
                value: value.to_owned(),
            },
        );
    }

    pub fn get_versions(&self, column: &Column) -> &[Version] {
        self.0.get(column).map_or(&[], Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Column, &Version)> {
        (self.0.iter()).flat_map(|(column, versions)| versions.iter().map(move |it| (column, it)))
    }

    /// Iterates over the cells that `other` lacks or has with another value.
    pub fn subtract<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Column, &'a Version)> {
        self.iter()
            .filter(|(column, version)| !other.get_versions(column).contains(version))
    }
}

/// A Bigtable table at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableState {
    pub cells: Cells,
    /// The number of versions that each family's GC rule keeps. It is empty if there is no table.
    pub max_versions: BTreeMap<String, usize>,
}

impl TableState {
    /// The versions of `column` that survive garbage collection.
    pub fn get_live_versions(&self, column: &Column) -> &[Version] {
        let versions = self.cells.get_versions(column);
        let max_count = self.max_versions.get(&column.family).copied().unwrap_or(0);
        &versions[..versions.len().min(max_count)]
    }
}
