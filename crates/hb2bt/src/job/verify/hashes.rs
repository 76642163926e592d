//! The job that compares a table with the output of HBase's HashTable.
//!
//! Its input is digests, not cells, so it has no plan. It shares the preparation, the checkpoints
//! and the dispatch of the other jobs.

use hb2bt_core::{
    Checkpoint, CheckpointWriter, FamilyProjection, Job, JobPlan, Location, Result, ResumeOutcome,
    RowRange, Selection, TaskResult, bail, compute_fingerprint, map_parallel,
};
use hbase_formats::hash_table::{Digest, Manifest};
use parking_lot::Mutex;

use super::findings::{describe_resume, describe_scope};
use super::hash_table_output::HashTableOutput;
use super::options::VerifyOptions;
use crate::job::destination::Destination;
use crate::job::name_mapping::{MappingNotes, sanitize_family_name};
use crate::job::prepare::{Preparation, build_transforms};
use crate::job::report::Report;
use crate::job::target::Target;
use crate::sink::hash_comparison::{
    HashComparator, HashedFamily, Mismatch, RANGES_MATCHED, RANGES_NOT_MATCHED,
};

/// One read from Bigtable covers a group of ranges with about this many bytes.
const GROUP_BYTES: u64 = 16 << 20;
const MAX_GROUP_RANGE_COUNT: u64 = 1024;
/// The size of a range's record in a hash file, without its key.
const RECORD_BYTES: u64 = 32;

/// Repeats HashTable's scan on the table. `on_mismatch` receives the table id and the ranges whose
/// digests differ, in any order. The report counts `ranges_matched` and `ranges_not_matched`.
///
/// `renamed` lists the families that the import renamed. The job resumes as
/// [`verify`](crate::verify) does.
pub fn verify_hashes(
    hashes: &HashTableOutput,
    renamed: &[FamilyProjection],
    destination: &Destination,
    options: &VerifyOptions,
    on_mismatch: impl Fn(&str, &[Mismatch]) -> Result<()> + Sync,
    job: &Job,
) -> Result<Report> {
    let (manifest, label) = (&hashes.manifest, hashes.location.to_string());
    validate_options(hashes, options)?;
    let ignore_timestamps = manifest
        .ignore_timestamps
        .unwrap_or(options.ignore_timestamps);
    let destination = &destination.with_cancellation(job);
    let (name_mapping, hbase_table) = (&destination.name_mapping, manifest.table.parse().ok());
    let Some(table_id) =
        name_mapping.map_table_id((&label, hbase_table.as_ref()), &mut MappingNotes::default())?
    else {
        bail!(
            InvalidArgument,
            "{label} does not record its table; end the destination with /TABLE"
        );
    };
    let preparation = Preparation {
        command: "verify",
        destination,
        transforms: build_transforms(options.compatibility, None),
        checkpoint_options: &options.checkpoint,
        saves_checkpoints: true,
        job,
    };
    let hashes_fingerprint = hashes.compute_fingerprint(job)?;
    let target = preparation
        .lock_target(&table_id, &hashes_fingerprint)?
        .read_schema()?;
    target.require_exists(&manifest.table)?;
    let mapped = name_mapping
        .families
        .iter()
        .map(|(name, renamed)| FamilyProjection {
            name: name.clone(),
            renamed: renamed.clone(),
        });
    let renamed = &Vec::from_iter(mapped.chain(renamed.iter().cloned()));
    let selection = to_selection(manifest, renamed);
    let comparator = HashComparator {
        families: list_hashed_families(&target, &selection, renamed)?,
        table: &target.table,
        selection: &selection,
        ignore_timestamps,
    };

    // Stored checkpoints fix this spelling of the renames.
    let renames = renamed.iter().map(|it| {
        format!(
            "FamilyChoice {{ name: {:?}, renamed: {:?} }}",
            it.name, it.renamed
        )
    });
    let key = compute_fingerprint([
        &hashes_fingerprint,
        &selection.fingerprint(),
        &format!(
            "{} {}",
            preparation.transforms.fingerprint(),
            options.fingerprint()
        ),
        &format!("{table_id} [{}]", Vec::from_iter(renames).join(", ")),
    ]);
    let mut checkpoint = preparation.create_checkpoint(&target, [&key, &key], 0);
    let total_bytes: u64 = hashes.files.iter().map(|file| file.size).sum();
    let settings = format!("{hashes_fingerprint} {table_id}");
    let mut report = Report::new("verify", &JobPlan { tables: Vec::new() }, &settings, job);
    report.notes.extend(target.replication_note.clone());
    if preparation.resume_checkpoint(&mut checkpoint, &target)? == ResumeOutcome::Resumed {
        report.notes.push(describe_resume(&checkpoint, &target));
    }

    checkpoint.record_start(job.clock.now_millis());
    let resumed_state = checkpoint.state().clone();
    let _phase = job.progress.begin_phase("verifying", total_bytes, 0);
    let compared = compare_groups(hashes, &comparator, &mut checkpoint, &on_mismatch, job);
    compared.and(checkpoint.save())?;
    checkpoint.remove()?;

    report.add_comparison_span(&resumed_state, job);
    let counts = checkpoint.counts();
    let [matched, mismatched] =
        [RANGES_MATCHED, RANGES_NOT_MATCHED].map(|name| counts.counts.get(name));
    if mismatched > 0 {
        report.problems.push(format!(
            "table {table_id:?} differs from the hashes in {mismatched} of {} ranges; verify it against a snapshot to see the cells",
            matched + mismatched
        ));
    }
    report.notes.extend(describe_scope(
        &selection,
        &VerifyOptions {
            ignore_timestamps,
            ..options.clone()
        },
    ));
    if matched < mismatched && !ignore_timestamps && manifest.ignore_timestamps.is_none() {
        let note = "HashTable does not record --ignoreTimestamps=true; if it was run with that, pass --ignore-timestamps";
        report.notes.push(note.to_owned());
    }
    if matched < mismatched && renamed.is_empty() {
        let note = "digests include the family names; if one has another name in Bigtable, pass --rename-families OLD:NEW";
        report.notes.push(note.to_owned());
    }
    report.add_table(&label, Some(&table_id), counts);
    Ok(report)
}

