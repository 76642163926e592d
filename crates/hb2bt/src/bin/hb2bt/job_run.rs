//! Runs a job with its status file, and with a report even if it fails.

use anyhow::Result;
use hb2bt::monitoring::{PublisherOptions, StatusPublisher};
use hb2bt::{
    BigtableOptions, JobId, Location, Progress, Report, RunInfo, Shard, SystemClock, redact_url,
};

use crate::flags::{RateLimitFlags, ReportFlags, SourceFlags};
use crate::outcome::{Outcome, describe_error, get_exit_status};

/// What is known about a job from its command line alone.
#[derive(Default)]
pub struct JobRun {
    /// The report's `command`.
    pub command: String,
    pub source: String,
    pub destination: Option<String>,
    pub bigtable: BigtableOptions,
    pub shard: Option<Shard>,
    /// The state directory, if the job keeps state.
    pub state: Option<Location>,
    /// The rate limit, if the job writes to Bigtable.
    pub rate_limit: Option<RateLimitFlags>,
    /// A clone of the job's flags, which shares their state.
    pub report: ReportFlags,
}

impl JobRun {
    /// Describes a job that has no destination and keeps no state.
    pub fn new(
        command: &str,
        source: &SourceFlags,
        shard: Option<Shard>,
        report: &ReportFlags,
    ) -> Self {
        Self {
            command: command.to_owned(),
            source: source.source.clone(),
            bigtable: source.bigtable.options(),
            shard,
            report: report.clone(),
            ..Self::default()
        }
    }

    /// Calls `run_job`, which passes its report to [`ReportFlags::print_and_save`].
    pub fn execute(
        self,
        progress: &Progress,
        run_job: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let run = RunInfo::start(&SystemClock).with_locations(
            &self.source,
            self.destination.as_deref(),
            &self.bigtable,
        );
        self.report.set_run(run.clone());
        // The state of the embedded Bigtable does not outlive the process.
        let state = (self.state.clone()).filter(|_| run.endpoint.as_deref() != Some("memory:"));
        let publisher = state.map(|state| {
            let options = PublisherOptions {
                state,
                run: run.clone(),
                is_throttleable: self.rate_limit.is_some(),
                max_rate: self.rate_limit.as_ref().and_then(|flags| flags.max_rate),
            };
            StatusPublisher::start(progress, options)
        });
        let result = run_job();
        let error = (result.as_ref().err())
            .and_then(describe_error)
            .map(|it| self.redact_error(it));
        if let Some(error) = &error {
            let job_id = progress
                .job_id()
                .cloned()
                .unwrap_or_else(|| self.create_job_id(&run));
            let report = Report::from_error(job_id, error.clone());
            self.report
                .emit_failure(report, &self.list_protected_locations());
        }
        if let Some(publisher) = publisher {
            publisher.finish(get_exit_status(&result), error);
        }
        result
    }

    /// Identifies a job that failed before it computed its fingerprint.
    fn create_job_id(&self, run: &RunInfo) -> JobId {
        let urls = [&run.source_url, &run.destination_url, &run.endpoint];
        JobId {
            command: self.command.clone(),
            fingerprint: hb2bt_core::compute_fingerprint(urls.into_iter().flatten()),
            shard: self.shard,
        }
    }

    /// Removes the credentials from the invalid URLs that `error` may quote.
    fn redact_error(&self, error: String) -> String {
        let urls = [
            Some(&self.source),
            self.destination.as_ref(),
            self.bigtable.endpoint.as_ref(),
        ];
        (urls.into_iter().flatten())
            .filter(|url| url.contains("://") && Location::parse(url).is_err())
            .fold(error, |error, url| error.replace(url, &redact_url(url)))
    }

    /// Lists the source and the output directory, which must not receive a report.
    fn list_protected_locations(&self) -> Vec<Location> {
        // The reports of shards may be merged into their own directory.
        let source = (self.command != "report").then_some(&self.source);
        (source.into_iter().chain(&self.destination))
            .filter_map(|text| Location::parse(text).ok())
            .collect()
    }
}
