//! Applies the `-D` properties of HBase's Export, Import and ImportTsv, of Hadoop and of Google's
//! Bigtable client to native typed arguments.

use anyhow::{Result, anyhow, bail, ensure};
use hb2bt::Codec;

use self::Action::{Ignore, Reject, RejectIfTrue, Set, SetUnlessEmpty};
use super::dataflow::parse_bool;
use super::java_options::{JavaOptions, set_flag};
use crate::commands::export::parse_max_file_size;
use crate::commands::job_command::JobCommand;
use crate::flags::{
    parse_family_projection, parse_rename, parse_row_key, parse_separator, parse_timestamp,
};

/// How a property is handled.
#[derive(Clone, Copy)]
enum Action {
    /// Parses the value into a native flag.
    Set(NativeFlag),
    /// Like `Set`, but an empty value leaves the flag unset.
    SetUnlessEmpty(NativeFlag),
    /// Accepts `false`, and fails on `true` with this reason.
    RejectIfTrue(&'static str),
    /// Fails with this reason.
    Reject(&'static str),
    Ignore,
}

/// The native flags that a property can set.
#[derive(Clone, Copy)]
enum NativeFlag {
    AppProfile,
    Columns,
    Compression,
    DryRun,
    Encoding,
    Families,
    FlowControl,
    MaxFileSize,
    RenameFamilies,
    Separator,
    SkipEmptyColumns,
    StartRow,
    StopRow,
    Timestamp,
}

const LIVE_CLUSTER_REASON: &str = "hb2bt reads files, not a live cluster. Take snapshots, and pass the directory that contains \
     .hbase-snapshot: hb2bt schema DIR bigtable://PROJECT/INSTANCE --snapshot NAME";
const JAVA_CLASS_REASON: &str = "hb2bt cannot run Java classes; select cells with --start-row, --stop-row, --families, --start-time and --versions";
const BULK_OUTPUT_REASON: &str = "HFiles are written by `hb2bt export SOURCE DIR --format hfile`";
const CREDENTIALS_REASON: &str =
    "hb2bt uses Application Default Credentials; set GOOGLE_APPLICATION_CREDENTIALS";
const ENDPOINT_REASON: &str = "set the server address with --endpoint";

/// The action for each property. A name that ends in a dot is a prefix. The first match applies.
const ACTIONS: &[(&str, Action)] = &[
    (
        "hbase.mapreduce.scan.row.start",
        SetUnlessEmpty(NativeFlag::StartRow),
    ),
    (
        "hbase.mapreduce.scan.row.stop",
        SetUnlessEmpty(NativeFlag::StopRow),
    ),
    (
        "hbase.mapreduce.scan.column.family",
        SetUnlessEmpty(NativeFlag::Families),
    ),
    (
        "hbase.mapreduce.include.deleted.rows",
        RejectIfTrue("hb2bt applies delete markers and does not export them"),
    ),
    (
        "hbase.export.visibility.labels",
        Reject("hb2bt does not select cells by visibility label"),
    ),
    (
        "HBASE_IMPORTER_RENAME_CFS",
        SetUnlessEmpty(NativeFlag::RenameFamilies),
    ),
    ("import.filter.", Reject(JAVA_CLASS_REASON)),
    ("import.bulk.output", Reject(BULK_OUTPUT_REASON)),
    ("importtsv.columns", Set(NativeFlag::Columns)),
    ("importtsv.separator", Set(NativeFlag::Separator)),
    ("importtsv.timestamp", Set(NativeFlag::Timestamp)),
    (
        "importtsv.skip.empty.columns",
        Set(NativeFlag::SkipEmptyColumns),
    ),
    ("importtsv.dry.run", Set(NativeFlag::DryRun)),
    (
        "importtsv.skip.bad.lines",
        RejectIfTrue("hb2bt does not skip malformed lines; it fails and reports the line number"),
    ),
    ("importtsv.mapper.class", Reject(JAVA_CLASS_REASON)),
    ("importtsv.bulk.output", Reject(BULK_OUTPUT_REASON)),
    (
        "hbase.mapreduce.hfileoutputformat.compression",
        Set(NativeFlag::Compression),
    ),
    (
        "hbase.mapreduce.hfileoutputformat.datablock.encoding",
        Set(NativeFlag::Encoding),
    ),
    ("hbase.hregion.max.filesize", Set(NativeFlag::MaxFileSize)),
    ("hbase.zookeeper.", Reject(LIVE_CLUSTER_REASON)),
    (
        "google.bigtable.app_profile.id",
        Set(NativeFlag::AppProfile),
    ),
    (
        "google.bigtable.enable.bulk.mutation.flow.control",
        Set(NativeFlag::FlowControl),
    ),
    ("google.bigtable.auth.", Reject(CREDENTIALS_REASON)),
    ("google.cloud.auth.", Reject(CREDENTIALS_REASON)),
    ("fs.gs.auth.", Reject(CREDENTIALS_REASON)),
    ("google.bigtable.endpoint.", Reject(ENDPOINT_REASON)),
    (
        "google.bigtable.admin.endpoint.",
        Reject("set the admin server's address with --admin-endpoint"),
    ),
    ("google.bigtable.emulator.", Reject(ENDPOINT_REASON)),
];

/// Names and prefixes of the properties that tune components which hb2bt does not use.
const IGNORED_PROPERTIES: &[&str] = &[
    "fs.AbstractFileSystem.gs.impl",
    "fs.gs.block.size",
    "fs.gs.http.",
    "fs.gs.impl",
    "fs.gs.inputstream.",
    "fs.gs.outputstream.",
    "fs.gs.project.id",
    "google.bigtable.buffered.mutator.",
    "google.bigtable.bulk.",
    "google.bigtable.custom.user.agent",
    "google.bigtable.grpc.",
    "google.bigtable.long.rpc.",
    "google.bigtable.mutate.rpc.",
    "google.bigtable.read.rpc.",
    "google.bigtable.rpc.",
    "google.bigtable.use.bulk.api",
    "hbase.client.retries.number",
    "hbase.client.scanner.",
    "hbase.export.scanner.",
    "hbase.import.version",
    "hbase.rpc.timeout",
    "hfile.block.cache.size",
    "import.bulk.hasLargeResult",
    "import.wal.durability",
    "importtsv.log.bad.lines",
    "io.compression.codecs",
    "mapred.child.",
    "mapred.job.",
    "mapred.map.",
    "mapred.reduce.",
    "mapred.task.",
    "mapreduce.input.fileinputformat.split.",
    "mapreduce.job.",
    "mapreduce.map.",
    "mapreduce.reduce.",
    "mapreduce.task.",
    "net.bytebuddy.",
    "yarn.",
];

/// Each array holds Hadoop's current property name and the deprecated alias that Google's
/// instructions use.
const COMPRESS: [&str; 2] = [
    "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compress",
];
const COMPRESSION_CODEC: [&str; 2] = [
    "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.compression.codec",
];
const COMPRESSION_TYPE: [&str; 2] = [
    "mapreduce.output.fileoutputformat.compress.type",
    "mapred.output.compression.type",
];

/// Applies all remaining properties to `job`, which is `None` if the subcommand reads no source.
///
/// Errors omit the values of unknown and rejected properties, because those can be credentials.
pub fn apply_properties(
    mut job: Option<&mut JobCommand>,
    java_options: &mut JavaOptions,
) -> Result<()> {
    apply_compression(job.as_deref_mut(), java_options)?;
    check_supported(java_options)?;
    for (name, value) in std::mem::take(&mut java_options.properties.0) {
        match find_action(&name)? {
            SetUnlessEmpty(_) if value.is_empty() => {}
            Set(flag) | SetUnlessEmpty(flag) => {
                set_native_flag(job.as_deref_mut(), flag, &value)
                    .map_err(|error| anyhow!("{name}: {error}"))?;
            }
            Ignore => java_options.ignore(name),
            Reject(_) | RejectIfTrue(_) => {}
        }
    }
    Ok(())
}

/// Fails if a remaining property is unknown or requests behavior that hb2bt does not support.
pub fn check_supported(java_options: &JavaOptions) -> Result<()> {
    for (name, value) in &java_options.properties.0 {
        match find_action(name)? {
            Reject(reason) => bail!("{name} is not supported: {reason}"),
            RejectIfTrue(reason) => {
                let is_true = parse_bool(value).map_err(|error| anyhow!("{name}: {error}"))?;
                ensure!(!is_true, "{name}=true is not supported: {reason}");
            }
            Set(_) | SetUnlessEmpty(_) | Ignore => {}
        }
    }
    Ok(())
}

fn find_action(name: &str) -> Result<Action> {
    let is_match =
        |pattern: &str| name == pattern || pattern.ends_with('.') && name.starts_with(pattern);
    match ACTIONS.iter().find(|(pattern, _)| is_match(pattern)) {
        Some(&(_, action)) => Ok(action),
        None if IGNORED_PROPERTIES.iter().any(|pattern| is_match(pattern)) => Ok(Ignore),
        None => bail!("unknown property {name} for this command; check its spelling, or remove it"),
    }
}

/// Parses `value` into the field of `job` that holds `flag`.
fn set_native_flag(job: Option<&mut JobCommand>, flag: NativeFlag, value: &str) -> Result<()> {
    const ORIGIN: &str = "the property";
    let job =
        job.ok_or_else(|| anyhow!("the property applies only to commands that read a source"))?;
    let (source, selection) = job.input_flags_mut();
    match flag {
        NativeFlag::StartRow => set_flag(
            ORIGIN,
            "--start-row",
            &mut selection.start_row,
            Some(parse_row_key(value)?),
        ),
        NativeFlag::StopRow => set_flag(
            ORIGIN,
            "--stop-row",
            &mut selection.stop_row,
            Some(parse_row_key(value)?),
        ),
        NativeFlag::Families => {
            let families = value.split(',').map(parse_family_projection);
            set_flag(
                ORIGIN,
                "--families",
                &mut selection.families,
                families.collect::<Result<_>>()?,
            )
        }
        NativeFlag::AppProfile => set_flag(
            ORIGIN,
            "--app-profile",
            &mut source.bigtable.app_profile,
            Some(value.to_owned()),
        ),
        NativeFlag::Columns => set_flag(
            ORIGIN,
            "--columns",
            &mut source.text.columns,
            Some(value.to_owned()),
        ),
        NativeFlag::Separator => set_flag(
            ORIGIN,
            "--separator",
            &mut source.text.separator,
            Some(parse_separator(value)?),
        ),
        NativeFlag::Timestamp => set_flag(
            ORIGIN,
            "--timestamp",
            &mut source.text.timestamp,
            Some(parse_timestamp(value)?),
        ),
        NativeFlag::SkipEmptyColumns => {
            source.text.skip_empty_columns |= parse_bool(value)?;
            Ok(())
        }
        NativeFlag::RenameFamilies => {
            let mapping = require_flag(job.name_mapping_mut(), "--rename-families")?;
            let renames = value.split(',').map(|text| parse_rename(text, ':'));
            set_flag(
                ORIGIN,
                "--rename-families",
                &mut mapping.rename_families,
                renames.collect::<Result<_>>()?,
            )
        }
        NativeFlag::FlowControl => {
            if !parse_bool(value)? {
                require_flag(job.rate_limit_mut(), "--no-flow-control")?.no_flow_control = true;
            }
            Ok(())
        }
        NativeFlag::DryRun if parse_bool(value)? => enable_dry_run(job),
        NativeFlag::DryRun => Ok(()),
        NativeFlag::Compression => {
            let files = require_flag(job.export_files_mut(), "--compression")?;
            set_flag(
                ORIGIN,
                "--compression",
                &mut files.compression,
                Some(value.parse()?),
            )
        }
        NativeFlag::Encoding => {
            let files = require_flag(job.export_files_mut(), "--encoding")?;
            set_flag(
                ORIGIN,
                "--encoding",
                &mut files.encoding,
                Some(value.parse()?),
            )
        }
        NativeFlag::MaxFileSize => {
            let files = require_flag(job.export_files_mut(), "--max-file-size")?;
            set_flag(
                ORIGIN,
                "--max-file-size",
                &mut files.max_file_size,
                Some(parse_max_file_size(value)?),
            )
        }
    }
}

/// Unwraps `field`, which is `None` if the subcommand does not have `flag`.
fn require_flag<T>(field: Option<T>, flag: &str) -> Result<T> {
    field.ok_or_else(|| anyhow!("the property sets {flag}, which this command does not have"))
}

fn enable_dry_run(job: &mut JobCommand) -> Result<()> {
    let dry_run = match job {
        JobCommand::Import(args) if args.verify => bail!("a dry run cannot be used with --verify"),
        JobCommand::Verify(args) if !args.repair => bail!("a dry run of verify requires --repair"),
        JobCommand::Import(args) => Some(&mut args.dry_run),
        JobCommand::Verify(args) => Some(&mut args.dry_run),
        JobCommand::Schema(args) => Some(&mut args.dry_run),
        _ => None,
    };
    *require_flag(dry_run, "--dry-run")? = true;
    Ok(())
}

/// Applies Hadoop's three output compression properties, which depend on each other.
fn apply_compression(job: Option<&mut JobCommand>, java_options: &mut JavaOptions) -> Result<()> {
    let mut take_aliases = |names: [&'static str; 2]| match names
        .map(|name| java_options.take_property(name).map(|value| (name, value)))
    {
        [Some((name, value)), Some((alias, alias_value))] if value != alias_value => {
            bail!("{name} and {alias} have different values; remove one of them")
        }
        [current, deprecated] => Ok(current.or(deprecated)),
    };
    let enabled = take_aliases(COMPRESS)?;
    let codec_class = take_aliases(COMPRESSION_CODEC)?;
    let compression_type = take_aliases(COMPRESSION_TYPE)?;
    let origin = match enabled {
        Some((name, value))
            if parse_bool(&value).map_err(|error| anyhow!("{name}: {error}"))? =>
        {
            name
        }
        _ => {
            for (name, _) in codec_class.into_iter().chain(compression_type) {
                java_options.ignore(format!("{name} (without {}=true)", COMPRESS[0]));
            }
            return Ok(());
        }
    };
    let files = require_flag(job.and_then(JobCommand::export_files_mut), "--compression")
        .map_err(|error| anyhow!("{origin}: {error}"))?;
    if let Some((name, value)) = compression_type {
        match &*value.trim().to_ascii_uppercase() {
            "NONE" => {
                return set_flag(
                    name,
                    "--compression",
                    &mut files.compression,
                    Some(Codec::None),
                );
            }
            "RECORD" => files.compress_records = true,
            "BLOCK" => {}
            _ => bail!("{name} is {value:?}; expected NONE, RECORD or BLOCK"),
        }
    }
    let codec = match codec_class {
        // A class name such as org.apache.hadoop.io.compress.GzipCodec contains the codec's name.
        Some((name, class)) => {
            let simple_name = class.trim().rsplit('.').next().unwrap_or_default();
            let codec = simple_name.trim_end_matches("Codec").parse();
            codec.map_err(|error| anyhow!("{name}: {error}"))?
        }
        None => Codec::Zlib,
    };
    set_flag(origin, "--compression", &mut files.compression, Some(codec))
}
