//! Publishes a running job's status in its state directory, and applies throttle requests.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use hb2bt_core::{Clock, Location, ProcessId, Progress, Rate, Result, SystemClock};

use super::status_file::RunStatus;
use super::throttle_file::ThrottleRequest;
use crate::job::RunInfo;

const START_POLL_INTERVAL: Duration = Duration::from_millis(50);
const LOCAL_INTERVAL: Duration = Duration::from_secs(1);
const REMOTE_INTERVAL: Duration = Duration::from_secs(3);
/// Remote storage retries a write for minutes, which must not delay the process's exit.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// The parameters of [`StatusPublisher::start`].
#[derive(Clone, Debug)]
pub struct PublisherOptions {
    /// The job's state directory.
    pub state: Location,
    /// The source and the destination.
    pub run: RunInfo,
    /// Whether the job writes to Bigtable, so that a maximum rate applies to it.
    pub is_throttleable: bool,
    /// The maximum rate that the job is configured with.
    pub max_rate: Option<Rate>,
}

/// Background threads that make a job visible to [`read_status`](super::read_status) and
/// [`throttle_jobs`](super::throttle_jobs). A storage error is logged, and never fails the job.
///
/// Nothing is written until the job has a [`job_id`](Progress::job_id), so a job that fails its
/// validation cannot replace the status of one that is running.
pub struct StatusPublisher {
    result_sender: Sender<RunResult>,
    /// Disconnects when the publishing thread ends.
    completion: Receiver<()>,
}

/// The exit status and the error.
type RunResult = (u8, Option<String>);

impl StatusPublisher {
    /// Starts publishing the job that `progress` belongs to.
    pub fn start(progress: &Progress, options: PublisherOptions) -> Self {
        let ((result_sender, results), (completion_sender, completion)) =
            (mpsc::channel(), mpsc::channel());
        let progress = progress.clone();
        std::thread::spawn(move || {
            let _completion_sender = completion_sender;
            publish_status(&progress, &options, &results);
        });
        Self {
            result_sender,
            completion,
        }
    }

    /// Publishes the run's result. If the publisher is dropped instead, the run appears dead.
    pub fn finish(self, exit_status: u8, error: Option<String>) {
        self.result_sender.send((exit_status, error)).ok();
        if self.completion.recv_timeout(FINAL_WRITE_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            tracing::warn!("cannot write the job's final status within {FINAL_WRITE_TIMEOUT:?}");
        }
    }
}

fn publish_status(progress: &Progress, options: &PublisherOptions, results: &Receiver<RunResult>) {
    let mut result = Err(RecvTimeoutError::Timeout);
    while progress.job_id().is_none() && result == Err(RecvTimeoutError::Timeout) {
        result = results.recv_timeout(START_POLL_INTERVAL);
    }
    let Some(mut status) = create_status(progress, options) else {
        return;
    };
    // Requests have their own thread, so that a blocked status write does not delay them.
    let (_stop_sender, stop) = mpsc::channel();
    if options.is_throttleable && result.is_err() {
        let (progress, state, status) = (progress.clone(), options.state.clone(), status.clone());
        std::thread::spawn(move || apply_throttle_requests(&progress, &state, &status, &stop));
    }
    let mut warning =
        FailureWarning::new("cannot write the status file, so `hb2bt status` is out of date");
    while result != Err(RecvTimeoutError::Disconnected) {
        status.updated_at = SystemClock.now_millis();
        status.progress = progress.sample();
        if let Ok((exit_status, error)) = &result {
            (status.exit_status, status.error) = (Some(*exit_status), error.clone());
            if error.is_none() {
                // The tasks' sizes are estimates, which need not add up to the total.
                status.progress.bytes = status.progress.total_bytes;
            }
        }
        warning.check_result(status.save(&options.state));
        if result.is_ok() {
            return;
        }
        result = results.recv_timeout(get_interval(&options.state));
    }
}

fn create_status(progress: &Progress, options: &PublisherOptions) -> Option<RunStatus> {
    let (job_id, now) = (progress.job_id()?, SystemClock.now_millis());
    Some(RunStatus {
        command: job_id.command.clone(),
        job: job_id.fingerprint.clone(),
        shard: job_id.shard,
        source_url: options.run.source_url.clone(),
        destination_url: options.run.destination_url.clone(),
        process: ProcessId::from_current_process(),
        started_at: options.run.started_at.unwrap_or(now),
        updated_at: now,
        is_throttleable: options.is_throttleable,
        initial_max_rate: options.max_rate,
        exit_status: None,
        error: None,
        progress: Default::default(),
    })
}

fn apply_throttle_requests(
    progress: &Progress,
    state: &Location,
    run: &RunStatus,
    stop: &Receiver<()>,
) {
    let mut max_rate = run.initial_max_rate;
    let mut warning =
        FailureWarning::new("cannot read the throttle file, so the maximum rate is unchanged");
    loop {
        let request = warning
            .check_result(ThrottleRequest::load(state, run))
            .flatten();
        if let Some(request) = request.filter(|it| it.applies_to(run) && it.max_rate != max_rate) {
            max_rate = request.max_rate;
            progress.set_max_rate(max_rate);
            let rate = max_rate.map_or("off".to_owned(), |rate| rate.to_string());
            tracing::info!("Changed the maximum rate to {rate}, as `hb2bt throttle` requested.");
        }
        if stop.recv_timeout(get_interval(state)) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}

fn get_interval(state: &Location) -> Duration {
    match state.is_remote() {
        true => REMOTE_INTERVAL,
        false => LOCAL_INTERVAL,
    }
}

/// Logs the first of each series of consecutive errors.
struct FailureWarning {
    message: &'static str,
    is_failing: bool,
}

impl FailureWarning {
    fn new(message: &'static str) -> Self {
        Self {
            message,
            is_failing: false,
        }
    }

    fn check_result<T>(&mut self, result: Result<T>) -> Option<T> {
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        if let (Err(error), false) = (&result, was_failing) {
            tracing::warn!("{}: {error}", self.message);
        }
        result.ok()
    }
}
