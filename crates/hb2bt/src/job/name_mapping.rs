//! Maps each source to a Bigtable table id and to valid family names.

use std::collections::{BTreeMap, BTreeSet};

use bigtable_sink::limits::{
    MAX_FAMILY_BYTES, MAX_TABLE_ID_BYTES, is_valid_family_name, is_valid_table_id,
};
use hb2bt_core::{
    Error, FamilyProjection, Job, Result, Selection, TableName, bail, compute_fingerprint,
};

use crate::source::Input;

/// The number of hex digits that keep two long names distinct after truncation.
const SUFFIX_DIGITS: usize = 8;

/// The names of the Bigtable tables and families.
///
/// By default a table keeps HBase's name, without `default:`, and with `-` after another namespace.
#[derive(Clone, Debug, Default)]
pub struct NameMappingOptions {
    /// The table id, for a job with one source.
    pub table: Option<String>,
    /// Table ids, keyed by snapshot name or by HBase table name. A snapshot name takes precedence.
    pub map: BTreeMap<String, String>,
    /// New names for some families. Unlike those of a selection, they do not exclude other families.
    pub families: BTreeMap<String, String>,
}

/// An input, with the table id and the family names that its cells get in Bigtable.
#[derive(Clone)]
pub(super) struct TableMapping {
    pub input: Input,
    /// `None` if neither the source nor the user names a table.
    pub table_id: Option<String>,
    /// The selection, with a valid Bigtable name for each family.
    pub selection: Selection,
}

impl TableMapping {
    pub fn require_table_id(&self) -> Result<&str> {
        match &self.table_id {
            Some(table_id) => Ok(table_id),
            None => bail!(
                InvalidArgument,
                "{} does not record which table it holds; end the destination with /TABLE",
                self.input.label
            ),
        }
    }

    /// Fails if both mappings have the same table id.
    pub fn check_distinct(&self, other: &Self) -> Result<()> {
        match &self.table_id {
            Some(table_id) if self.table_id == other.table_id => Err(build_same_table_error(
                &other.input.label,
                &self.input.label,
                table_id,
            )),
            _ => Ok(()),
        }
    }
}

pub(super) fn build_same_table_error(label: &str, other_label: &str, table_id: &str) -> Error {
    Error::InvalidArgument(format!(
        "{label} and {other_label} would both go to the table {table_id:?}; select one with --snapshot, \
         or map each to its own table with --table-map"
    ))
}

/// What the user should know about a mapping.
#[derive(Default)]
pub(super) struct MappingNotes {
    /// The names that changed because Bigtable does not allow them. Only commands that create or
    /// describe tables show these.
    pub renames: Vec<String>,
    /// The options that had no effect.
    pub warnings: Vec<String>,
}

impl MappingNotes {
    pub fn into_all(self) -> Vec<String> {
        [self.renames, self.warnings].concat()
    }
}

impl NameMappingOptions {
    /// Maps each input to a table of its own.
    pub(super) fn map_inputs(
        &self,
        inputs: &[Input],
        selection: &Selection,
        job: &Job,
    ) -> Result<(Vec<TableMapping>, MappingNotes)> {
        let (mut mappings, mut notes) = (Vec::new(), MappingNotes::default());
        for input in inputs {
            let mapping = self.map_input(input, selection, job, &mut notes)?;
            mappings
                .iter()
                .try_for_each(|other| mapping.check_distinct(other))?;
            mappings.push(mapping);
        }
        notes
            .warnings
            .extend(self.describe_unused_entries(inputs.iter().map(get_names)));
        Ok((mappings, notes))
    }

    pub(super) fn map_input(
        &self,
        input: &Input,
        selection: &Selection,
        job: &Job,
        notes: &mut MappingNotes,
    ) -> Result<TableMapping> {
        let list_families = || input.provider().list_families(job);
        Ok(TableMapping {
            table_id: self.map_table_id(get_names(input), notes)?,
            selection: self.map_families(&input.label, selection, list_families, notes)?,
            input: input.clone(),
        })
    }

