//! The one-time preparation of a sharded job, before its shards start.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{
    Job, JobPlan, Location, Result, Selection, Shard, SourceFingerprint, bail, compute_fingerprint,
};
use hb2bt_storage::WriteOptions;
use serde::{Deserialize, Serialize};

use super::check::{CheckOptions, check};
use super::destination::Destination;
use super::name_mapping::NameMappingOptions;
use super::schema::create_tables;
use super::target::Target;
use crate::format::format_time;
use crate::source::Input;

const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-launch",
    version: 1,
};

/// The job to launch.
#[derive(Clone)]
pub struct LaunchOptions<'a> {
    /// The kind of job, such as `import`.
    pub command: &'a str,
    /// Everything, other than the sources and their selection, that distinguishes this job from
    /// another with the same `command`.
    pub settings: &'a str,
    /// What the shards write.
    pub effect: LaunchEffect<'a>,
    /// The number of shards.
    pub shard_count: usize,
    /// The directory for the launch file and the shards' reports. All machines must share it.
    pub state: &'a Location,
    /// Whether a repeated launch replaces the selection's `as_of` with that of the first launch.
    pub reuse_as_of: bool,
}

/// What a job's shards write, which decides the checks before the launch.
#[derive(Clone, Copy)]
pub enum LaunchEffect<'a> {
    /// The shards write nothing that a missing source file could leave incomplete.
    ReadOnly,
    /// The shards write files, or modify existing tables. The source gets a quick check.
    Write,
    /// The shards import. The source gets a quick check, and the tables are created.
    Import {
        /// The instance of the tables.
        destination: &'a Destination,
        /// Whether the tables may already have rows.
        merge: bool,
    },
}

/// The parameters that all shards of a job share.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The time at which the shards evaluate TTLs.
    pub as_of: i64,
    /// An empty directory for the shards' reports, which no other job uses.
    pub reports: Location,
}

#[derive(Serialize, Deserialize)]
struct LaunchFile {
    as_of: i64,
    #[serde(rename = "shards")]
    shard_count: usize,
}

/// Runs the checks that [`LaunchOptions::effect`] calls for, and stores a launch file. A repeated
/// call returns the same [`Launch`] without any check, so that the shards can resume.
pub fn prepare_launch(
    inputs: &[Input],
    selection: &Selection,
    options: &LaunchOptions<'_>,
    job: &Job,
) -> Result<Launch> {
    let LaunchOptions {
        command,
        effect,
        shard_count,
        state,
        ..
    } = *options;
    Shard::new(0, shard_count)?;
    for input in inputs {
        JobPlan::check_shardable(input)?;
        input.check_not_written(state)?;
        input.fingerprint.resolve(job)?;
    }
    let mut table_ids = Vec::new();
    // Deleting all of an import's tables resets its launch state.
    let mut is_stale = false;
    if let LaunchEffect::Import { destination, .. } = effect {
        let destination = &destination.with_cancellation(job);
        is_stale = true;
        for mapping in destination
            .name_mapping
            .map_inputs(inputs, selection, job)?
            .0
        {
            let table_id = mapping.require_table_id()?;
            let mut target = Target::open(destination, table_id)?;
            // A running import saves its checkpoint before it creates the table.
            if !target.exists {
                target = Target::new_locked(destination, table_id, state, ("prepare", None), job)?
                    .read_schema()?;
            }
            match target.exists {
                true => is_stale = false,
                false => target.locate_checkpoints(state).remove_all()?,
            }
            table_ids.push(target.qualified_id);
        }
    }
    let format_name = |get_source: fn(&SourceFingerprint) -> &str| {
        let selection = selection.fingerprint();
        let sources = inputs.iter().map(|input| get_source(&input.fingerprint));
        let key_parts = [&selection, options.settings].into_iter().chain(sources);
        let key = compute_fingerprint(key_parts.chain(table_ids.iter().map(String::as_str)));
        format!("{command}-{key:.12}")
    };
    let name = format_name(SourceFingerprint::as_str);
    let legacy_name = format_name(|it| it.legacy_value().unwrap_or(it.as_str()));
    let [file, legacy_file] =
        [&name, &legacy_name].map(|name| state.join(&format!("launch-{name}.json")));
    let stored_launch = match FORMAT.load::<LaunchFile>(&file)? {
        None if legacy_file != file => FORMAT.load(&legacy_file)?,
        stored_launch => stored_launch,
    };
    let previous = stored_launch
        .filter(|previous| !is_stale && (options.reuse_as_of || previous.as_of == selection.as_of));
    let as_of = match previous {
        // Only a shard's own checkpoint accounts for the rows that it finds in the table.
        Some(previous)
            if previous.shard_count != shard_count
                && matches!(effect, LaunchEffect::Import { merge: false, .. }) =>
        {
            bail!(
                FailedPrecondition,
                "this job was launched with {0} shards, and only those can resume; pass --shards {0}. \
                 To start over, delete its tables",
                previous.shard_count
            )
        }
        Some(previous) => {
            tracing::info!("This job was launched before, and resumes.");
            previous.as_of
        }
        None => run_checks(inputs, selection, effect, job).map(|()| selection.as_of)?,
    };
    tracing::info!("All shards have --as-of {}.", format_time(as_of));
    let write_options = WriteOptions {
        overwrite: true,
        private: false,
    };
    file.write(
        FORMAT.encode(&LaunchFile { as_of, shard_count }).as_bytes(),
        write_options,
    )?;
    let reports = state.join(&format!("reports/{name}-{as_of}-{shard_count}"));
    // A previous run's report must not stand in for a shard that fails in this run.
    reports.remove_all()?;
    Ok(Launch { as_of, reports })
}

fn run_checks(
    inputs: &[Input],
    selection: &Selection,
    effect: LaunchEffect<'_>,
    job: &Job,
) -> Result<()> {
    let name_mapping = match effect {
        LaunchEffect::ReadOnly => return Ok(()),
        LaunchEffect::Write => NameMappingOptions::default(),
        LaunchEffect::Import { destination, .. } => destination.name_mapping.clone(),
    };
    let options = CheckOptions {
        name_mapping,
        quick: true,
        ..CheckOptions::default()
    };
    let sources = inputs.iter().cloned().map(Ok).collect();
    match &check(sources, selection, &options, job)?.problems[..] {
        [] => {}
        [only] => bail!(FailedPrecondition, "{only}"),
        [first, ..] => bail!(
            FailedPrecondition,
            "{first}. `hb2bt check --quick` lists more problems"
        ),
    }
    if let LaunchEffect::Import { destination, merge } = effect {
        let must_be_empty = !merge && !inputs.iter().any(|input| input.capabilities.is_supplement);
        for note in create_tables(inputs, selection, destination, must_be_empty, job)?.notes {
            tracing::info!("note: {note}");
        }
    }
    Ok(())
}
