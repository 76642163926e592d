//! Connects the Bigtable client's statistics and rate limit to a job's progress.

use std::sync::Arc;

use bigtable_sink::{CallMonitor, Client, WeakWriter, Writer};
use hb2bt_core::{Progress, Rate, ServiceMonitor, ServiceStats};

/// Reports the retries and stalls of all reads, writes and admin calls.
pub(super) struct ClientMonitor(CallMonitor);

impl ClientMonitor {
    pub fn new(client: &Client) -> Self {
        Self(client.call_monitor().clone())
    }
}

impl ServiceMonitor for ClientMonitor {
    fn collect_stats(&self) -> Option<ServiceStats> {
        let stats = self.0.stats();
        let wait_cause = stats.wait.map(|(_, method)| match &stats.last_failure {
            Some(failure) => format!("retrying Bigtable's {method} after an error: {failure}"),
            None => format!("no response from Bigtable to {method}"),
        });
        Some(ServiceStats {
            retries: stats.retry_count,
            throttled_calls: stats.throttled_call_count,
            wait_duration: stats.wait.map(|(duration, _)| duration).unwrap_or_default(),
            wait_cause,
            ..ServiceStats::default()
        })
    }
}

/// Reports a writer's throughput and limits, and changes its maximum rate.
struct WriterMonitor(WeakWriter);

impl ServiceMonitor for WriterMonitor {
    fn collect_stats(&self) -> Option<ServiceStats> {
        let stats = self.0.upgrade()?.stats();
        Some(ServiceStats {
            written_rows: stats.row_count,
            written_bytes: stats.byte_count,
            max_rate: stats.max_rate.map(|rate| match rate {
                bigtable_sink::Rate::BytesPerSecond(bytes) => Rate::BytesPerSecond(bytes),
                bigtable_sink::Rate::RowsPerSecond(rows) => Rate::RowsPerSecond(rows),
            }),
            flow_control_limit: stats.bytes_per_second_limit,
            ..ServiceStats::default()
        })
    }

    fn set_max_rate(&self, max_rate: Option<Rate>) {
        if let Some(writer) = self.0.upgrade() {
            writer.set_max_rate(max_rate.map(convert_rate));
        }
    }
}

pub(crate) fn register_writer(writer: &Writer, progress: &Progress) {
    progress.register_service(Arc::new(WriterMonitor(writer.downgrade())));
}

pub(crate) fn convert_rate(rate: Rate) -> bigtable_sink::Rate {
    match rate {
        Rate::BytesPerSecond(bytes) => bigtable_sink::Rate::BytesPerSecond(bytes),
        Rate::RowsPerSecond(rows) => bigtable_sink::Rate::RowsPerSecond(rows),
    }
}
