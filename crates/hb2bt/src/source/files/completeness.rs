//! Checks from marker files and part numbers that a directory contains a job's complete output.

use std::collections::{BTreeMap, BTreeSet};

use hb2bt_core::{Error, Result};
use hb2bt_storage::{Entry, Location};
use wildmatch::WildMatch;

use super::source_file::is_hidden;
use crate::format::job_output::{INCOMPLETE_MARKER_PREFIX, PartFileName, SUCCESS_MARKER};

/// Bounds the search for missing parts, whatever part count a file name states.
const MAX_PART_COUNT: u64 = 1_000_000;

/// Fails if `directory` is the output of an unfinished `hb2bt export`.
pub(crate) fn check_no_incomplete_marker(directory: &Location, entries: &[Entry]) -> Result<()> {
    match (entries.iter()).find(|entry| entry.name.starts_with(INCOMPLETE_MARKER_PREFIX)) {
        Some(Entry { name, .. }) => Err(Error::from_file(
            directory,
            format!(
                "the directory contains {name}, so it is an unfinished export; run that export again"
            ),
        )),
        None => Ok(()),
    }
}

/// Fails if the job that writes `directory` is running or has failed, or if a part is missing.
pub(crate) fn check_all_parts(directory: &Location, entries: &[Entry]) -> Result<()> {
    check_matching_parts(directory, entries, "*")
}

/// Like [`check_all_parts`], but a part may be missing if its name does not match `pattern`.
pub(crate) fn check_matching_parts(
    directory: &Location,
    entries: &[Entry],
    pattern: &str,
) -> Result<()> {
    let is_temporary = |name: &str| name == "_temporary" || name.starts_with(".temp-beam");
    let temporary_entry = entries.iter().find(|entry| is_temporary(&entry.name));
    let missing_part = find_missing_part(entries, &WildMatch::new(pattern));
    let message = match (temporary_entry, missing_part) {
        (Some(Entry { name, .. }), _) if !has_success_marker(entries) => format!(
            "the directory contains {name} and no {SUCCESS_MARKER}, so the job that writes it has \
             not finished; wait for the job, or run it again"
        ),
        (_, Some(name)) => format!("part file {name} is missing; copy the whole directory again"),
        _ => return Ok(()),
    };
    Err(Error::from_file(directory, message))
}

/// Fails if `directory` has Hadoop part files but no success marker. Hadoop's names do not include
/// the part count, so the last parts could be missing.
pub(crate) fn check_committed(directory: &Location, entries: &[Entry]) -> Result<()> {
    let is_hadoop_part = |entry: &Entry| {
        PartFileName::parse(&entry.name).is_some_and(|part| part.part_count.is_none())
    };
    if entries.iter().any(is_hadoop_part) && !has_success_marker(entries) {
        let pattern = directory.join("part-*");
        return Err(Error::from_file(
            directory,
            format!(
                "the directory has no {SUCCESS_MARKER}, so part files may be missing. Copy it again \
                 once the job has finished; or, if all parts are present, pass '{pattern}'"
            ),
        ));
    }
    Ok(())
}

pub(crate) fn has_success_marker(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.name == SUCCESS_MARKER)
}

/// Returns the name of the first part that is absent from `entries` and matches `matcher`.
fn find_missing_part(entries: &[Entry], matcher: &WildMatch) -> Option<String> {
    // The part numbers that are present, and the expected count, for each series of names.
    let mut series = BTreeMap::<_, (BTreeSet<u64>, u64)>::new();
    for entry in entries {
        // Hadoop's checksum file `.NAME.crc` shows that the part `NAME` existed.
        let crc_target = (entry.name.strip_prefix('.')).and_then(|name| name.strip_suffix(".crc"));
        let Some(part) = PartFileName::parse(crc_target.unwrap_or(&entry.name)) else {
            continue;
        };
        if crc_target.is_none() && is_hidden(entry) {
            continue;
        }
        let (present, expected_count) = series.entry((part.prefix, part.part_count)).or_default();
        let min_count = part.number.saturating_add(1).max(*expected_count);
        *expected_count = part.part_count.unwrap_or(min_count);
        present.extend(crc_target.is_none().then_some(part.number));
    }
    (series.into_iter()).find_map(|((prefix, part_count), (present, expected_count))| {
        (0..MAX_PART_COUNT.min(expected_count))
            .filter(|number| !present.contains(number))
            .map(|number| PartFileName {
                prefix,
                number,
                part_count,
            })
            .map(|part| part.to_string())
            .find(|name| matcher.matches(name))
    })
}
