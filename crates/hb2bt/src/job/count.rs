//! The job that counts rows and cells.

use hb2bt_core::{Job, Result, Selection, check_files, execute_plan};

use super::prepare::plan_scan;
use super::report::Report;
use crate::sink::count::CountSink;
use crate::source::Input;

/// Counts the selected rows and cells of each input, as `rows` and `written` of the report.
pub fn count(inputs: &[Input], selection: &Selection, job: &Job) -> Result<Report> {
    let plan = plan_scan(inputs, selection, job)?;
    check_files(&plan, job)?;
    let mut report = Report::new("count", &plan, "", job);
    for (input, counts) in inputs
        .iter()
        .zip(execute_plan(&plan, "counting", &CountSink, job)?)
    {
        report.add_table(&input.label, None, counts);
    }
    Ok(report)
}
