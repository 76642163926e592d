//! Tests observing and controlling a running job, and the report that it leaves.

mod audit;
mod logging;
mod progress;
mod running_job;
mod signals;
mod status;
mod throttle;
