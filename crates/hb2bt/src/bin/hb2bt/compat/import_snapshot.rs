//! Translates Google's `importsnapshot` to the arguments of `hb2bt import`.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use bigtable_sink::limits::{MAX_ROW_BYTES, MAX_ROW_KEY_BYTES, MAX_VALUE_BYTES};
use clap::{ArgMatches, FromArgMatches};
use hb2bt::{Location, Shard};
use regex_lite::Regex;
use snapshot_manifest::{Snapshot, list_snapshots};

use super::compat_command::CompatCommand;
use super::dataflow::{TableFlags, WRITE_TUNING_FLAGS, parse_bool, parse_non_empty};
use super::import_config::ImportConfig;
use super::java_options::{JavaOptions, set_flag};
use crate::commands::import::ImportArgs;
use crate::commands::job_command::JobCommand;
use crate::formats::json_file::StringMap;

/// Run `import` on snapshots, with the flags of Google's importsnapshot job
#[derive(clap::Parser)]
#[command(
    name = "importsnapshot",
    rename_all = "camelCase",
    group = clap::ArgGroup::new("snapshot_selection").required(true),
    after_help = "\
Example:
  hb2bt importsnapshot --project=my-project --bigtableInstanceId=my-instance --bigtableTableId=orders \\
    --hbaseSnapshotSourceDir=gs://backups/hbase --snapshotName=orders-final

The flags of `hb2bt import` are also accepted, and its defaults apply: every version is loaded.
Dataflow's flags are accepted and ignored."
)]
pub struct ImportSnapshot {
    #[command(flatten)]
    table: TableFlags,
    /// The directory that contains .hbase-snapshot
    #[arg(long, value_name = "DIR", value_parser = parse_non_empty, required_unless_present = "import_config_file_path")]
    hbase_snapshot_source_dir: Option<String>,
    /// The snapshot to import into --bigtableTableId
    #[arg(long, value_name = "NAME", value_parser = parse_non_empty, group = "snapshot_selection")]
    snapshot_name: Option<String>,
    /// Snapshots and their tables (s1:t1,s2:t2), or snapshots to import into tables of the same
    /// name (s1,s2 or prefix* or a regex)
    #[arg(long, value_name = "LIST", group = "snapshot_selection")]
    snapshots: Option<String>,
    /// A JSON file with the keys `sourcepath` and `snapshots`
    #[arg(long, value_name = "FILE", group = "snapshot_selection")]
    import_config_file_path: Option<Location>,
    /// The number of shards. Shards are balanced by size, so their boundaries differ from Google's
    #[arg(long, value_name = "N", requires = "shard_index")]
    num_shards: Option<usize>,
    /// The zero-based index of the shard to run
    #[arg(long, value_name = "I", requires = "num_shards")]
    shard_index: Option<usize>,
    /// Exit without importing. hb2bt reads snapshots without restoring them
    #[arg(long, value_name = "BOOL", value_parser = parse_bool, num_args = 0..=1, default_missing_value = "true")]
    perform_only_restore_step: Option<bool>,
    #[command(flatten)]
    filters: SizeFilterFlags,
}

#[derive(clap::Args)]
#[command(rename_all = "camelCase")]
struct SizeFilterFlags {
    #[arg(long, hide = true, value_parser = parse_bool, num_args = 0..=1, default_missing_value = "true")]
    filter_wide_rows: Option<bool>,
    #[arg(long, hide = true, value_parser = parse_bool, num_args = 0..=1, default_missing_value = "true")]
    filter_large_cells: Option<bool>,
    #[arg(long, hide = true, value_parser = parse_bool, num_args = 0..=1, default_missing_value = "true")]
    filter_large_rows: Option<bool>,
    #[arg(long, hide = true, value_parser = parse_bool, num_args = 0..=1, default_missing_value = "true")]
    filter_large_row_keys: Option<bool>,
    #[arg(long, hide = true)]
    filter_large_cells_threshold_bytes: Option<u64>,
    #[arg(long, hide = true)]
    filter_large_rows_threshold_bytes: Option<u64>,
    #[arg(long, hide = true)]
    filter_large_row_keys_threshold_bytes: Option<u64>,
}

