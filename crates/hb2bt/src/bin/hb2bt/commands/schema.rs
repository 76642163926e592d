//! `hb2bt schema`: prints or creates the Bigtable tables for a source, and converts schema files.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use hb2bt::{
    Destination, GcRule, Input, Location, NameMappingOptions, Progress, Schema, TableDefinition,
};
use hb2bt_storage::WriteOptions;
use regex_lite::Regex;
use snapshot_manifest::TableName;

use crate::flags::{NameMappingFlags, ResourceFlags, SelectionFlags, SourceFlags};
use crate::formats::schema_file;
use crate::outcome::Outcome;
use crate::output;

/// Print the Bigtable tables that a source requires, or create them
#[derive(clap::Args, Default)]
#[command(after_help = "\
Examples:
  hb2bt schema gs://backups/hbase bigtable://my-project/my-instance --snapshot '*-final'
  hb2bt schema -Dgoogle.bigtable.project.id=my-project -Dgoogle.bigtable.instance.id=my-instance \\
    -Dgoogle.bigtable.input.filepath=hbase-schema.json

The command accepts the -Dgoogle.bigtable properties of Google's schema translator.")]
pub struct SchemaArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// The instance or table to create the schema in: bigtable://PROJECT/INSTANCE[/TABLE]
    #[arg(value_name = "DEST", help_heading = None)]
    pub destination: Option<String>,
    /// Print the tables with the names that DEST implies, without creating them
    #[arg(long, help_heading = None)]
    pub dry_run: bool,
    /// Fail if a table has rows in the selected range
    #[arg(long, help_heading = None)]
    expect_empty: bool,
    /// Print the tables as JSON, with their split keys
    #[arg(long, help_heading = None)]
    json: bool,
    /// Select the tables whose entire HBase name matches REGEX, from all snapshots or those of
    /// --snapshot
    #[arg(long, value_name = "REGEX", value_parser = parse_table_filter, help_heading = None)]
    pub tables: Option<Regex>,
    /// Additional column families for each table. They keep every version
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_family_name, help_heading = None)]
    pub add_families: Vec<String>,
    #[command(flatten)]
    pub files: SchemaFileFlags,
    #[command(flatten)]
    pub name_mapping: NameMappingFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Schema translator files")]
pub struct SchemaFileFlags {
    /// Read SOURCE as a schema file
    #[arg(long)]
    pub schema_file: bool,
    /// Write the HBase schemas and region boundaries to a schema file, without creating tables
    #[arg(long, value_name = "FILE")]
    pub write_schema_file: Option<Location>,
    /// Write the Bigtable id of each HBase table to a mapping file, without creating tables
    #[arg(long, value_name = "FILE")]
    write_table_map: Option<Location>,
    /// Replace an existing output file that has different content
    #[arg(long)]
    overwrite: bool,
}

