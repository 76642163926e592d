//! The startup options of a fake server.

use std::time::Duration;

use crate::{Capacity, Faults, limits};

/// The options of [`Fake::start`](crate::Fake::start). The default is a server on an unused port,
/// with no faults and no capacity limit.
#[derive(Clone)]
pub struct Options {
    /// The port on 127.0.0.1. Port 0 selects an unused port.
    pub port: u16,
    /// Whether to validate and count writes without storing cells, for benchmarks.
    pub count_only: bool,
    /// The seed for fault injection. The same seed and the same order of calls produce the same
    /// faults.
    pub seed: u64,
    /// The initial configuration of random faults.
    pub faults: Faults,
    /// The initial write capacity, or `None` for no limit.
    pub capacity: Option<Capacity>,
    /// The identity for TLS, or `None` to serve plaintext HTTP/2.
    pub tls: Option<TlsIdentity>,
    /// The bearer token that every call must send, or `None` to disable authentication.
    pub token: Option<String>,
    /// The ids of the app profiles that exist in addition to `default`.
    pub app_profiles: Vec<String>,
    /// Maximum size of one row in a read: the sum of its key, qualifiers and values after
    /// filtering. The default is the service's limit of 256 MiB. A test can lower it to use less
    /// memory.
    pub max_row_bytes: usize,
    /// Number of bytes between the keys that `SampleRowKeys` returns. The default is 1 MiB.
    pub sample_interval_bytes: usize,
    /// The initial lag of a second cluster, or `None` for one cluster. See
    /// [`Fake::set_replication_lag`](crate::Fake::set_replication_lag).
    pub replication_lag: Option<Duration>,
    /// The simulated round-trip time of each connection. The default is zero.
    pub round_trip_time: Duration,
    /// The HTTP/2 flow control window of each connection, below 2 GiB. The default is 64 MiB.
    pub connection_window_bytes: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            port: 0,
            count_only: false,
            seed: 0,
            faults: Faults::default(),
            capacity: None,
            tls: None,
            token: None,
            app_profiles: Vec::new(),
            max_row_bytes: limits::MAX_ROW_BYTES,
            sample_interval_bytes: 1 << 20,
            replication_lag: None,
            round_trip_time: Duration::ZERO,
            connection_window_bytes: 64 << 20,
        }
    }
}

/// The server's TLS certificate and private key.
#[derive(Clone)]
pub struct TlsIdentity {
    /// The PEM server certificate, followed by any intermediate certificates.
    pub certificate_pem: String,
    /// The PEM private key of the server certificate.
    pub key_pem: String,
}
