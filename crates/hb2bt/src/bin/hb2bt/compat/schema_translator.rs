//! Translates the properties of Google's schema translator to the arguments of `hb2bt schema`.

use anyhow::{Result, bail, ensure};
use clap::{Args, FromArgMatches};
use hb2bt::Location;

use super::compat_command::match_args;
use super::dataflow::{parse_id, parse_non_empty};
use super::java_options::{JavaOptions, set_flag};
use super::properties::check_supported;
use crate::commands::schema::{SchemaArgs, parse_table_filter};

pub const PROJECT_ID: &str = "google.bigtable.project.id";
pub const INSTANCE_ID: &str = "google.bigtable.instance.id";
const INPUT_FILE: &str = "google.bigtable.input.filepath";
const OUTPUT_FILE: &str = "google.bigtable.output.filepath";
const TABLE_FILTER: &str = "google.bigtable.table.filter";
const MAPPING_FILE: &str = "google.bigtable.schema.mapping.filepath";

/// Parses `native_args`, in which SOURCE is optional, and applies the translator's properties.
pub fn parse_schema_args(
    native_args: Vec<String>,
    java_options: &mut JavaOptions,
) -> Result<SchemaArgs> {
    let definition = SchemaArgs::augment_args_for_update(clap::Command::new("schema"));
    let mut args = SchemaArgs::default();
    args.update_from_arg_matches(&match_args(definition, native_args))?;

    let parse_location = |text: &str| Ok(Location::parse(&parse_non_empty(text)?)?);
    let project = java_options.parse_property(PROJECT_ID, parse_id)?;
    let instance = java_options.parse_property(INSTANCE_ID, parse_id)?;
    let input_file = java_options.parse_property(INPUT_FILE, parse_non_empty)?;
    let output_file = java_options.parse_property(OUTPUT_FILE, parse_location)?;
    let mapping_file = java_options.parse_property(MAPPING_FILE, parse_location)?;
    let filter = java_options.parse_property(TABLE_FILTER, |text| {
        parse_table_filter(&parse_non_empty(text)?)
    })?;

    if let Some(file) = input_file {
        ensure!(
            args.source.source.is_empty(),
            "{INPUT_FILE} sets the source; remove the SOURCE and DEST arguments"
        );
        args.source.source = file;
        args.files.schema_file = true;
    }
    if args.source.source.is_empty() {
        // If a ZooKeeper quorum was meant as the source, its error is more specific.
        check_supported(java_options)?;
        bail!(
            "missing SOURCE; pass a directory of snapshots, or a schema file with -D{INPUT_FILE}=FILE"
        );
    }
    if filter.is_some() {
        set_flag(TABLE_FILTER, "--tables", &mut args.tables, filter)?;
    } else if args.tables.is_none() && (project.is_some() || output_file.is_some()) {
        // Google's translator selects every table by default.
        args.tables = Some(parse_table_filter(".*")?);
    }
    match (project, instance) {
        (Some(project), Some(instance)) => {
            let address = format!("bigtable://{project}/{instance}");
            set_flag(INSTANCE_ID, "DEST", &mut args.destination, Some(address))?;
        }
        (None, None) => {}
        _ => bail!("{PROJECT_ID} and {INSTANCE_ID} must be set together"),
    }
    if output_file.is_some() {
        set_flag(
            OUTPUT_FILE,
            "--write-schema-file",
            &mut args.files.write_schema_file,
            output_file,
        )?;
    }
    if mapping_file.is_some() {
        set_flag(
            MAPPING_FILE,
            "--table-map",
            &mut args.name_mapping.table_map,
            mapping_file,
        )?;
    }
    Ok(args)
}