/// Compares this shard's groups of ranges that `checkpoint` has not completed.
fn compare_groups(
    hashes: &HashTableOutput,
    comparator: &HashComparator<'_>,
    checkpoint: &mut Checkpoint,
    on_mismatch: &(impl Fn(&str, &[Mismatch]) -> Result<()> + Sync),
    job: &Job,
) -> Result<()> {
    let completed_rows = checkpoint.state().completed_rows.clone();
    let writer = CheckpointWriter::new(checkpoint.file().is_some_and(Location::is_remote));
    let shared_checkpoint = Mutex::new((checkpoint, writer));
    let compare_group = |(group_index, group): &(usize, Vec<(RowRange, Digest)>)| {
        let rows = RowRange::new(&*group[0].0.start, &*group[group.len() - 1].0.stop);
        if rows.is_empty() || !completed_rows.find_gaps(&rows).is_empty() {
            // Other shards' groups count as complete, so that the checkpoint has few ranges.
            let mut result = TaskResult::default();
            if job
                .shard
                .is_none_or(|shard| group_index % shard.count() == shard.index())
            {
                let mismatches;
                (result, mismatches) = comparator.compare_ranges(group, &rows, job)?;
                on_mismatch(comparator.table.id(), &mismatches)?;
            }
            let (checkpoint, writer) = &mut *shared_checkpoint.lock();
            checkpoint.add_task(rows, result);
            writer.save_if_due(|| checkpoint.save())?;
        }
        job.progress.add_bytes(
            group
                .iter()
                .map(|(rows, _)| rows.start.len() as u64 + RECORD_BYTES)
                .sum(),
        )
    };

    let group_size =
        (GROUP_BYTES / hashes.manifest.batch_size.max(1)).clamp(1, MAX_GROUP_RANGE_COUNT);
    let (mut reader, mut group_indexes) = (hashes.read_ranges()?, 0..);
    let mut read_group = || {
        let ranges =
            std::iter::from_fn(|| reader.next_range().transpose()).take(group_size as usize);
        let group = ranges.collect::<Result<Vec<_>>>();
        group
            .map(|group| {
                group_indexes
                    .next()
                    .zip((!group.is_empty()).then_some(group))
            })
            .transpose()
    };
    let thread_count = job.thread_count(true);
    loop {
        let groups = std::iter::from_fn(&mut read_group).take(8 * thread_count);
        match &groups.collect::<Result<Vec<_>>>()?[..] {
            [] => return Ok(()),
            groups => map_parallel(thread_count, groups, compare_group)?,
        };
    }
}

