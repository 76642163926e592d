//! Flags that select how a job's report is printed and where it is saved.

use std::sync::Arc;

use anyhow::{Result, ensure};
use hb2bt::{Clock, Input, Location, Report, RunInfo, Shard, SystemClock};
use parking_lot::Mutex;

use super::output_path::OutputPath;
use crate::outcome::Outcome;
use crate::output;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Report")]
pub struct ReportFlags {
    /// Save the report as JSON. A shard adds -I-of-N to the name. If FILE is a directory, each job and
    /// shard writes its own file there
    #[arg(long, value_name = "FILE")]
    pub report: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[arg(skip)]
    state: Arc<Mutex<ReportState>>,
}

/// What a job has done with its report so far. Clones of [`ReportFlags`] share it.
#[derive(Default)]
struct ReportState {
    run: RunInfo,
    /// The result of validating `--report`, or `None` before the validation.
    is_path_valid: Option<bool>,
    is_emitted: bool,
}

impl ReportFlags {
    /// Checks, before the job starts, that `--report` is writable and outside all `inputs`.
    pub fn validate(&self, inputs: &[Input]) -> Result<()> {
        self.validate_with(|location| {
            inputs
                .iter()
                .try_for_each(|input| input.check_not_written(location))
        })
    }

    /// Like [`validate`](Self::validate), with `check_outside_source` in place of the inputs.
    pub fn validate_with(
        &self,
        check_outside_source: impl Fn(&Location) -> hb2bt::Result<()>,
    ) -> Result<()> {
        self.state.lock().is_path_valid = Some(false);
        if let Some(path) = self.resolve_path()? {
            check_outside_source(&path.location)?;
            if !path.is_directory {
                Report::check_replaceable(&path.location)?;
            }
            path.location.check_writable(path.is_directory)?;
        }
        self.state.lock().is_path_valid = Some(true);
        Ok(())
    }

    /// Like [`validate`](Self::validate), and also requires a path outside `output_directory`.
    pub fn validate_outside(&self, input: &Input, output_directory: &Location) -> Result<()> {
        self.state.lock().is_path_valid = Some(false);
        if let Some(OutputPath { location, .. }) = self.resolve_path()? {
            ensure!(
                !output_directory.contains(&location)?,
                "--report {location} is inside the output directory {output_directory}, where HBase's tools would read it as data; choose a path outside it"
            );
        }
        self.validate(std::slice::from_ref(input))
    }

    /// Sets the run that the job's report describes.
    pub fn set_run(&self, run: RunInfo) {
        self.state.lock().run = run;
    }

    /// Adds the run to `report`, saves it, and prints it as JSON or with `print_text`.
    pub fn print_and_save(
        &self,
        report: &Report,
        print_text: impl FnOnce(&Report) -> Result<()>,
    ) -> Result<Outcome> {
        self.emit_report(self.attach_run(report.clone()), print_text)
    }

    /// Saves `report` with the run that it has, and prints it even if saving fails.
    pub fn emit_report(
        &self,
        mut report: Report,
        print_text: impl FnOnce(&Report) -> Result<()>,
    ) -> Result<Outcome> {
        self.state.lock().is_emitted = true;
        let save_result = self.save_report(&report);
        if let Err(error) = &save_result {
            report.set_error(error.to_string());
        }
        let print_result = match self.json {
            true => output::print_raw(&report.to_json()),
            false => print_text(&report),
        };
        save_result.and(print_result)?;
        Ok(match report.is_clean() {
            true => Outcome::Clean,
            false => Outcome::ProblemsFound,
        })
    }

    /// Saves and prints the report of a failed job, unless the job has emitted its own. If the job
    /// failed before `--report` was validated, the path must be outside `protected_locations`.
    pub fn emit_failure(&self, report: Report, protected_locations: &[Location]) {
        let ReportState {
            is_emitted,
            is_path_valid,
            ..
        } = *self.state.lock();
        if is_emitted {
            return;
        }
        let report = self.attach_run(report);
        let save = || match (is_path_valid, self.resolve_path()?) {
            (Some(false), _) | (_, None) => Ok(()),
            (Some(true), _) => self.save_report(&report),
            (None, Some(OutputPath { location, .. })) => {
                for protected in protected_locations {
                    ensure!(
                        !protected.contains(&location)?,
                        "{location} is inside {protected}"
                    );
                }
                self.save_report(&report)
            }
        };
        if let Err(error) = save() {
            tracing::warn!("cannot save the report of the failure: {error}");
        }
        if self.json {
            // The job's own error is the one to exit with.
            output::print_raw(&report.to_json()).ok();
        }
    }

    fn attach_run(&self, mut report: Report) -> Report {
        let error = report.run.error.take();
        report.run = self.state.lock().run.clone();
        (report.run.error, report.run.finished_at) = (error, Some(SystemClock.now_millis()));
        report
    }

    fn save_report(&self, report: &Report) -> Result<()> {
        match self.resolve_path()? {
            Some(path) if path.is_directory => {
                report.save(&path.location.join(&report.file_name()))?
            }
            Some(path) => report.save(&Shard::add_file_suffix(report.shard, &path.location))?,
            None => {}
        }
        Ok(())
    }

    fn resolve_path(&self) -> Result<Option<OutputPath>> {
        self.report.as_deref().map(OutputPath::resolve).transpose()
    }
}