    /// A table map may cover more tables than one job has, but an unused entry may also be a typo.
    pub(super) fn describe_unused_entries<'a>(
        &self,
        sources: impl Iterator<Item = SourceNames<'a>>,
    ) -> Option<String> {
        let used: BTreeSet<_> = sources.flat_map(list_map_keys).collect();
        let unused: Vec<_> = self.map.keys().filter(|key| !used.contains(*key)).collect();
        (!unused.is_empty()).then(|| {
            format!("the table map's entries {unused:?} match no snapshot or table of this job")
        })
    }

    /// Returns the table id that the user specified for a source.
    pub(super) fn find_explicit_id(&self, source: SourceNames<'_>) -> Option<&String> {
        (self.table.as_ref()).or_else(|| list_map_keys(source).find_map(|key| self.map.get(&key)))
    }

    pub(super) fn map_table_id(
        &self,
        source: SourceNames<'_>,
        notes: &mut MappingNotes,
    ) -> Result<Option<String>> {
        let to_table_id = |name: &str| sanitize_name(&name.replace(':', "-"), MAX_TABLE_ID_BYTES);
        match (self.find_explicit_id(source), source.1) {
            (Some(table_id), _) if is_valid_table_id(table_id) => Ok(Some(table_id.clone())),
            (Some(table_id), _) => bail!(
                InvalidArgument,
                "Bigtable does not allow the table id {table_id:?}; use one such as {:?}",
                to_table_id(table_id)
            ),
            (None, Some(table)) => {
                let name = table.to_string();
                let table_id = to_table_id(&name);
                notes.renames.extend((table_id != name).then(|| {
                    format!("mapped table {name:?} to {table_id:?} (the name is not a valid Bigtable table id)")
                }));
                Ok(Some(table_id))
            }
            (None, None) => Ok(None),
        }
    }

    /// Returns `selection` with the Bigtable name of each family.
    pub(super) fn map_families(
        &self,
        label: &str,
        selection: &Selection,
        list_families: impl FnOnce() -> Result<Vec<String>>,
        notes: &mut MappingNotes,
    ) -> Result<Selection> {
        let mut projections = selection.families.clone();
        if projections.is_empty() {
            projections.extend(list_families()?.into_iter().map(|name| FamilyProjection {
                renamed: name.clone(),
                name,
            }));
        }
        let requested = projections.clone();
        for (old_name, new_name) in &self.families {
            match projections.iter_mut().find(|it| it.name == *old_name) {
                Some(FamilyProjection { renamed, .. })
                    if renamed == old_name || renamed == new_name =>
                {
                    new_name.clone_into(renamed);
                }
                Some(FamilyProjection { renamed, .. }) => bail!(
                    InvalidArgument,
                    "family {old_name:?} is renamed to both {renamed:?} and {new_name:?}; choose one"
                ),
                None => (notes.warnings).push(format!(
                    "{label} has no selected family {old_name:?} to rename"
                )),
            }
        }
        for FamilyProjection { name, renamed } in &mut projections {
            if is_valid_family_name(renamed) {
                continue;
            }
            let valid_name = sanitize_family_name(renamed);
            if renamed != name {
                bail!(
                    InvalidArgument,
                    "Bigtable does not allow the family name {renamed:?}; use one such as {valid_name:?}"
                );
            }
            notes.renames.push(format!(
                "mapped family {name:?} of {label} to {valid_name:?} (the name is not a valid Bigtable family name)"
            ));
            *renamed = valid_name;
        }
        let mut selection = selection.clone();
        if projections != requested {
            selection.families = projections;
        }
        Ok(selection)
    }
}

/// A source's label, and its HBase table name if it has one.
pub(super) type SourceNames<'a> = (&'a str, Option<&'a TableName>);

pub(super) fn get_names(input: &Input) -> SourceNames<'_> {
    (&input.label, input.table.as_ref())
}

/// Lists the keys under which a table map can name a source, the most specific first.
fn list_map_keys((label, table): SourceNames<'_>) -> impl Iterator<Item = String> {
    let table_names = table.map(|table| {
        [
            table.to_string(),
            format!("{}:{}", table.namespace, table.name),
        ]
    });
    [label.to_owned()]
        .into_iter()
        .chain(table_names.into_iter().flatten())
}

pub(super) fn sanitize_family_name(name: &str) -> String {
    sanitize_name(name, MAX_FAMILY_BYTES)
}

/// Returns a valid Bigtable name of at most `max_bytes`. A valid `name` is returned unchanged.
fn sanitize_name(name: &str, max_bytes: usize) -> String {
    let replace_invalid = |c: char| match c.is_ascii_alphanumeric() || "_-.".contains(c) {
        true => c,
        false => '_',
    };
    let mut valid_name: String = name.chars().map(replace_invalid).collect();
    if valid_name.is_empty() || valid_name.starts_with(['-', '.']) {
        valid_name.insert(0, '_');
    }
    if valid_name.len() > max_bytes {
        let (prefix_length, hash) = (max_bytes - SUFFIX_DIGITS - 1, compute_fingerprint([name]));
        valid_name = format!("{valid_name:.prefix_length$}-{hash:.SUFFIX_DIGITS$}");
    }
    valid_name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sanitize_changes_only_invalid_names() {
        for (name, expected) in [
            ("a.b-C_9", "a.b-C_9"),
            ("my family", "my_family"),
            ("été", "_t_"),
            ("-x", "_-x"),
        ] {
            assert_eq!(sanitize_family_name(name), expected);
        }
        let [first, second] =
            ["1", "2"].map(|end| sanitize_name(&("x".repeat(60) + end), MAX_TABLE_ID_BYTES));
        assert!(first != second && is_valid_table_id(&first) && is_valid_table_id(&second));
    }
}
