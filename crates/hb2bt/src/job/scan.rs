//! The job that prints cells.

use std::io::Write;

use hb2bt_core::{Job, Result, Selection, check_files, execute_plan};

use super::prepare::plan_scan;
use super::report::Report;
use crate::format::TextFormat;
use crate::sink::text::TextSink;
use crate::source::Input;

/// Writes one line for each selected cell to `output`, in HBase's sort order. The report has
/// the counts, and any rows that were skipped as damaged.
pub fn scan(
    input: &Input,
    selection: &Selection,
    format: TextFormat,
    output: &mut dyn Write,
    job: &Job,
) -> Result<Report> {
    let plan = plan_scan(std::slice::from_ref(input), selection, job)?;
    check_files(&plan, job)?;
    let (sink, printer) = TextSink::new(format, job.thread_count(plan.is_remote()));
    // `output` need not be `Send`, so this thread prints while another executes the plan.
    let mut report = Report::new("scan", &plan, "", job);
    let mut counts = std::thread::scope(|scope| {
        let execution = scope.spawn(move || execute_plan(&plan, "scanning", &sink, job));
        let printed = printer.print_all(output);
        let executed = execution
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        printed.and(executed)
    })?;
    report.add_table(&input.label, None, counts.remove(0));
    Ok(report)
}
