//! Merges the reports of a job's shards.

use std::collections::BTreeMap;

use hb2bt_core::stored_format::read_prefix;
use hb2bt_core::{CellCounts, Error, Job, Location, Result, Shard, map_parallel};

use super::document::{FORMAT, Report, TimeSpan};
use super::estimate::Estimate;
use super::findings::deduplicate_findings;
use crate::sink::row_sizes::RowSize;

const MAX_LISTED_SHARDS: usize = 20;

/// A report and the name of its file.
type NamedReport = (String, Report);

/// Returns the report of a whole job, from those that its shards stored in `directory`.
///
/// It fails if a shard's report is missing or duplicated, or if a report belongs to another job. It
/// ignores files that are not reports, and a merged report that was stored beside its parts. The
/// report of a failed run never counts as its shard's report.
pub fn merge_reports(directory: &Location, job: &Job) -> Result<Report> {
    let (failures, mut reports): (Vec<_>, Vec<_>) = (read_reports(directory, job)?.into_iter())
        .partition(|(_, report)| report.run.error.is_some());
    if reports.is_empty()
        && let Some(failure) = describe_failure(&failures, |_| true)
    {
        let message = format!("the job is not complete: no shard has finished{failure}");
        return Err(Error::from_file(directory, message));
    }
    reports.sort_by_key(|(_, report)| report.shard.map_or(usize::MAX, Shard::index));
    check_same_job(directory, &reports)?;
    if reports[0].1.shard.is_some() {
        reports.retain(|(_, report)| report.shard.is_some());
    }
    check_each_shard_once(directory, &reports, &failures)?;
    let mut reports = reports.into_iter().map(|(_, report)| report);
    let mut merged = reports.next().expect("check_same_job requires a report");
    reports.for_each(|report| add_shard(&mut merged, report));
    merged.shard = None;
    merged.notes = deduplicate_findings(merged.notes);
    merged.truncate_problems();
    Ok(merged)
}

fn read_reports(directory: &Location, job: &Job) -> Result<Vec<NamedReport>> {
    if directory.stat()?.is_some_and(|entry| !entry.is_dir) {
        let message = "the path is a file; pass the directory that holds all shards' reports";
        return Err(Error::from_file(directory, message));
    }
    let mut entries = directory.list()?;
    // A killed shard can leave a hidden temporary file.
    entries.retain(|entry| !entry.is_dir && !entry.name.starts_with('.'));
    let reports = map_parallel(job.thread_count(directory.is_remote()), &entries, |entry| {
        job.progress.check_cancelled()?;
        let file = directory.join(&entry.name);
        if !read_prefix(&file)?.is_some_and(|prefix| FORMAT.matches_prefix(&prefix)) {
            return Ok(None);
        }
        let report = Report::load(&file)?;
        if !has_consistent_counts(&report) {
            let message = "the file is damaged: its cell counts do not add up; run its shard again";
            return Err(Error::from_file(file, message));
        }
        Ok(Some((entry.name.clone(), report)))
    })?;
    Ok(reports.into_iter().flatten().collect())
}

fn has_consistent_counts(report: &Report) -> bool {
    let mut sum = CellCounts::default();
    report.tables.iter().for_each(|table| sum += &table.cells);
    sum == report.total && sum.check_invariant().is_ok()
}

