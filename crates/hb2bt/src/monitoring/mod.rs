//! Observes and throttles running jobs: progress lines, Prometheus metrics, and the status and
//! throttle files in a state directory.
//!
//! Everything here shows a [`ProgressSample`](crate::ProgressSample). The progress lines and the
//! metrics need the feature `monitoring`.

mod job_status;
#[cfg(feature = "monitoring")]
mod metrics;
#[cfg(feature = "monitoring")]
mod progress_line;
mod publisher;
mod status_file;
mod throttle;
mod throttle_file;

pub use hb2bt_core::{LockHolder, ProcessId};
pub use job_status::{JobStatus, RunState, ShardStatus, StatusSummary, read_status};
#[cfg(feature = "monitoring")]
pub use metrics::MetricsServer;
#[cfg(feature = "monitoring")]
pub use progress_line::{format_activity, format_progress};
pub use publisher::{PublisherOptions, StatusPublisher};
pub use status_file::RunStatus;
pub use throttle::{ThrottledJob, throttle_jobs};
