//! The report's fields and its stored form.

use hb2bt_core::stored_format::StoredFormat;
use hb2bt_core::{
    CellCounts, CheckpointState, Job, JobId, JobPlan, Location, Result, Shard, TablePlan,
    compute_fingerprint,
};
use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::findings::truncate_problems;
use super::run_info::RunInfo;
use super::verdict::Verdict;
use crate::sink::reject_writer::OWNER_ONLY;
use crate::sink::row_sizes::RowSize;

pub(super) const FORMAT: StoredFormat = StoredFormat {
    name: "hb2bt-report",
    version: 1,
};

/// The result of a job. The report of a resumed job covers all of its runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The kind of job, such as `import`.
    pub command: String,
    /// A fingerprint that all shards of this job share, and that no other job has.
    pub job: String,
    /// The shard that the report covers, or `None` for the whole job.
    pub shard: Option<Shard>,
    /// Where, when and by which version the job ran, and its error if it failed.
    #[serde(flatten)]
    pub run: RunInfo,
    /// The fraction of the rows that a verification sampled, if it did not compare all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_fraction: Option<f64>,
    /// The time at which TTLs were evaluated, in epoch milliseconds.
    pub as_of: i64,
    /// The sum of the tables' counts.
    #[serde(flatten)]
    pub total: CellCounts,
    /// The part of `written` that previous runs of the job wrote or compared, and this run did not.
    #[serde(default)]
    pub written_by_previous_runs: u64,
    /// The time span in which a resumed verification read the table. A change to the table within the
    /// span may have been missed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared_between: Option<TimeSpan>,
    /// The result for each table.
    pub tables: Vec<TableReport>,
    /// The capacity that the load needs. Only a check has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// The files that hold the rejected cells.
    pub rejects: Vec<String>,
    /// The files that hold the cells that a repair deleted or overwrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undo: Vec<String>,
    /// The faults found, such as a damaged file or a difference between two tables. Here and in
    /// `notes`, a number that must be summed over shards starts its text, as `N cells ...`.
    pub problems: Vec<String>,
    /// Other information, such as what was not compared.
    pub notes: Vec<String>,
}

/// A span of time, in epoch milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeSpan {
    /// The start, or `None` if the checkpoint does not record it.
    pub start: Option<i64>,
    /// The end.
    pub end: i64,
}

impl TimeSpan {
    /// Returns the smallest span that covers both.
    pub(super) fn union(span: Option<Self>, other: Option<Self>) -> Option<Self> {
        let merge = |a: Self, b: Self| Self {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
        };
        span.into_iter().chain(other).reduce(merge)
    }
}

/// One table's part of a [`Report`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableReport {
    /// The label of the source, such as a snapshot name.
    pub source: String,
    /// The Bigtable table id, if the job has one.
    pub table: Option<String>,
    /// The outcome of the table's cells.
    #[serde(flatten)]
    pub cells: CellCounts,
    /// The part of `written` that previous runs of the job wrote or compared.
    #[serde(default)]
    pub written_by_previous_runs: u64,
    /// The largest rows. Only a check has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub largest_rows: Vec<RowSize>,
}

impl Report {
    /// Creates a report with no tables. `settings` describes everything, other than the sources and
    /// their selections, that distinguishes this job from another with the same `command`.
    pub(in crate::job) fn new(command: &str, plan: &JobPlan, settings: &str, job: &Job) -> Self {
        let tables = || plan.tables.iter();
        let as_of = tables()
            .map(|table| table.selection.as_of)
            .min()
            .unwrap_or_default();
        let sources = tables().flat_map(|it| {
            [
                it.metadata().fingerprint.as_str().to_owned(),
                it.selection.fingerprint(),
            ]
        });
        let shard_count = job.shard.map_or(1, Shard::count);
        let warnings = tables().filter_map(|table| table.metadata().warning.as_ref());
        let coprocessor_notes =
            tables().filter_map(|table| table.metadata().describe_coprocessors());
        let job_id = JobId {
            command: command.to_owned(),
            fingerprint: compute_fingerprint(
                sources.chain([format!("{command} {as_of} {shard_count} {settings}")]),
            ),
            shard: job.shard,
        };
        job.progress.set_job_id(job_id.clone());
        Self {
            run: RunInfo::start(&*job.clock),
            as_of,
            notes: warnings
                .map(|warning| warning.message.clone())
                .chain(coprocessor_notes)
                .chain(tables().flat_map(|table| table.provider.list_notes()))
                .collect(),
            ..Self::from_job_id(job_id)
        }
    }

    /// Creates the report of a job that failed. It has no counts.
    pub fn from_error(job_id: JobId, error: String) -> Self {
        let mut report = Self::from_job_id(job_id);
        report.set_error(error);
        report
    }