impl CompatCommand for ImportSnapshot {
    type NativeArgs = ImportArgs;
    const NATIVE_NAME: &str = "import";
    const IGNORED_FLAGS: &[&[&str]] = &[
        WRITE_TUNING_FLAGS,
        &[
            "deleteRestoredSnapshots",
            "enableSnappy",
            "maxMutationsPerRequestThreshold",
            "restorePath",
            "skipRestoreStep",
            "useDynamicSplitting",
        ],
    ];

    fn translate(
        mut self,
        native_flags: &ArgMatches,
        java_options: &mut JavaOptions,
    ) -> Result<Option<JobCommand>> {
        let mut args = ImportArgs::default();
        args.update_from_arg_matches(native_flags)?;
        self.filters
            .validate(args.compatibility.skip_oversized, java_options)?;
        self.select_snapshots(&mut args, java_options)?;
        args.destination = self.table.format_address();
        self.table.apply_app_profile(&mut args.source.bigtable)?;
        if self.perform_only_restore_step == Some(true) {
            return Ok(None);
        }
        if let Some((index, count)) = self.shard_index.zip(self.num_shards) {
            let shard = Shard::new(index, count)
                .map_err(|error| anyhow!("--shardIndex and --numShards: {error}"))?;
            set_flag(
                "--shardIndex",
                "--shard",
                &mut args.resources.shard,
                Some(shard),
            )?;
            tracing::info!(
                "Shard boundaries differ from Google's, so run all {count} shards with hb2bt."
            );
            if args.selection.as_of.is_none() {
                args.selection.as_of = Some(derive_as_of_millis(&args)?);
            }
        }
        Ok(Some(JobCommand::Import(args)))
    }
}

impl ImportSnapshot {
    /// Sets the source, the snapshot names and the table mapping in `args`.
    fn select_snapshots(
        &mut self,
        args: &mut ImportArgs,
        java_options: &mut JavaOptions,
    ) -> Result<()> {
        args.source.source = self.hbase_snapshot_source_dir.take().unwrap_or_default();
        if let Some(name) = self.snapshot_name.take() {
            return set_flag(
                "--snapshotName",
                "--snapshot",
                &mut args.source.snapshots,
                vec![name],
            );
        }
        let (origin, tables) = if let Some(file) = &self.import_config_file_path {
            let config = ImportConfig::read(file, &args.source.source)?;
            config.apply_settings(&self.table, java_options)?;
            args.source.source = config.sourcepath;
            ("--importConfigFilePath", config.snapshots.0)
        } else {
            let list = self.snapshots.take().unwrap_or_default();
            let tables = match list.contains(['*', '+', '?']) {
                true => match_snapshots(list.trim(), &Location::parse(&args.source.source)?)?,
                false => parse_snapshot_list(&list)?,
            };
            ("--snapshots", tables)
        };
        ensure!(!tables.is_empty(), "{origin} selects no snapshot");
        // Google's script passes --bigtableTableId together with --snapshots, and its job ignores it.
        if let Some(table_id) = self.table.bigtable_table_id.take() {
            if let Some((name, _)) = tables
                .iter()
                .find(|&(name, table)| table.is_empty() && *name != table_id)
            {
                bail!(
                    "{origin} imports snapshot {name:?} into a table of the same name, not into --bigtableTableId; specify {name}:{table_id}, or remove --bigtableTableId"
                );
            }
            java_options.ignore("--bigtableTableId");
        }
        // A snapshot without a table id is imported under its own name, unless --table-map is set.
        let has_table_map = args.name_mapping.table_map.is_some();
        let renames = tables
            .iter()
            .filter_map(|(name, table)| match table.is_empty() {
                true => (!has_table_map).then(|| (name.clone(), name.clone())),
                false => Some((name.clone(), table.clone())),
            });
        set_flag(
            origin,
            "--rename-tables",
            &mut args.name_mapping.rename_tables,
            renames.collect(),
        )?;
        set_flag(
            origin,
            "--snapshot",
            &mut args.source.snapshots,
            tables.into_keys().collect(),
        )
    }
}

