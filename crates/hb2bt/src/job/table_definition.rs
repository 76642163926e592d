//! Tables that are known by their schema alone, as in the files of Google's schema translator.

use bigtable_sink::limits::MAX_INITIAL_SPLITS;
use hb2bt_core::{Job, Result, Selection, TableSchema, bail};
use hbase_scan::TtlPolicy;

use super::destination::{Destination, TableLayout};
use super::name_mapping::{MappingNotes, NameMappingOptions, SourceNames, build_same_table_error};
use super::schema::Schema;
use super::target::Target;
use crate::bigtable::gc_rule;
use crate::source::Input;

/// An HBase table without its cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableDefinition {
    /// The table's label in messages and table maps.
    pub source: String,
    /// The table's name, families and settings.
    pub schema: TableSchema,
    /// The row keys between the regions.
    pub splits: Vec<Vec<u8>>,
}

impl TableDefinition {
    /// Returns the definition of a snapshot's table. Other sources have no regions.
    pub fn from_input(input: &Input) -> Result<Self> {
        let (Some(schema), Some(regions)) = (&input.schema, &input.regions) else {
            bail!(
                InvalidArgument,
                "{} is not a snapshot, and so has no HBase schema",
                input.label
            );
        };
        let start_keys = regions.iter().map(|region| region.start.clone());
        Ok(Self {
            source: input.label.clone(),
            schema: schema.clone(),
            splits: start_keys.filter(|key| !key.is_empty()).collect(),
        })
    }

    /// Removes the families' TTLs, unless they expire single cells under `policy`. Fails if `policy`
    /// is `None` for a Phoenix table that has a TTL.
    pub fn with_ttl_policy(mut self, policy: Option<TtlPolicy>) -> Result<Self> {
        if TtlPolicy::resolve(policy, &self.schema)? != TtlPolicy::Cell {
            self.schema
                .families
                .iter_mut()
                .for_each(|family| family.ttl_seconds = None);
        }
        Ok(self)
    }

    /// Applies the table name that the user specified, if any. The result is still an HBase table,
    /// so it keeps a name that only Bigtable disallows.
    pub fn with_mapped_name(mut self, name_mapping: &NameMappingOptions) -> Result<Self> {
        if let Some(name) = name_mapping.find_explicit_id(self.names()) {
            self.schema.table = (name.parse()).or_else(|error| {
                bail!(InvalidArgument, "cannot rename {}: {error}", self.source)
            })?;
        }
        Ok(self)
    }

    fn names(&self) -> SourceNames<'_> {
        (&self.source, Some(&self.schema.table))
    }

    fn to_layout(
        &self,
        name_mapping: &NameMappingOptions,
        notes: &mut MappingNotes,
    ) -> Result<TableLayout> {
        let table_id = name_mapping.map_table_id(self.names(), notes)?;
        let list_families = || {
            Ok(self
                .schema
                .families
                .iter()
                .map(|it| it.name.clone())
                .collect())
        };
        let selection = name_mapping.map_families(
            &self.source,
            &Selection::everything(),
            list_families,
            notes,
        )?;
        let families = selection.resolve_families(&self.schema)?.into_iter();
        Ok(TableLayout {
            source: self.source.clone(),
            table: table_id.expect("an HBase table name always maps to a table id"),
            families: families
                .map(|it| (it.name, gc_rule::from_family(&it.settings)))
                .collect(),
            splits: downsample_splits(self.splits.clone()),
        })
    }
}

/// Returns the Bigtable tables for `definitions`, by the rules of [`plan_tables`](crate::plan_tables).
pub fn plan_defined_tables(
    definitions: &[TableDefinition],
    name_mapping: &NameMappingOptions,
) -> Result<Schema> {
    let (mut tables, mut notes) = (Vec::<TableLayout>::new(), MappingNotes::default());
    for definition in definitions {
        let layout = definition.to_layout(name_mapping, &mut notes)?;
        if let Some(other) = tables.iter().find(|other| other.table == layout.table) {
            return Err(build_same_table_error(
                &other.source,
                &layout.source,
                &layout.table,
            ));
        }
        tables.push(layout);
    }
    let sources = definitions.iter().map(TableDefinition::names);
    notes
        .warnings
        .extend(name_mapping.describe_unused_entries(sources));
    Ok(Schema {
        tables,
        notes: notes.into_all(),
    })
}

/// Creates the tables and adds missing families. Nothing is dropped or altered.
///
/// An existing rule that is stricter than HBase's gets a note, because only an import can tell
/// whether it discards a cell.
pub fn create_defined_tables(
    definitions: &[TableDefinition],
    destination: &Destination,
    job: &Job,
) -> Result<Schema> {
    let destination = &destination.with_cancellation(job);
    let mut schema = plan_defined_tables(definitions, &destination.name_mapping)?;
    for TableLayout {
        table, families, ..
    } in &schema.tables
    {
        for (family, rule) in Target::open(destination, table)?.gc_rules {
            if let Some(source_rule) = families.get(&family)
                && gc_rule::is_stricter(&rule, source_rule, None)
            {
                schema.notes.push(format!(
                    "family {family:?} of table {table:?} keeps its rule `{rule}`, which is stricter than the source's `{source_rule}`"
                ));
            }
        }
    }
    schema.create_all(destination)
}

/// Keeps as many `keys` as a new table accepts, with about equally many regions between them.
fn downsample_splits(mut keys: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    keys.retain(|key| !key.is_empty());
    keys.sort();
    keys.dedup();
    let region_count = keys.len() + 1;
    let tablet_count = region_count.min(MAX_INITIAL_SPLITS + 1);
    (1..tablet_count)
        .map(|index| keys[index * region_count / tablet_count - 1].clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn downsampled_tablets_differ_by_at_most_one_region() {
        for region_count in (1..=400_u32).chain([65_537]) {
            let keys = (1..region_count)
                .rev()
                .map(|start| start.to_be_bytes().to_vec());
            let splits = downsample_splits(keys.chain([Vec::new()]).collect()).into_iter();
            let starts = splits.map(|key| u32::from_be_bytes(key.try_into().unwrap()));
            let bounds: Vec<_> = [0]
                .into_iter()
                .chain(starts)
                .chain([region_count])
                .collect();
            let tablet_count = region_count.min(101);
            assert_eq!(bounds.len() as u32, tablet_count + 1);
            let expected = region_count / tablet_count..=region_count.div_ceil(tablet_count);
            for [start, end] in bounds.array_windows() {
                assert!(expected.contains(&(end - start)));
            }
        }
    }
}
