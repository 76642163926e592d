//! Converts a verification's counters to the problems and notes of its report.

use hb2bt_core::{CellCounts, Checkpoint, RowRange, Selection, TablePlan};

use super::options::VerifyOptions;
use crate::bigtable::gc_rule::{is_stricter, list_source_rules};
use crate::bigtable::reject_reason::LOADED_REJECTS;
use crate::format::format_time;
use crate::job::report::Report;
use crate::job::target::Target;
use crate::sink::mutation_writer::REJECTED_ROWS;
use crate::sink::verify::counters::*;

/// The note for each counter, which follows "N cells".
const COUNTER_NOTES: [(&str, &str); 8] = [
    (
        NEWER,
        "are newer than the source and may be live writes; a repair deletes them only with --delete-newer",
    ),
    (
        IN_OTHER_FAMILIES,
        "are in families that the source lacks; a repair keeps them, and --families excludes them",
    ),
    (
        AFTER_CUTOFF,
        "were not compared, because they are at or after the cutoff",
    ),
    (
        PUSHED_OUT,
        "were not compared, because the source's versions after the cutoff have replaced them",
    ),
    (
        LOADED_REJECTS,
        "that these flags reject are in the table, as after an import of a rejects file, and were compared",
    ),
    (
        DISPLACED,
        "of the source are not in the table, whose rule deletes them because of newer versions that were not compared",
    ),
    (
        COLLECTED,
        "of the source are not in the table, and both garbage-collection rules delete them by now",
    ),
    (
        UNCOLLECTED,
        "that the source lacks have expired or await garbage collection, which is not a difference",
    ),
];

/// Lists the notes on what `selection` and `options` exclude from the comparison.
pub(super) fn describe_scope(selection: &Selection, options: &VerifyOptions) -> Vec<String> {
    let Selection {
        rows,
        start_time,
        end_time,
        versions,
        families,
        ..
    } = selection;
    let names: Vec<_> = families.iter().map(|family| &family.renamed).collect();
    let exclusions = [
        (*rows != RowRange::default()).then(|| format!("all but the {rows}")),
        (!names.is_empty()).then(|| format!("families other than {names:?}")),
        start_time.map(|time| format!("cells before {}", format_time(time))),
        end_time.map(|time| format!("cells from {} on", format_time(time))),
        versions.map(|count| format!("all but the newest {count} of each column's versions")),
    ];
    let exclusions: Vec<_> = exclusions.into_iter().flatten().collect();
    let notes = [
        (!exclusions.is_empty()).then(|| exclusions.join("; ")),
        options.ignore_timestamps.then(|| "timestamps".to_owned()),
        options
            .cutoff
            .map(|time| format!("the source's cells from {} on", format_time(time))),
    ];
    notes
        .into_iter()
        .flatten()
        .map(|text| format!("not compared: {text}"))
        .collect()
}

pub(super) fn describe_resume(checkpoint: &Checkpoint, target: &Target) -> String {
    format!(
        "{} cells of table {:?} were compared by a previous run that did not finish; --restart compares them again",
        checkpoint.state().counts.written,
        target.id()
    )
}

/// Adds one table's counts, problems and notes to `report`.
pub(super) fn add_table_result(
    report: &mut Report,
    table: &TablePlan,
    target: &Target,
    mut counts: CellCounts,
    options: &VerifyOptions,
) {
    let (label, table_id) = (&table.metadata().label, target.id());
    let counters = &counts.counts;
    let (repaired_count, unrepaired_count) = (counters.get(REPAIRED), count_unrepaired(counters));
    let differences = describe_differences(counters).unwrap_or_default();
    let summary = format!("table {table_id:?} differs from {label}: {differences}");
    match options.repair {
        _ if differences.is_empty() => {}
        None => report.problems.push(summary),
        Some(repair) if repair.dry_run => report.problems.push(format!(
            "{summary}. A repair would change {repaired_count} cells and leave {unrepaired_count}"
        )),
        Some(_) if unrepaired_count > 0 => {
            report.problems.push(format!(
                "{summary}. Repaired {repaired_count}, and left {unrepaired_count}"
            ));
        }
        Some(_) => report.notes.push(format!(
            "table {table_id:?} differed from {label}: {differences}. Sent {repaired_count} repairs"
        )),
    }
    let depends_on_as_of =
        options.compatibility.drop_cell_ttl || table.metadata().capabilities.uses_as_of_timestamp;
    if !differences.is_empty() && depends_on_as_of {
        report.notes.push(format!(
            "{label} was read as of {}; its cells depend on that time, so --as-of must be the import's",
            format_time(table.selection.as_of)
        ));
    }
    if counts.written == 0 && options.sample.is_some() {
        report.notes.push(format!(
            "the sample has no cell of {label}, and so proves nothing"
        ));
    }
    if let row_count @ 1.. = counters.get(REJECTED_ROWS) {
        report.problems.push(format!(
            "table {table_id:?} rejected the repairs of {row_count} rows"
        ));
    }
    let deletes_newer = options.repair.is_some_and(|repair| repair.delete_newer);
    for (name, note) in COUNTER_NOTES {
        if counters.get(name) > 0 && !(name == NEWER && deletes_newer) {
            report.notes.push(format!(
                "table {table_id:?}: {} cells {note}",
                counters.get(name)
            ));
        }
    }
    for (family, source_rule) in list_source_rules(table) {
        match target.gc_rules.get(&family) {
            Some(rule) if is_stricter(rule, &source_rule, table.selection.versions) => report.notes.push(format!(
                "family {family:?} of table {table_id:?} has the rule `{rule}`, which is stricter than the \
                 source's `{source_rule}`, so cells that are there now may be discarded"
            )),
            None if options.repair.is_none_or(|repair| repair.dry_run) => {
                report.notes.push(format!("table {table_id:?} has no family {family:?}"));
            }
            _ => {}
        }
    }
    if options.is_dry_run() {
        let repair_count = counts.counts.remove(REPAIRED);
        counts.counts.add("would_repair", repair_count);
    }
    if let rejected_count @ 1.. = counts.set_aside.total() {
        report.notes.push(format!(
            "table {table_id:?}: {rejected_count} cells are outstanding: an import with these flags rejects them, and the table lacks them"
        ));
    }
    report.add_table_plan(table, table_id, counts);
}