/// Parses `s1:t1,s2` into a map from snapshot name to table id. An omitted table id is empty.
fn parse_snapshot_list(list: &str) -> Result<BTreeMap<String, String>> {
    let mut tables = StringMap::default();
    for entry in list.split(',').filter(|entry| !entry.trim().is_empty()) {
        let (name, table) = match entry.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [name] => (name, ""),
            [name, table] if !name.is_empty() && !table.is_empty() => (name, table),
            _ => bail!(
                "--snapshots has the invalid entry {entry:?}; expected SNAPSHOT or SNAPSHOT:TABLE"
            ),
        };
        tables
            .insert(name, table)
            .map_err(|error| anyhow!("--snapshots: {error}"))?;
    }
    Ok(tables.0)
}

/// Lists the snapshots in `root` that match `pattern`, each with an empty table id. As in Google's
/// job, `prefix*` is a wildcard and any other pattern is an unanchored regex.
fn match_snapshots(pattern: &str, root: &Location) -> Result<BTreeMap<String, String>> {
    let regex = match pattern.strip_suffix('*') {
        Some(prefix) if !prefix.contains(['*', '+', '?']) => {
            format!("^{}", regex_lite::escape(prefix))
        }
        _ => pattern.to_owned(),
    };
    let hint = "expected a list without wildcards, one prefix*, or one regex such as .*-final$";
    let regex =
        Regex::new(&regex).map_err(|error| anyhow!("--snapshots={pattern}: {error}; {hint}"))?;
    let all_names = list_snapshots(root)?;
    let names = all_names.iter().filter(|name| regex.is_match(name));
    let tables: BTreeMap<_, _> = names.map(|name| (name.clone(), String::new())).collect();
    ensure!(
        !tables.is_empty(),
        "--snapshots={pattern} matches none of {all_names:?} in {root}; {hint}"
    );
    Ok(tables)
}

/// Derives an `--as-of` timestamp that is equal in all shards: the latest snapshot creation time.
/// Fails if cells can expire, because the timestamp then determines which cells are loaded.
fn derive_as_of_millis(args: &ImportArgs) -> Result<i64> {
    let root = Location::parse(&args.source.source)?;
    let mut latest_millis = 0;
    for name in &args.source.snapshots {
        let snapshot = Snapshot::open(&root, name)?;
        let families = &snapshot.schema.families;
        ensure!(
            !args.compatibility.drop_cell_ttl
                && families.iter().all(|family| family.ttl_seconds.is_none()),
            "cells of snapshot {name:?} can expire, and all shards must evaluate TTLs at the same time; pass the same --as-of TIME to each shard"
        );
        latest_millis = latest_millis.max(snapshot.created_at_millis.unwrap_or_default());
    }
    Ok(latest_millis)
}

impl SizeFilterFlags {
    /// Fails if a filter would drop cells that Bigtable can store. At their default thresholds,
    /// Google's filters drop only the cells that hb2bt rejects.
    fn validate(&self, skip_oversized: bool, java_options: &mut JavaOptions) -> Result<()> {
        ensure!(
            self.filter_wide_rows != Some(true),
            "--filterWideRows would drop rows that Bigtable can store, and hb2bt loads them whole; remove the flag"
        );
        let mut is_any_enabled = false;
        for (flag, value, default_value, threshold, limit) in [
            (
                "--filterLargeCells",
                self.filter_large_cells,
                true,
                self.filter_large_cells_threshold_bytes,
                MAX_VALUE_BYTES as u64,
            ),
            (
                "--filterLargeRows",
                self.filter_large_rows,
                false,
                self.filter_large_rows_threshold_bytes,
                MAX_ROW_BYTES,
            ),
            (
                "--filterLargeRowKeys",
                self.filter_large_row_keys,
                false,
                self.filter_large_row_keys_threshold_bytes,
                MAX_ROW_KEY_BYTES as u64,
            ),
        ] {
            let is_enabled = value.unwrap_or(default_value);
            match threshold {
                Some(bytes) if is_enabled && bytes < limit => bail!(
                    "{flag}ThresholdBytes={bytes} would drop cells that Bigtable can store, which hb2bt never does; \
                     remove the flag to use Bigtable's limit of {limit} bytes"
                ),
                Some(_) => java_options.ignore(format!("{flag}ThresholdBytes")),
                None => {}
            }
            is_any_enabled |= value == Some(true);
        }
        if is_any_enabled && !skip_oversized {
            tracing::info!(
                "Cells that the --filterLarge flags would drop are rejected, which gives exit status 1; pass --skip-oversized to drop them."
            );
        }
        Ok(())
    }
}
