//! Prints a job's report as a text summary.

use anyhow::Result;
use hb2bt::{CellCounts, Estimate, Report, RowSize, TableReport, TimeSpan, format_time};
use indicatif::HumanBytes;

use crate::output::print_line;

/// The counters that a catch-up summary prints on lines of their own.
const DELETED: &str = "deleted";
const UNCHANGED: &str = "unchanged";

/// Prints the cell counts of each table, their total, and the findings.
pub fn print_summary(report: &Report) -> Result<()> {
    let print_counts = |cells: &CellCounts| match report.command.as_str() {
        "catch-up" => print_catch_up_counts(cells, false),
        "catch-up-dry-run" => print_catch_up_counts(cells, true),
        "import" | "export" => print_cell_counts(cells, "written"),
        "check" | "import-dry-run" => print_cell_counts(cells, "would load"),
        "hash" => print_cell_counts(cells, "hashed"),
        _ => print_cell_counts(cells, "compared"),
    };
    for table in &report.tables {
        print_table_heading(table)?;
        print_counts(&table.cells)?;
        print_previous_runs(
            table.cells.written,
            table.written_by_previous_runs,
            &report.command,
        )?;
        for RowSize {
            row, bytes, cells, ..
        } in &table.largest_rows
        {
            let size = HumanBytes(*bytes).to_string();
            print_line(format!(
                "  {:<14}{size:>14}  in {cells} cells: \"{row:.100}\"",
                "large row"
            ))?;
        }
    }
    if report.tables.len() > 1 {
        print_line("total")?;
        print_counts(&report.total)?;
        print_previous_runs(
            report.total.written,
            report.written_by_previous_runs,
            &report.command,
        )?;
    }
    print_findings(report)
}

/// Separates this run's part of `total_count` from that of the runs that it resumed.
fn print_previous_runs(total_count: u64, previous_count: u64, command: &str) -> Result<()> {
    if previous_count == 0 {
        return Ok(());
    }
    let verb = if matches!(command, "verify" | "repair") {
        "compared"
    } else {
        "sent"
    };
    let own_count = total_count.saturating_sub(previous_count);
    print_line(format!(
        "  this run {verb} {own_count} cells; previous runs {verb} {previous_count}"
    ))
}

/// Prints the conclusion of a verification or a repair that found no problem.
pub fn print_verdict(report: &Report) -> Result<()> {
    if !report.problems.is_empty() {
        return Ok(());
    }
    let verdict = match (
        report.total.counts.get("repaired"),
        report.total.set_aside.total(),
    ) {
        (0, 0) => "No differences found".to_owned(),
        (_, 0) => "All differences were repaired".to_owned(),
        (_, count) => {
            format!("{count} rejected cells are not in the table; no other differences remain")
        }
    };
    let Some(TimeSpan { start, end }) = report.compared_between else {
        return print_line(format!("{verdict}."));
    };
    print_line(format!(
        "{verdict}, in comparisons made between {} and {}. A row that changed after its comparison is not \
         covered; --restart compares every row again.",
        start.map_or_else(|| "the first run".to_owned(), format_time),
        format_time(end)
    ))
}

/// Prints `SOURCE -> TABLE`, or only the source if the job has no Bigtable table.
pub fn print_table_heading(table: &TableReport) -> Result<()> {
    match &table.table {
        Some(table_id) => print_line(format!("{} -> {table_id}", table.source)),
        None => print_line(&table.source),
    }
}

/// Prints the report's capacity estimate, notes, problems, rejects files and undo files.
pub fn print_findings(report: &Report) -> Result<()> {
    if let Some(Estimate {
        bytes,
        nodes,
        hours,
        ..
    }) = report.estimate
    {
        print_line(format!(
            "estimate: {} before Bigtable's compression; SSD nodes required: {nodes}; load time with those nodes: at least {hours:.1} hours",
            HumanBytes(bytes)
        ))?;
    }
    for note in &report.notes {
        print_line(format!("note: {note}"))?;
    }
    for problem in &report.problems {
        print_line(format!("problem: {problem}"))?;
    }
    for file in &report.rejects {
        print_line(format!("Rejected cells were written to {file}"))?;
    }
    for file in &report.undo {
        print_line(format!(
            "The cells that were deleted or overwritten are in {file}; importing it restores them"
        ))?;
    }
    Ok(())
}

/// `written_label` names what the job did with the cells that `cells.written` counts.
fn print_cell_counts(cells: &CellCounts, written_label: &str) -> Result<()> {
    for (label, count, detail) in [
        ("read", cells.read, String::new()),
        (
            written_label,
            cells.written,
            format!("  in {} rows", cells.rows),
        ),
        (
            "hidden",
            cells.hidden.total(),
            format_counters(cells.hidden.iter()),
        ),
        ("not selected", cells.not_selected, String::new()),
        (
            "rejected",
            cells.set_aside.total(),
            format_counters(cells.set_aside.iter()),
        ),
    ] {
        print_line(format!("  {label:<14}{count:>14}{detail}"))?;
    }
    print_counters(cells.counts.iter())
}

/// A catch-up's report includes unchanged cells in `not_selected`, and
/// uses the key `deleted` in both `hidden` and `counts`. The summary labels each separately.
fn print_catch_up_counts(cells: &CellCounts, is_dry_run: bool) -> Result<()> {
    let (written_label, deleted_label) = match is_dry_run {
        true => ("cells to write", "cells to delete from Bigtable"),
        false => ("cells written", "cells deleted from Bigtable"),
    };
    let labeled_keys = [DELETED, UNCHANGED];
    let [deleted, unchanged] = labeled_keys.map(|key| cells.counts.get(key));
    let not_selected = cells.not_selected.saturating_sub(unchanged);
    let hidden_reasons = cells.hidden.iter().map(|(reason, count)| match reason {
        DELETED => ("masked_by_delete_marker", count),
        _ => (reason, count),
    });
    for (label, count, detail) in [
        (
            written_label,
            cells.written,
            format!("  in {} rows", cells.rows),
        ),
        (deleted_label, deleted, String::new()),
        ("cells unchanged", unchanged, String::new()),
        (
            "cells rejected",
            cells.set_aside.total(),
            format_counters(cells.set_aside.iter()),
        ),
        (
            "cells hidden in HBase",
            cells.hidden.total(),
            format_counters(hidden_reasons),
        ),
        ("cells not selected", not_selected, String::new()),
        ("cells read from the snapshot", cells.read, String::new()),
    ] {
        print_line(format!("  {label:<30}{count:>14}{detail}"))?;
    }
    print_counters(
        cells
            .counts
            .iter()
            .filter(|(key, _)| !labeled_keys.contains(key)),
    )
}

fn print_counters<'a>(counters: impl Iterator<Item = (&'a str, u64)>) -> Result<()> {
    match format_counters(counters) {
        text if text.is_empty() => Ok(()),
        text => print_line(text),
    }
}

/// Formats `counters` as an indented, comma-separated list, or as "" if there are none.
fn format_counters<'a>(counters: impl Iterator<Item = (&'a str, u64)>) -> String {
    let items: Vec<_> = counters
        .map(|(key, count)| format!("{} {count}", key.replace("set_aside", "rejected")))
        .collect();
    match items.is_empty() {
        true => String::new(),
        false => format!("  {}", items.join(", ")),
    }
}
