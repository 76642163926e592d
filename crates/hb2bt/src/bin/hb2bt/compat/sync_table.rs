//! Translates Google's `sync-table` to the arguments of `hb2bt verify`.

use anyhow::Result;
use clap::{ArgMatches, FromArgMatches};

use super::compat_command::CompatCommand;
use super::dataflow::{TableFlags, parse_non_empty};
use super::java_options::{JavaOptions, set_flag};
use crate::commands::job_command::JobCommand;
use crate::commands::verify::VerifyArgs;
use crate::formats::sync_table_output::STANDARD_OUTPUT;

/// Run `verify` on HashTable output, with the flags of Google's sync-table job
#[derive(clap::Parser)]
#[command(
    name = "sync-table",
    rename_all = "camelCase",
    after_help = "\
Example:
  hb2bt sync-table --project=my-project --bigtableInstanceId=my-instance --bigtableTableId=orders \\
    --hashTableOutputDir=gs://backups/hashtable --outputPrefix=gs://backups/sync-table/output

The exit status is 1 if a range differs. Dataflow's flags are accepted and ignored."
)]
pub struct SyncTable {
    #[command(flatten)]
    table: TableFlags,
    /// The output directory of HBase's HashTable or of `hb2bt hash`
    #[arg(long, value_name = "DIR", value_parser = parse_non_empty)]
    hash_table_output_dir: String,
    /// Write mismatched ranges to PREFIX-00000-of-00001.txt, or to standard output if PREFIX is -
    #[arg(long, value_name = "PREFIX", value_parser = parse_non_empty, default_value = STANDARD_OUTPUT)]
    output_prefix: String,
}

impl CompatCommand for SyncTable {
    type NativeArgs = VerifyArgs;
    const NATIVE_NAME: &str = "verify";
    const IGNORED_FLAGS: &[&[&str]] = &[];

    fn translate(
        self,
        native_flags: &ArgMatches,
        _: &mut JavaOptions,
    ) -> Result<Option<JobCommand>> {
        let mut args = VerifyArgs::default();
        args.update_from_arg_matches(native_flags)?;
        args.source.source = self.hash_table_output_dir;
        args.destination = self.table.format_address();
        self.table.apply_app_profile(&mut args.source.bigtable)?;
        set_flag(
            "--outputPrefix",
            "--sync-table-output",
            &mut args.sync_table_output,
            Some(self.output_prefix),
        )?;
        Ok(Some(JobCommand::Verify(args)))
    }
}
