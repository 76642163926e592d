//! Serves a job's progress as Prometheus metrics.

use std::net::SocketAddr;
use std::sync::Arc;

use hb2bt_core::{Progress, ProgressSample, Rate, Result, bail};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tiny_http::{Header, Request, Response, Server};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// An HTTP server that responds to `/metrics` until it is dropped.
///
/// No metric contains text from a source or a server, so none can contain a row key.
pub struct MetricsServer(Arc<Server>);

impl MetricsServer {
    /// Listens on `address`, which is `HOST:PORT`. Port 0 selects a free port.
    pub fn start(address: &str, progress: &Progress) -> Result<Self> {
        let server = Arc::new(Server::http(address).or_else(|error| {
            bail!(
                InvalidArgument,
                "cannot serve metrics at {address:?}: {error}; pass a free HOST:PORT to --metrics-address"
            )
        })?);
        let (listener, progress) = (server.clone(), progress.clone());
        std::thread::spawn(move || {
            for request in listener.incoming_requests() {
                send_response(request, &progress);
            }
        });
        Ok(Self(server))
    }

    /// The address on which the server listens.
    pub fn address(&self) -> SocketAddr {
        (self.0.server_addr().to_ip()).expect("the server listens on a TCP socket")
    }
}

impl Drop for MetricsServer {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

fn send_response(request: Request, progress: &Progress) {
    let response = match request.url().split('?').next() {
        Some("/metrics") => {
            let header = Header::from_bytes("Content-Type", CONTENT_TYPE);
            Response::from_string(encode_metrics(progress))
                .with_header(header.expect("the header is ASCII"))
        }
        _ => Response::from_string("The metrics are at /metrics.\n").with_status_code(404),
    };
    if let Err(error) = request.respond(response) {
        tracing::debug!(%error, "cannot send the metrics");
    }
}

fn encode_metrics(progress: &Progress) -> String {
    let (sample, mut registry) = (progress.sample(), Registry::with_prefix("hb2bt"));
    let mut labels = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    if let Some(job_id) = progress.job_id() {
        labels.push(("command", job_id.command.clone()));
        labels.extend(job_id.shard.map(|shard| ("shard", shard.to_string())));
    }
    labels.extend(sample.phase.clone().map(|phase| ("phase", phase)));
    registry.register("job", "The job and its current phase", Info::new(labels));
    for (name, help, value) in list_counters(&sample) {
        registry.register(name, help, ConstCounter::new(value));
    }
    for (name, help, value) in list_gauges(&sample) {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value));
        }
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a String cannot fail");
    text
}

/// The name, help text and value of a metric.
type Metric<T> = (&'static str, &'static str, T);

#[rustfmt::skip]
fn list_counters(sample: &ProgressSample) -> [Metric<u64>; 5] {
    [
        ("cells", "Cells read from the source", sample.cells),
        ("written_rows", "Rows that Bigtable acknowledged", sample.written_rows),
        ("written_bytes", "Request bytes that Bigtable acknowledged", sample.written_bytes),
        ("retries", "Bigtable calls that failed transiently", sample.retries),
        ("throttled_calls", "Retried calls that Bigtable throttled", sample.throttled_calls),
    ]
}

/// A gauge with no value is omitted.
#[rustfmt::skip]
fn list_gauges(sample: &ProgressSample) -> [Metric<Option<f64>>; 9] {
    let to_value = |count: u64| Some(count as f64);
    let (max_byte_rate, max_row_rate) = match sample.max_rate {
        Some(Rate::BytesPerSecond(bytes)) => (to_value(bytes), None),
        Some(Rate::RowsPerSecond(rows)) => (None, to_value(rows)),
        None => (None, None),
    };
    let stall_seconds = sample.stall.as_ref().map_or(0, |stall| stall.seconds);
    let (lag, limit) = (sample.replication_lag, sample.flow_control_limit.and_then(to_value));
    let remaining_seconds = sample.remaining_seconds.and_then(to_value);
    [
        ("phase_completed_bytes", "Source bytes that the phase completed", to_value(sample.bytes)),
        ("phase_size_bytes", "Source bytes in the phase", to_value(sample.total_bytes)),
        ("phase_remaining_seconds", "Estimated time until the phase ends", remaining_seconds),
        ("stall_seconds", "Duration of the current stall, or 0", to_value(stall_seconds)),
        ("max_rate_bytes_per_second", "The configured byte rate limit", max_byte_rate),
        ("max_rate_rows_per_second", "The configured row rate limit", max_row_rate),
        ("flow_control_bytes_per_second", "The rate limit that flow control set", limit),
        ("replication_lag_seconds", "Age of the oldest unapplied change", lag.map(|it| it.seconds)),
        ("replication_lag_bytes", "Size of the unapplied changes", lag.map(|it| it.bytes as f64)),
    ]
}
