//! The jobs that plan and create the Bigtable tables for sources.

use hb2bt_core::{Job, JobPlan, Result, Selection};
use serde::Serialize;

use super::destination::{Destination, TableLayout};
use super::gc_rule_check::check_gc_rules;
use super::name_mapping::NameMappingOptions;
use super::prepare::build_transforms;
use super::target::Target;
use crate::source::Input;
use crate::transform::CompatibilityPolicy;

/// The tables of a job.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Schema {
    /// One table for each source.
    pub tables: Vec<TableLayout>,
    /// The names that had to change, and what was done to each table.
    pub notes: Vec<String>,
}

impl Schema {
    /// Creates the tables, and adds a note for each.
    pub(super) fn create_all(mut self, destination: &Destination) -> Result<Self> {
        for layout in &self.tables {
            let unchanged = || format!("table {:?} exists, and has every family", layout.table);
            self.notes
                .push(destination.create(layout)?.unwrap_or_else(unchanged));
        }
        Ok(self)
    }
}

/// Returns the tables that an import would create, without contacting Bigtable.
pub fn plan_tables(
    inputs: &[Input],
    selection: &Selection,
    name_mapping: &NameMappingOptions,
    job: &Job,
) -> Result<Schema> {
    Ok(plan_schema(inputs, selection, name_mapping, job)?.0)
}

/// Creates the tables and adds missing families. Nothing is dropped or altered.
///
/// It changes nothing if an existing garbage-collection rule would discard a cell, or if
/// `must_be_empty` is true and a table has rows in the selected range.
pub fn create_tables(
    inputs: &[Input],
    selection: &Selection,
    destination: &Destination,
    must_be_empty: bool,
    job: &Job,
) -> Result<Schema> {
    let destination = &destination.with_cancellation(job);
    let (mut schema, plan) = plan_schema(inputs, selection, &destination.name_mapping, job)?;
    for (layout, table) in schema.tables.iter().zip(&plan.tables) {
        let target = Target::open(destination, &layout.table)?;
        if must_be_empty {
            target.require_empty(&selection.rows)?;
        }
        let policy = CompatibilityPolicy::default();
        schema.notes.extend(check_gc_rules(
            table,
            &table.pending,
            target.id(),
            &target.gc_rules,
            policy,
            job,
        )?);
    }
    schema.create_all(destination)
}

fn plan_schema(
    inputs: &[Input],
    selection: &Selection,
    name_mapping: &NameMappingOptions,
    job: &Job,
) -> Result<(Schema, JobPlan)> {
    let (mappings, notes) = name_mapping.map_inputs(inputs, selection, job)?;
    let transforms = build_transforms(CompatibilityPolicy::default(), None);
    let plan = JobPlan::new(
        mappings.iter().map(|mapping| mapping.to_spec(&transforms)),
        job,
    )?;
    let layouts = (plan.tables.iter().zip(&mappings))
        .map(|(table, mapping)| TableLayout::from_plan(table, mapping.require_table_id()?, job));
    let schema = Schema {
        tables: layouts.collect::<Result<_>>()?,
        notes: notes.into_all(),
    };
    Ok((schema, plan))
}