    fn from_job_id(job_id: JobId) -> Self {
        Self {
            command: job_id.command,
            job: job_id.fingerprint,
            shard: job_id.shard,
            run: RunInfo::default(),
            sample_fraction: None,
            as_of: 0,
            total: CellCounts::default(),
            written_by_previous_runs: 0,
            compared_between: None,
            undo: Vec::new(),
            tables: Vec::new(),
            estimate: None,
            rejects: Vec::new(),
            problems: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Marks the job as failed. The error is also a problem, so that a reader that does not know
    /// the key `error` cannot take the report for a clean one.
    pub fn set_error(&mut self, error: String) {
        self.problems.push(format!("the job failed: {error}"));
        self.run.error = Some(error);
    }

    pub(in crate::job) fn add_table(
        &mut self,
        source: &str,
        table_id: Option<&str>,
        cells: CellCounts,
    ) -> &mut TableReport {
        self.total += &cells;
        if let count @ 1.. = cells.counts.get(CellCounts::FOREIGN_FAMILY) {
            self.notes.push(format!(
                "{count} cells of {source} name another family than that of their store, as after a bulk \
                 load of another family's files; they were read as cells of their store's family"
            ));
        }
        if !cells.skipped_ranges.is_empty() {
            self.problems
                .extend(cells.skipped_ranges.iter().map(|(_, family, rows)| {
                    format!(
                        "skipped {rows} of family {family:?} in {source}, because a file is damaged"
                    )
                }));
            self.truncate_problems();
        }
        self.tables.push_mut(TableReport {
            source: source.to_owned(),
            table: table_id.map(str::to_owned),
            cells,
            written_by_previous_runs: 0,
            largest_rows: Vec::new(),
        })
    }

    /// Adds a table whose `cells` include those of the runs that `plan` resumed.
    pub(in crate::job) fn add_table_plan(
        &mut self,
        plan: &TablePlan,
        table_id: &str,
        cells: CellCounts,
    ) {
        let previous_count = plan.resumed_state.counts.written;
        self.written_by_previous_runs += previous_count;
        self.add_table(&plan.metadata().label, Some(table_id), cells)
            .written_by_previous_runs = previous_count;
    }

    /// Extends `compared_between` back to the first run of a comparison, if this run resumed one.
    pub(in crate::job) fn add_comparison_span(
        &mut self,
        resumed_state: &CheckpointState,
        job: &Job,
    ) {
        let span = (!resumed_state.completed_rows.is_empty()).then(|| TimeSpan {
            start: resumed_state.started_at,
            end: job.clock.now_millis(),
        });
        self.compared_between = TimeSpan::union(self.compared_between, span);
    }

    /// Deduplicates the problems, and limits their number.
    pub(in crate::job) fn truncate_problems(&mut self) {
        self.problems = truncate_problems(std::mem::take(&mut self.problems));
    }

    /// Adds the result of a verification that followed this job. Its counters get the prefix `verify_`.
    pub fn add_verification(&mut self, verification: Self) {
        for (table, verified) in self.tables.iter_mut().zip(verification.tables) {
            let compared = [("compared", verified.cells.written)];
            for (name, count) in verified.cells.counts.iter().chain(compared) {
                table.cells.counts.add(&format!("verify_{name}"), count);
                self.total.counts.add(&format!("verify_{name}"), count);
            }
        }
        for note in verification.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.compared_between = verification.compared_between;
        let outstanding_count = verification.total.set_aside.total();
        if outstanding_count > self.total.set_aside.total() {
            self.problems.push(format!(
                "{outstanding_count} cells of the source are rejected and not in the table"
            ));
        }
        if verification.problems.is_empty() {
            let compared_count = verification.total.written;
            self.notes.push(format!(
                "verified {compared_count} cells, and found no difference"
            ));
        }
        self.problems.extend(verification.problems);
    }

    /// Whether the job found no problem and rejected no cell.
    pub fn is_clean(&self) -> bool {
        self.problems.is_empty() && self.total.set_aside.total() == 0
    }

    /// The overall result.
    pub fn verdict(&self) -> Verdict {
        match (&self.run.error, self.is_clean()) {
            (Some(_), _) => Verdict::Failed,
            (None, true) => Verdict::Clean,
            (None, false) => Verdict::ProblemsFound,
        }
    }

    /// Encodes the report as JSON, with its format name, its version and its verdict.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Document<'a> {
            verdict: Verdict,
            exit_status: u8,
            is_sample: bool,
            #[serde(flatten)]
            report: &'a Report,
        }
        FORMAT.encode(&Document {
            verdict: self.verdict(),
            exit_status: self.verdict().exit_status(),
            is_sample: self.sample_fraction.is_some(),
            report: self,
        })
    }

    /// Reads a stored report.
    pub fn load(file: &Location) -> Result<Self> {
        FORMAT.decode(file, &file.read()?)
    }

    /// A file name that no other job or shard uses. A failed run has its own name, so that a
    /// duplicate run of a shard that fails cannot replace the report of the run that finished.
    pub fn file_name(&self) -> String {
        let suffix = self.shard.map(Shard::file_suffix).unwrap_or_default();
        let failed = self.run.error.as_ref().map_or("", |_| "-failed");
        format!("{}-{:.12}{suffix}{failed}.json", self.command, self.job)
    }

    /// Fails if [`save`](Self::save) would replace a file that is not a report.
    pub fn check_replaceable(file: &Location) -> Result<()> {
        FORMAT.check_replaceable(file)
    }

    /// Stores the report in a file that only its owner can read, because it can hold row keys. It
    /// replaces an older report, and no other kind of file.
    pub fn save(&self, file: &Location) -> Result<()> {
        Self::check_replaceable(file)?;
        Ok(file.write(self.to_json().as_bytes(), OWNER_ONLY)?)
    }
}
