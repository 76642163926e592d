//! The interface through which a job's progress observes and throttles a remote service's client.

use std::sync::Arc;
use std::time::Duration;

use crate::Rate;

/// A client or a writer of a remote service.
pub trait ServiceMonitor: Send + Sync {
    /// Returns the current statistics, or `None` once the client or writer is closed.
    fn collect_stats(&self) -> Option<ServiceStats>;

    /// Replaces the maximum write rate. The default implementation does nothing.
    fn set_max_rate(&self, _max_rate: Option<Rate>) {}
}

/// The cumulative counters and the current state of a [`ServiceMonitor`].
#[derive(Clone, Debug, Default)]
pub struct ServiceStats {
    /// The rows that the service has acknowledged.
    pub written_rows: u64,
    /// The request bytes that the service has acknowledged.
    pub written_bytes: u64,
    /// The calls that failed transiently.
    pub retries: u64,
    /// The retried calls that the service throttled.
    pub throttled_calls: u64,
    /// The configured limit on writes.
    pub max_rate: Option<Rate>,
    /// The limit on writes that flow control has set, in bytes per second.
    pub flow_control_limit: Option<u64>,
    /// The time for which pending calls have made no progress.
    pub wait_duration: Duration,
    /// What those calls wait for, or their last failure.
    pub wait_cause: Option<String>,
}

impl ServiceStats {
    /// Applies `operation` to each cumulative counter and its counterpart in `other`.
    fn combine_counters(&mut self, other: &Self, operation: fn(u64, u64) -> u64) {
        self.written_rows = operation(self.written_rows, other.written_rows);
        self.written_bytes = operation(self.written_bytes, other.written_bytes);
        self.retries = operation(self.retries, other.retries);
        self.throttled_calls = operation(self.throttled_calls, other.throttled_calls);
    }
}

/// The monitors of one job.
#[derive(Default)]
pub(crate) struct ServiceMonitors {
    registrations: Vec<Registration>,
    /// The sum of the counters of closed monitors.
    closed_stats: ServiceStats,
    /// The argument of the last call of `set_max_rate`, if there was one.
    max_rate_override: Option<Option<Rate>>,
}

struct Registration {
    monitor: Arc<dyn ServiceMonitor>,
    /// The counters at registration, which belong to earlier jobs of the same client.
    baseline: ServiceStats,
    latest: ServiceStats,
}

impl ServiceMonitors {
    pub fn register(&mut self, monitor: Arc<dyn ServiceMonitor>) {
        if (self.registrations.iter()).any(|it| Arc::ptr_eq(&it.monitor, &monitor)) {
            return;
        }
        if let Some(max_rate) = self.max_rate_override {
            monitor.set_max_rate(max_rate);
        }
        self.registrations.push(Registration {
            baseline: monitor.collect_stats().unwrap_or_default(),
            latest: ServiceStats::default(),
            monitor,
        });
    }

    pub fn set_max_rate(&mut self, max_rate: Option<Rate>) {
        self.max_rate_override = Some(max_rate);
        (self.registrations.iter()).for_each(|it| it.monitor.set_max_rate(max_rate));
    }

    /// Sums the counters of all monitors, and selects the longest wait.
    pub fn collect_stats(&mut self) -> ServiceStats {
        self.registrations.retain_mut(|registration| {
            let Some(mut stats) = registration.monitor.collect_stats() else {
                (self.closed_stats).combine_counters(&registration.latest, u64::saturating_add);
                return false;
            };
            stats.combine_counters(&registration.baseline, u64::saturating_sub);
            registration.latest = stats;
            true
        });
        let mut total = self.closed_stats.clone();
        for Registration { latest, .. } in &self.registrations {
            total.combine_counters(latest, u64::saturating_add);
            total.max_rate = total.max_rate.or(latest.max_rate);
            total.flow_control_limit = total.flow_control_limit.or(latest.flow_control_limit);
            if latest.wait_cause.is_some() && latest.wait_duration >= total.wait_duration {
                total.wait_duration = latest.wait_duration;
                total.wait_cause.clone_from(&latest.wait_cause);
            }
        }
        total
    }
}
