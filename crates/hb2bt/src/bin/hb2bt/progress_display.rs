//! Shows a job's progress as a bar on a terminal, and otherwise as periodic log lines.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hb2bt::monitoring::{format_activity, format_progress};
use hb2bt::{Progress, ProgressSample};
use tracing::Level;

use crate::logging::{LogFormat, is_progress_enabled, log_progress};
use crate::terminal::{draw_progress_bar, hide_progress_bar};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// A thread that displays a job's progress until this handle is dropped.
pub struct ProgressDisplay(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressDisplay {
    pub fn start(progress: &Progress, log_format: LogFormat) -> Self {
        let (stop, stopped) = mpsc::channel();
        let progress = progress.clone();
        let has_bar = io::stderr().is_terminal() && log_format == LogFormat::Text;
        let display = std::thread::spawn(move || {
            let (mut last_log_time, mut was_stalled) = (Instant::now(), false);
            while stopped.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // Sampling continues without a display, because rates derive from past samples.
                let sample = progress.sample();
                let is_stalled = sample.stall.is_some();
                let is_active =
                    sample.phase.is_some() || is_stalled || sample.replication_lag.is_some();
                if !is_active || !is_progress_enabled() {
                    hide_progress_bar();
                    continue;
                }
                let is_due = !has_bar && last_log_time.elapsed() >= LOG_INTERVAL;
                if is_due || is_stalled && !was_stalled {
                    log_sample(&sample);
                    last_log_time = Instant::now();
                }
                was_stalled = is_stalled;
                if has_bar {
                    draw_sample(&sample);
                }
            }
        });
        Self(Some((stop, display)))
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        if let Some((stop, display)) = self.0.take() {
            drop(stop);
            display.join().ok();
        }
        hide_progress_bar();
    }
}

fn log_sample(sample: &ProgressSample) {
    let level = match sample.stall {
        Some(_) => Level::WARN,
        None => Level::INFO,
    };
    let message = format!("{}: {}", format_activity(sample), format_progress(sample));
    log_progress(level, &message, serde_json::json!(sample));
}

fn draw_sample(sample: &ProgressSample) {
    // The bar would interleave with the cells that `scan` prints to the same terminal.
    if sample.phase.as_deref() == Some("scanning") && io::stdout().is_terminal() {
        return hide_progress_bar();
    }
    let (prefix, message) = (format_activity(sample), format_progress(sample));
    draw_progress_bar(&prefix, sample.bytes, sample.total_bytes, &message);
}
