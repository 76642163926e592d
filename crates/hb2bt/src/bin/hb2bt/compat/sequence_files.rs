//! Translates Google's SequenceFile jobs, `import`, `create-table` and `export`, to native arguments.

use anyhow::{Result, ensure};
use clap::{ArgMatches, FromArgMatches};
use hb2bt::{Codec, Location};

use super::compat_command::CompatCommand;
use super::dataflow::{TableFlags, WRITE_TUNING_FLAGS, parse_non_empty};
use super::java_options::{JavaOptions, set_flag};
use crate::commands::export::{ExportArgs, FileFormat};
use crate::commands::import::ImportArgs;
use crate::commands::job_command::JobCommand;
use crate::commands::schema::{SchemaArgs, parse_family_name};
use crate::flags::RowKey;

/// Run `import` on Export files, with the flags of Google's import job
#[derive(clap::Parser)]
#[command(
    name = "import",
    rename_all = "camelCase",
    after_help = "\
Example:
  hb2bt import --project=my-project --bigtableInstanceId=my-instance --bigtableTableId=orders \\
    --sourcePattern='gs://backups/orders/part-*'

The flags of `hb2bt import` are also accepted. Dataflow's flags are accepted and ignored."
)]
pub struct Import {
    #[command(flatten)]
    table: TableFlags,
    /// The Export files, such as DIR/part-*
    #[arg(long, value_name = "PATTERN", value_parser = parse_non_empty)]
    source_pattern: String,
}

impl CompatCommand for Import {
    type NativeArgs = ImportArgs;
    const NATIVE_NAME: &str = "import";
    const IGNORED_FLAGS: &[&[&str]] = &[WRITE_TUNING_FLAGS];

    fn translate(
        self,
        native_flags: &ArgMatches,
        _: &mut JavaOptions,
    ) -> Result<Option<JobCommand>> {
        let mut args = ImportArgs::default();
        args.update_from_arg_matches(native_flags)?;
        args.source.source = self.source_pattern;
        args.destination = self.table.format_table_address()?;
        self.table.apply_app_profile(&mut args.source.bigtable)?;
        Ok(Some(JobCommand::Import(args)))
    }
}

/// Run `schema` on Export files, with the flags of Google's create-table job
#[derive(clap::Parser)]
#[command(
    name = "create-table",
    rename_all = "camelCase",
    after_help = "\
Example:
  hb2bt create-table --project=my-project --bigtableInstanceId=my-instance --bigtableTableId=orders \\
    --sourcePattern='gs://backups/orders/part-*' --families=d,e

The flags of `hb2bt schema` are also accepted, and its defaults apply: families keep every version."
)]
pub struct CreateTable {
    #[command(flatten)]
    table: TableFlags,
    /// The Export files, such as DIR/part-*
    #[arg(long, value_name = "PATTERN", value_parser = parse_non_empty)]
    source_pattern: String,
    /// Column families to create in addition to those in the files
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_family_name)]
    families: Vec<String>,
}

impl CompatCommand for CreateTable {
    type NativeArgs = SchemaArgs;
    const NATIVE_NAME: &str = "schema";
    const IGNORED_FLAGS: &[&[&str]] = &[&["splitConcurrency"]];

    fn translate(
        self,
        native_flags: &ArgMatches,
        _: &mut JavaOptions,
    ) -> Result<Option<JobCommand>> {
        let mut args = SchemaArgs::default();
        args.update_from_arg_matches(native_flags)?;
        args.source.source = self.source_pattern;
        args.destination = Some(self.table.format_table_address()?);
        self.table.apply_app_profile(&mut args.source.bigtable)?;
        if !self.families.is_empty() {
            set_flag(
                "--families",
                "--add-families",
                &mut args.add_families,
                self.families,
            )?;
        }
        Ok(Some(JobCommand::Schema(args)))
    }
}

/// Run `export` to Export files, with the flags of Google's export job
#[derive(clap::Parser)]
#[command(
    name = "export",
    rename_all = "camelCase",
    after_help = "\
Example:
  hb2bt export --project=my-project --bigtableInstanceId=my-instance --bigtableTableId=orders \\
    --destinationPath=gs://backups/orders

The flags of `hb2bt export` are also accepted. Dataflow's flags are accepted and ignored."
)]
pub struct Export {
    #[command(flatten)]
    table: TableFlags,
    /// The output directory
    #[arg(long, value_name = "DIR", value_parser = parse_non_empty)]
    destination_path: String,
    /// Name the output files PREFIX-00000-of-0000N
    #[arg(long, value_name = "PREFIX", default_value = "part")]
    filename_prefix: String,
    /// The start row key (inclusive), as literal text without escapes
    #[arg(long, value_name = "ROW")]
    bigtable_start_row: Option<String>,
    /// The stop row key (exclusive), as literal text without escapes
    #[arg(long, value_name = "ROW")]
    bigtable_stop_row: Option<String>,
    /// The maximum number of versions per column [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    bigtable_max_versions: Option<u32>,
    #[arg(long, hide = true)]
    bigtable_filter: Option<String>,
}

impl CompatCommand for Export {
    type NativeArgs = ExportArgs;
    const NATIVE_NAME: &str = "export";
    const IGNORED_FLAGS: &[&[&str]] = &[&[
        "bigtableMaxAttempts",
        "bigtableReadRpcAttemptTimeoutMs",
        "bigtableReadRpcTimeoutMs",
        "retryIdleTimeout",
    ]];

    fn translate(
        self,
        native_flags: &ArgMatches,
        _: &mut JavaOptions,
    ) -> Result<Option<JobCommand>> {
        ensure!(
            self.bigtable_filter
                .is_none_or(|text| text.trim().is_empty()),
            "--bigtableFilter is not supported: hb2bt has no filter language; \
             select cells with --start-row, --stop-row, --families, --start-time, --end-time and --versions"
        );
        let mut args = ExportArgs::new(Location::parse(&self.destination_path)?);
        args.update_from_arg_matches(native_flags)?;
        ensure!(
            args.files.format == FileFormat::Sequencefile,
            "--destinationPath writes sequence files; remove --format"
        );
        args.source.source = self.table.format_table_address()?;
        self.table.apply_app_profile(&mut args.source.bigtable)?;
        let selection = &mut args.selection;
        for (origin, flag, field, row) in [
            (
                "--bigtableStartRow",
                "--start-row",
                &mut selection.start_row,
                self.bigtable_start_row,
            ),
            (
                "--bigtableStopRow",
                "--stop-row",
                &mut selection.stop_row,
                self.bigtable_stop_row,
            ),
        ] {
            if let Some(row) = row.filter(|row| !row.is_empty()) {
                set_flag(origin, flag, field, Some(RowKey(row.into_bytes())))?;
            }
        }
        if self.bigtable_max_versions.is_some() {
            set_flag(
                "--bigtableMaxVersions",
                "--versions",
                &mut selection.versions,
                self.bigtable_max_versions,
            )?;
        }
        set_flag(
            "--filenamePrefix",
            "--prefix",
            &mut args.files.prefix,
            Some(self.filename_prefix),
        )?;
        args.files.compression.get_or_insert(Codec::Zlib);
        Ok(Some(JobCommand::Export(args)))
    }
}