impl SchemaArgs {
    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        self.check_flag_conflicts()?;
        let (selection, job) = (
            self.selection.to_selection()?,
            self.resources.create_job(progress),
        );
        let address = self.destination.as_ref();
        let destination = address
            .map(|address| {
                self.name_mapping
                    .open_destination(address, &self.source.bigtable)
            })
            .transpose()?;
        let name_mapping = match &destination {
            Some(destination) => destination.name_mapping.clone(),
            None => self.name_mapping.load_options()?,
        };
        let destination = destination.filter(|_| !self.dry_run);
        let files = &self.files;
        let mut schema = if let Some(file) = files
            .write_schema_file
            .as_ref()
            .or(files.write_table_map.as_ref())
        {
            self.write_output_file(file, &name_mapping)?
        } else {
            match (files.schema_file, &destination) {
                (true, None) => {
                    hb2bt::plan_defined_tables(&self.read_schema_file()?, &name_mapping)?
                }
                (true, Some(destination)) => {
                    hb2bt::create_defined_tables(&self.read_schema_file()?, destination, &job)?
                }
                (false, None) => {
                    hb2bt::plan_tables(&self.open_inputs()?, &selection, &name_mapping, &job)?
                }
                (false, Some(destination)) => hb2bt::create_tables(
                    &self.open_inputs()?,
                    &selection,
                    destination,
                    self.expect_empty,
                    &job,
                )?,
            }
        };
        self.add_families(&mut schema, destination.as_ref())?;
        if self.json {
            output::print_json(&schema)
        } else {
            print_schema(&schema)
        }
        .map(|()| Outcome::Clean)
    }

    /// Checks flag combinations here and not in clap, because Java properties also set these flags.
    fn check_flag_conflicts(&self) -> Result<()> {
        let selection = ("the selection flags", self.selection.is_set());
        let snapshot = ("--snapshot", !self.source.snapshots.is_empty());
        let destination = ("DEST", self.destination.is_some());
        let dry_run = ("--dry-run", self.dry_run);
        let expect_empty = ("--expect-empty", self.expect_empty);
        let rename_families = (
            "--rename-families",
            !self.name_mapping.rename_families.is_empty(),
        );
        let add_families = ("--add-families", !self.add_families.is_empty());
        let schema_file = ("--schema-file", self.files.schema_file);
        let write_schema = (
            "--write-schema-file",
            self.files.write_schema_file.is_some(),
        );
        let write_map = ("--write-table-map", self.files.write_table_map.is_some());
        let creation_flags = [
            selection,
            destination,
            dry_run,
            rename_families,
            add_families,
        ];
        for ((flag, is_set), conflicts) in [
            (expect_empty, &[dry_run][..]),
            (schema_file, &[selection, snapshot, expect_empty]),
            (write_schema, &creation_flags),
            (write_map, &creation_flags),
            (write_map, &[write_schema]),
        ] {
            for &(other_flag, is_other_set) in conflicts {
                ensure!(
                    !(is_set && is_other_set),
                    "{flag} cannot be used with {other_flag}"
                );
            }
        }
        ensure!(
            !self.expect_empty || self.destination.is_some(),
            "--expect-empty requires DEST"
        );
        Ok(())
    }

    fn open_inputs(&self) -> Result<Vec<Input>> {
        let inputs = match self.tables {
            Some(_) => self
                .source
                .open_all()?
                .into_iter()
                .collect::<Result<_, _>>()?,
            None => self.source.open()?,
        };
        self.filter_tables(inputs, |input| input.table.as_ref())
    }

    fn read_schema_file(&self) -> Result<Vec<TableDefinition>> {
        let definitions = schema_file::read(&Location::parse(&self.source.source)?)?;
        let definitions =
            self.filter_tables(definitions, |definition| Some(&definition.schema.table))?;
        Ok(definitions
            .into_iter()
            .map(|definition| self.apply_ttl_policy(definition))
            .collect::<Result<_, _>>()?)
    }

    fn apply_ttl_policy(&self, definition: TableDefinition) -> hb2bt::Result<TableDefinition> {
        definition.with_ttl_policy(self.source.ttl_policy.map(Into::into))
    }

    /// Applies `--tables`. As in HBase, a table in the default namespace matches with or without
    /// the `default:` prefix.
    fn filter_tables<T>(
        &self,
        mut tables: Vec<T>,
        get_table_name: fn(&T) -> Option<&TableName>,
    ) -> Result<Vec<T>> {
        let Some(regex) = &self.tables else {
            return Ok(tables);
        };
        let names: Vec<_> = tables
            .iter()
            .filter_map(get_table_name)
            .map(ToString::to_string)
            .collect();
        let is_match = |table: &TableName| {
            regex.is_match(&table.to_string())
                || regex.is_match(&format!("{}:{}", table.namespace, table.name))
        };
        tables.retain(|table| get_table_name(table).is_none_or(is_match));
        ensure!(
            !tables.is_empty(),
            "the filter {regex} matches none of the tables {names:?}"
        );
        Ok(tables)
    }

    fn write_output_file(
        &self,
        file: &Location,
        name_mapping: &NameMappingOptions,
    ) -> Result<Schema> {
        let definitions = if self.files.schema_file {
            let source = Location::parse(&self.source.source)?;
            ensure!(
                !source.contains(file)?,
                "{file} is the source, which is never written to; choose another path"
            );
            self.read_schema_file()?
        } else {
            let to_definition = |input: &Input| {
                input
                    .check_not_written(file)
                    .and_then(|()| TableDefinition::from_input(input))
                    .and_then(|definition| self.apply_ttl_policy(definition))
            };
            self.open_inputs()?
                .iter()
                .map(to_definition)
                .collect::<Result<_, _>>()?
        };
        let mut schema = Schema::default();
        let text = if self.files.write_schema_file.is_some() {
            let renamed = definitions
                .into_iter()
                .map(|table| table.with_mapped_name(name_mapping));
            let renamed = renamed.collect::<Result<Vec<_>, _>>()?;
            let note = |table: &TableDefinition| {
                format!(
                    "{} is stored as table {} in the schema file",
                    table.source, table.schema.table
                )
            };
            schema.notes.extend(renamed.iter().map(note));
            schema_file::format_json(&renamed)?
        } else {
            schema = hb2bt::plan_defined_tables(&definitions, name_mapping)?;
            format_table_map(&definitions, &schema)?
        };
        let overwrite = self.files.overwrite;
        match file.write(
            text.as_bytes(),
            WriteOptions {
                overwrite,
                private: false,
            },
        ) {
            Err(error) if error.is_already_exists() => ensure!(
                file.read()? == text.as_bytes(),
                "{file} exists and has different content; choose another path, or pass --overwrite"
            ),
            written => written?,
        }
        schema.notes.push(format!("wrote {file}"));
        Ok(schema)
    }

    fn add_families(&self, schema: &mut Schema, destination: Option<&Destination>) -> Result<()> {
        for layout in &mut schema.tables {
            let original_count = layout.families.len();
            for name in &self.add_families {
                layout
                    .families
                    .entry(name.clone())
                    .or_insert(GcRule::KeepAll);
            }
            if let Some(destination) =
                destination.filter(|_| layout.families.len() > original_count)
            {
                schema.notes.extend(destination.create(layout)?);
            }
        }
        Ok(())
    }
}

