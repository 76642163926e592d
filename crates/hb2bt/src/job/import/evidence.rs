//! Compares a table with its source when a load relies on what previous runs wrote.

use hb2bt_core::{CellCounts, Job, Result, TablePlan};

use super::options::ImportOptions;
use crate::job::comparison::compare_partitions;
use crate::job::history::{LoadHistory, LoadSpec};
use crate::job::report::Report;
use crate::job::sample::sample_spot_check;
use crate::job::target::Target;
use crate::sink::verify::ComparisonOptions;
use crate::sink::verify::counters::describe_differences;

/// The part of a table that is compared.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::job) enum Coverage {
    SpotCheck,
    AllRows,
}

/// The options with which a load compares `table` with `target`. Cells that other loads put into the
/// table according to `history` are no differences.
pub(in crate::job) fn build_comparison_options(
    spec: &LoadSpec,
    history: &LoadHistory,
    options: &ImportOptions,
) -> ComparisonOptions {
    ComparisonOptions {
        maps_timestamps: options.compatibility.timestamps.is_some(),
        ignores_other_families: true,
        ignores_extra_cells: options.merge || history.has_merged_table(spec),
        ..ComparisonOptions::default()
    }
}

/// Compares the table with its source, adds a problem to `report` if they differ, and returns the
/// counts of the comparison.
pub(in crate::job) fn confirm_load(
    (table, target): (&TablePlan, &Target),
    coverage: Coverage,
    options: &ImportOptions,
    report: &mut Report,
    job: &Job,
) -> Result<CellCounts> {
    let history = LoadHistory::read(&target.locate_checkpoints(&options.checkpoint.state))?;
    let spec = LoadSpec::from_plan(table, options.compatibility, job.shard);
    let partitions = match coverage {
        Coverage::SpotCheck => sample_spot_check(table, job)?,
        Coverage::AllRows => table.partitions.clone(),
    };
    let comparison = build_comparison_options(&spec, &history, options);
    let (counts, _) = compare_partitions(table, partitions, target, comparison, job)?;
    if !counts.skipped_ranges.is_empty() {
        report.problems.push(format!(
            "table {:?} was not compared with the damaged rows of {}",
            target.id(),
            table.metadata().label
        ));
    }
    if let Some(differences) = describe_differences(&counts.counts) {
        let scope = if coverage == Coverage::SpotCheck {
            " in a sample of its rows"
        } else {
            ""
        };
        let restart_hint = match options.checkpoint.restart {
            true => "",
            false => "--restart writes every cell again, and ",
        };
        report.problems.push(format!(
            "table {:?} differs from {}{scope} ({differences}), although a checkpoint records its load; \
             `hb2bt verify` lists the cells, {restart_hint}`hb2bt verify --repair` also deletes extra cells",
            target.id(),
            table.metadata().label
        ));
    }
    Ok(counts)
}

/// Reports a table whose load a previous run finished. It sends nothing, and compares every row.
pub(in crate::job) fn confirm_finished_load(
    (table, target): (&TablePlan, &Target),
    options: &ImportOptions,
    report: &mut Report,
    job: &Job,
) -> Result<CellCounts> {
    let counts = confirm_load((table, target), Coverage::AllRows, options, report, job)?;
    report.notes.push(format!(
        "a previous run finished loading {} into table {:?}, so this run sent nothing and compared {} cells",
        table.metadata().label,
        target.id(),
        counts.written
    ));
    Ok(counts)
}