fn validate_options(hashes: &HashTableOutput, options: &VerifyOptions) -> Result<()> {
    let source = &hashes.location;
    hashes.check_not_written(&options.checkpoint.state)?;
    if options.repair.is_some() {
        bail!(
            InvalidArgument,
            "{source} is HashTable's output, which holds no cells to repair with; pass a snapshot"
        );
    }
    if options.cutoff.is_some()
        || options.sample.is_some()
        || options.compatibility != Default::default()
    {
        bail!(
            InvalidArgument,
            "{source} is HashTable's output, whose digests cover whole ranges as HBase had them; \
             omit --cutoff, --sample and the flags for unsupported cells"
        );
    }
    if options.ignore_timestamps && hashes.manifest.ignore_timestamps == Some(false) {
        bail!(
            InvalidArgument,
            "the digests in {source} include timestamps; omit --ignore-timestamps, or hash with it"
        );
    }
    Ok(())
}

/// Returns the selection that HashTable scanned.
fn to_selection(manifest: &Manifest, renamed: &[FamilyProjection]) -> Selection {
    let to_projection = |name: &String| {
        let projection = renamed.iter().find(|projection| projection.name == *name);
        FamilyProjection {
            name: name.clone(),
            renamed: sanitize_family_name(projection.map_or(name, |it| &it.renamed)),
        }
    };
    Selection {
        rows: RowRange::new(&*manifest.start_row, &*manifest.stop_row),
        start_time: manifest.start_time,
        end_time: manifest.end_time,
        versions: Some(manifest.versions).filter(|&versions| versions < i32::MAX as u32),
        families: manifest.families.iter().map(to_projection).collect(),
        as_of: 0,
    }
}

fn list_hashed_families<'a>(
    target: &'a Target,
    selection: &'a Selection,
    renamed: &'a [FamilyProjection],
) -> Result<Vec<HashedFamily<'a>>> {
    let is_missing = |it: &&FamilyProjection| {
        !target
            .gc_rules
            .contains_key(&sanitize_family_name(&it.renamed))
    };
    if let Some(projection) = renamed.iter().find(is_missing) {
        bail!(
            InvalidArgument,
            "table {:?} has no family {:?}; check --families",
            target.id(),
            projection.renamed
        );
    }
    let selects_all = selection.families.is_empty();
    let projections = if selects_all {
        renamed
    } else {
        &selection.families
    };
    let mut families = Vec::new();
    for (bigtable_name, gc_rule) in &target.gc_rules {
        let projection = projections
            .iter()
            .find(|it| sanitize_family_name(&it.renamed) == *bigtable_name);
        let hbase_name = projection
            .map(|it| &it.name)
            .or(selects_all.then_some(bigtable_name));
        families.extend(hbase_name.map(|hbase_name| HashedFamily {
            hbase_name,
            bigtable_name,
            gc_rule,
        }));
    }
    families.sort_by_key(|family| family.hbase_name);
    Ok(families)
}