fn format_table_map(definitions: &[TableDefinition], schema: &Schema) -> Result<String> {
    let mut ids = BTreeMap::new();
    for (definition, layout) in definitions.iter().zip(&schema.tables) {
        let name = &definition.schema.table;
        if ids.insert(name.to_string(), &layout.table).is_some() {
            bail!(
                "the table {name} maps to two table ids; select one of its snapshots with --snapshot"
            );
        }
    }
    Ok(serde_json::to_string_pretty(&ids)? + "\n")
}

/// Compiles `pattern` to a regex that must match a whole table name.
pub fn parse_table_filter(pattern: &str) -> Result<Regex> {
    Regex::new(pattern)
        .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        .map_err(|error| anyhow!("{error}; expected a regular expression, such as shop:.*"))
}

pub fn parse_family_name(name: &str) -> Result<String> {
    let name = name.trim();
    ensure!(
        bigtable_sink::limits::is_valid_family_name(name),
        "not a valid Bigtable column family name"
    );
    Ok(name.to_owned())
}

fn print_schema(schema: &Schema) -> Result<()> {
    for layout in &schema.tables {
        output::print_line(format!("{} -> {}", layout.source, layout.table))?;
        for (family, rule) in &layout.families {
            output::print_line(format!("  family {family}: {rule}"))?;
        }
        output::print_line(format!("  split keys: {}", layout.splits.len()))?;
    }
    schema
        .notes
        .iter()
        .try_for_each(|note| output::print_line(format!("note: {note}")))
}