fn check_same_job(directory: &Location, reports: &[NamedReport]) -> Result<()> {
    let Some((first_name, first)) = reports.first() else {
        let message =
            format!("the directory holds no report; pass --report {directory}/ to each shard");
        return Err(Error::from_file(directory, message));
    };
    let get_shard_count = |report: &Report| report.shard.map(Shard::count);
    let is_other_job = |other: &Report| {
        (&other.job, other.tables.len()) != (&first.job, first.tables.len())
            || other.shard.is_some() && get_shard_count(other) != get_shard_count(first)
    };
    let Some((other_name, other)) = reports.iter().find(|(_, other)| is_other_job(other)) else {
        return Ok(());
    };
    let difference = if other.command != first.command {
        format!("the commands are {} and {}", first.command, other.command)
    } else if get_shard_count(other) != get_shard_count(first) {
        let [count, other_count] = [first, other].map(|it| get_shard_count(it).unwrap_or(1));
        format!("the numbers of shards are {count} and {other_count}")
    } else if other.as_of != first.as_of {
        format!("--as-of is {} and {}", first.as_of, other.as_of)
    } else {
        "the source, the destination or a flag differs".to_owned()
    };
    let message = format!(
        "{first_name} and {other_name} belong to different jobs: {difference}. \
         Keep each job's reports in a separate directory"
    );
    Err(Error::from_file(directory, message))
}

/// `reports` belong to one job.
fn check_each_shard_once(
    directory: &Location,
    reports: &[NamedReport],
    failures: &[NamedReport],
) -> Result<()> {
    let shard_count = reports[0].1.shard.map_or(1, Shard::count);
    let mut names = BTreeMap::new();
    for (name, report) in reports {
        let index = report.shard.map_or(0, Shard::index);
        if let Some(other_name) = names.insert(index, name) {
            let message = format!(
                "{other_name} and {name} are both reports of shard {index}/{shard_count}; keep the newer one"
            );
            return Err(Error::from_file(directory, message));
        }
    }
    let missing_count = shard_count - names.len();
    if missing_count == 0 {
        return Ok(());
    }
    let missing = (0..shard_count).filter(|index| !names.contains_key(index));
    let listed: Vec<_> = missing
        .take(MAX_LISTED_SHARDS)
        .map(|it| format!("{it}/{shard_count}"))
        .collect();
    let is_missing =
        |shard: Shard| shard.count() == shard_count && !names.contains_key(&shard.index());
    let failure =
        describe_failure(failures, |shard| shard.is_some_and(is_missing)).unwrap_or_default();
    let message = format!(
        "the job is not complete. There is no report of {missing_count} of its {shard_count} shards: {}{}. \
         Run those, with --report {directory}/{failure}",
        listed.join(", "),
        if missing_count > listed.len() {
            ", ..."
        } else {
            ""
        }
    );
    Err(Error::from_file(directory, message))
}

/// Returns a sentence about the latest of the `failures` whose shard satisfies `is_relevant`.
fn describe_failure(
    failures: &[NamedReport],
    is_relevant: impl Fn(Option<Shard>) -> bool,
) -> Option<String> {
    let (name, report) = (failures.iter())
        // A failed merge can be stored beside the shards' reports.
        .filter(|(_, report)| report.command != "report" && is_relevant(report.shard))
        .max_by_key(|(_, report)| report.run.finished_at)?;
    Some(format!(
        ". The latest failure is in {name}: {}",
        report.run.error.as_ref()?
    ))
}

/// Tables are matched by index, because a source's label can be a machine's own mount path.
fn add_shard(merged: &mut Report, shard: Report) {
    merged.run.add_shard(shard.run);
    merged.total += &shard.total;
    merged.written_by_previous_runs += shard.written_by_previous_runs;
    merged.compared_between = TimeSpan::union(merged.compared_between, shard.compared_between);
    merged.undo.extend(shard.undo);
    for (merged_table, table) in merged.tables.iter_mut().zip(shard.tables) {
        merged_table.cells += &table.cells;
        merged_table.written_by_previous_runs += table.written_by_previous_runs;
        RowSize::merge_largest(&mut merged_table.largest_rows, table.largest_rows);
    }
    merged.estimate = (merged.estimate.zip(shard.estimate)).map(|(sum, addend)| {
        Estimate::new(sum.bytes.saturating_add(addend.bytes), merged.total.rows)
    });
    merged.rejects.extend(shard.rejects);
    merged.problems.extend(shard.problems);
    merged.notes.extend(shard.notes);
}
